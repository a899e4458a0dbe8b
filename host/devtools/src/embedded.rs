//! The files of this repository that are copied into a new provider's folder. The crate's `build.rs` lists them.

use bulkhead_model::Diagnostic;
use toml::{Table, Value};

/// The path of each embedded file, relative to the repository's root, and its text.
static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

/// The prefixes of the files that the Rust SDK is built from. The copies keep these paths, since the files refer to
/// each other by path.
const SDK_PREFIXES: [&str; 4] = ["guest-sdk/", "host/model/", "wit/", "LICENSE"];

/// The prefixes of the files that only `plugin build` uses, for a provider in Go.
const GO_PREFIXES: [&str; 2] = ["guest-sdk/go/", "wit/go/"];

/// Returns the text of each file below `folder`, with its path relative to that folder.
pub(crate) fn files_below(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter_map(move |(path, text)| {
        let relative_path = path.strip_prefix(folder)?.strip_prefix('/')?;
        Some((relative_path, *text))
    })
}

/// Returns this repository's `Cargo.lock`, which pins the versions that the SDK was tested with.
///
/// Cargo removes the crates that the SDK does not use from it on its first run.
pub(crate) fn lock_file() -> &'static str {
    text_of("Cargo.lock")
}

/// Returns the path and text of each file of the Rust SDK. Its manifests are rewritten to need no workspace.
pub(crate) fn rust_sdk() -> Result<Vec<(&'static str, String)>, Diagnostic> {
    let mut files = Vec::new();
    for &(path, text) in FILES {
        let has_prefix = |prefix: &&str| path.starts_with(prefix);
        if !SDK_PREFIXES.iter().any(has_prefix) || GO_PREFIXES.iter().any(has_prefix) {
            continue;
        }
        if path.ends_with("/Cargo.toml") {
            let broken = || Diagnostic::error(format!("this build of Bulkhead has a broken copy of {path}"));
            files.push((path, standalone_manifest(path, text).ok_or_else(broken)?));
        } else {
            files.push((path, text.to_owned()));
        }
    }
    Ok(files)
}

fn text_of(path: &str) -> &'static str {
    match FILES.iter().find(|(file, _)| *file == path) {
        Some((_, text)) => text,
        None => "",
    }
}

/// Rewrites the manifest at `path` so that it inherits nothing from the workspace, and has nothing that only the
/// crate's own tests need. Returns `None` if the manifest does not have the expected form.
fn standalone_manifest(path: &str, text: &str) -> Option<String> {
    let root_manifest: Table = text_of("Cargo.toml").parse().ok()?;
    let workspace = root_manifest.get("workspace")?;
    let path_to_root = "../".repeat(path.matches('/').count());

    let mut manifest: Table = text.parse().ok()?;
    manifest.retain(|key, _| !matches!(key, "bench" | "example" | "lints" | "test"));
    if let Some(Value::Table(targets)) = manifest.get_mut("target") {
        for (_, target) in targets {
            inline_workspace_entries(target.as_table_mut()?, workspace, &path_to_root)?;
        }
    }
    inline_workspace_entries(&mut manifest, workspace, &path_to_root)?;
    Some(manifest.to_string())
}

/// Replaces each `NAME.workspace = true` in `table` by the workspace's entry, and removes the dev-dependencies.
///
/// `table` is a whole manifest, or one of its `[target.…]` sections.
fn inline_workspace_entries(table: &mut Table, workspace: &Value, path_to_root: &str) -> Option<()> {
    table.remove("dev-dependencies");
    for section in ["package", "dependencies"] {
        let Some(Value::Table(entries)) = table.get_mut(section) else { continue };
        for (name, entry) in entries {
            if entry.get("workspace").is_none() {
                continue;
            }
            // Any other key beside `workspace` would have to be merged, and none of these manifests has one.
            if entry.as_table()?.len() != 1 {
                return None;
            }
            *entry = workspace.get(section)?.get(name)?.clone();
            if let Some(Value::String(path)) = entry.get_mut("path") {
                path.insert_str(0, path_to_root);
            }
        }
    }
    Some(())
}
