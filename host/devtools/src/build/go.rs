//! Builds an unedited Terraform provider that is written in Go.
//!
//! The program in `guest-sdk/go/build` compiles it to a core module, and this file makes a component of that.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::Command;

use async_trait::async_trait;
use bulkhead_model::Diagnostic;
use bulkhead_packages::Sha256Digest;
use bulkhead_registry::GoBuilder;
use serde_json::Value as Json;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

use crate::PluginCommands;
use crate::embedded::{files_below, lock_file};
use crate::files::file_error;
use crate::folder::ProviderFolder;

const INSTALL_GO_HINT: &str = "install Go from https://go.dev/dl, or with `micromamba install -c conda-forge go-nocgo`";
const RUNTIME_VERSION_DIGITS: usize = 12;

impl PluginCommands {
    pub(super) async fn build_go(&self, folder: &ProviderFolder, output: &Path) -> Result<(), Diagnostic> {
        let working_dir = self.dir.canonicalize().map_err(|error| file_error("open", &self.dir, &error))?;
        let component = self.compile_go(&folder.name, &folder.root, &working_dir).await?;
        fs::write(output, component).map_err(|error| file_error("write", output, &error))
    }

    /// Returns the component of the provider in `module`. Its program is looked for in `working_dir` first.
    async fn compile_go(&self, name: &str, module: &Path, working_dir: &Path) -> Result<Vec<u8>, Diagnostic> {
        let scratch = tempfile::tempdir().map_err(|error| file_error("write to", &std::env::temp_dir(), &error))?;
        let runtime_dir = scratch.path().join("go");
        let wit_dir = scratch.path().join("wit");
        write_embedded("guest-sdk/go", &runtime_dir)?;
        write_embedded("wit", &wit_dir)?;
        let core_module = scratch.path().join("core.wasm");

        self.console.print_stderr(&format!("Compiling {name} with Go. The first build takes a few minutes.\n"));
        let mut go = Command::new("go");
        // The user's settings are meant for the provider, and this program has to run on this machine.
        go.current_dir(runtime_dir.join("build")).env_remove("GOOS").env_remove("GOARCH");
        go.env("GOWORK", "off").env("GOFLAGS", "-buildvcs=false").env("CGO_ENABLED", "0").args(["run", "."]);
        go.arg("-runtime").arg(&runtime_dir).arg("-module").arg(module).arg("-output").arg(&core_module);
        go.arg("-working-dir").arg(working_dir);
        let printed = self.capture_tool(go, INSTALL_GO_HINT).await?;
        if let Ok(problem) = serde_json::from_str::<Json>(&printed) {
            let mut error = Diagnostic::error(problem["summary"].as_str().unwrap_or_default());
            error.hint = problem["hint"].as_str().map(str::to_owned);
            return Err(error);
        }

        let component = make_component(&core_module, &wit_dir)
            .map_err(|error| Diagnostic::error(format!("cannot make a component of the provider: {error:#}")))?;
        self.console.print_stderr("Compiling it for this machine, which happens once and takes about a minute.\n");
        Ok(component)
    }
}

#[async_trait]
impl GoBuilder for PluginCommands {
    /// The version is a digest of all that goes into a component, so it stays the same across releases that do not
    /// change any of that.
    fn runtime_version(&self) -> String {
        let mut inputs = WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER.to_vec();
        for (path, text) in files_below("guest-sdk/go").chain(files_below("wit")) {
            inputs.extend(format!("{path}\0{text}\0").into_bytes());
        }
        // The encoder writes its own version into each component.
        for package in lock_file().split("[[package]]").filter(|package| package.contains("name = \"wit-component\"")) {
            inputs.extend(package.lines().filter(|line| line.starts_with("version")).flat_map(str::bytes));
        }
        Sha256Digest::of(inputs).as_str()[..RUNTIME_VERSION_DIGITS].to_owned()
    }

    async fn go_version(&self, module: &Path) -> Result<String, Diagnostic> {
        let mut go = Command::new("go");
        go.current_dir(module).env("GOWORK", "off").args(["env", "GOVERSION"]);
        Ok(self.capture_tool(go, INSTALL_GO_HINT).await?.trim().to_owned())
    }

    async fn build(&self, name: &str, module: &Path) -> Result<Vec<u8>, Diagnostic> {
        self.compile_go(name, module, module).await
    }
}

/// Writes the embedded files below the repository's `folder` to `dir`.
fn write_embedded(folder: &str, dir: &Path) -> Result<(), Diagnostic> {
    for (relative_path, text) in files_below(folder) {
        let path = dir.join(relative_path);
        let written = fs::create_dir_all(path.parent().unwrap_or(dir)).and_then(|()| fs::write(&path, text));
        written.map_err(|error| file_error("write", &path, &error))?;
    }
    Ok(())
}

/// Wraps a core module in a component, with the adapter from the WASI 0.1 that Go uses to the host's WASI 0.2.
fn make_component(core_module: &Path, wit_dir: &Path) -> Result<Vec<u8>, Box<dyn Error>> {
    let mut resolve = Resolve::default();
    resolve.push_dir(wit_dir)?;
    let (package, _) = resolve.push_dir(wit_dir.join("go"))?;
    let world = resolve.select_world(&[package], None)?;
    let mut module = fs::read(core_module)?;
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
    let mut encoder = ComponentEncoder::default()
        .module(&module)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?;
    Ok(encoder.encode()?)
}
