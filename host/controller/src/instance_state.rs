//! The state machine of one resource instance during one pass.
//!
//! ```text
//!             any round admits it               too slow to plan
//!   Untried ----------------------> Claimed ----------------------> Deferred
//!      ^                            | |  | ^                           |
//!      |   it waited for a          | |  | |   a follow-up admits it   |
//!      +--- deferred instance ------+ |  | +---------------------------+
//!                                     |  |
//!              planned and applied    v  v    slow to apply, or ended in a follow-up
//!                                 Tried  Spent
//!                                   |
//!                                   +---> Claimed, when a later regular round admits it
//! ```
//!
//! A regular round starts with the pass, and again at each interval while some operation is slow. A follow-up
//! is a more patient round for what was deferred. An instance that a round would admit, but that needs one
//! which is left alone, goes back to `Untried`.
//!
//! # Invariants
//!
//! 1. At most one round has a claim on an instance, so no two operations on one object overlap.
//! 2. A round claims only an instance that was last released before the round began. Its copy of the state
//!    is therefore current for that instance.
//! 3. No round claims a `Spent` instance, and a follow-up claims none that is `Tried`. So slow work is not
//!    repeated within a pass, and the pass ends.

use bulkhead_engine::Admission;
use bulkhead_model::Value;

/// The number of a round. A round that begins later has a higher one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RoundNumber(u64);

impl RoundNumber {
    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// Which instances a round is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RoundKind {
    /// The round is for every instance that is not slow.
    Regular,
    /// The round is for what was too slow for an earlier one, and for what waited for that.
    FollowUp,
}

/// How far a pass has come with an instance.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum InstanceState {
    /// No round has dealt with the instance yet.
    #[default]
    Untried,
    /// One round is planning or applying the instance.
    Claimed,
    /// The instance was too slow for its round, and is left to a more patient one.
    Deferred,
    /// A regular round has finished with the instance, with or without success.
    Tried,
    /// The instance is too slow to be tried again in this pass.
    Spent,
}

/// What a round is told when it asks for an instance.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Decision {
    /// The instance is now this round's, until the round releases it.
    Claimed,
    /// The round would have had the instance, but that needs another which is left alone.
    Waits,
    /// The instance is not for this round. If it is in sync, this is its value.
    NotYours(Option<Value>),
}

impl From<Decision> for Admission {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Claimed => Self::Admitted,
            Decision::NotYours(Some(value)) => Self::Known(value),
            Decision::NotYours(None) | Decision::Waits => Self::Unknown,
        }
    }
}

/// All that a pass knows about one instance.
#[derive(Debug, Default)]
pub(crate) struct Slot {
    state: InstanceState,
    /// The latest round at the time of the last release. That round and all before it have an outdated record.
    released_during: RoundNumber,
    /// What references to the instance see, if it is in sync.
    value: Option<Value>,
}

impl Slot {
    /// Decides whether a round gets the instance. One that `must_wait` is claimed by none.
    pub(crate) fn admit(&mut self, round: RoundNumber, kind: RoundKind, must_wait: bool) -> Decision {
        let is_for_this_kind = match self.state {
            InstanceState::Claimed => return Decision::NotYours(None),
            InstanceState::Untried => true,
            InstanceState::Deferred => kind == RoundKind::FollowUp,
            InstanceState::Tried => kind == RoundKind::Regular,
            InstanceState::Spent => false,
        };
        if !is_for_this_kind || round <= self.released_during {
            return Decision::NotYours(self.value.clone());
        }
        if must_wait {
            self.state = InstanceState::Untried;
            self.value = None;
            return Decision::Waits;
        }
        self.state = InstanceState::Claimed;
        Decision::Claimed
    }

    /// Ends the claim, at a time when `latest` is the round that began last.
    pub(crate) fn release(&mut self, state: InstanceState, value: Option<Value>, latest: RoundNumber) {
        *self = Self { state, released_during: latest, value };
    }
}

#[cfg(test)]
mod tests {
    use super::RoundKind::{FollowUp, Regular};
    use super::*;

    /// An instance that the first round has released in `state`.
    fn released(state: InstanceState) -> Slot {
        let mut slot = Slot::default();
        assert_eq!(slot.admit(RoundNumber(1), Regular, false), Decision::Claimed);
        slot.release(state, Some("value".into()), RoundNumber(1));
        slot
    }

    #[test]
    fn a_claimed_instance_goes_to_no_other_round_and_shows_no_old_value() {
        let mut slot = released(InstanceState::Tried);
        assert_eq!(slot.admit(RoundNumber(2), Regular, false), Decision::Claimed);
        for kind in [Regular, FollowUp] {
            assert_eq!(slot.admit(RoundNumber(3), kind, false), Decision::NotYours(None));
        }
    }

    #[test]
    fn a_round_that_began_before_the_release_does_not_get_the_instance() {
        let mut slot = Slot::default();
        slot.admit(RoundNumber(1), Regular, false);
        slot.release(InstanceState::Tried, Some("value".into()), RoundNumber(2));
        assert_eq!(slot.admit(RoundNumber(2), Regular, false), Decision::NotYours(Some("value".into())));
        assert_eq!(slot.admit(RoundNumber(3), Regular, false), Decision::Claimed);
    }

    #[test]
    fn each_state_is_for_its_own_kinds_of_round() {
        for (state, regular, follow_up) in [
            (InstanceState::Untried, true, true),
            (InstanceState::Deferred, false, true),
            (InstanceState::Tried, true, false),
            (InstanceState::Spent, false, false),
        ] {
            let is_claimed = |kind| released(state).admit(RoundNumber(2), kind, false) == Decision::Claimed;
            assert_eq!((is_claimed(Regular), is_claimed(FollowUp)), (regular, follow_up), "{state:?}");
        }
    }

    #[test]
    fn an_instance_that_has_to_wait_loses_its_value_and_is_open_to_a_follow_up() {
        let mut slot = released(InstanceState::Tried);
        assert_eq!(slot.admit(RoundNumber(2), Regular, true), Decision::Waits);
        assert_eq!(slot.admit(RoundNumber(1), Regular, false), Decision::NotYours(None));
        assert_eq!(slot.admit(RoundNumber(3), FollowUp, false), Decision::Claimed);
    }
}
