//! The `bulkhead` command: arguments, signals, prompts and the bundled providers.

mod args;
mod bridge;
mod bundled;
mod commands;
mod console;
mod exec;
mod logging;
mod progress;
mod prompt;
mod reconcile;

use std::{env, process};

use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_sandbox::Interrupt;
use bulkhead_sys::signals;
use bulkhead_views::{Output, render};

use crate::args::{Command, Parsed};
use crate::console::Console;

/// How a run ends. The numbers are Terraform's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Success = 0,
    Failure = 1,
    /// A plan with changes, under `-detailed-exitcode`.
    Changes = 2,
}

fn main() {
    bulkhead_sandbox::serve_compiler();
    let interrupt = Interrupt::default();
    if let Some(name) = bridge::requested() {
        exit(bridge::run(name, interrupt));
    }
    exec::run_if_requested(&interrupt);
    let (stopping, aborting) = (interrupt.clone(), interrupt.clone());
    let watching = signals::watch(move || stopping.stop(), move || aborting.abort(), || exit(Exit::Failure));
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    // Looked for ahead of parsing, so that it holds for a usage error too.
    let no_color = arguments.iter().any(|argument| argument == "-no-color" || argument == "--no-color");
    let mut console = Console::new(interrupt.clone(), no_color);

    let outcome = watching
        .map_err(|error| Diagnostic::error(format!("cannot watch for signals: {error}")))
        .and_then(|()| args::parse(arguments, |name| env::var_os(name)))
        .map_err(Diagnostics::from)
        .and_then(|parsed| run(parsed, &mut console, &interrupt));
    exit(outcome.unwrap_or_else(|diagnostics| {
        console.say(&render::diagnostics(&diagnostics, &render::Secrets::default()));
        Exit::Failure
    }))
}

fn run(parsed: Parsed, console: &mut Console, interrupt: &Interrupt) -> Result<Exit, Diagnostics> {
    let cli = match parsed {
        Parsed::Command(cli) => *cli,
        Parsed::Text(text) => {
            console.print(&text.ansi().to_string());
            return Ok(if interrupt.is_stopped() { Exit::Failure } else { Exit::Success });
        }
    };
    *console = Console::new(interrupt.clone(), cli.no_color);
    logging::install()?;
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Diagnostic::error(format!("cannot start threads: {error}")))?;
    let ends_by_signal = matches!(cli.command, Command::Reconcile(_));
    let code = runtime.block_on(commands::run(cli, console, interrupt));
    // After an interrupt, a thread may still be compiling, or waiting for a line on stdin.
    runtime.shutdown_background();
    Ok(if interrupt.is_stopped() && !ends_by_signal { Exit::Failure } else { code })
}

fn exit(code: Exit) -> ! {
    process::exit(code as i32)
}
