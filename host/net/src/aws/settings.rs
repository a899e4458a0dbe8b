//! The attributes of a `provider` or `backend` block that say where AWS keys come from.

use bulkhead_model::{Diagnostic, Value, codes};
use reqsign_aws_v4::Credential;

use crate::Env;

pub(super) struct Settings {
    pub(super) keys: Option<Credential>,
    /// A profile in the block outranks keys in the environment. One in `AWS_PROFILE` does not.
    pub(super) names_profile: bool,
    pub(super) web_identity: Option<Role>,
    pub(super) roles: Vec<Role>,
}

/// An `assume_role` or `assume_role_with_web_identity` block, or the same in a profile.
#[derive(Default)]
pub(super) struct Role {
    pub(super) arn: String,
    pub(super) session_name: Option<String>,
    pub(super) seconds: Option<u32>,
    pub(super) policy: Option<String>,
    pub(super) policy_arns: Option<Vec<String>>,
    pub(super) external_id: Option<String>,
    pub(super) tags: Option<Vec<(String, String)>>,
    pub(super) token: Option<String>,
    pub(super) token_file: Option<String>,
}

/// The first attribute with which `block` picks among the identities of the machine that it runs
/// on, or says where to send them.
pub fn chooses_identity(block: &Value) -> Option<&'static str> {
    let names =
        ["profile", "shared_config_files", "shared_credentials_files", "assume_role", "assume_role_with_web_identity"];
    let named = names.into_iter().find(|name| !each(block.field(name)).is_empty());
    named.or_else(|| sts_endpoint(block).map(|_| "endpoints.sts"))
}

impl Settings {
    /// What has a standard variable is written to `env`, where the chain looks for it.
    pub(super) fn read(block: &Value, env: &mut Env) -> Result<Self, Diagnostic> {
        let only_file = |name: &str| match each(block.field(name))[..] {
            [] => Ok(None),
            [file] => Ok(file.as_str().map(str::to_owned)),
            _ => Err(invalid(format!("`{name}` can name only one file"))),
        };
        let skip_metadata = block.field("skip_metadata_api_check");
        let skip_metadata =
            skip_metadata.as_bool().map(|skip| skip.to_string()).or(text(block, "skip_metadata_api_check"));
        let variable = |name: &str| env.get(name).filter(|value| !value.is_empty()).cloned();
        let switch = |name: &str| block.field(name).as_bool().map(|is_on| is_on.to_string());
        let own_sts = sts_endpoint(block).or(text(block, "sts_endpoint"));
        let variables = [
            ("AWS_PROFILE", text(block, "profile").or(variable("AWS_PROFILE")).or(variable("AWS_DEFAULT_PROFILE"))),
            ("AWS_USE_FIPS_ENDPOINT", switch("use_fips_endpoint")),
            ("AWS_USE_DUALSTACK_ENDPOINT", switch("use_dualstack_endpoint")),
            ("AWS_REGION", text(block, "region")),
            ("AWS_CONFIG_FILE", only_file("shared_config_files")?),
            ("AWS_SHARED_CREDENTIALS_FILE", only_file("shared_credentials_files")?),
            ("AWS_ACCESS_KEY_ID", variable("AWS_ACCESS_KEY_ID").or(variable("AWS_ACCESS_KEY"))),
            ("AWS_SECRET_ACCESS_KEY", variable("AWS_SECRET_ACCESS_KEY").or(variable("AWS_SECRET_KEY"))),
            ("AWS_ENDPOINT_URL_STS", own_sts.clone()),
            // That setting is about the environment and the profile. It must not send the block's requests elsewhere.
            ("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", own_sts.map(|_| "false".into())),
            ("AWS_EC2_METADATA_DISABLED", skip_metadata.filter(|skip| skip == "true")),
        ];
        env.extend(variables.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));

        let keys = match (text(block, "access_key"), text(block, "secret_key")) {
            (Some(access_key_id), Some(secret_access_key)) => Some(Credential {
                access_key_id,
                secret_access_key,
                session_token: text(block, "token"),
                expires_in: None,
            }),
            (None, None) if text(block, "token").is_some() => {
                let error = invalid("`token` has no effect without `access_key` and `secret_key`".into());
                return Err(error.hint("set those too; with keys in the environment, use AWS_SESSION_TOKEN"));
            }
            (None, None) => None,
            _ => return Err(invalid("`access_key` and `secret_key` go together, and only one is set".into())),
        };
        let roles =
            |name| each(block.field(name)).into_iter().filter_map(move |role| Role::read(name, role).transpose());
        Ok(Self {
            keys,
            names_profile: text(block, "profile").is_some(),
            web_identity: roles("assume_role_with_web_identity").next().transpose()?,
            roles: roles("assume_role").collect::<Result<_, _>>()?,
        })
    }
}

impl Role {
    /// A block with no `role_arn` is how a configuration turns its role off.
    fn read(name: &str, block: &Value) -> Result<Option<Self>, Diagnostic> {
        let Some(arn) = text(block, "role_arn") else { return Ok(None) };
        let unsupported = ["source_identity", "transitive_tag_keys"];
        if let Some(attribute) = unsupported.iter().find(|attribute| !each(block.field(attribute)).is_empty()) {
            return Err(invalid(format!("`{name}.{attribute}` is not supported")));
        }
        let seconds = text(block, "duration").map(|duration| {
            let seconds = humantime::parse_duration(&duration).ok().and_then(|time| time.as_secs().try_into().ok());
            seconds.ok_or_else(|| invalid(format!("`{name}.duration` must be a time such as \"1h\", not {duration:?}")))
        });
        let arns: Vec<_> =
            each(block.field("policy_arns")).into_iter().filter_map(Value::as_str).map(Into::into).collect();
        let tags = block.field("tags").fields().into_iter().flatten();
        let tags: Vec<_> =
            tags.filter_map(|(key, value)| Some((key.to_string(), value.as_str()?.to_owned()))).collect();
        Ok(Some(Self {
            arn,
            session_name: text(block, "session_name"),
            seconds: seconds.transpose()?,
            policy: text(block, "policy"),
            policy_arns: (!arns.is_empty()).then_some(arns),
            external_id: text(block, "external_id"),
            tags: (!tags.is_empty()).then_some(tags),
            token: text(block, "web_identity_token"),
            token_file: text(block, "web_identity_token_file"),
        }))
    }
}

fn sts_endpoint(block: &Value) -> Option<String> {
    each(block.field("endpoints")).into_iter().find_map(|endpoints| text(endpoints, "sts"))
}

/// The provider has lists of blocks where the backend has one object.
fn each(value: &Value) -> Vec<&Value> {
    match value.elements() {
        Some(elements) => elements.iter().collect(),
        None if value.is_null() || value.as_str() == Some("") => Vec::new(),
        None => vec![value],
    }
}

/// An empty string means unset, and keys read from files tend to end in a newline.
fn text(block: &Value, name: &str) -> Option<String> {
    block.field(name).as_str().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

fn invalid(summary: String) -> Diagnostic {
    Diagnostic::error(summary).code(codes::INVALID)
}
