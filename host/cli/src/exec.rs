//! The start of `bulkhead exec`. It treats signals in its own way, so it runs before the other commands are set up.

use std::env;
use std::sync::Arc;

use bulkhead_exec::Request;
use bulkhead_sandbox::Interrupt;

use crate::args::{self, Cli, Command, Parsed};
use crate::console::Console;
use crate::{Exit, exit, logging};

/// If the command line asks for `exec`, runs that and exits. Otherwise it returns at once.
pub(crate) fn run_if_requested(interrupt: &Interrupt) {
    if !env::args_os().any(|argument| argument == "exec") {
        return;
    }
    let parsed = args::parse(env::args_os().skip(1).collect(), |name| env::var_os(name));
    let Ok(Parsed::Command(cli)) = parsed else { return };
    let Cli { command: Command::Exec(exec), chdir, policy, no_color, .. } = *cli else { return };
    let Some((program, arguments)) = exec.command.split_first() else { return };

    let dir = chdir.unwrap_or_else(|| ".".into());
    let request = Request { program: program.clone(), arguments: arguments.into(), dir, policy };
    let console = Console::new(interrupt.clone(), no_color);
    bulkhead_exec::run(request, Arc::new(console), interrupt.clone(), logging::install);
    exit(Exit::Failure)
}
