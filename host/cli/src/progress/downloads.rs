//! Shows on stderr which downloads have started, and now and then how far they have come.

use std::time::{Duration, Instant};

use bulkhead_registry::Event;
use bulkhead_views::Output;
use bulkhead_views::render::text::{counted, one_line};
use bytesize::ByteSize;
use parking_lot::Mutex;

use crate::console::Console;

const REMINDER_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct DownloadProgress {
    console: Console,
    totals: Mutex<Totals>,
}

struct Totals {
    underway: usize,
    received_bytes: u64,
    last_line: Instant,
}

impl DownloadProgress {
    pub(crate) fn new(console: Console) -> Self {
        Self { console, totals: Mutex::new(Totals { underway: 0, received_bytes: 0, last_line: Instant::now() }) }
    }

    pub(crate) fn record(&self, event: Event<'_>) {
        let mut totals = self.totals.lock();
        let line = match event {
            Event::Started(description) => {
                totals.underway += 1;
                format!("Downloading {}...\n", one_line(description))
            }
            Event::Received(bytes) => {
                totals.received_bytes += bytes;
                if totals.underway == 0 || totals.last_line.elapsed() < REMINDER_INTERVAL {
                    return;
                }
                let received = ByteSize(totals.received_bytes).display().iec();
                format!("Received {received} so far, with {} under way.\n", counted(totals.underway, "download"))
            }
            Event::Ended => {
                totals.underway -= 1;
                return;
            }
        };
        totals.last_line = Instant::now();
        self.console.print_stderr(&line);
    }
}
