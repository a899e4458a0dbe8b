//! A value that one thread changes while another waits for it to become something.

use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

/// How long a test waits for an event before it fails. Only a broken test gets this far.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(crate) struct Watched<T> {
    value: Mutex<T>,
    changed: Condvar,
}

impl<T> Watched<T> {
    /// Reads or changes the value, and wakes whoever waits.
    pub(crate) fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        let result = action(&mut self.value.lock());
        self.changed.notify_all();
        result
    }

    /// Waits until `condition` holds, and says whether it came to.
    #[must_use]
    pub(crate) fn wait_until(&self, mut condition: impl FnMut(&T) -> bool) -> bool {
        !self.changed.wait_while_for(&mut self.value.lock(), |value| !condition(value), PATIENCE).timed_out()
    }
}

/// Waits for something that can only be seen by looking.
#[track_caller]
pub fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !has_happened() {
        assert!(started.elapsed() < PATIENCE, "waited in vain for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}
