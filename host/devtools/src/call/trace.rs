//! Formats the trace of `plugin call`, which has a line for each host call and one for each operation.
//!
//! A *host call* is a request from the provider to Bulkhead, such as to send an HTTP request or to write a file.

use std::time::Duration;

use bulkhead_sandbox::{HostCall, Measurement};
use bulkhead_views::render::style::{BOLD, DIM, RED, paint};
use bulkhead_views::render::text::one_line;

/// Returns the line for a host call, or `None` if the call has not been carried out yet.
pub(super) fn host_call_line(call: &HostCall<'_>) -> Option<String> {
    let answer = match call.answer? {
        Ok(summary) => summary.to_owned(),
        Err(error) => paint(RED, one_line(error)).to_string(),
    };
    let target = one_line(call.target);
    let time = paint(DIM, milliseconds(call.elapsed));
    Some(format!("  {} {target} -> {answer} {time}\n", call.function))
}

/// Returns the line for an operation that has ended, which follows the lines of its host calls.
pub(super) fn operation_line(measurement: &Measurement<'_>) -> String {
    let Measurement { operation, elapsed, fuel, memory, fault, .. } = measurement;
    let ending = match fault {
        Some(code) => format!(", ended by {}", paint(RED, code)),
        None => String::new(),
    };
    let time = milliseconds(*elapsed);
    let kibibytes = memory.div_ceil(1024);
    format!("{} {time}, {fuel} fuel, {kibibytes} KiB{ending}\n", paint(BOLD, format_args!("{operation}:")))
}

fn milliseconds(time: Duration) -> String {
    format!("{:.2}ms", time.as_secs_f64() * 1000.0)
}
