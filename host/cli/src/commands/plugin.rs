//! `bulkhead plugin`: the commands for provider authors, which `bulkhead-devtools` implements.

use std::sync::Arc;

use bulkhead_devtools::{Conclusion, PluginCommands};

use super::{CommandResult, Context};
use crate::args::PluginCommand;
use crate::{Exit, bundled};

pub(super) async fn run(command: PluginCommand, context: &Context) -> CommandResult {
    let author = PluginCommands {
        dir: context.working_dir()?,
        policy: context.operator_policy.clone(),
        console: Arc::new(context.console.clone()),
        interrupt: context.interrupt.clone(),
        bundled: bundled::PROVIDERS,
        sandbox_builder: bundled::sandbox_builder,
    };
    match command {
        PluginCommand::New { name, lang } => author.scaffold(&name, lang)?,
        PluginCommand::Build { target } => author.build(target.as_deref()).await?,
        PluginCommand::Inspect { file } => author.inspect(file.as_deref()).await?,
        PluginCommand::Docs { file } => author.docs(file.as_deref()).await?,
        PluginCommand::Call(options) => return author.call(options).await.map(exit_code),
        PluginCommand::Check { example, variables } => {
            return author.check(example.as_deref(), variables.in_order).await.map(exit_code);
        }
    }
    Ok(Exit::Success)
}

fn exit_code(conclusion: Conclusion) -> Exit {
    match conclusion {
        Conclusion::Passed => Exit::Success,
        Conclusion::Failed => Exit::Failure,
    }
}
