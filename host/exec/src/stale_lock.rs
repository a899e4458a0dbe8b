//! Releases a state lock that the child took itself, and did not live to release.
//!
//! Terraform's lock information names no process, so the owner is found by elimination. The lock is the child's if this
//! user took it on this host while the child ran, and no other run that could have taken it is alive here.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use bulkhead_engine::ForeignState;
use bulkhead_model::{Diagnostic, printable, shell_word};
use bulkhead_provider::Interrupt;
use bulkhead_state::{Backend, LockInfo, StateError};

use crate::command_line::{CommandLine, is_tool};
use crate::procfs::UserProcess;

/// How many more times the other runs are checked. While a run starts or ends, its state cannot be found out.
const MAX_RECHECKS: usize = 3;
const RECHECK_DELAY: Duration = Duration::from_millis(500);
/// The tolerance for the start time of a process. The tool takes longer than this to get as far as its lock.
const START_TIME_TOLERANCE: Duration = Duration::from_millis(20);

/// A reason why a lock may not be the child's.
#[derive(Clone, Copy, PartialEq)]
enum Doubt {
    OtherHolder,
    TakenAtOtherTime,
    HiddenProcesses,
    OtherRun,
}

impl Doubt {
    fn explanation(self) -> &'static str {
        match self {
            Self::OtherHolder => "That is another user, host or tool.",
            Self::TakenAtOtherTime => "It was not taken while the command ran.",
            Self::HiddenProcesses => "Other processes with this host's name cannot be seen from here.",
            Self::OtherRun => "Another run on this host may be using that state.",
        }
    }
}

/// Releases the state lock if it belongs to the child, which ran during `child_lifetime`.
///
/// If the state was locked, returns a warning that says what was done. `tool` starts the command in its hint.
pub(crate) async fn release(
    state: &ForeignState,
    backend: &Backend,
    child_lifetime: RangeInclusive<SystemTime>,
    tool: &str,
) -> Result<Option<Diagnostic>, StateError> {
    let location = backend.location();
    let mut rechecks = 0;
    loop {
        // An interrupt must not stop this cleanup, so the token is never cancelled.
        let Some(holder) = backend.holder(&Interrupt::default().token()).await? else { return Ok(None) };
        match find_doubt(&holder, state, &child_lifetime) {
            None => {
                backend.force_unlock(&holder.id).await?;
                let summary = format!("the command left {location} locked; the lock has been released");
                return Ok(Some(Diagnostic::warning(summary)));
            }
            Some(Doubt::OtherRun) if rechecks < MAX_RECHECKS => {
                rechecks += 1;
                tokio::time::sleep(RECHECK_DELAY).await;
            }
            Some(doubt) => {
                let summary = format!("{location} is still locked, and the lock may not be this command's");
                let hint = format!("if its holder is gone: {tool} force-unlock {}", shell_word(&holder.id));
                let warning = Diagnostic::warning(summary)
                    .detail(format!("It is held by {holder}.\n{}", doubt.explanation()))
                    .hint(printable(&hint));
                return Ok(Some(warning));
            }
        }
    }
}

/// Returns why the lock that `holder` describes may not be the child's, or `None` if it must be the child's.
fn find_doubt(holder: &LockInfo, state: &ForeignState, child_lifetime: &RangeInclusive<SystemTime>) -> Option<Doubt> {
    if !holder.is_other_tool_of_same_user() {
        return Some(Doubt::OtherHolder);
    }
    let locked_at = match humantime::parse_rfc3339(&holder.created) {
        Ok(time) if child_lifetime.contains(&time) => time,
        _ => return Some(Doubt::TakenAtOtherTime),
    };
    let Some(processes) = UserProcess::all() else { return Some(Doubt::HiddenProcesses) };
    if processes.iter().any(|process| may_hold_lock(process, state, locked_at)) {
        return Some(Doubt::OtherRun);
    }
    None
}

/// Returns whether `process` is a live run of the tool that could have locked `state` at the time `locked_at`.
fn may_hold_lock(process: &UserProcess, state: &ForeignState, locked_at: SystemTime) -> bool {
    if !process.program_names().iter().any(|name| is_tool(name)) {
        return false;
    }
    // A run that began later, such as one that is waiting for this lock, cannot have taken it.
    if process.start_time().is_some_and(|started| started > locked_at + START_TIME_TOLERANCE) {
        return false;
    }
    may_use_state(process, state) && !process.has_ended()
}

/// Returns whether a run of the tool may be using `state`. Whatever cannot be found out counts as a yes.
fn may_use_state(process: &UserProcess, state: &ForeignState) -> bool {
    let Some(variables) = process.terraform_variables() else { return true };
    let env = |name: &str| variables.get(name).cloned();
    let Ok(line) = CommandLine::parse(process.arguments(), env) else { return true };
    let Ok(its_state) = line.find_state(&process.working_dir(), env) else { return true };
    line.migrates_state() || its_state.may_be(state)
}
