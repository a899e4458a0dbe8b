//! Generates the list of files that are embedded in the binary, for `bulkhead plugin new` to write.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The files and folders to embed, relative to the repository's root. A folder is embedded with all its subfolders.
const EMBEDDED: &[&str] = &[
    "Cargo.lock",
    "Cargo.toml",
    "LICENSE",
    "guest-sdk/Cargo.toml",
    "guest-sdk/derive/Cargo.toml",
    "guest-sdk/derive/src",
    "guest-sdk/go",
    "guest-sdk/src",
    "host/devtools/templates",
    "host/model/Cargo.toml",
    "host/model/src",
    "wit",
];

/// The folders that tools leave behind in a template that someone has worked on.
const IGNORED: &[&str] = &["__pycache__", "node_modules"];

fn main() -> io::Result<()> {
    let mut files = Vec::new();
    for path in EMBEDDED {
        println!("cargo::rerun-if-changed=../../{path}");
        collect_files(path.into(), &mut files)?;
    }
    files.sort();

    let mut code = String::from("&[\n");
    for file in files {
        code += &format!("({file:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/../../\", {file:?}))),\n");
    }
    code += "]";
    let out_dir = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    fs::write(Path::new(&out_dir).join("embedded.rs"), code)
}

/// Adds `path` to `files` if it is a file, and otherwise all the files below it.
fn collect_files(path: PathBuf, files: &mut Vec<PathBuf>) -> io::Result<()> {
    let on_disk = Path::new("../..").join(&path);
    if !on_disk.metadata()?.is_dir() {
        files.push(path);
        return Ok(());
    }
    for entry in on_disk.read_dir()? {
        let name = entry?.file_name();
        let is_hidden = name.as_encoded_bytes().starts_with(b".");
        if !is_hidden && !IGNORED.iter().any(|ignored| name == *ignored) {
            collect_files(path.join(name), files)?;
        }
    }
    Ok(())
}
