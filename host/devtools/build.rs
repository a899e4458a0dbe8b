//! Lists the files that `bulkhead plugin new` writes, so that the binary holds them.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Files and whole folders, from the repository's root.
const EMBEDDED: &[&str] = &[
    "Cargo.lock",
    "Cargo.toml",
    "LICENSE",
    "guest-sdk/Cargo.toml",
    "guest-sdk/derive/Cargo.toml",
    "guest-sdk/derive/src",
    "guest-sdk/src",
    "host/devtools/templates",
    "host/model/Cargo.toml",
    "host/model/src",
    "wit",
];

/// What tools leave behind in a template that someone has worked on.
const LITTER: &[&str] = &["__pycache__", "node_modules"];

fn main() -> io::Result<()> {
    let mut files = Vec::new();
    for path in EMBEDDED {
        println!("cargo::rerun-if-changed=../../{path}");
        gather(path.into(), &mut files)?;
    }
    files.sort();
    let entry =
        |file| format!("({file:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/../../\", {file:?}))),\n");
    let out = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    fs::write(Path::new(&out).join("embedded.rs"), format!("&[\n{}]", String::from_iter(files.iter().map(entry))))
}

fn gather(path: PathBuf, files: &mut Vec<PathBuf>) -> io::Result<()> {
    let on_disk = Path::new("../..").join(&path);
    if !on_disk.metadata()?.is_dir() {
        files.push(path);
        return Ok(());
    }
    for entry in on_disk.read_dir()? {
        let name = entry?.file_name();
        if !name.as_encoded_bytes().starts_with(b".") && !LITTER.iter().any(|litter| name == *litter) {
            gather(path.join(name), files)?;
        }
    }
    Ok(())
}
