//! The files that expressions read. One that is being rewritten must not be acted on until it has settled.

use std::collections::HashMap;
use std::time::Duration;

use bulkhead_engine::comparable_text;
use bulkhead_model::Value;
use tokio::time::Instant;

use crate::evidence::digest;

/// How long a file must read the same before a change may rest on it.
const SETTLE: Duration = Duration::from_secs(2);
/// A file that differs at every look is looked at less and less often, down to this many doublings.
const MAX_DOUBLINGS: u32 = 6;

/// What each call of a file function last gave, by a digest of the call.
#[derive(Default)]
pub(crate) struct Inputs(HashMap<u64, Input>);

struct Input {
    /// A digest of the result.
    found: u64,
    since: Instant,
    /// How many times in a row it was found changed before it had settled.
    changes: u32,
    has_settled: bool,
    was_read_in_pass: bool,
}

/// One call of a file function, and its result.
pub(crate) struct Reading {
    call: u64,
    found: u64,
}

/// What a reading says about its file.
pub(crate) enum Stability {
    Settled,
    /// It is worth another look after this long. `is_new` if this reading is the first to show the change.
    Changing {
        retry_after: Duration,
        is_new: bool,
    },
}

impl Reading {
    pub(crate) fn new(function: &str, arguments: &[Value], found: Option<&Value>) -> Self {
        let arguments: Vec<_> = arguments.iter().map(comparable_text).collect();
        Self { call: digest(&(function, arguments)), found: digest(&found.map(comparable_text)) }
    }
}

impl Inputs {
    pub(crate) fn note(&mut self, Reading { call, found }: Reading, now: Instant) -> Stability {
        let is_new = self.0.get(&call).is_none_or(|known| known.found != found);
        let fresh = |changes| Input { found, since: now, changes, has_settled: false, was_read_in_pass: true };
        let input = self.0.entry(call).or_insert_with(|| fresh(0));
        if input.found != found {
            *input = fresh(if input.has_settled { 0 } else { input.changes + 1 });
        }
        input.was_read_in_pass = true;
        let age = now.duration_since(input.since);
        input.has_settled = age >= SETTLE;
        if input.has_settled {
            return Stability::Settled;
        }
        Stability::Changing { retry_after: SETTLE * (1 << input.changes.min(MAX_DOUBLINGS)) - age, is_new }
    }

    /// Forgets the calls that no pass has made for a long time, as when a path has a date in it.
    pub(crate) fn end_pass(&mut self, now: Instant) {
        const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
        self.0.retain(|_, input| {
            std::mem::take(&mut input.was_read_in_pass) || now.duration_since(input.since) < KEPT_FOR
        });
    }
}
