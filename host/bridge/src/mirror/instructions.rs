//! What to tell Terraform or OpenTofu about a mirror.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use super::NAMESPACE;

/// The CLI configuration, the `required_providers` block and the command that moves a state over.
pub fn instructions(root: &Path, project: &Path, names: &[String]) -> String {
    let width = names.iter().map(String::len).max().unwrap_or_default();
    let required = names.iter().map(|name| format!("    {name:width$} = {{ source = \"{NAMESPACE}/{name}\" }}\n"));
    let example = names.iter().find(|name| *name == "local").or(names.first()).map_or("NAME", String::as_str);
    format!(
        "# 1. In ~/.tofurc or ~/.terraformrc, or the file that TF_CLI_CONFIG_FILE names. If it has this block\n\
         #    already, add only the first filesystem_mirror, and the first exclusion to its other methods.\n\
         provider_installation {{\n{}}}\n\n\
         # 2. In each module, for the providers that are to run in the sandbox:\n\
         terraform {{\n  required_providers {{\n{}  }}\n}}\n\n\
         # 3. For each of them that is in the state, with the address that `tofu providers` shows; then run init.\n\
         tofu state replace-provider hashicorp/{example} {NAMESPACE}/{example}\n",
        methods(root, project),
        required.collect::<String>(),
    )
}

/// The block turns off all that the tools do without one, so it has to say that again: a provider
/// in one of the usual folders comes from there, and any other from its registry.
fn methods(root: &Path, project: &Path) -> String {
    let ours = format!("{NAMESPACE}/*");
    let mirror = |dir: &Path, include: &[String]| {
        let path = quoted(&dir.to_string_lossy());
        format!("  filesystem_mirror {{\n    path    = {path}\n    include = {}\n  }}\n", list(include))
    };
    let mut excluded = vec![ours];
    let mut text = mirror(root, &excluded);
    for dir in usual_folders(project) {
        let providers = providers_in(&dir);
        if !providers.is_empty() {
            text += &mirror(&dir, &providers);
            excluded.extend(providers);
        }
    }
    format!("{text}  direct {{\n    exclude = {}\n  }}\n", list(&excluded))
}

fn usual_folders(project: &Path) -> Vec<PathBuf> {
    let home = env::home_dir().unwrap_or_default();
    let set = |name| env::var_os(name).filter(|value| !value.is_empty());
    let own = set("XDG_DATA_HOME").map_or_else(|| home.join(".local/share"), PathBuf::from);
    let system = set("XDG_DATA_DIRS").unwrap_or_else(|| "/usr/local/share:/usr/share".into());
    let data = [own].into_iter().chain(env::split_paths(&system)).map(|dir| dir.join("terraform/plugins"));
    [project.join("terraform.d/plugins"), home.join(".terraform.d/plugins")].into_iter().chain(data).collect()
}

/// The addresses of the providers in a mirror, other than ours.
fn providers_in(mirror: &Path) -> Vec<String> {
    let below = |dir: PathBuf| dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let found = below(mirror.to_owned()).flat_map(below).flat_map(below).filter(|path| path.is_dir());
    let addresses: BTreeSet<_> =
        found.filter_map(|path| Some(path.strip_prefix(mirror).ok()?.to_str()?.to_owned())).collect();
    addresses.into_iter().filter(|address| !address.starts_with("bulkhead.local/")).collect()
}

fn list(items: &[String]) -> String {
    format!("[{}]", items.iter().map(|item| quoted(item)).collect::<Vec<_>>().join(", "))
}

/// A string for the CLI configuration, which has JSON's escapes, and passes over `${…}` unread.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace("${", "\\u0024{")
}
