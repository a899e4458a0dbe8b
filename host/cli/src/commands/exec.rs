//! `bulkhead exec`, which runs Terraform or OpenTofu under Bulkhead's state lock.

use std::sync::Arc;

use bulkhead_exec::Request;

use super::Context;
use crate::{Exit, args, logging};

/// Runs the tool, and ends this process as the tool ended. Returns only after an error has been reported.
///
/// This forks and handles signals in its own way, so no thread may have been started yet.
pub(super) fn run(args: args::Exec, context: Context) -> Exit {
    // The parser requires at least the program.
    let mut command = args.command.into_iter();
    let program = command.next().unwrap_or_default();
    let request = Request {
        program,
        arguments: command.collect(),
        dir: context.chdir,
        policy: context.operator_policy,
        audit_log: context.audit_log,
    };
    bulkhead_exec::run(request, Arc::new(context.console), context.interrupt, logging::install);
    Exit::Failure
}
