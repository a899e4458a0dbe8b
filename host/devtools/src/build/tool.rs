//! Running the programs that build a component.

use std::io;
use std::process::{Command, Stdio};

use bulkhead_model::Diagnostic;

use crate::Author;

/// The hint for a tool that `command` installs beside the provider.
pub(crate) fn set_up_hint(command: &str) -> String {
    format!("in the provider's folder, run `{command}`")
}

impl Author {
    /// Runs a tool, and shows all that it prints on stderr. `install` is the hint for a tool that is not there.
    pub(crate) async fn run_tool(&self, mut command: Command, install: &str) -> Result<(), Diagnostic> {
        command.stdout(io::stderr());
        self.finish(command, install).await.map(drop)
    }

    /// The same, but returns its stdout.
    pub(crate) async fn ask_tool(&self, mut command: Command, install: &str) -> Result<String, Diagnostic> {
        command.stdout(Stdio::piped());
        self.finish(command, install).await
    }

    async fn finish(&self, command: Command, install: &str) -> Result<String, Diagnostic> {
        let program = command.get_program().display().to_string();
        let failed = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => Diagnostic::error(format!("`{program}` is not installed")).hint(install),
            _ => Diagnostic::error(format!("cannot run `{program}`: {error}")),
        };
        let mut command = tokio::process::Command::from(command);
        command.stdin(Stdio::null()).kill_on_drop(true);
        let output = tokio::select! {
            biased;
            () = self.interrupt.stopped() => return Err(Diagnostic::interrupted()),
            output = async { command.spawn()?.wait_with_output().await } => output.map_err(failed)?,
        };
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            false => Err(Diagnostic::error(format!("`{program}` failed ({})", output.status))),
        }
    }
}
