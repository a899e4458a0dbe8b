//! The instructions that tell a user how to make Terraform or OpenTofu use a mirror.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use bulkhead_model::{ProviderSource, printable, shell_word};
use bulkhead_packages::Repository;

use super::NAMESPACE;

/// The way in which the tools reach a mirror.
pub enum InstallationMethod<'a> {
    /// A directory on the same machine.
    Filesystem(&'a Path),
    /// The HTTPS URL of a directory.
    Network(&'a str),
    /// The repositories below this one in an OCI registry, which only OpenTofu can use.
    Registry(&'a Repository),
}

impl InstallationMethod<'_> {
    /// Returns the block that installs the providers in `include` in this way.
    fn block(&self, include: &[String]) -> String {
        let (block_type, name, value) = match self {
            Self::Filesystem(dir) => ("filesystem_mirror", "path", hcl_string(&dir.to_string_lossy())),
            Self::Network(url) => ("network_mirror", "url", hcl_string(url)),
            Self::Registry(prefix) => {
                let template = format!("{}/${{type}}", prefix.to_string().trim_start_matches("oci://"));
                ("oci_mirror", "repository_template", format!("\"{template}\""))
            }
        };
        format!("  {block_type} {{\n    {name:7} = {value}\n    include = {}\n  }}\n", hcl_list(include))
    }

    fn tools(&self) -> &'static [&'static str] {
        if matches!(self, Self::Registry(_)) { &["tofu"] } else { &["tofu", "terraform"] }
    }
}

/// Returns the instructions for a mirror that holds the providers with these `names`.
///
/// They consist of the CLI configuration, the `required_providers` block, and the commands that move a state over from
/// the providers with the `old_addresses`.
pub fn instructions(
    method: &InstallationMethod<'_>,
    project: &Path,
    names: &[String],
    old_addresses: &BTreeSet<ProviderSource>,
) -> String {
    let methods = installation_methods(method, project);
    let requirements = provider_requirements(names);
    let mut text = format!(
        "# 1. Put this in ~/.tofurc or ~/.terraformrc, or the file that TF_CLI_CONFIG_FILE names. If the file has\n\
         #    this block already, add only the first mirror to it, and exclude {NAMESPACE}/*\n\
         #    from its other installation methods.\n\
         provider_installation {{\n{methods}}}\n\n\
         # 2. Put this in each module, for the providers that are to run in the sandbox:\n\
         terraform {{\n  required_providers {{\n{requirements}  }}\n}}\n"
    );
    if !old_addresses.is_empty() {
        text += "\n# 3. In each workspace, run your tool's lines for those providers, and then init.\n\
                 #    A line whose address is not in the state changes nothing.\n";
    }
    for tool in method.tools() {
        for old_address in old_addresses {
            let addresses = [old_address.to_string(), format!("{NAMESPACE}/{}", old_address.type_name)];
            let [old_address, new_address] = addresses.map(|address| printable(&shell_word(&address)).to_string());
            text += &format!("{tool} state replace-provider {old_address} {new_address}\n");
        }
    }
    text
}

/// Returns the body of the `required_providers` block.
fn provider_requirements(names: &[String]) -> String {
    let width = names.iter().map(String::len).max().unwrap_or_default();
    names.iter().map(|name| format!("    {name:width$} = {{ source = \"{NAMESPACE}/{name}\" }}\n")).collect()
}

/// Returns the body of the `provider_installation` block.
///
/// A `provider_installation` block turns off the default installation methods, so the body has to repeat them: a
/// provider that is in one of the implied mirror directories comes from there, and any other comes from its registry.
fn installation_methods(method: &InstallationMethod<'_>, project: &Path) -> String {
    let mut mirrored = vec![format!("{NAMESPACE}/*")];
    let mut text = method.block(&mirrored);
    for dir in implied_mirror_dirs(project) {
        let providers = other_providers_in(&dir);
        if !providers.is_empty() {
            text += &InstallationMethod::Filesystem(&dir).block(&providers);
            mirrored.extend(providers);
        }
    }
    format!("{text}  direct {{\n    exclude = {}\n  }}\n", hcl_list(&mirrored))
}

/// Returns the directories that Terraform uses as mirrors if its CLI configuration has no `provider_installation`
/// block.
fn implied_mirror_dirs(project: &Path) -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    let home = env::home_dir().unwrap_or_default();
    let user_data_dir = match variable("XDG_DATA_HOME") {
        Some(dir) => PathBuf::from(dir),
        None => home.join(".local/share"),
    };
    let system_data_dirs = variable("XDG_DATA_DIRS").unwrap_or_else(|| "/usr/local/share:/usr/share".into());

    let mut dirs = vec![
        project.join("terraform.d/plugins"),
        home.join(".terraform.d/plugins"),
        user_data_dir.join("terraform/plugins"),
    ];
    for data_dir in env::split_paths(&system_data_dirs) {
        dirs.push(data_dir.join("terraform/plugins"));
    }
    dirs
}

/// Returns the sorted source addresses of the providers in `mirror`, other than those that Bulkhead publishes.
fn other_providers_in(mirror: &Path) -> Vec<String> {
    let mut addresses = BTreeSet::new();
    for host in entries_of(mirror) {
        for namespace in entries_of(&host) {
            for provider in entries_of(&namespace) {
                if provider.is_dir()
                    && let Ok(relative_path) = provider.strip_prefix(mirror)
                    && let Some(address) = relative_path.to_str()
                    && !address.starts_with("bulkhead.local/")
                {
                    addresses.insert(address.to_owned());
                }
            }
        }
    }
    addresses.into_iter().collect()
}

/// Returns the paths of the entries in `dir`, and skips whatever cannot be read.
fn entries_of(dir: &Path) -> Vec<PathBuf> {
    let Ok(entries) = dir.read_dir() else { return Vec::new() };
    entries.flatten().map(|entry| entry.path()).collect()
}

fn hcl_list(items: &[String]) -> String {
    let quoted: Vec<_> = items.iter().map(|item| hcl_string(item)).collect();
    format!("[{}]", quoted.join(", "))
}

/// Quotes a string for the CLI configuration. Its parser has JSON's escapes, but does not apply them inside `${…}`, so
/// the `$` is escaped too.
fn hcl_string(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace("${", "\\u0024{")
}
