//! `bulkhead plugin`, whose commands for provider authors are in `bulkhead-devtools`.

use bulkhead_devtools::Conclusion;

use super::{CommandResult, Context, add};
use crate::Exit;
use crate::args::PluginCommand;

pub(super) async fn run(command: PluginCommand, context: &Context) -> CommandResult {
    let author = context.plugin_commands()?;
    match command {
        PluginCommand::Add { address, url } => add::run(&address, url.as_deref(), context).await?,
        PluginCommand::Push { file, reference } => author.push(&file, &reference).await?,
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
