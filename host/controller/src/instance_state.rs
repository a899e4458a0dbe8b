//! The controller's one state machine: where a resource instance stands during one pass.
//!
//! A round must *claim* an instance before it plans the instance, and *releases* the claim when it has finished.
//! There are two kinds of round. A *regular* round starts with the pass, and again at each interval while some
//! operation is slow. A *follow-up* round allows more time, and is for the instances that were too slow to plan.
//!
//! ```text
//!             claimed by any round           too slow to plan
//!   Untried -----------------------> +---------+ -----------------------> Deferred
//!           <----------------------- | Claimed | <-----------------------
//!             skipped by the apply   +---------+  claimed by a follow-up
//!                                      |  ^   |
//!                         finished in  |  |   |  finished in a follow-up,
//!                     a regular round  |  |   |  or slow to apply
//!                                      v  |   v
//!                                     Tried   DoneForPass
//!                   (a later regular round
//!                       may claim it again)
//! ```
//!
//! Every instance begins a pass as `Untried`. The diagram leaves out one transition. If a round could claim an
//! instance, but the instance depends on another that the round leaves out, the instance returns to `Untried`.
//!
//! [`Slot::try_claim`] and [`Slot::release`] make every transition. The [`Condition`](crate::Condition) that operators
//! see is not a second state machine: it records the result of the latest attempt, and any result can follow any other.
//!
//! # Invariants
//!
//! 1. At most one round has a claim on an instance, so no two operations on one object overlap.
//! 2. A round claims an instance only if the instance was last released before the round began. The round's copy of
//!    the Terraform state is therefore current for that instance.
//! 3. No round claims an instance that is `DoneForPass`, and a follow-up claims none that is `Tried`. So slow work is
//!    not repeated within a pass, and the pass ends.

use bulkhead_engine::Admission;
use bulkhead_model::Value;

/// The number of a round. A round that begins later has a higher number.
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
    /// The round is for the instances that were too slow for an earlier round, and for those that waited for them.
    FollowUp,
}

/// How far a pass has come with an instance.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum InstanceState {
    /// No round has dealt with the instance yet.
    #[default]
    Untried,
    /// One round is planning or applying the instance.
    Claimed,
    /// The instance was too slow to plan, and is left to a follow-up round.
    Deferred,
    /// A regular round has finished with the instance, with or without success.
    Tried,
    /// The instance is too slow to be tried again in this pass.
    DoneForPass,
}

/// How a round's work on a claimed instance ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ClaimOutcome {
    /// The round has finished with the instance, with or without success.
    Finished,
    /// The round has finished with the instance, but applying a change was slow.
    FinishedSlowly,
    /// Planning the instance took too long, and was abandoned.
    Deferred,
    /// The apply never reached the instance, which may only have waited for a deferred instance.
    Skipped,
}

/// The answer to a round that tries to claim an instance.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum ClaimDecision {
    /// The instance belongs to this round, until the round releases it.
    Claimed,
    /// The round could have claimed the instance, but the instance depends on another that the round leaves out.
    MustWait,
    /// The instance is not for this round. If the instance is in sync, the variant holds its value.
    Unavailable(Option<Value>),
}

impl From<ClaimDecision> for Admission {
    fn from(decision: ClaimDecision) -> Self {
        match decision {
            ClaimDecision::Claimed => Self::Admitted,
            ClaimDecision::Unavailable(Some(value)) => Self::Known(value),
            ClaimDecision::Unavailable(None) | ClaimDecision::MustWait => Self::Unknown,
        }
    }
}

/// One instance's entry in the claim table, which lasts for one pass.
#[derive(Debug, Default)]
pub(crate) struct Slot {
    state: InstanceState,
    /// The latest round at the time of the last release. Every round up to and including this round has an outdated
    /// record of the instance.
    released_during: RoundNumber,
    /// The value that references to the instance see, if the instance is in sync.
    value: Option<Value>,
}

impl Slot {
    /// Claims the instance for a round, if the invariants allow it. No round gets an instance that `must_wait`.
    pub(crate) fn try_claim(&mut self, round: RoundNumber, kind: RoundKind, must_wait: bool) -> ClaimDecision {
        let is_for_this_kind = match self.state {
            InstanceState::Claimed => return ClaimDecision::Unavailable(None),
            InstanceState::Untried => true,
            InstanceState::Deferred => kind == RoundKind::FollowUp,
            InstanceState::Tried => kind == RoundKind::Regular,
            InstanceState::DoneForPass => false,
        };
        if !is_for_this_kind || round <= self.released_during {
            return ClaimDecision::Unavailable(self.value.clone());
        }
        if must_wait {
            self.state = InstanceState::Untried;
            self.value = None;
            return ClaimDecision::MustWait;
        }
        self.state = InstanceState::Claimed;
        ClaimDecision::Claimed
    }

    /// Ends the claim of a round of this `kind`. `latest` is the round that has begun most recently.
    pub(crate) fn release(
        &mut self,
        kind: RoundKind,
        outcome: ClaimOutcome,
        value: Option<Value>,
        latest: RoundNumber,
    ) {
        self.state = match (outcome, kind) {
            (ClaimOutcome::Deferred, _) => InstanceState::Deferred,
            (ClaimOutcome::Skipped, _) => InstanceState::Untried,
            (ClaimOutcome::Finished, RoundKind::Regular) => InstanceState::Tried,
            (ClaimOutcome::Finished, RoundKind::FollowUp) => InstanceState::DoneForPass,
            (ClaimOutcome::FinishedSlowly, _) => InstanceState::DoneForPass,
        };
        self.released_during = latest;
        self.value = value;
    }
}

#[cfg(test)]
mod tests {
    use super::RoundKind::{FollowUp, Regular};
    use super::*;

    /// Returns an instance that the first round has released, and that is in `state`.
    fn released(state: InstanceState) -> Slot {
        Slot { state, released_during: RoundNumber(1), value: Some("value".into()) }
    }

    #[test]
    fn the_outcome_of_a_claim_and_the_kind_of_its_round_decide_the_next_state() {
        for (outcome, after_regular, after_follow_up) in [
            (ClaimOutcome::Finished, InstanceState::Tried, InstanceState::DoneForPass),
            (ClaimOutcome::FinishedSlowly, InstanceState::DoneForPass, InstanceState::DoneForPass),
            (ClaimOutcome::Deferred, InstanceState::Deferred, InstanceState::Deferred),
            (ClaimOutcome::Skipped, InstanceState::Untried, InstanceState::Untried),
        ] {
            for (kind, expected) in [(Regular, after_regular), (FollowUp, after_follow_up)] {
                let mut slot = Slot::default();
                assert_eq!(slot.try_claim(RoundNumber(1), kind, false), ClaimDecision::Claimed);
                slot.release(kind, outcome, None, RoundNumber(1));
                assert_eq!(slot.state, expected, "{outcome:?} in {kind:?}");
            }
        }
    }

    #[test]
    fn a_claimed_instance_goes_to_no_other_round_and_shows_no_old_value() {
        let mut slot = released(InstanceState::Tried);
        assert_eq!(slot.try_claim(RoundNumber(2), Regular, false), ClaimDecision::Claimed);
        for kind in [Regular, FollowUp] {
            assert_eq!(slot.try_claim(RoundNumber(3), kind, false), ClaimDecision::Unavailable(None));
        }
    }

    #[test]
    fn a_round_that_began_before_the_release_does_not_get_the_instance() {
        let mut slot = Slot::default();
        slot.try_claim(RoundNumber(1), Regular, false);
        slot.release(Regular, ClaimOutcome::Finished, Some("value".into()), RoundNumber(2));
        assert_eq!(slot.try_claim(RoundNumber(2), Regular, false), ClaimDecision::Unavailable(Some("value".into())));
        assert_eq!(slot.try_claim(RoundNumber(3), Regular, false), ClaimDecision::Claimed);
    }

    #[test]
    fn each_state_is_for_its_own_kinds_of_round() {
        for (state, regular, follow_up) in [
            (InstanceState::Untried, true, true),
            (InstanceState::Deferred, false, true),
            (InstanceState::Tried, true, false),
            (InstanceState::DoneForPass, false, false),
        ] {
            let is_claimed = |kind| released(state).try_claim(RoundNumber(2), kind, false) == ClaimDecision::Claimed;
            assert_eq!((is_claimed(Regular), is_claimed(FollowUp)), (regular, follow_up), "{state:?}");
        }
    }

    #[test]
    fn an_instance_that_has_to_wait_loses_its_value_and_is_open_to_a_follow_up() {
        let mut slot = released(InstanceState::Tried);
        assert_eq!(slot.try_claim(RoundNumber(2), Regular, true), ClaimDecision::MustWait);
        assert_eq!(slot.try_claim(RoundNumber(1), Regular, false), ClaimDecision::Unavailable(None));
        assert_eq!(slot.try_claim(RoundNumber(3), FollowUp, false), ClaimDecision::Claimed);
    }
}
