//! Reads what OpenTofu's and Terraform's own settings say about a module registry: its token, and where its API is.

use std::path::{Path, PathBuf};
use std::{fs, io};

use bulkhead_model::Diagnostic;
use bulkhead_model::encoding::without_byte_order_mark;
use bulkhead_net::Env;
use hcl_edit::structure::Body;
use regex::Regex;
use serde_json::Value as Json;

/// The name of the module registry protocol, in a host's list of services.
pub(super) const MODULES_SERVICE: &str = "modules.v1";

/// The settings for one host.
#[derive(Default)]
pub(super) struct HostSettings {
    pub(super) token: Option<String>,
    /// The URL of the API, if a `host` block gives one in place of the host's own list of services.
    pub(super) api: Option<String>,
}

impl HostSettings {
    pub(super) fn read(host: &str, env: &Env) -> Result<Self, Diagnostic> {
        let mut settings = Self::default();
        for file in settings_files(env) {
            let unreadable = |cause: String| Diagnostic::error(format!("cannot read {}: {cause}", file.display()));
            let text = match fs::read_to_string(&file) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                result => result.map_err(|error| unreadable(error.to_string()))?,
            };
            let text = without_byte_order_mark(&text);
            let is_json = text.trim_start().starts_with('{');
            let found = if is_json { Self::from_json(text, host) } else { Self::from_hcl(text, host) };
            // The parsers' own messages could quote a token.
            let found = found.map_err(|line| unreadable(format!("line {line} has a syntax error")))?;
            settings = Self { token: found.token.or(settings.token), api: found.api.or(settings.api) };
        }
        let from_env = env.iter().find(|(name, token)| is_token_variable(name, host) && !token.is_empty());
        Ok(Self { token: from_env.map(|(_, token)| token.clone()).or(settings.token), ..settings })
    }

    fn from_json(text: &str, host: &str) -> Result<Self, usize> {
        let json: Json = serde_json::from_str(text).map_err(|error| error.line())?;
        let token = json["credentials"][host]["token"].as_str().map(str::to_owned);
        Ok(Self { token, api: json["host"][host]["services"][MODULES_SERVICE].as_str().map(str::to_owned) })
    }

    fn from_hcl(text: &str, host: &str) -> Result<Self, usize> {
        // These files are in HCL 1, which allows quotes around the names of arguments, as `dev_overrides` has them.
        let overrides = Regex::new(r"dev_overrides\s*\{[^}]*\}").expect("the expression is valid");
        let text =
            overrides.replace_all(text, |found: &regex::Captures<'_>| "\n".repeat(found[0].matches('\n').count()));
        let body: Body = text.parse().map_err(|error: hcl_edit::parser::Error| error.location().line())?;
        let argument = |block_type: &str, name: &str| {
            let mut blocks = body.blocks().filter(|block| block.has_ident(block_type));
            let block = blocks.find(|block| block.labels.iter().any(|label| label.eq_ignore_ascii_case(host)))?;
            Some(&block.body.get_attribute(name)?.value)
        };
        let token = argument("credentials", "token").and_then(|token| token.as_str());
        let services = argument("host", "services").and_then(|services| services.as_object());
        let api = services.into_iter().flat_map(|services| services.iter()).find_map(|(name, url)| {
            if name.as_expr()?.as_str()? == MODULES_SERVICE { url.expr().as_str() } else { None }
        });
        Ok(Self { token: token.map(str::to_owned), api: api.map(str::to_owned) })
    }
}

/// Returns the files that may have settings. A later one overrides an earlier one.
fn settings_files(env: &Env) -> Vec<PathBuf> {
    let variable = |name: &str| env.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(file) = variable("TF_CLI_CONFIG_FILE") {
        return vec![file];
    }
    let Some(home) = std::env::home_dir() else { return Vec::new() };
    let opentofu_dir = variable("XDG_CONFIG_HOME").unwrap_or(home.join(".config")).join("opentofu");
    let mut files = vec![home.join(".terraformrc"), opentofu_dir.join("tofurc"), home.join(".tofurc")];
    files.extend(settings_files_in(&opentofu_dir));
    files.extend(settings_files_in(&home.join(".terraform.d")));
    files
}

/// Returns the `.tfrc` files in `dir`. One of them is `credentials.tfrc.json`, which `tofu login` writes.
fn settings_files_in(dir: &Path) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    files.retain(|file| file.to_string_lossy().trim_end_matches(".json").ends_with(".tfrc"));
    files.sort();
    files
}

/// Returns whether `name` is the variable for the token of `host`, in which `_` is a dot and `__` is a dash.
fn is_token_variable(name: &str, host: &str) -> bool {
    name.strip_prefix("TF_TOKEN_")
        .is_some_and(|rest| rest.replace("__", "-").replace('_', ".").eq_ignore_ascii_case(host))
}

#[test]
fn a_token_is_found_only_for_its_own_host() {
    let text = r#"
        provider_installation {
          dev_overrides { "acme/queue" = "/srv/bin" }
        }
        credentials "App.test" { token = "one" }
        host "app.test" {
          services = { "modules.v1" = "https://api.test/" }
        }
    "#;
    let settings = HostSettings::from_hcl(text, "app.test").unwrap();
    assert_eq!((settings.token.unwrap(), settings.api.unwrap()), ("one".into(), "https://api.test/".into()));
    assert!(HostSettings::from_hcl(text, "other.test").unwrap().token.is_none());
    assert!(is_token_variable("TF_TOKEN_my__app_test", "my-app.test"));
    assert!(!is_token_variable("TF_TOKEN_app_test", "app.test:8443"));
}
