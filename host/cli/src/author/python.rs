//! Builds a provider in Python, with componentize-py.

use std::path::Path;
use std::process::Command;

use bulkhead_model::Diagnostic;

use super::Author;
use super::folder::Folder;

const INSTALL: &str =
    "in the provider's folder, run `python3 -m venv .venv && .venv/bin/pip install componentize-py==0.25.1`";

impl Author {
    pub(super) async fn build_python(&self, folder: &Folder, out: &Path) -> Result<(), Diagnostic> {
        let venv = folder.root.join(".venv");
        let own = venv.join("bin/componentize-py");
        let mut command = Command::new(if own.exists() { &own } else { Path::new("componentize-py") });
        if venv.exists() {
            // That is where it looks for the packages that the provider imports.
            command.env("VIRTUAL_ENV", &venv);
        }
        command.current_dir(&folder.root).args(["--quiet", "--wit-path", "wit", "--world", "provider"]);
        command.args(["componentize", "bulkhead.component", "--output"]).arg(out);
        self.run_tool(command, INSTALL).await
    }
}
