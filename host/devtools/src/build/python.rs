//! Builds a provider in Python, with componentize-py.

use std::fs;
use std::path::Path;
use std::process::Command;

use bulkhead_model::Diagnostic;

use crate::Author;
use crate::folder::{Folder, cannot};
use crate::tool::set_up_hint;

/// Installs the tools in a provider's folder.
pub(crate) const SET_UP: &str = "python3 -m venv .venv && .venv/bin/pip install componentize-py==0.25.1";

impl Author {
    pub(crate) async fn build_python(&self, folder: &Folder, out: &Path) -> Result<(), Diagnostic> {
        let venv = folder.root.join(".venv");
        let own = venv.join("bin/componentize-py");
        let mut command = Command::new(if own.exists() { &own } else { Path::new("componentize-py") });
        if venv.exists() {
            // That is where it looks for the packages that the provider imports.
            command.env("VIRTUAL_ENV", &venv);
        }
        command.current_dir(&folder.root).args(["--quiet", "--wit-path", "wit", "--world", "provider"]);
        command.args(modules(folder)?.map(|module| format!("--import-interface-name={module}")));
        command.args(["componentize", "bulkhead.component", "--output"]).arg(out);
        self.run_tool(command, &set_up_hint(SET_UP)).await
    }
}

/// Existing clients take the module `types` for that of `wasi:http`. Left alone, a world with both renames both.
///
/// The version is that of the folder's own copy of the contract, which may be older than this Bulkhead's.
fn modules(folder: &Folder) -> Result<[String; 2], Diagnostic> {
    let path = folder.root.join("wit/world.wit");
    let world = fs::read_to_string(&path).map_err(|error| cannot("read", &path, &error))?;
    let version = world.lines().find_map(|line| line.strip_prefix("package bulkhead:provider@")?.split(';').next());
    let version = version.ok_or_else(|| Diagnostic::error(format!("{} is not Bulkhead's contract", path.display())))?;
    Ok([format!("bulkhead:provider/types@{version}=bulkhead_types"), "wasi:http/types@0.2.12=types".into()])
}
