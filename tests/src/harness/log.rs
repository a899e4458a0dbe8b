//! Keeps each case's log apart. A process has one subscriber, so it sorts the lines by thread.

use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, Once};

use tracing_subscriber::fmt::format::FmtSpan;

thread_local! {
    static CURRENT: RefCell<Log> = RefCell::default();
}

#[derive(Clone, Default)]
pub(super) struct Log(Arc<Mutex<Vec<u8>>>);

impl Log {
    pub(super) fn enable() {
        static SUBSCRIBED: Once = Once::new();
        let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).without_time();
        let subscriber = subscriber.with_span_events(FmtSpan::NEW).with_writer(|| CURRENT.with_borrow(Self::clone));
        SUBSCRIBED.call_once(|| subscriber.init());
    }

    pub(super) fn collect_this_thread(&self) {
        CURRENT.set(self.clone());
    }

    pub(super) fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().unwrap()).into_owned()
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
