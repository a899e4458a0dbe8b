//! A lock that the child took itself, and did not live to release.
//!
//! Its note names no process, so the proof is by elimination: it was taken by this user on this host
//! while the child ran, and no other run is alive here that could have taken it.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use bulkhead_engine::ForeignState;
use bulkhead_model::{Diagnostic, printable, shell_word};
use bulkhead_provider::Interrupt;
use bulkhead_state::{Backend, LockInfo, StateError};

use crate::line::{Line, is_tool};
use crate::process_tree::Neighbour;

const RIVAL: &str = "Another run on this host may be using that state.";
/// A run that is starting or ending can hide for a moment which state it is on, so it is looked at again.
const PAUSES: [Duration; 3] = [Duration::from_millis(500); 3];
/// How far the start of a process may be off. A tool takes longer than this to get as far as its lock.
const CLOCK_SLACK: Duration = Duration::from_millis(20);

/// Releases the lock if it is that of a child that ran during `life`. Says what it did, if there was one.
pub(crate) async fn release(
    state: &ForeignState,
    backend: &Backend,
    life: RangeInclusive<SystemTime>,
    tool: &str,
) -> Result<Option<Diagnostic>, StateError> {
    let (location, mut pauses) = (backend.location(), PAUSES.into_iter());
    let (holder, doubt) = loop {
        // This is clearing up, which an interrupt does not stop.
        let Some(holder) = backend.holder(&Interrupt::default().token()).await? else { return Ok(None) };
        match (doubt(&holder, state, &life), pauses.next()) {
            (Some(RIVAL), Some(pause)) => tokio::time::sleep(pause).await,
            (doubt, _) => break (holder, doubt),
        }
    };
    let Some(doubt) = doubt else {
        backend.force_unlock(&holder.id).await?;
        return Ok(Some(Diagnostic::warning(format!(
            "the command left {location} locked; the lock has been released"
        ))));
    };
    let warning = Diagnostic::warning(format!("{location} is still locked, and the lock may not be this command's"))
        .detail(format!("It is held by {holder}.\n{doubt}"))
        .hint(printable(&format!("if its holder is gone: {tool} force-unlock {}", shell_word(&holder.id))));
    Ok(Some(warning))
}

fn doubt(holder: &LockInfo, state: &ForeignState, life: &RangeInclusive<SystemTime>) -> Option<&'static str> {
    if !holder.is_from_a_neighbour() {
        return Some("That is another user, host or tool.");
    }
    let Some(created) = humantime::parse_rfc3339(&holder.created).ok().filter(|created| life.contains(created)) else {
        return Some("It was not taken while the command ran.");
    };
    let Some(neighbours) = Neighbour::all() else {
        return Some("Other processes with this host's name cannot be seen from here.");
    };
    let is_rival = |other: &Neighbour| {
        other.names().any(|name| is_tool(&name))
            // A run that began later, such as one that is now waiting for this lock, cannot have taken it.
            && other.started().is_none_or(|started| started <= created + CLOCK_SLACK)
            && may_use(other, state)
            && !other.has_ended()
    };
    neighbours.iter().any(is_rival).then_some(RIVAL)
}

/// Whatever cannot be found out counts as a yes.
fn may_use(other: &Neighbour, state: &ForeignState) -> bool {
    let Some(variables) = other.terraform_variables() else { return true };
    let env = |name: &str| variables.get(name).cloned();
    let theirs =
        Line::parse(&other.words[1..], env).and_then(|line| Ok((line.migrates(), line.state(&other.dir(), env)?)));
    theirs.map_or(true, |(migrates, theirs)| migrates || theirs.may_be(state))
}
