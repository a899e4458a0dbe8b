//! The fake host's state: its clock, servers, files and locks, and the record of what the provider did.
//!
//! The functions that stand in for the component's imports take no host as an argument. They find the state of the
//! current call in a thread-local variable, through [`with_state`].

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
    /// The state of the host whose call this thread is running. Tests run in parallel, each on its own thread.
    static CURRENT: RefCell<Option<Rc<RefCell<HostState>>>> = const { RefCell::new(None) };
}

/// Everything that one fake host remembers.
#[derive(Default)]
pub(super) struct HostState {
    pub(super) provider_config: Option<ProviderConfig>,
    /// The secret attributes that the provider may reveal.
    pub(super) revealable: Vec<String>,
    /// The current call, or the last one.
    pub(super) call: Call,
    /// The number of calls that have started.
    pub(super) call_count: u64,
    /// The time on the fake clock.
    pub(super) elapsed: Duration,
    /// The value of `elapsed` at which the current call times out.
    pub(super) deadline: Duration,
    /// The number of random bytes that have been generated.
    pub(super) random_count: u64,
    /// The faults that have not been triggered yet, each with the start of the step that triggers it.
    pub(super) faults: Vec<(String, Fault)>,
    pub(super) steps: Vec<String>,
    pub(super) warnings: Vec<String>,
    pub(super) log: Vec<String>,
    /// The resource type of the latest create, update or delete.
    pub(super) last_written_type: String,
    /// The last checkpoint of that write.
    pub(super) checkpoint: Option<(Stage, types::Object)>,
    /// The locks that the current call holds.
    pub(super) locks: Vec<(String, lock::Mode)>,
    /// The cache's entries, each with the value of `elapsed` at which it expires.
    pub(super) cache: BTreeMap<String, (Vec<u8>, Duration)>,
    pub(super) disk: files::Disk,
    pub(super) http: http::Servers,
    pub(super) network: tcp::Network,
}

/// The `provider` block, with its defaults filled in.
pub(super) struct ProviderConfig {
    /// The block with the text of its secrets.
    pub(super) plain: Value,
    /// The block as the provider sees it, with each secret replaced by its JSON Pointer.
    pub(super) sealed: types::Value,
}

/// The settings of one call to the provider.
#[derive(Default)]
pub(super) struct Call {
    /// Whether the call is a create, update or delete. Only those can change files and record checkpoints.
    pub(super) is_write: bool,
    pub(super) timeout: Duration,
    /// The values that the call was given, with their sensitive marks.
    pub(super) inputs: Vec<Value>,
}

/// A fault that a test injects at a step.
pub(super) enum Fault {
    /// The step fails with this error code.
    Fail(String),
    /// The call ends just before the step.
    Interrupt,
}

/// The panic payload that ends a call early. It unwinds through the provider, where the real host would drop the
/// WebAssembly instance.
struct CallAborted(Failure);

impl Call {
    /// Returns the settings of a call that changes nothing, with the default policy's timeout.
    pub(super) fn read_only() -> Self {
        Self { timeout: Duration::from_secs(2 * 60), ..Self::default() }
    }

    /// Returns the settings of a create, update or delete, with the default policy's timeout.
    pub(super) fn write() -> Self {
        Self { is_write: true, timeout: Duration::from_secs(20 * 60), ..Self::default() }
    }
}

/// Runs `export` as one call of the host that has this `state`. It fails if [`abort_call`] ends the call.
pub(super) fn run<T>(state: &Rc<RefCell<HostState>>, call: Call, export: impl FnOnce() -> T) -> Result<T, Failure> {
    state.borrow_mut().begin_call(call);
    let previous = CURRENT.replace(Some(state.clone()));
    let result = panic::catch_unwind(AssertUnwindSafe(export));
    CURRENT.set(previous);
    state.borrow_mut().locks.clear();

    result.map_err(|payload| match payload.downcast::<CallAborted>() {
        Ok(aborted) => aborted.0,
        // Any other panic is the provider's or the test's own, and fails the test.
        Err(payload) => panic::resume_unwind(payload),
    })
}

/// Runs `action` on the state of the current call, and panics if this thread is not in a call.
pub(super) fn with_state<T>(action: impl FnOnce(&mut HostState) -> T) -> T {
    try_with_state(action).expect("outside a component, the host can be used only during a call of a `testing::Host`")
}

/// Runs `action` on the state of the current call, or returns `None` if this thread is not in a call.
pub(super) fn try_with_state<T>(action: impl FnOnce(&mut HostState) -> T) -> Option<T> {
    let state = CURRENT.with_borrow(Clone::clone)?;
    Some(action(&mut state.borrow_mut()))
}

/// Ends the current call with this failure.
pub(super) fn abort_call(failure: Failure) -> ! {
    panic::resume_unwind(Box::new(CallAborted(failure)))
}

/// Creates an error for one of the imports to return to the provider.
pub(super) fn host_error(code: &str, message: impl Into<String>) -> types::Error {
    types::Error { code: code.to_owned(), message: message.into() }
}

impl HostState {
    fn begin_call(&mut self, call: Call) {
        if call.is_write {
            self.checkpoint = None;
        }
        self.deadline = self.elapsed + call.timeout;
        self.call_count += 1;
        self.call = call;
    }

    /// Records a step as [`record_step`](Self::record_step) does, and fails if the test injected a failure at it.
    pub(super) fn record_fallible_step(&mut self, step: String) -> Result<(), types::Error> {
        let fault = self.take_fault(&step, |fault| matches!(fault, Fault::Fail(_)));
        let result = match fault {
            Some(Fault::Fail(code)) => Err(host_error(&code, format!("`{step}` failed, as the test asked"))),
            _ => Ok(()),
        };
        self.record_step(step);
        result
    }

    /// Records a step. If the test injected an interrupt at it, this ends the call instead.
    pub(super) fn record_step(&mut self, step: String) {
        if self.take_fault(&step, |fault| matches!(fault, Fault::Interrupt)).is_some() {
            abort_call(Failure::new(Diagnostic::interrupted()));
        }
        self.steps.push(step);
    }

    /// Removes and returns the first fault of the wanted kind that `step` triggers.
    fn take_fault(&mut self, step: &str, is_kind: impl Fn(&Fault) -> bool) -> Option<Fault> {
        let position = self.faults.iter().position(|(start, fault)| step.starts_with(start) && is_kind(fault))?;
        Some(self.faults.remove(position).1)
    }

    /// Returns the text at this JSON Pointer into the `provider` block, and the pointer as a path.
    pub(super) fn secret(&self, pointer: &str) -> Result<(&str, Path), types::Error> {
        let found = self.provider_config.as_ref().and_then(|config| {
            let path = Path::from_pointer(pointer, &config.plain);
            let text = config.plain.at(&path)?.as_str()?;
            Some((text, path))
        });
        found.ok_or_else(|| host_error("invalid", format!("the `provider` block has no text at {pointer:?}")))
    }
}
