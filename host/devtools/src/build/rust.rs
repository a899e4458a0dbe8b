//! Builds a provider that is written in Rust, with Cargo.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use bulkhead_model::Diagnostic;
use serde_json::Value as Json;

use crate::PluginCommands;
use crate::files::file_error;
use crate::folder::ProviderFolder;
use crate::options::RUST_TARGETS;

const INSTALL_HINT: &str = "install Rust with rustup, and then run:\nrustup target add wasm32-unknown-unknown";

impl PluginCommands {
    pub(super) async fn build_rust(
        &self,
        folder: &ProviderFolder,
        requested_target: Option<&str>,
        output: &Path,
    ) -> Result<(), Diagnostic> {
        let target = self.choose_target(folder, requested_target).await?;
        let mut cargo = rust_tool("CARGO", "cargo", folder);
        cargo.args(["build", "--release", "--lib", "--message-format=json-render-diagnostics", "--target", target]);
        // Setting the linker through RUSTFLAGS would override the author's own flags.
        cargo.arg("--config").arg(format!("target.{target}.linker = 'wasm-component-ld'"));
        let messages = self.capture_tool(cargo, INSTALL_HINT).await?;

        let Some(artifact) = find_artifact(&messages, &folder.root.join("Cargo.toml")) else {
            let error = Diagnostic::error("cargo built no .wasm file");
            return Err(error.hint("put this in Cargo.toml:\n[lib]\ncrate-type = [\"cdylib\"]"));
        };
        let cannot_copy = |error| file_error("copy", &artifact, &error);
        let bytes = fs::read(&artifact).map_err(cannot_copy)?;
        fs::write(output, bytes).map_err(cannot_copy)
    }

    /// Returns the `requested` target if it is installed, or without a request the first installed one of
    /// [`RUST_TARGETS`].
    async fn choose_target(
        &self,
        folder: &ProviderFolder,
        requested: Option<&str>,
    ) -> Result<&'static str, Diagnostic> {
        let mut rustc = rust_tool("RUSTC", "rustc", folder);
        rustc.args(["--print", "sysroot"]);
        let sysroot = self.capture_tool(rustc, INSTALL_HINT).await?;
        let libraries = Path::new(sysroot.trim_end()).join("lib/rustlib");
        for target in RUST_TARGETS {
            let is_acceptable = requested.is_none_or(|requested| requested == target);
            if is_acceptable && libraries.join(target).join("lib").is_dir() {
                return Ok(target);
            }
        }
        let summary = match requested {
            Some(target) => format!("the Rust target {target} is not installed"),
            None => format!("none of these Rust targets is installed: {}", RUST_TARGETS.join(", ")),
        };
        let to_install = requested.unwrap_or(RUST_TARGETS[0]);
        Err(Diagnostic::error(summary).hint(format!("run:\nrustup target add {to_install}")))
    }
}

/// Returns the command for the tool that the environment `variable` names, or else for `default_name`.
///
/// The tool starts in the provider's folder, where rustup and Cargo look for their settings.
fn rust_tool(variable: &str, default_name: &str, folder: &ProviderFolder) -> Command {
    let mut command = Command::new(env::var_os(variable).unwrap_or_else(|| default_name.into()));
    command.current_dir(&folder.root);
    command
}

/// Finds the .wasm file of the package with this `manifest` in Cargo's JSON `messages`.
///
/// Cargo's settings can move the target directory, so the path cannot be assumed.
fn find_artifact(messages: &str, manifest: &Path) -> Option<PathBuf> {
    for line in messages.lines() {
        let Ok(message) = serde_json::from_str::<Json>(line) else { continue };
        if message["manifest_path"].as_str().map(Path::new) != Some(manifest) {
            continue;
        }
        let Some(files) = message["filenames"].as_array() else { continue };
        if let Some(file) = files.iter().filter_map(Json::as_str).find(|file| file.ends_with(".wasm")) {
            return Some(PathBuf::from(file));
        }
    }
    None
}
