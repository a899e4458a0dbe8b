//! Runs a guest so that no case can forget a check.
//!
//! Whatever a case does happens inside [`Case::watch`], which keeps a healthy operation in flight
//! all the while, and afterwards sees that it succeeded and that the host has everything back. What
//! comes out is a [`Ran`], which must be told the exact error to expect.

mod call;
mod log;
mod ran;
mod setup;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bulkhead_model::Value;
use bulkhead_sandbox::{Call, Configured, Interrupt, Journal, Object, Provider, Running, Sandbox, Stage, Usage};
pub use call::*;
use futures::future::BoxFuture;
pub use ran::*;
use serde_json::Value as Json;
pub use setup::*;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

/// How long a test waits for an event before it fails. Only a broken test gets this far.
const PATIENCE: Duration = Duration::from_secs(90);

/// A sandbox in a project of its own, with the guest under test as the provider `guest`.
pub struct Case {
    pub sandbox: Sandbox,
    pub interrupt: Interrupt,
    runtime: Option<Runtime>,
    healthy: Configured,
    guest: Option<Configured>,
    log: log::Log,
    folder: TempDir,
}

/// An operation that is under way.
#[must_use]
pub struct Pending<'a, T = Ran>(&'a Case, JoinHandle<T>);

impl Case {
    /// Runs one export of the guest on `input`, watched.
    pub fn run(&self, export: Export, input: &str) -> Ran {
        self.run_on(self.guest(), export, input)
    }

    /// Like [`run`](Self::run), for another configuration or provider.
    pub fn run_on(&self, provider: &Configured, export: Export, input: &str) -> Ran {
        self.watch(|| self.begin_on(provider, Call::new(SUBJECT), export, input).end())
    }

    /// Runs `scene` beside a healthy operation. Every operation that it begins must end within it.
    pub fn watch<T>(&self, scene: impl FnOnce() -> T) -> T {
        let (neighbour, gate) = self.begin_held(&self.healthy, "neighbour", "neighbour");
        let result = scene();
        gate.open.cancel();
        assert_eq!(neighbour.end().succeeds(), "hello, neighbour");
        self.assert_idle();
        result
    }

    /// Fails unless the host has every instance, lock and socket back.
    pub fn assert_idle(&self) {
        assert_eq!(self.sandbox.usage(), Usage::default(), "still running: {:?}", self.sandbox.running());
    }

    /// Begins an operation of the guest, inside [`watch`](Self::watch).
    pub fn begin(&self, export: Export, input: &str) -> Pending<'_> {
        self.begin_on(self.guest(), Call::new(SUBJECT), export, input)
    }

    /// Like [`begin`](Self::begin), for any provider, and with a subject or journal of one's own.
    pub fn begin_on(&self, provider: &Configured, call: Call, export: Export, input: &str) -> Pending<'_> {
        self.spawn(invoke(provider.clone(), call, export, input.to_owned()))
    }

    /// Begins a create, and waits until it is held at its first checkpoint.
    pub fn begin_held(&self, provider: &Configured, subject: &str, input: &str) -> (Pending<'_>, Arc<Gate>) {
        let gate = Arc::new(Gate::default());
        let create = self.begin_on(provider, Call::new(subject).journal(gate.clone()), Export::Create, input);
        self.block_on(gate.reached.cancelled());
        (create, gate)
    }

    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Pending<'_, T> {
        Pending(self, self.runtime.as_ref().unwrap().spawn(work))
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        let patiently = async { tokio::time::timeout(PATIENCE, work).await };
        self.runtime.as_ref().unwrap().block_on(patiently).expect("it never ended")
    }

    /// Waits until `count` running operations meet `condition`.
    pub fn wait_for(&self, count: usize, condition: impl Fn(&Running) -> bool) {
        self.wait_until(|| self.sandbox.running().iter().filter(|running| condition(running)).count() >= count);
    }

    pub fn wait_until(&self, condition: impl Fn() -> bool) {
        let started = Instant::now();
        while !condition() {
            assert!(started.elapsed() < PATIENCE, "it never came to that: {:?}", self.sandbox.running());
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// The guest, with the `provider` block that the setup gave it.
    pub fn guest(&self) -> &Configured {
        self.guest.as_ref().expect("the guest is not loaded")
    }

    /// Tries to load the guest, watched.
    pub fn load(&self) -> Ran {
        self.watch(|| Ran::of(self.block_on(self.sandbox.provider("guest")).err()))
    }

    /// Loads a provider of the policy.
    pub fn provider(&self, name: &str) -> Provider {
        self.block_on(self.sandbox.provider(name)).unwrap_or_else(|error| panic!("{error}"))
    }

    /// A new configuration of a provider of the policy.
    pub fn configure(&self, name: &str, block: &Json) -> Configured {
        let provider = self.provider(name);
        let block = Value::from_json(block, provider.schema().provider.ty()).unwrap();
        let configured = self.block_on(provider.configure(&Call::new(name), &block));
        configured.into_result().unwrap_or_else(|errors| panic!("{errors}"))
    }

    /// All that the case's operations have logged, at full verbosity, if it was set up `logged`.
    pub fn log(&self) -> String {
        self.log.text()
    }

    /// The project's directory. The one above it is the case's own too.
    pub fn project(&self) -> PathBuf {
        project_in(self.folder.path())
    }
}

impl<T> Pending<'_, T> {
    pub fn end(self) -> T {
        self.0.block_on(self.1).unwrap()
    }

    pub fn has_ended(&self) -> bool {
        self.1.is_finished()
    }

    /// Drops the operation where it stands, as an embedding program may.
    pub fn abandon(self) {
        self.1.abort();
        assert!(self.0.block_on(self.1).is_err_and(|error| error.is_cancelled()));
    }
}

/// A guest that cannot be stopped should fail its test, not hang it.
impl Drop for Case {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

fn project_in(folder: &Path) -> PathBuf {
    folder.canonicalize().unwrap().join("project")
}

/// A journal that holds an operation at its checkpoint until it is opened.
#[derive(Default)]
pub struct Gate {
    pub reached: CancellationToken,
    pub open: CancellationToken,
}

impl Journal for Gate {
    fn record<'a>(&'a self, _: Stage, _: &'a Object) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async {
            self.reached.cancel();
            self.open.cancelled().await;
            Ok(())
        })
    }
}
