//! Watches the host calls of one operation, and makes one of them go wrong.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;

use bulkhead_model::{Diagnostic, InstanceAddr};
use bulkhead_sandbox::{HostCall, Interrupt, Verdict};
use parking_lot::Mutex;

use super::harness::Snapshot;

/// Calls of one operation that get faults. Any past these are most likely the turns of one loop.
const MAX_CALLS: usize = 64;
const CHECKPOINT: &str = "operation.checkpoint";

/// The sandbox's tap.
pub(super) struct FaultInjector {
    /// The user's. The sandbox has another, so that it can still clean up after this one is set.
    interrupt: Interrupt,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    watch: Option<(Watch, Seen)>,
    /// How far each create of the present run has come, by subject.
    creates: HashMap<String, Exposure>,
    is_shielded: bool,
}

/// What ending a create would leave.
#[derive(Clone, Copy, Default, PartialEq)]
enum Exposure {
    #[default]
    Nothing,
    /// Perhaps an object, of which no checkpoint says that it exists.
    Exposed,
    Recorded,
}

/// What to look for, and what to do to it.
pub(super) struct Watch {
    subject: String,
    operation: &'static str,
    fault: Option<Fault>,
    spares_exposed: bool,
    state_files: Vec<PathBuf>,
}

#[derive(Default)]
pub(super) struct Seen {
    pub(super) calls: Vec<Call>,
    /// The call that got the fault, unless the operation never came to it.
    pub(super) injected: Option<InjectedFault>,
    /// What a crash would have left at the last moment before the object was on record.
    pub(super) crash: Option<Result<Snapshot, Diagnostic>>,
    /// And what it would have left at the first moment after.
    pub(super) recorded: Option<Result<Snapshot, Diagnostic>>,
}

#[derive(Clone)]
pub(super) struct Call {
    pub(super) function: &'static str,
    pub(super) target: String,
    pub(super) is_change: bool,
    /// Whether it left a create with a change made, and no checkpoint that the object exists.
    pub(super) is_exposed: bool,
    is_answered: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Fault {
    /// Which of the operation's calls it hits.
    pub(super) index: usize,
    pub(super) verdict: Verdict,
    /// Whether that call is carried out first.
    pub(super) is_late: bool,
}

/// A fault and its call. It prints as the end of a sentence with "when".
pub(super) struct InjectedFault {
    pub(super) fault: Fault,
    call: Call,
}

impl Watch {
    pub(super) fn new(addr: &InstanceAddr, operation: &'static str) -> Self {
        Self { subject: addr.to_string(), operation, fault: None, spares_exposed: false, state_files: Vec::new() }
    }

    pub(super) fn with(self, fault: Option<Fault>) -> Self {
        Self { fault, ..self }
    }

    /// Withholds the fault where it could lose an object for good.
    pub(super) fn sparing_exposed(self, spares_exposed: bool) -> Self {
        Self { spares_exposed, ..self }
    }

    /// Copies this state for [`Seen::crash`] and [`Seen::recorded`].
    pub(super) fn copying(self, state_files: Vec<PathBuf>) -> Self {
        Self { state_files, ..self }
    }
}

impl FaultInjector {
    pub(super) fn new(interrupt: Interrupt) -> Self {
        Self { interrupt, state: Mutex::default() }
    }

    /// Comes before each plan, and refuses it after an interrupt.
    pub(super) fn begin_run(&self) -> Result<(), Diagnostic> {
        let state = &mut *self.state.lock();
        state.creates.clear();
        if self.is_winding_down(state) { Err(Diagnostic::interrupted()) } else { Ok(()) }
    }

    /// Does `work` in spite of the user's first interrupt.
    pub(super) async fn shielding(&self, work: impl Future<Output = ()>) {
        self.state.lock().is_shielded = true;
        work.await;
        self.state.lock().is_shielded = false;
    }

    fn is_winding_down(&self, state: &State) -> bool {
        self.interrupt.is_stopped() && !state.is_shielded
    }

    pub(super) async fn watching<T>(&self, watch: Watch, work: impl Future<Output = T>) -> (T, Seen) {
        self.state.lock().watch = Some((watch, Seen::default()));
        let done = work.await;
        (done, self.state.lock().watch.take().map(|(_, seen)| seen).unwrap_or_default())
    }

    pub(super) fn tap(&self, call: &HostCall<'_>) -> Verdict {
        if call.function.starts_with("cache.") || call.function == "operation.reveal" {
            return Verdict::Proceed;
        }
        let state = &mut *self.state.lock();
        let exposure = match call.operation {
            "create" => state.creates.entry(call.subject.to_owned()).or_default().pass(call),
            _ => Exposure::Nothing,
        };
        // An exposed create is seen through, or its object could not be removed.
        if self.is_winding_down(state) {
            let may_end = call.answer.is_none() && call.function != CHECKPOINT && exposure != Exposure::Exposed;
            return if may_end { Verdict::Interrupt } else { Verdict::Proceed };
        }
        match &mut state.watch {
            Some((watch, seen)) if watch.subject == call.subject && watch.operation == call.operation => {
                seen.note(watch, call, exposure)
            }
            _ => Verdict::Proceed,
        }
    }
}

impl Exposure {
    fn pass(&mut self, call: &HostCall<'_>) -> Self {
        *self = match *self {
            _ if call.function == CHECKPOINT && call.target != "intended" => Self::Recorded,
            Self::Nothing if call.is_change && call.answer.is_some() => Self::Exposed,
            same => same,
        };
        *self
    }
}

impl Seen {
    fn note(&mut self, watch: &Watch, call: &HostCall<'_>, exposure: Exposure) -> Verdict {
        let (is_late, is_exposed) = (call.answer.is_some(), exposure == Exposure::Exposed);
        // Through WASI, several requests can be under way at once.
        let is_same = |it: &Call| !it.is_answered && it.function == call.function && it.target == call.target;
        let index = self.calls.iter().position(is_same).filter(|_| is_late).unwrap_or(self.calls.len());
        let HostCall { function, target, is_change, .. } = *call;
        let noted = Call { function, target: target.to_owned(), is_change, is_exposed, is_answered: is_late };
        match self.calls.get_mut(index) {
            Some(asked) => asked.clone_from(&noted),
            None => self.calls.push(noted.clone()),
        }
        match exposure {
            _ if !is_late || watch.state_files.is_empty() => {}
            Exposure::Nothing => {}
            Exposure::Exposed => self.crash = Some(Snapshot::of(&watch.state_files)),
            Exposure::Recorded => _ = self.recorded.get_or_insert_with(|| Snapshot::of(&watch.state_files)),
        }
        let is_due = |fault: &Fault| (fault.index, fault.is_late) == (index, is_late);
        let Some(fault) = watch.fault.filter(is_due).filter(|_| !(watch.spares_exposed && is_exposed)) else {
            return Verdict::Proceed;
        };
        self.calls[index].is_answered = true;
        self.injected = Some(InjectedFault { fault, call: noted });
        fault.verdict
    }

    /// An interrupt at each of the calls, and each way in which it can fail.
    pub(super) fn faults(&self) -> impl Iterator<Item = Fault> {
        use Verdict::{Fail, Interrupt};
        const EARLY: bool = false;
        const LATE: bool = true;
        self.calls.iter().take(MAX_CALLS).enumerate().flat_map(|(index, call)| {
            let ways: &[_] = match call.function {
                CHECKPOINT => &[(Interrupt, LATE)],
                // Between these two, a server is still at work, and would race with the recovery.
                "tcp.write" => &[(Interrupt, EARLY), (Fail, EARLY)],
                "tcp.read" => &[(Interrupt, LATE), (Fail, LATE)],
                "http.send" if call.is_change => &[(Interrupt, LATE), (Fail, EARLY), (Fail, LATE)],
                _ => &[(Interrupt, LATE), (Fail, EARLY)],
            };
            ways.iter().map(move |&(verdict, is_late)| Fault { index, verdict, is_late })
        })
    }

    /// The call of a create by whose end the object must exist: the last change before it was on record.
    pub(super) fn making(&self) -> Option<usize> {
        self.calls.iter().rposition(|call| call.is_exposed && call.is_change)
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{} {}`", self.function, self.target)
    }
}

impl fmt::Display for InjectedFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { fault: Fault { index, verdict, is_late }, call } = self;
        let call = format!("host call {}, {call}", index + 1);
        match (*verdict == Verdict::Interrupt, is_late) {
            (true, true) => write!(f, "it was interrupted after {call}"),
            (true, false) => write!(f, "it was interrupted before {call}"),
            (false, true) => write!(f, "the answer was lost to {call}"),
            (false, false) => write!(f, "{call}, failed"),
        }
    }
}
