//! Runs the external programs that build a component, such as `cargo`.

use std::io;
use std::process::{Command, Stdio};

use bulkhead_model::Diagnostic;

use crate::PluginCommands;

/// Returns the hint for a missing tool that `command` installs in the provider's folder.
pub(super) fn set_up_hint(command: &str) -> String {
    format!("in the provider's folder, run `{command}`")
}

impl PluginCommands {
    /// Runs a tool, and sends all of its output to stderr. If the tool is missing, the error has `install_hint`.
    pub(super) async fn run_tool(&self, mut command: Command, install_hint: &str) -> Result<(), Diagnostic> {
        command.stdout(io::stderr());
        self.run_to_completion(command, install_hint).await?;
        Ok(())
    }

    /// Runs a tool, and returns what it prints to stdout. If the tool is missing, the error has `install_hint`.
    pub(super) async fn capture_tool(&self, mut command: Command, install_hint: &str) -> Result<String, Diagnostic> {
        command.stdout(Stdio::piped());
        self.run_to_completion(command, install_hint).await
    }

    /// Runs `command` until it exits, or kills it when the user interrupts. Returns its stdout, if that is piped.
    async fn run_to_completion(&self, command: Command, install_hint: &str) -> Result<String, Diagnostic> {
        let program = command.get_program().display().to_string();
        let cannot_run = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => Diagnostic::error(format!("`{program}` is not installed")).hint(install_hint),
            _ => Diagnostic::error(format!("cannot run `{program}`: {error}")),
        };
        let mut command = tokio::process::Command::from(command);
        command.stdin(Stdio::null()).kill_on_drop(true);
        let output = tokio::select! {
            biased;
            () = self.interrupt.stopped() => return Err(Diagnostic::interrupted()),
            output = async { command.spawn()?.wait_with_output().await } => output.map_err(cannot_run)?,
        };
        if !output.status.success() {
            return Err(Diagnostic::error(format!("`{program}` failed ({})", output.status)));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
