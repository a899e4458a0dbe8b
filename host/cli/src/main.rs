//! The `bulkhead` binary: arguments, signals, prompts, printing and the bundled providers.

mod args;
mod audit;
mod bridge;
mod bundled;
mod commands;
mod console;
mod logging;
mod progress;
mod prompt;

use std::ffi::OsString;
use std::{env, process};

use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_sandbox::Interrupt;
use bulkhead_sys::signals;
use bulkhead_views::{Output, render};

use crate::args::{Command, Parsed};
use crate::console::Console;

/// The exit code of the process. The numbers are the same as Terraform's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Success = 0,
    Failure = 1,
    /// The plan has changes, and `-detailed-exitcode` was given.
    Changes = 2,
}

fn main() {
    // Bulkhead starts its own binary to compile a provider. In such a process, this call does not return.
    bulkhead_sandbox::serve_compiler();
    let interrupt = Interrupt::default();
    if let Some(name) = bridge::requested_provider() {
        exit(bridge::run(name, interrupt));
    }

    let arguments: Vec<_> = env::args_os().skip(1).collect();
    // This flag is looked for before parsing, so that it holds for a usage error too.
    let no_color = arguments.iter().any(|argument| argument == "-no-color" || argument == "--no-color");
    let mut console = Console::new(interrupt.clone(), no_color);
    match run(arguments, &mut console, &interrupt) {
        Ok(code) => exit(code),
        Err(diagnostics) => {
            console.print_stderr(&render::diagnostics(&diagnostics, &render::Secrets::default()));
            exit(Exit::Failure)
        }
    }
}

fn run(arguments: Vec<OsString>, console: &mut Console, interrupt: &Interrupt) -> Result<Exit, Diagnostics> {
    // Signals are watched from as early as possible. But watching signals starts a thread, and `bulkhead exec` must
    // fork while the process has only one thread.
    let may_be_exec = arguments.iter().any(|argument| argument == "exec");
    if !may_be_exec {
        watch_signals(interrupt)?;
    }
    let parsed = args::parse(arguments, |name| env::var_os(name));
    let is_exec = matches!(&parsed, Ok(Parsed::Command(cli)) if matches!(cli.command, Command::Exec(_)));
    if may_be_exec && !is_exec {
        watch_signals(interrupt)?;
    }

    match parsed? {
        Parsed::Command(cli) => {
            *console = Console::new(interrupt.clone(), cli.no_color);
            commands::run(*cli, console.clone(), interrupt.clone())
        }
        Parsed::HelpOrVersion(text) => {
            console.print(&text.ansi().to_string());
            Ok(if interrupt.is_stopped() { Exit::Failure } else { Exit::Success })
        }
    }
}

/// Makes the first signal stop the run, the second abort it, and the third end the process.
fn watch_signals(interrupt: &Interrupt) -> Result<(), Diagnostic> {
    let on_first = interrupt.clone();
    let on_second = interrupt.clone();
    signals::watch(move || on_first.stop(), move || on_second.abort(), || exit(Exit::Failure))
        .map_err(|error| Diagnostic::error(format!("cannot watch for signals: {error}")))
}

fn exit(code: Exit) -> ! {
    process::exit(code as i32)
}
