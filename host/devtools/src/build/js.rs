//! Builds a provider that is written in JavaScript. esbuild bundles it into one module, and componentize-js turns
//! that into a component.

use std::path::Path;
use std::process::Command;

use bulkhead_model::Diagnostic;

use super::tool::set_up_hint;
use crate::PluginCommands;
use crate::files::file_error;
use crate::folder::ProviderFolder;

/// The shell command that installs the build tools in a provider's folder.
pub(super) const SET_UP_COMMAND: &str = "npm install";
const INSTALL_NODE_HINT: &str = "install Node.js 22 or later, as with `micromamba install -c conda-forge nodejs`";

impl PluginCommands {
    pub(super) async fn build_js(&self, folder: &ProviderFolder, output: &Path) -> Result<(), Diagnostic> {
        let install_hint = set_up_hint(SET_UP_COMMAND);
        let mut componentize = find_npm_tool(folder, "componentize-js", &install_hint)?;
        let mut esbuild = find_npm_tool(folder, "esbuild", &install_hint)?;
        // The tools need Node.js, so its absence is reported first, with a hint of its own.
        let mut node = Command::new("node");
        node.arg("--version");
        self.capture_tool(node, INSTALL_NODE_HINT).await?;

        // componentize-js does not resolve package names, so it needs a bundle. It also splits the path of its source
        // at spaces, so it runs in the bundle's own directory.
        let bundle_dir = tempfile::tempdir().map_err(|error| file_error("write to", &std::env::temp_dir(), &error))?;
        esbuild.current_dir(&folder.root).args(["bulkhead/component.js", "--bundle", "--format=esm"]);
        esbuild.args(["--external:bulkhead:*", "--external:wasi:*", "--log-level=warning", "--entry-names=bundle"]);
        esbuild.arg(format!("--outdir={}", bundle_dir.path().display()));
        self.run_tool(esbuild, &install_hint).await?;

        let wit = folder.root.join("wit");
        let wit = wit.canonicalize().map_err(|error| file_error("open", &wit, &error))?;
        componentize.current_dir(&bundle_dir).args(["bundle.js", "--world-name=provider", "--disable=fetch-event"]);
        componentize.arg("--wit").arg(wit).arg("--out").arg(output);
        self.run_tool(componentize, &install_hint).await
    }
}

/// Finds a tool that npm has installed for the provider. In an npm workspace, it may be in a folder further up.
fn find_npm_tool(folder: &ProviderFolder, name: &str, install_hint: &str) -> Result<Command, Diagnostic> {
    for dir in folder.root.ancestors() {
        let program = dir.join("node_modules/.bin").join(name);
        if program.exists() {
            return Ok(Command::new(program));
        }
    }
    Err(Diagnostic::error(format!("`{name}` is not installed")).hint(install_hint))
}
