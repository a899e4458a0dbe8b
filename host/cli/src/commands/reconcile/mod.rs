//! `bulkhead reconcile`: starts a replica from `bulkhead-controller`, and prints its log.

mod log_printer;
mod summary;

use std::process;
use std::sync::Arc;

use bulkhead_controller::monitoring::{self, Metrics};
use bulkhead_controller::{
    ControllerOptions, ProjectReader, ReconcileMode, Replica, ReplicaOptions, ReplicaOutcome, log,
};
use bulkhead_model::Diagnostic;
use bulkhead_sandbox::{Interrupt, Policy, Sandbox};
use bulkhead_sys::identity;

use self::log_printer::LogPrinter;
use super::{CommandResult, Context};
use crate::{Exit, args, bundled};

/// Reconciles the projects until the interrupt.
pub(super) async fn run(args: args::Reconcile, context: &Context) -> CommandResult {
    let base = context.working_dir()?;
    let policy = context.operator_policy.as_deref();
    let readers = ProjectReader::for_directories(&base, &args.dirs, policy, &args.variables.in_order)?;
    let listener = match &args.listen {
        Some(address) => Some(monitoring::bind(address).await?),
        None => None,
    };

    let (log_sender, log_receiver) = log::channel();
    let options = ReplicaOptions { controller: controller_options(&args), parallelism: args.parallelism, new_loader };
    let replica = Replica::new(readers, options, context.interrupt.clone(), log_sender);
    let printer = LogPrinter {
        receiver: log_receiver,
        projects: replica.projects(),
        console: context.console.clone(),
        interrupt: context.interrupt.clone(),
        is_json: args.json,
    };
    let printer_thread = printer.spawn()?;
    let outcome = replica.run(listener).await;
    printer_thread.wait_briefly().await;
    match outcome? {
        ReplicaOutcome::Stopped => Ok(Exit::Success),
        ReplicaOutcome::Failed => Ok(Exit::Failure),
    }
}

fn controller_options(args: &args::Reconcile) -> ControllerOptions {
    let mode = if args.observe {
        ReconcileMode::Observe
    } else if args.allow_destroy {
        ReconcileMode::Destroy
    } else {
        ReconcileMode::CreateUpdate
    };
    let replica = format!("{}:{}", identity::host_name(), process::id());
    ControllerOptions { interval: args.interval, mode, destroy_delay: args.destroy_delay, replica }
}

/// Builds the sandbox that runs the providers of one project.
fn new_loader(policy: Policy, interrupt: &Interrupt, metrics: Arc<Metrics>) -> Result<Sandbox, Diagnostic> {
    bundled::sandbox_builder(policy, interrupt)
        .track_locations()
        .meter(move |measurement| metrics.record_operation(measurement))
        .build()
}
