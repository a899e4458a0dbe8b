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

/// The service that holds the things. It is also the loader of its provider. Clones share everything.
#[derive(Clone, Default)]
pub struct Service(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    /// The things, by name.
    things: BTreeMap<String, Value>,
    /// The writes that have succeeded, such as `create a`.
    writes: Vec<String>,
    failing: HashSet<String>,
    delays: HashMap<String, Duration>,
    /// The operations under way, by a number that rises with each.
    running: BTreeMap<u64, (&'static str, String, Instant)>,
    operations: u64,
}

/// Keeps an operation in the list of those under way until it is dropped.
struct Listed<'a>(&'a Service, u64);

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        let Self(service, number) = self;
        service.0.lock().running.remove(number);
    }
}

impl Service {
    /// The names of the things that exist, in order.
    pub fn names(&self) -> Vec<String> {
        self.0.lock().things.keys().cloned().collect()
    }

    /// The `value` of the thing with this name.
    pub fn value_of(&self, name: &str) -> Option<String> {
        self.0.lock().things.get(name)?.field("value").as_str().map(str::to_owned)
    }

    /// Takes the list of the writes that have succeeded, such as `create a`, in the order in which they ended.
    pub fn take_writes(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().writes)
    }

    /// Changes the `value` of a thing behind the engine's back.
    pub fn change_by_hand(&self, name: &str, value: &str) {
        if let Some(thing) = self.0.lock().things.get_mut(name) {
            *thing = Value::object([("id", thing.field("id").clone()), ("name", name.into()), ("value", value.into())]);
        }
    }

    /// Deletes a thing behind the engine's back.
    pub fn delete_by_hand(&self, name: &str) {
        self.0.lock().things.remove(name);
    }

    /// Makes a request such as `create a` fail from now on.
    pub fn fail(&self, request: &str) {
        self.0.lock().failing.insert(request.to_owned());
    }

    /// Makes a request such as `read a` take this long from now on, by Tokio's clock.
    pub fn delay(&self, request: &str, delay: Duration) {
        self.0.lock().delays.insert(request.to_owned(), delay);
    }

    /// Waits for as long as the request takes, and then says whether it may succeed.
    async fn receive(&self, operation: &'static str, name: &str) -> Result<(), Diagnostic> {
        let request = format!("{operation} {name}");
        let (_listed, delay) = {
            let mut contents = self.0.lock();
            contents.operations += 1;
            let number = contents.operations;
            contents.running.insert(number, (operation, name.to_owned(), Instant::now()));
            (Listed(self, number), contents.delays.get(&request).copied())
        };
        if let Some(delay) = delay {
            sleep(delay).await;
        }
        if self.0.lock().failing.contains(&request) {
            return Err(Diagnostic::error(format!("the service refused to {request}")));
        }
        Ok(())
    }

    fn running_operations(&self) -> Vec<Running> {
        let contents = self.0.lock();
        let running = contents.running.values();
        running.map(|(operation, name, started)| Running::new(name.clone(), operation, started.elapsed())).collect()
    }
}
