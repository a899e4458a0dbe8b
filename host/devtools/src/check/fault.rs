//! Describes the faults that the check can inject into a host call, and the calls that it records.

use std::fmt;

use bulkhead_sandbox::Verdict;

/// The host function with which a provider reports how far a create, update or delete has come.
pub(super) const CHECKPOINT: &str = "operation.checkpoint";

/// A host call that an operation made while the check watched it.
#[derive(Clone)]
pub(super) struct RecordedCall {
    /// The host function, such as `http.send`.
    pub(super) function: &'static str,
    /// What the call acts on, such as a method and a URL.
    pub(super) target: String,
    /// Whether the call may have changed something outside Bulkhead.
    pub(super) is_change: bool,
    /// Whether the operation is a create that was *at risk* after this call: it had made a change, but no checkpoint
    /// had said yet that the object exists. Ending a create then can leave an object that nobody knows of.
    pub(super) is_at_risk: bool,
    /// Whether the call has been carried out, or has been ended by a fault.
    pub(super) is_finished: bool,
}

/// Whether a fault comes before or after its host call is carried out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Timing {
    Before,
    After,
}

/// A fault to inject into one operation.
#[derive(Clone, Copy)]
pub(super) struct Fault {
    /// The position of the affected call among the operation's host calls.
    pub(super) call_index: usize,
    /// Whether the call fails, or the operation is interrupted.
    pub(super) verdict: Verdict,
    pub(super) timing: Timing,
}

/// A fault that was injected, and the call that it affected. It prints as a clause that can follow "when".
pub(super) struct InjectedFault {
    pub(super) fault: Fault,
    pub(super) call: RecordedCall,
}

impl RecordedCall {
    /// Returns the faults to try at this call: an interrupt, and each way in which the call can fail.
    pub(super) fn possible_faults(&self) -> &'static [(Verdict, Timing)] {
        use Timing::{After, Before};
        use Verdict::{Fail, Interrupt};
        match self.function {
            CHECKPOINT => &[(Interrupt, After)],
            // There is no fault between a write and the read of its response. The server is still at work then, and
            // would race with the apply that recovers from the fault.
            "tcp.write" => &[(Interrupt, Before), (Fail, Before)],
            "tcp.read" => &[(Interrupt, After), (Fail, After)],
            "http.send" if self.is_change => &[(Interrupt, After), (Fail, Before), (Fail, After)],
            _ => &[(Interrupt, After), (Fail, Before)],
        }
    }
}

impl Fault {
    /// Returns whether the host call at `call_index` is carried out before this fault occurs.
    pub(super) fn comes_after(self, call_index: usize) -> bool {
        self.call_index > call_index || (self.call_index == call_index && self.timing == Timing::After)
    }
}

impl fmt::Display for RecordedCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{} {}`", self.function, self.target)
    }
}

impl fmt::Display for InjectedFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let call = format!("host call {}, {}", self.fault.call_index + 1, self.call);
        match (self.fault.verdict, self.fault.timing) {
            (Verdict::Interrupt, Timing::After) => write!(f, "it was interrupted after {call}"),
            (Verdict::Interrupt, Timing::Before) => write!(f, "it was interrupted before {call}"),
            (_, Timing::After) => write!(f, "the answer to {call}, was lost"),
            (_, Timing::Before) => write!(f, "{call}, failed"),
        }
    }
}
