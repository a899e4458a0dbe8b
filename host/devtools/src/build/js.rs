//! Builds a provider in JavaScript: esbuild makes one module of it, and componentize-js a component.

use std::path::Path;
use std::process::Command;

use bulkhead_model::Diagnostic;

use crate::Author;
use crate::folder::{Folder, cannot};
use crate::tool::set_up_hint;

/// Installs the tools in a provider's folder.
pub(crate) const SET_UP: &str = "npm install";
const INSTALL_NODE: &str = "install Node.js 22 or later, as with `micromamba install -c conda-forge nodejs`";

impl Author {
    pub(crate) async fn build_js(&self, folder: &Folder, out: &Path) -> Result<(), Diagnostic> {
        let install = &set_up_hint(SET_UP);
        // npm may put a workspace's packages in a folder above.
        let tool = |name| {
            let mut places = folder.root.ancestors().map(|dir| dir.join("node_modules/.bin").join(name));
            let missing = || Diagnostic::error(format!("`{name}` is not installed")).hint(install);
            places.find(|program| program.exists()).map(Command::new).ok_or_else(missing)
        };
        let (mut componentize, mut bundle) = (tool("componentize-js")?, tool("esbuild")?);
        let mut node = Command::new("node");
        node.arg("--version");
        self.ask_tool(node, INSTALL_NODE).await?;

        // componentize-js resolves no package names, and splits its source's path at spaces.
        let scratch = tempfile::tempdir().map_err(|error| cannot("write to", &std::env::temp_dir(), &error))?;
        bundle.current_dir(&folder.root).args(["bulkhead/component.js", "--bundle", "--format=esm"]);
        bundle.args(["--external:bulkhead:*", "--external:wasi:*", "--log-level=warning", "--entry-names=bundle"]);
        bundle.arg(format!("--outdir={}", scratch.path().display()));
        self.run_tool(bundle, install).await?;

        let wit = folder.root.join("wit");
        let wit = wit.canonicalize().map_err(|error| cannot("open", &wit, &error))?;
        componentize.current_dir(&scratch).args(["bundle.js", "--world-name=provider", "--disable=fetch-event"]);
        componentize.arg("--wit").arg(wit).arg("--out").arg(out);
        self.run_tool(componentize, install).await
    }
}
