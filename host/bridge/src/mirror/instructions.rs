//! The instructions that tell a user how to make Terraform or OpenTofu use a mirror.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use super::NAMESPACE;

/// Returns the instructions for the mirror at `root`, which holds the providers with these `names`.
///
/// They consist of the CLI configuration, the `required_providers` block, and the command that moves a state over.
pub fn instructions(root: &Path, project: &Path, names: &[String]) -> String {
    let methods = installation_methods(root, project);
    let requirements = provider_requirements(names);
    let example = example_name(names);
    format!(
        "# 1. Put this in ~/.tofurc or ~/.terraformrc, or the file that TF_CLI_CONFIG_FILE names. If the file has\n\
         #    this block already, add only the first filesystem_mirror to it, and exclude {NAMESPACE}/*\n\
         #    from its other installation methods.\n\
         provider_installation {{\n{methods}}}\n\n\
         # 2. Put this in each module, for the providers that are to run in the sandbox:\n\
         terraform {{\n  required_providers {{\n{requirements}  }}\n}}\n\n\
         # 3. Run this for each of them that is in the state, with the address that `tofu providers` shows.\n\
         #    Then run init.\n\
         tofu state replace-provider hashicorp/{example} {NAMESPACE}/{example}\n",
    )
}

/// Returns the body of the `required_providers` block.
fn provider_requirements(names: &[String]) -> String {
    let width = names.iter().map(String::len).max().unwrap_or_default();
    names.iter().map(|name| format!("    {name:width$} = {{ source = \"{NAMESPACE}/{name}\" }}\n")).collect()
}

/// Returns the provider to show in the example command.
fn example_name(names: &[String]) -> &str {
    if names.iter().any(|name| name == "local") {
        return "local";
    }
    names.first().map_or("NAME", String::as_str)
}

/// Returns the body of the `provider_installation` block.
///
/// A `provider_installation` block turns off the default installation methods, so the body has to repeat them: a
/// provider that is in one of the implied mirror directories comes from there, and any other comes from its registry.
fn installation_methods(root: &Path, project: &Path) -> String {
    let mut mirrored = vec![format!("{NAMESPACE}/*")];
    let mut text = filesystem_mirror_block(root, &mirrored);
    for dir in implied_mirror_dirs(project) {
        let providers = other_providers_in(&dir);
        if !providers.is_empty() {
            text += &filesystem_mirror_block(&dir, &providers);
            mirrored.extend(providers);
        }
    }
    format!("{text}  direct {{\n    exclude = {}\n  }}\n", hcl_list(&mirrored))
}

fn filesystem_mirror_block(dir: &Path, include: &[String]) -> String {
    let path = hcl_string(&dir.to_string_lossy());
    format!("  filesystem_mirror {{\n    path    = {path}\n    include = {}\n  }}\n", hcl_list(include))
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
