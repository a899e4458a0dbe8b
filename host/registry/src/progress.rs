//! Tells the caller how its downloads are going.

use std::sync::Arc;

/// A step in a download. Several downloads may be under way at once.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// The download of the provider or module with this description has started.
    Started(&'a str),
    /// This number of further bytes has arrived.
    Received(u64),
    /// A download has ended, whether or not it succeeded.
    Ended,
}

/// The function that is told of each [`Event`].
pub(crate) type Observer = Arc<dyn Fn(Event<'_>) + Send + Sync>;

/// A download that is under way, and ends when this is dropped.
pub(crate) struct Underway(Observer);

impl Underway {
    pub(crate) fn start(observer: &Observer, description: &str) -> Self {
        observer(Event::Started(description));
        Self(observer.clone())
    }
}

impl Drop for Underway {
    fn drop(&mut self) {
        (self.0)(Event::Ended);
    }
}
