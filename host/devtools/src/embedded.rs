//! The parts of this repository that go into a new provider's folder. `build.rs` lists them.

use bulkhead_model::Diagnostic;
use toml::{Table, Value};

/// Each file's path from the repository's root, and its text.
static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

/// What the Rust SDK is built from. These keep their places, since they name each other by path.
const SDK: [&str; 4] = ["guest-sdk/", "host/model/", "wit/", "LICENSE"];

/// The files below `folder`, each with its path from there.
pub(crate) fn below(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter_map(move |(path, text)| Some((path.strip_prefix(folder)?.strip_prefix('/')?, *text)))
}

/// The versions of the crates that the SDK was tested with. Cargo drops the others at its first run.
pub(crate) fn lock_file() -> &'static str {
    text_of("Cargo.lock")
}

/// The Rust SDK, with manifests that need no workspace.
pub(crate) fn sdk() -> Result<Vec<(&'static str, String)>, Diagnostic> {
    let files = FILES.iter().filter(|(path, _)| SDK.iter().any(|part| path.starts_with(part)));
    let copy = |&(path, text): &(&'static str, &str)| {
        let text = if path.ends_with("/Cargo.toml") { standing_alone(path, text) } else { Some(text.to_owned()) };
        Ok((path, text.ok_or_else(|| Diagnostic::error(format!("this build has a broken copy of {path}")))?))
    };
    files.map(copy).collect()
}

fn text_of(path: &str) -> &'static str {
    FILES.iter().find(|(own, _)| *own == path).map_or("", |(_, text)| text)
}

/// A manifest with all that it inherits written out, and without what only its own tests need.
fn standing_alone(path: &str, text: &str) -> Option<String> {
    let (root, mut manifest): (Table, Table) = (text_of("Cargo.toml").parse().ok()?, text.parse().ok()?);
    let to_root = "../".repeat(path.matches('/').count());
    manifest.retain(|key, _| !matches!(key, "bench" | "example" | "lints" | "test"));
    let targets = manifest.get_mut("target").and_then(Value::as_table_mut).into_iter().flatten();
    for (_, target) in targets {
        inherit(target.as_table_mut()?, root.get("workspace")?, &to_root)?;
    }
    inherit(&mut manifest, root.get("workspace")?, &to_root)?;
    Some(manifest.to_string())
}

fn inherit(manifest: &mut Table, workspace: &Value, to_root: &str) -> Option<()> {
    manifest.remove("dev-dependencies");
    for section in ["package", "dependencies"] {
        let entries = manifest.get_mut(section).and_then(Value::as_table_mut).into_iter().flatten();
        for (name, entry) in entries.filter(|(_, entry)| entry.get("workspace").is_some()) {
            // Keys beside `workspace` would have to be merged, and none of these manifests has any.
            entry.as_table().filter(|keys| keys.len() == 1)?;
            *entry = workspace.get(section)?.get(name)?.clone();
            if let Some(Value::String(path)) = entry.get_mut("path") {
                path.insert_str(0, to_root);
            }
        }
    }
    Some(())
}
