//! Reads the settings of the `s3` backend that name its objects and its endpoints, and that configure its HTTP client.

use std::time::Duration;

use bulkhead_model::Diagnostic;
use bulkhead_net::retry::RetryPolicy;
use bulkhead_net::tls::{self, Trust};
use bulkhead_net::{Env, http_client};

use crate::BackendSetup;
use crate::remote::Client;

/// The highest value that `max_retries` may have.
const MAX_RETRIES_LIMIT: u32 = 100;

/// The settings whose consumers read only the environment, each with the variable that it overrides.
const ENV_OVERRIDES: [(&str, &str); 6] = [
    ("http_proxy", "HTTP_PROXY"),
    ("https_proxy", "HTTPS_PROXY"),
    ("no_proxy", "NO_PROXY"),
    ("shared_credentials_file", "AWS_SHARED_CREDENTIALS_FILE"),
    ("ec2_metadata_service_endpoint", "AWS_EC2_METADATA_SERVICE_ENDPOINT"),
    ("ec2_metadata_service_endpoint_mode", "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"),
];

/// An address that the user has set for a service, in place of AWS's own.
pub(super) struct CustomEndpoint<'a> {
    /// The setting or the environment variable that has the address, as a message names it.
    pub(super) source: String,
    pub(super) url: &'a str,
}

/// Returns a boolean setting, which defaults to false.
pub(super) fn is_enabled(setup: &BackendSetup<'_>, name: &str) -> bool {
    setup.boolean(name).unwrap_or(false)
}

/// Returns a boolean setting or, if it is not set, whether the environment variable `variable` is `true`.
pub(super) fn is_enabled_or_env(setup: &BackendSetup<'_>, name: &str, variable: &str) -> bool {
    match setup.boolean(name) {
        Some(value) => value,
        None => setup.env_var(variable).is_some_and(|value| value.eq_ignore_ascii_case("true")),
    }
}

/// Returns the elements of a setting that is a set of strings.
pub(super) fn strings(setup: &BackendSetup<'_>, name: &str) -> Vec<String> {
    let elements = setup.settings.field(name).children();
    elements.filter_map(|(_, element)| element.as_str().map(String::from)).collect()
}

pub(super) fn bucket_name<'a>(setup: &BackendSetup<'a>) -> Result<&'a str, Diagnostic> {
    let name = setup.string("bucket").unwrap_or_default();
    let has_valid_start = name.starts_with(|c: char| c.is_ascii_alphanumeric()) && !name.starts_with("arn:");
    let has_valid_characters = name.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c));
    if !has_valid_start || !has_valid_characters {
        return Err(Diagnostic::error(format!("{name:?} is not a bucket's name"))
            .hint("set `bucket` to the name alone, not a URL or ARN"));
    }
    Ok(name)
}

/// Returns the key of the selected workspace's state object.
pub(super) fn state_key(setup: &BackendSetup<'_>) -> Result<String, Diagnostic> {
    let WorkspaceKeys { start, default_key } = WorkspaceKeys::new(setup)?;
    Ok(if setup.workspace.is_default() { default_key } else { format!("{start}{}/{default_key}", setup.workspace) })
}

/// The parts that the keys of all workspaces' states share.
pub(super) struct WorkspaceKeys {
    /// What comes before a workspace's name.
    pub(super) start: String,
    /// The key of the default workspace's state, which follows any other workspace's name.
    default_key: String,
}

impl WorkspaceKeys {
    pub(super) fn new(setup: &BackendSetup<'_>) -> Result<Self, Diagnostic> {
        let key = setup.string("key").unwrap_or_default();
        check_key_path("key", key)?;
        // Unlike other settings, this one can be set to the empty string, which means no prefix.
        let prefix = setup.settings.field("workspace_key_prefix").as_str().unwrap_or("env:");
        let mut start = String::new();
        if !prefix.is_empty() {
            check_key_path("workspace_key_prefix", prefix)?;
            start = format!("{prefix}/");
        }
        Ok(Self { start, default_key: key.into() })
    }

    /// Returns the name of the workspace whose state has this `key`, if it is one's.
    pub(super) fn workspace_of(&self, key: &str) -> Option<String> {
        let (name, rest) = key.strip_prefix(&self.start)?.split_once('/')?;
        if rest == self.default_key { Some(name.to_owned()) } else { None }
    }
}

/// Fails if `path` has a segment that a URL cannot carry unchanged, so that the URL would name another object.
fn check_key_path(setting: &str, path: &str) -> Result<(), Diagnostic> {
    if path.split('/').any(|segment| matches!(segment, "" | "." | "..")) {
        return Err(Diagnostic::error(format!("{path:?} is not a usable `{setting}`"))
            .hint("it cannot be empty, start or end with `/`, or have `//`, `.` or `..` as a part"));
    }
    Ok(())
}

/// Returns the environment, with the [settings that override a variable](ENV_OVERRIDES) written into it.
pub(super) fn env_with_overrides(setup: &BackendSetup<'_>) -> Env {
    let mut env = setup.env.clone();
    for (setting, variable) in ENV_OVERRIDES {
        if let Some(value) = setup.string(setting) {
            env.insert(variable.into(), value.into());
        }
    }
    if let Some(sts) = custom_endpoint(setup, "sts") {
        env.insert("AWS_ENDPOINT_URL_STS".into(), sts.url.into());
    }
    env
}

/// Returns the custom address of `service`, from the first of the settings and environment variables that has one.
pub(super) fn custom_endpoint<'a>(setup: &BackendSetup<'a>, service: &str) -> Option<CustomEndpoint<'a>> {
    if let Some(url) = setup.settings.field("endpoints").field(service).as_str()
        && !url.is_empty()
    {
        return Some(CustomEndpoint { source: format!("`endpoints.{service}`"), url });
    }
    let legacy_setting = if service == "s3" { "endpoint".into() } else { format!("{service}_endpoint") };
    if let Some(url) = setup.string(&legacy_setting) {
        return Some(CustomEndpoint { source: format!("`{legacy_setting}`"), url });
    }
    let service = service.to_uppercase();
    let variables =
        [format!("AWS_ENDPOINT_URL_{service}"), format!("AWS_{service}_ENDPOINT"), "AWS_ENDPOINT_URL".into()];
    for variable in variables {
        if let Some(url) = setup.env_var(&variable) {
            return Some(CustomEndpoint { source: variable, url });
        }
    }
    None
}

/// Returns the HTTP client for the state at `location`.
pub(super) fn client(setup: &BackendSetup<'_>, location: &str) -> Result<Client, Diagnostic> {
    let retry_policy = match setup.whole_number_up_to("max_retries", MAX_RETRIES_LIMIT)? {
        Some(max_retries) => RetryPolicy { max_retries, time_limit: Duration::MAX, ..RetryPolicy::STANDARD },
        None => RetryPolicy::STANDARD,
    };
    let tls_config = tls::config(trust(setup)?, None)?;
    // A store that compresses an object gives it another ETag, which no condition would match.
    let builder = http_client(&env_with_overrides(setup), tls_config)?.no_gzip();
    Client::new(builder, location.into(), retry_policy)
}

/// Returns which servers' certificates the client accepts.
fn trust(setup: &BackendSetup<'_>) -> Result<Trust, Diagnostic> {
    if is_enabled(setup, "insecure") {
        return Ok(Trust::Anyone);
    }
    let Some(bundle) = setup.string("custom_ca_bundle").or(setup.env_var("AWS_CA_BUNDLE")) else {
        return Ok(Trust::System);
    };
    let unusable = |cause: &str| {
        Diagnostic::error(format!("cannot use the certificates in {bundle:?}: {cause}"))
            .hint("check `custom_ca_bundle` and AWS_CA_BUNDLE")
    };
    let path = if let Some(path_in_home) = bundle.strip_prefix("~/")
        && let Some(home) = setup.env_var("HOME")
    {
        setup.project.join(format!("{home}/{path_in_home}"))
    } else {
        setup.project.join(bundle)
    };
    let pem = std::fs::read(path).map_err(|error| unusable(&error.to_string()))?;
    let authorities = tls::certificates(&pem).ok_or_else(|| unusable("it has none in PEM form"))?;
    Ok(Trust::Only(authorities))
}
