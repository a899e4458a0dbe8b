//! Building a provider that is written in Rust.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use bulkhead_model::Diagnostic;
use serde_json::Value as Json;

use crate::Author;
use crate::folder::{Folder, cannot};
use crate::options::RUST_TARGETS;

const INSTALL: &str = "install Rust with rustup, and then run:\nrustup target add wasm32-unknown-unknown";

impl Author {
    pub(crate) async fn build_rust(&self, folder: &Folder, target: Option<&str>, out: &Path) -> Result<(), Diagnostic> {
        let target = self.installed_target(folder, target).await?;
        let mut cargo = tool("CARGO", "cargo", folder);
        cargo.args(["build", "--release", "--lib", "--message-format=json-render-diagnostics", "--target", target]);
        // Not through RUSTFLAGS, which would displace the author's own.
        cargo.arg("--config").arg(format!("target.{target}.linker = 'wasm-component-ld'"));
        let messages = self.ask_tool(cargo, INSTALL).await?;
        let built = artifact(&messages, &folder.root.join("Cargo.toml")).ok_or_else(|| {
            Diagnostic::error("cargo built no .wasm file")
                .hint("put this in Cargo.toml:\n[lib]\ncrate-type = [\"cdylib\"]")
        })?;
        fs::read(&built).and_then(|bytes| fs::write(out, bytes)).map_err(|error| cannot("copy", &built, &error))
    }

    async fn installed_target(&self, folder: &Folder, wanted: Option<&str>) -> Result<&'static str, Diagnostic> {
        let mut rustc = tool("RUSTC", "rustc", folder);
        rustc.args(["--print", "sysroot"]);
        let libraries = Path::new(self.ask_tool(rustc, INSTALL).await?.trim_end()).join("lib/rustlib");
        let mut acceptable = RUST_TARGETS.into_iter().filter(|target| wanted.is_none_or(|wanted| wanted == *target));
        acceptable.find(|target| libraries.join(target).join("lib").is_dir()).ok_or_else(|| {
            Diagnostic::error(format!(
                "Rust has no library for {}",
                wanted.map_or(RUST_TARGETS.join(" or "), str::to_owned)
            ))
            .hint(format!("install it:\nrustup target add {}", wanted.unwrap_or(RUST_TARGETS[0])))
        })
    }
}

/// One of Rust's tools. It starts in the folder, where rustup and Cargo look for their settings.
fn tool(variable: &str, name: &str, folder: &Folder) -> Command {
    let mut command = Command::new(env::var_os(variable).unwrap_or_else(|| name.into()));
    command.current_dir(&folder.root);
    command
}

/// The package's own .wasm file, wherever Cargo's settings have put it.
fn artifact(messages: &str, manifest: &Path) -> Option<PathBuf> {
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<Json>(line).ok());
    messages.filter(|message| message["manifest_path"].as_str().map(Path::new) == Some(manifest)).find_map(|message| {
        let mut files = message["filenames"].as_array()?.iter().filter_map(Json::as_str);
        files.find(|file| file.ends_with(".wasm")).map(PathBuf::from)
    })
}
