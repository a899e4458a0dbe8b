//! Finds the files that a backend's credentials come from, so that providers can be kept from reading them.

use std::path::PathBuf;

use bulkhead_model::{Step, Value};
use bulkhead_net::Env;

/// The settings, of any backend, that name a file with credentials.
const FILE_SETTINGS: [&str; 6] = [
    "client_secret_file_path",
    "oidc_token_file_path",
    "shared_config_files",
    "shared_credentials_file",
    "shared_credentials_files",
    "web_identity_token_file",
];

/// The environment variables that name a file with credentials.
const FILE_VARIABLES: [&str; 9] = [
    "ARM_CLIENT_SECRET_FILE_PATH",
    "ARM_OIDC_TOKEN_FILE_PATH",
    "AWS_CONFIG_FILE",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AZURE_FEDERATED_TOKEN_FILE",
    "PGPASSFILE",
    "PGSSLKEY",
];

/// The parameters of a PostgreSQL connection string that name a file with credentials.
const FILE_PARAMETERS: [&str; 2] = ["passfile=", "sslkey="];

/// Returns the files that a backend with these `settings` may take its credentials from.
pub(super) fn files(settings: &Value, env: &Env) -> Vec<PathBuf> {
    let mut paths: Vec<&str> = FILE_VARIABLES.iter().filter_map(|name| env.get(*name)).map(String::as_str).collect();
    collect_paths(settings, false, &mut paths);
    let connection_string = settings.field("conn_str").as_str().or(env.get("PG_CONN_STR").map(String::as_str));
    for parameter in connection_string.unwrap_or_default().split(['?', '&', ' ']) {
        if let Some(path) = FILE_PARAMETERS.iter().find_map(|prefix| parameter.strip_prefix(prefix)) {
            paths.push(path);
        }
    }
    paths.into_iter().filter(|path| !path.is_empty()).map(PathBuf::from).collect()
}

/// Adds to `paths` every string in `value` that lies within one of the [`FILE_SETTINGS`], at any depth.
fn collect_paths<'a>(value: &'a Value, is_in_file_setting: bool, paths: &mut Vec<&'a str>) {
    if is_in_file_setting && let Some(path) = value.as_str() {
        paths.push(path);
    }
    for (step, child) in value.children() {
        let is_file_setting = matches!(&step, Step::Attribute(name) if FILE_SETTINGS.contains(&&**name));
        collect_paths(child, is_in_file_setting || is_file_setting, paths);
    }
}
