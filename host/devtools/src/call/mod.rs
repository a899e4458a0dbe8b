//! `bulkhead plugin call`, which runs one operation of a provider, with JSON as its input and output, and prints a
//! trace of what the provider does.

mod json;
mod runner;
mod trace;

use std::path::PathBuf;

use bulkhead_model::{Diagnostic, Diagnostics, Mode};
use bulkhead_provider::Policy;
use bulkhead_sandbox::{Call, Sandbox, Verdict};
use bulkhead_views::render::{self, Secrets};

use self::json::Input;
use self::runner::OperationRunner;
use crate::folder::ProviderFolder;
use crate::options::{CallOptions, Export};
use crate::{Conclusion, PluginCommands};

impl PluginCommands {
    /// Runs `plugin call`: runs one operation, traces it, and prints its result.
    pub async fn call(&self, options: CallOptions) -> Result<Conclusion, Diagnostics> {
        let CallOptions { operation, type_name, inputs } = options;
        let input = self.interrupt.run_blocking(move || Input::read(&inputs)).await??;
        // As in a configuration, a type's name begins with its provider's name.
        let provider_name = type_name.split('_').next().unwrap_or_default();
        let policy = Policy::choose(self.policy.as_deref(), &self.policy_dir(provider_name)?)?;
        let sandbox = self.tracing_sandbox(policy)?;
        let provider = sandbox.provider(provider_name).await?;
        let mode = if operation == Export::ReadData { Mode::Data } else { Mode::Managed };

        let mut runner = OperationRunner {
            provider: &provider,
            mode,
            type_name: &type_name,
            block: &provider.schema().get(mode, &type_name)?.block,
            call: &Call::new(&type_name),
            input,
            diagnostics: Diagnostics::default(),
        };
        let output = match runner.run(operation).await {
            Ok(output) => Some(output),
            Err(errors) => {
                runner.diagnostics.extend(errors);
                None
            }
        };
        if !runner.diagnostics.is_empty() {
            self.console.new_paragraph();
            self.console.print_stderr(&render::diagnostics(&runner.diagnostics, &Secrets::default()));
        }
        if let Some(mut output) = output {
            output["format_version"] = "1.0".into();
            self.console.print_data(&format!("{output:#}\n"));
        }
        Ok(if runner.diagnostics.has_errors() { Conclusion::Failed } else { Conclusion::Passed })
    }

    /// Returns the directory whose `bulkhead.toml` applies to the call.
    ///
    /// The working directory is the default. If it is inside the provider's source folder and has no `bulkhead.toml`,
    /// the provider's example configuration is used instead.
    fn policy_dir(&self, provider_name: &str) -> Result<PathBuf, Diagnostic> {
        if let Ok(folder) = ProviderFolder::find(&self.dir)
            && folder.name == provider_name
            && !self.dir.join("bulkhead.toml").exists()
        {
            folder.require_component()?;
            return Ok(folder.example());
        }
        Ok(self.dir.clone())
    }

    /// Builds a sandbox that prints a line for each host call and each operation.
    fn tracing_sandbox(&self, policy: Policy) -> Result<Sandbox, Diagnostic> {
        let console_for_host_calls = self.console.clone();
        let console_for_operations = self.console.clone();
        (self.sandbox_builder)(policy, &self.interrupt)
            .tap(move |call| {
                if let Some(line) = trace::host_call_line(call) {
                    console_for_host_calls.print_stderr(&line);
                }
                Verdict::Proceed
            })
            .meter(move |measurement| console_for_operations.print_stderr(&trace::operation_line(measurement)))
            .build()
    }
}
