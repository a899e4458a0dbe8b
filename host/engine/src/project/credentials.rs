//! Finds the files that a backend's credentials come from, so that providers can be kept from reading them.

use std::path::PathBuf;

use bulkhead_model::{Step, Value};
use bulkhead_net::Env;

/// The settings, of any backend, that name such a file.
const SETTINGS: [&str; 6] = [
    "client_secret_file_path",
    "oidc_token_file_path",
    "shared_config_files",
    "shared_credentials_file",
    "shared_credentials_files",
    "web_identity_token_file",
];

/// The variables that do.
const VARIABLES: [&str; 9] = [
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

/// The parameters of a PostgreSQL connection string that do.
const PARAMETERS: [&str; 2] = ["passfile=", "sslkey="];

/// The files that a backend with these `settings` may take its credentials from.
pub(super) fn files(settings: &Value, env: &Env) -> Vec<PathBuf> {
    let mut names: Vec<&str> = VARIABLES.iter().filter_map(|name| env.get(*name)).map(String::as_str).collect();
    collect(settings, false, &mut names);
    let connection = settings.field("conn_str").as_str().or(env.get("PG_CONN_STR").map(String::as_str));
    for parameter in connection.unwrap_or_default().split(['?', '&', ' ']) {
        names.extend(PARAMETERS.iter().find_map(|name| parameter.strip_prefix(name)));
    }
    names.into_iter().filter(|name| !name.is_empty()).map(PathBuf::from).collect()
}

fn collect<'a>(value: &'a Value, names_files: bool, found: &mut Vec<&'a str>) {
    if names_files {
        found.extend(value.as_str());
    }
    for (step, child) in value.children() {
        let is_listed = matches!(&step, Step::Attribute(name) if SETTINGS.contains(&&**name));
        collect(child, names_files || is_listed, found);
    }
}
