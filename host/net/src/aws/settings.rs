//! Reads the attributes of a `provider` or `backend` block that say where AWS keys come from.

use bulkhead_model::{Diagnostic, Value, codes};
use reqsign_aws_v4::Credential;

use crate::env::{Env, variable};

/// The settings of a block that have no standard environment variable.
pub(super) struct Settings {
    /// The keys that the block itself holds.
    pub(super) static_keys: Option<Credential>,
    /// Whether the block names a profile. Such a profile outranks keys in the environment, but a profile named in
    /// `AWS_PROFILE` does not.
    pub(super) names_profile: bool,
    pub(super) web_identity: Option<Role>,
    /// The roles to assume, in order.
    pub(super) roles: Vec<Role>,
}

/// A role to assume, from an `assume_role` or `assume_role_with_web_identity` block or from a profile.
#[derive(Default)]
pub(super) struct Role {
    pub(super) arn: String,
    pub(super) session_name: Option<String>,
    pub(super) duration_seconds: Option<u32>,
    pub(super) policy: Option<String>,
    pub(super) policy_arns: Option<Vec<String>>,
    pub(super) external_id: Option<String>,
    pub(super) tags: Option<Vec<(String, String)>>,
    pub(super) web_identity_token: Option<String>,
    pub(super) web_identity_token_file: Option<String>,
}

/// Returns the first attribute with which `block` chooses among the identities of this machine, or
/// changes the STS endpoint that their credentials are sent to.
pub fn identity_attribute(block: &Value) -> Option<&'static str> {
    let names = [
        "profile",
        "shared_config_files",
        "shared_credentials_files",
        "assume_role",
        "assume_role_with_web_identity",
        "sts_endpoint",
    ];
    for name in names {
        if is_set(block, name) {
            return Some(name);
        }
    }
    if sts_in_endpoints(block).is_some() { Some("endpoints.sts") } else { None }
}

impl Settings {
    /// Reads `block`. A setting that has a standard variable is written to `env`, where the credential chain looks
    /// for it.
    pub(super) fn read(block: &Value, env: &mut Env) -> Result<Self, Diagnostic> {
        export_to_env(block, env)?;
        let static_keys = read_static_keys(block)?;

        let mut web_identity = None;
        for role_block in as_list(block.field("assume_role_with_web_identity")) {
            web_identity = Role::read("assume_role_with_web_identity", role_block)?;
            if web_identity.is_some() {
                break;
            }
        }
        let mut roles = Vec::new();
        for role_block in as_list(block.field("assume_role")) {
            if let Some(role) = Role::read("assume_role", role_block)? {
                roles.push(role);
            }
        }
        Ok(Self { static_keys, names_profile: string(block, "profile").is_some(), web_identity, roles })
    }
}

/// Sets the standard variables in `env` from the attributes of `block`, and from the variables' older names.
fn export_to_env(block: &Value, env: &mut Env) -> Result<(), Diagnostic> {
    let variable_or_alias = |name, alias| variable(env, name).or(variable(env, alias)).map(str::to_owned);
    let flag = |name| block.field(name).as_bool().map(|is_on| is_on.to_string());
    let mut variables = vec![
        ("AWS_PROFILE", string(block, "profile").or(variable_or_alias("AWS_PROFILE", "AWS_DEFAULT_PROFILE"))),
        ("AWS_USE_FIPS_ENDPOINT", flag("use_fips_endpoint")),
        ("AWS_USE_DUALSTACK_ENDPOINT", flag("use_dualstack_endpoint")),
        ("AWS_REGION", string(block, "region")),
        ("AWS_CONFIG_FILE", single_file(block, "shared_config_files")?),
        ("AWS_SHARED_CREDENTIALS_FILE", single_file(block, "shared_credentials_files")?),
        ("AWS_ACCESS_KEY_ID", variable_or_alias("AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY")),
        ("AWS_SECRET_ACCESS_KEY", variable_or_alias("AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY")),
    ];
    if let Some(url) = sts_in_endpoints(block).or(string(block, "sts_endpoint")) {
        variables.push(("AWS_ENDPOINT_URL_STS", Some(url)));
        // This variable is meant for endpoints in the environment and the profile. It must not override the block's.
        variables.push(("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", Some("false".into())));
    }
    let skip_metadata = flag("skip_metadata_api_check").or(string(block, "skip_metadata_api_check"));
    if skip_metadata.as_deref() == Some("true") {
        variables.push(("AWS_EC2_METADATA_DISABLED", skip_metadata));
    }

    for (name, value) in variables {
        if let Some(value) = value {
            env.insert(name.to_owned(), value);
        }
    }
    Ok(())
}

fn read_static_keys(block: &Value) -> Result<Option<Credential>, Diagnostic> {
    let session_token = string(block, "token");
    match (string(block, "access_key"), string(block, "secret_key")) {
        (Some(access_key_id), Some(secret_access_key)) => {
            Ok(Some(Credential { access_key_id, secret_access_key, session_token, expires_in: None }))
        }
        (None, None) if session_token.is_some() => {
            let error = invalid("`token` has no effect without `access_key` and `secret_key`");
            Err(error.hint("set those too; with keys in the environment, use AWS_SESSION_TOKEN"))
        }
        (None, None) => Ok(None),
        _ => Err(invalid("`access_key` and `secret_key` go together, and only one is set")),
    }
}

impl Role {
    /// Reads a block that is called `block_name`. Returns `None` if it has no `role_arn`, which is how a configuration
    /// turns its role off.
    fn read(block_name: &str, block: &Value) -> Result<Option<Self>, Diagnostic> {
        let Some(arn) = string(block, "role_arn") else { return Ok(None) };
        for unsupported in ["source_identity", "transitive_tag_keys"] {
            if is_set(block, unsupported) {
                return Err(invalid(format!("`{block_name}.{unsupported}` is not supported")));
            }
        }
        Ok(Some(Self {
            arn,
            session_name: string(block, "session_name"),
            duration_seconds: read_duration_seconds(block_name, block)?,
            policy: string(block, "policy"),
            policy_arns: read_policy_arns(block),
            external_id: string(block, "external_id"),
            tags: read_tags(block),
            web_identity_token: string(block, "web_identity_token"),
            web_identity_token_file: string(block, "web_identity_token_file"),
        }))
    }
}

fn read_duration_seconds(block_name: &str, block: &Value) -> Result<Option<u32>, Diagnostic> {
    let Some(text) = string(block, "duration") else { return Ok(None) };
    if let Ok(duration) = humantime::parse_duration(&text)
        && let Ok(seconds) = duration.as_secs().try_into()
    {
        return Ok(Some(seconds));
    }
    Err(invalid(format!("`{block_name}.duration` must be a time such as \"1h\", not {text:?}")))
}

fn read_policy_arns(block: &Value) -> Option<Vec<String>> {
    let elements = as_list(block.field("policy_arns"));
    let arns: Vec<_> = elements.into_iter().filter_map(Value::as_str).map(str::to_owned).collect();
    if arns.is_empty() { None } else { Some(arns) }
}

fn read_tags(block: &Value) -> Option<Vec<(String, String)>> {
    let mut tags = Vec::new();
    for (key, value) in block.field("tags").fields()? {
        if let Some(value) = value.as_str() {
            tags.push((key.to_string(), value.to_owned()));
        }
    }
    if tags.is_empty() { None } else { Some(tags) }
}

/// Returns the file that the list attribute `name` holds, and fails if it holds several.
fn single_file(block: &Value, name: &str) -> Result<Option<String>, Diagnostic> {
    match as_list(block.field(name))[..] {
        [] => Ok(None),
        [file] => Ok(file.as_str().map(str::to_owned)),
        _ => Err(invalid(format!("`{name}` can name only one file"))),
    }
}

/// Returns the value of `endpoints.sts`.
fn sts_in_endpoints(block: &Value) -> Option<String> {
    as_list(block.field("endpoints")).into_iter().find_map(|endpoints| string(endpoints, "sts"))
}

fn is_set(block: &Value, name: &str) -> bool {
    !as_list(block.field(name)).is_empty()
}

/// Returns the elements of a collection, a single value as a list of one, and an unset value as an empty list.
///
/// The provider has lists of blocks where the backend has one object, and this lets the same code read both.
fn as_list(value: &Value) -> Vec<&Value> {
    match value.elements() {
        Some(elements) => elements.iter().collect(),
        None if value.is_null() || value.as_str() == Some("") => Vec::new(),
        None => vec![value],
    }
}

/// Returns the string attribute `name`, or `None` if it is empty. The string is trimmed, because keys that were read
/// from files tend to end in a newline.
fn string(block: &Value, name: &str) -> Option<String> {
    let text = block.field(name).as_str()?.trim();
    if text.is_empty() { None } else { Some(text.to_owned()) }
}

fn invalid(summary: impl Into<String>) -> Diagnostic {
    Diagnostic::error(summary).code(codes::INVALID)
}
