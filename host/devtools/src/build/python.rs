//! Builds a provider that is written in Python, with componentize-py.

use std::fs;
use std::path::Path;
use std::process::Command;

use bulkhead_model::Diagnostic;

use super::tool::set_up_hint;
use crate::PluginCommands;
use crate::files::file_error;
use crate::folder::ProviderFolder;

/// The shell command that installs the build tools in a provider's folder.
pub(super) const SET_UP_COMMAND: &str = "python3 -m venv .venv && .venv/bin/pip install componentize-py==0.25.1";

impl PluginCommands {
    pub(super) async fn build_python(&self, folder: &ProviderFolder, output: &Path) -> Result<(), Diagnostic> {
        let venv = folder.root.join(".venv");
        let tool_in_venv = venv.join("bin/componentize-py");
        let mut command =
            Command::new(if tool_in_venv.exists() { &tool_in_venv } else { Path::new("componentize-py") });
        if venv.exists() {
            // componentize-py looks there for the packages that the provider imports.
            command.env("VIRTUAL_ENV", &venv);
        }
        command.current_dir(&folder.root).args(["--quiet", "--wit-path", "wit", "--world", "provider"]);

        // Bulkhead and `wasi:http` both have an interface called `types`, so componentize-py would rename both Python
        // modules. But existing HTTP clients expect the module `types` to be the one from `wasi:http`.
        let version = contract_version(folder)?;
        command.arg(format!("--import-interface-name=bulkhead:provider/types@{version}=bulkhead_types"));
        command.arg("--import-interface-name=wasi:http/types@0.2.12=types");

        command.args(["componentize", "bulkhead.component", "--output"]).arg(output);
        self.run_tool(command, &set_up_hint(SET_UP_COMMAND)).await
    }
}

/// Returns the version of the folder's own copy of the WIT files, which may be older than this Bulkhead's.
fn contract_version(folder: &ProviderFolder) -> Result<String, Diagnostic> {
    let path = folder.root.join("wit/world.wit");
    let world = fs::read_to_string(&path).map_err(|error| file_error("read", &path, &error))?;
    for line in world.lines() {
        if let Some(rest) = line.strip_prefix("package bulkhead:provider@") {
            let version = rest.split(';').next().unwrap_or_default();
            return Ok(version.to_owned());
        }
    }
    Err(Diagnostic::error(format!("{} does not declare the WIT package `bulkhead:provider`", path.display())))
}
