//! A provider that keeps its objects in memory, so that the engine and the controller can be tested without Wasm.
//!
//! The provider is called `memory`, and has one resource type. A `memory_thing` has a `name`, which identifies it
//! and cannot change in place, an optional `value`, and an `id` that its create assigns.

mod provider;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use bulkhead_model::{Diagnostic, Value};
use bulkhead_provider::Running;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

/// A stand-in for the remote service that holds the things. It is also its own provider, and that provider's loader.
/// Clones share everything.
#[derive(Clone, Default)]
pub struct Service(Arc<Mutex<ServiceState>>);

/// The things, and what tests have set up. A *request* is an operation and the name of a thing, such as `create a`.
#[derive(Default)]
struct ServiceState {
    /// The things, by name.
    things: BTreeMap<String, Value>,
    /// The requests to write that have succeeded.
    writes: Vec<String>,
    /// The requests that are to fail.
    failing_requests: HashSet<String>,
    /// The time that each slow request takes.
    delays: HashMap<String, Duration>,
    /// The operations that are under way, by their ids.
    running: BTreeMap<u64, RunningOperation>,
    /// The id of the latest operation. Ids rise, so that `running` is in order of age.
    last_operation_id: u64,
}

struct RunningOperation {
    operation: &'static str,
    thing_name: String,
    started: Instant,
}

/// Keeps an operation in the list of those under way, until this guard is dropped.
struct RunningGuard<'a> {
    service: &'a Service,
    operation_id: u64,
}

impl Drop for RunningGuard<'_> {
    fn drop(&mut self) {
        self.service.0.lock().running.remove(&self.operation_id);
    }
}

impl Service {
    /// Returns the names of the things that exist, in order.
    pub fn names(&self) -> Vec<String> {
        self.0.lock().things.keys().cloned().collect()
    }

    /// Returns the `value` of the thing with this name.
    pub fn value_of(&self, name: &str) -> Option<String> {
        self.0.lock().things.get(name)?.field("value").as_str().map(str::to_owned)
    }

    /// Takes the list of the writes that have succeeded, such as `create a`, in the order in which they ended.
    pub fn take_writes(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().writes)
    }

    /// Changes the `value` of a thing without the engine, as drift would.
    pub fn change_by_hand(&self, name: &str, value: &str) {
        if let Some(thing) = self.0.lock().things.get_mut(name) {
            *thing = Value::object([("id", thing.field("id").clone()), ("name", name.into()), ("value", value.into())]);
        }
    }

    /// Deletes a thing without the engine, as drift would.
    pub fn delete_by_hand(&self, name: &str) {
        self.0.lock().things.remove(name);
    }

    /// Makes a request such as `create a` fail from now on.
    pub fn fail(&self, request: &str) {
        self.0.lock().failing_requests.insert(request.to_owned());
    }

    /// Makes a request such as `read a` take this long from now on, by Tokio's clock.
    pub fn delay(&self, request: &str, delay: Duration) {
        self.0.lock().delays.insert(request.to_owned(), delay);
    }

    /// Waits for as long as the request is to take, and then fails if the request is to fail.
    async fn simulate_request(&self, operation: &'static str, name: &str) -> Result<(), Diagnostic> {
        let request = format!("{operation} {name}");
        let _running = self.start_operation(operation, name);
        let delay = self.0.lock().delays.get(&request).copied();
        if let Some(delay) = delay {
            sleep(delay).await;
        }
        if self.0.lock().failing_requests.contains(&request) {
            return Err(Diagnostic::error(format!("the service refused to {request}")));
        }
        Ok(())
    }

    fn start_operation(&self, operation: &'static str, name: &str) -> RunningGuard<'_> {
        let mut state = self.0.lock();
        state.last_operation_id += 1;
        let operation_id = state.last_operation_id;
        let running = RunningOperation { operation, thing_name: name.to_owned(), started: Instant::now() };
        state.running.insert(operation_id, running);
        RunningGuard { service: self, operation_id }
    }

    fn running_operations(&self) -> Vec<Running> {
        let describe = |running: &RunningOperation| {
            Running::new(running.thing_name.clone(), running.operation, running.started.elapsed())
        };
        self.0.lock().running.values().map(describe).collect()
    }
}
