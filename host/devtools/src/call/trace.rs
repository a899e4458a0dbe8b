//! The lines that `plugin call` prints for each host call and each operation.

use std::time::Duration;

use bulkhead_sandbox::{HostCall, Measurement};
use bulkhead_views::render::style::{BOLD, DIM, RED, paint};
use bulkhead_views::render::text::one_line;

/// A host call, once it has its answer.
pub(super) fn host_call(call: &HostCall<'_>) -> Option<String> {
    let answer = match call.answer? {
        Ok(gist) => gist.to_owned(),
        Err(error) => paint(RED, one_line(error)).to_string(),
    };
    let (function, target, time) = (call.function, one_line(call.target), paint(DIM, milliseconds(call.elapsed)));
    Some(format!("  {function} {target} -> {answer} {time}\n"))
}

/// An operation that has ended. Its host calls stand above it.
pub(super) fn operation(measured: &Measurement<'_>) -> String {
    let Measurement { operation, elapsed, fuel, memory, fault, .. } = measured;
    let fault = fault.map(|code| format!(", ended by {}", paint(RED, code))).unwrap_or_default();
    let (time, memory) = (milliseconds(*elapsed), memory.div_ceil(1024));
    format!("{} {time}, {fuel} fuel, {memory} KiB{fault}\n", paint(BOLD, format_args!("{operation}:")))
}

fn milliseconds(time: Duration) -> String {
    format!("{:.2}ms", time.as_secs_f64() * 1000.0)
}
