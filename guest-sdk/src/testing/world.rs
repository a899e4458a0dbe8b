//! The fake host's state, and how a call finds it, notes its steps, and is ended.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::time::Duration;

use bulkhead_model::{Diagnostic, Path, Value};

use super::{Failure, files, http, tcp};
use crate::Stage;
use crate::wit::{lock, types};

thread_local! {
    /// The world of the call that this thread is in. Tests run side by side, each on its own thread.
    static CURRENT: RefCell<Option<Rc<RefCell<World>>>> = const { RefCell::new(None) };
}

#[derive(Default)]
pub(super) struct World {
    /// The `provider` block as it was given, and with its secrets sealed.
    pub(super) provider: Option<(Value, types::Value)>,
    pub(super) revealed: Vec<String>,
    pub(super) call: Call,
    /// How many calls have started.
    pub(super) calls: u64,
    pub(super) elapsed: Duration,
    pub(super) deadline: Duration,
    pub(super) random: u64,
    pub(super) faults: Vec<(String, Fault)>,
    pub(super) steps: Vec<String>,
    pub(super) warnings: Vec<String>,
    pub(super) log: Vec<String>,
    /// The type of the latest write.
    pub(super) written: String,
    pub(super) checkpoint: Option<(Stage, types::Object)>,
    pub(super) locks: Vec<(String, lock::Mode)>,
    /// Each entry with the time at which it expires.
    pub(super) cache: BTreeMap<String, (Vec<u8>, Duration)>,
    pub(super) disk: files::Disk,
    pub(super) web: http::Web,
    pub(super) network: tcp::Network,
}

/// What differs from one call to the next.
#[derive(Default)]
pub(super) struct Call {
    pub(super) is_write: bool,
    pub(super) timeout: Duration,
    /// The values that the call was given, with their sensitive marks.
    pub(super) inputs: Vec<Value>,
}

pub(super) enum Fault {
    Fail(String),
    Interrupt,
}

/// Unwinds through the provider, where the real host would drop its instance.
struct Ended(Failure);

impl Call {
    /// With the default policy's deadline.
    pub(super) fn reading() -> Self {
        Self { timeout: Duration::from_secs(2 * 60), ..Self::default() }
    }

    pub(super) fn writing() -> Self {
        Self { is_write: true, timeout: Duration::from_secs(20 * 60), ..Self::default() }
    }
}

pub(super) fn run<T>(world: &Rc<RefCell<World>>, call: Call, export: impl FnOnce() -> T) -> Result<T, Failure> {
    world.borrow_mut().begin(call);
    let outer = CURRENT.replace(Some(world.clone()));
    let result = panic::catch_unwind(AssertUnwindSafe(export));
    CURRENT.set(outer);
    world.borrow_mut().locks.clear();
    result.map_err(|payload| payload.downcast::<Ended>().unwrap_or_else(|payload| panic::resume_unwind(payload)).0)
}

/// Acts on the world of the current call.
pub(super) fn with<T>(act: impl FnOnce(&mut World) -> T) -> T {
    try_with(act).expect("outside a component, the host can be used only during a call of a `testing::Host`")
}

pub(super) fn try_with<T>(act: impl FnOnce(&mut World) -> T) -> Option<T> {
    CURRENT.with_borrow(Clone::clone).map(|world| act(&mut world.borrow_mut()))
}

pub(super) fn end(failure: Failure) -> ! {
    panic::resume_unwind(Box::new(Ended(failure)))
}

pub(super) fn error(code: &str, message: impl Into<String>) -> types::Error {
    types::Error { code: code.to_owned(), message: message.into() }
}

impl World {
    fn begin(&mut self, call: Call) {
        if call.is_write {
            self.checkpoint = None;
        }
        (self.deadline, self.calls, self.call) = (self.elapsed + call.timeout, self.calls + 1, call);
    }

    /// Notes a step that can fail, unless an interrupt comes first.
    pub(super) fn attempt(&mut self, step: String) -> Result<(), types::Error> {
        let fault = self.take_fault(&step, |fault| matches!(fault, Fault::Fail(_)));
        let result = match fault {
            Some(Fault::Fail(code)) => Err(error(&code, format!("`{step}` failed, as the test asked"))),
            _ => Ok(()),
        };
        self.step(step);
        result
    }

    /// Notes a step that cannot fail, unless an interrupt comes first.
    pub(super) fn step(&mut self, step: String) {
        if self.take_fault(&step, |fault| matches!(fault, Fault::Interrupt)).is_some() {
            end(Failure::of(Diagnostic::interrupted()));
        }
        self.steps.push(step);
    }

    fn take_fault(&mut self, step: &str, is_kind: impl Fn(&Fault) -> bool) -> Option<Fault> {
        let position = self.faults.iter().position(|(start, fault)| step.starts_with(start) && is_kind(fault))?;
        Some(self.faults.remove(position).1)
    }

    /// The text at this pointer into the `provider` block, and the path to it.
    pub(super) fn secret(&self, pointer: &str) -> Result<(&str, Path), types::Error> {
        let found = self.provider.as_ref().and_then(|(given, _)| {
            let path = Path::from_pointer(pointer, given);
            Some((given.at(&path)?.as_str()?, path))
        });
        found.ok_or_else(|| error("invalid", format!("the `provider` block has no text at {pointer:?}")))
    }
}
