//! `bulkhead plugin`: the commands for those who write providers.

use std::path::PathBuf;
use std::sync::Arc;

use bulkhead_devtools::{Author, Conclusion};
use bulkhead_model::Diagnostics;
use bulkhead_sandbox::Interrupt;

use crate::args::Plugin;
use crate::console::Console;
use crate::{Exit, bundled};

pub(super) async fn run(
    command: Plugin,
    dir: PathBuf,
    policy: Option<PathBuf>,
    console: &Console,
    interrupt: &Interrupt,
) -> Result<Exit, Diagnostics> {
    let author = Author {
        dir,
        policy,
        console: Arc::new(console.clone()),
        interrupt: interrupt.clone(),
        bundled: bundled::PROVIDERS,
        sandbox_builder: bundled::builder,
    };
    match command {
        Plugin::New { name, lang } => author.scaffold(&name, lang)?,
        Plugin::Build { target } => author.build(target.as_deref()).await?,
        Plugin::Inspect { file } => author.inspect(file.as_deref()).await?,
        Plugin::Docs { file } => author.docs(file.as_deref()).await?,
        Plugin::Call(options) => return author.call(options).await.map(exit_for),
        Plugin::Check(args) => return author.check(args.example.as_deref(), args.variables.0).await.map(exit_for),
    }
    Ok(Exit::Success)
}

fn exit_for(conclusion: Conclusion) -> Exit {
    match conclusion {
        Conclusion::Passed => Exit::Success,
        Conclusion::Failed => Exit::Failure,
    }
}
