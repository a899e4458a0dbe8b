//! Explains to the user why an operation ended without an answer.

use std::fmt::Write;

use bulkhead_model::{Diagnostic, codes};
use bulkhead_provider::policy::Limit;
use bulkhead_sys::process::OUT_OF_MEMORY;
use wasmtime::component::ResourceTableError;
use wasmtime::{FrameInfo, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::error::Fault;
use crate::operation::{Operation, Report};
use crate::store::MAX_RANDOM_BYTES;

/// The number of lines that are shown from the end of what a crashed guest printed.
const MAX_OUTPUT_LINES: usize = 20;
/// The number of characters that are shown of a function's name in a backtrace.
const MAX_FUNCTION_NAME_CHARS: usize = 200;

/// The number of lines that are shown of Go's report of a panic.
const MAX_GO_CRASH_LINES: usize = 40;

/// A function that returns the diagnostic for the error with which a guest ended.
pub(super) type Explain = fn(&wasmtime::Error, &Report) -> Diagnostic;

/// Explains the end of a Go provider. Go prints its own message and stack, after all the provider's debugging output.
pub(super) fn explain_go(error: &wasmtime::Error, report: &Report) -> Diagnostic {
    let mut explained = explain(error, report);
    if explained.code != Some(codes::TRAP) {
        return explained;
    }
    let operation = &report.operation;
    let output = operation.redact(&report.output, usize::MAX);
    let lines: Vec<&str> = output.lines().collect();
    let starts_crash = |line: &&str| line.starts_with("panic: ") || line.starts_with("fatal error: ");
    let Some(start) = lines.iter().rposition(starts_crash) else {
        // Only the last line is shown, which is that of `log.Fatal`. Debugging output often has tokens in it.
        explained.detail = lines.last().filter(|_| error.is::<I32Exit>()).map(|line| operation.sanitize(line));
        return explained;
    };
    let message = lines[start].trim_start_matches("panic: ");
    let stack: Vec<&str> = lines[start + 1..].iter().copied().take(MAX_GO_CRASH_LINES).collect();
    explained.summary = operation.sanitize(&format!("the provider panicked during {}: {message}", operation.kind()));
    explained.detail(operation.sanitize(stack.join("\n").trim())).code(codes::PANIC)
}

/// Returns the diagnostic for the `error` with which wasmtime, or the host, ended a guest.
pub(super) fn explain(error: &wasmtime::Error, report: &Report) -> Diagnostic {
    if let Some(fault) = error.downcast_ref::<Fault>() {
        return explain_fault(fault, error, report);
    }
    let grants = report.operation.grants();
    let kind = report.operation.kind();
    let cause = error.root_cause().to_string();
    // A full table of the guest's own handles has no error type in wasmtime.
    if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) || cause.ends_with("handle limit exceeded") {
        return grants.limit_exceeded(Limit::Handles, "the number of handles that the provider holds");
    }
    let trap_error = |message: String| crash_error(codes::TRAP, &message, error, report);
    if let Some(I32Exit(status)) = error.downcast_ref() {
        return trap_error(format!("the provider exited with status {status} during {kind}"));
    }
    let explained = match error.downcast_ref::<Trap>() {
        Some(Trap::OutOfFuel) => Some(grants.limit_exceeded(Limit::Fuel, "the provider's computation")),
        Some(Trap::StackOverflow) => Some(trap_error(format!("the provider overflowed its stack during {kind}"))),
        Some(_) => None,
        None => explain_untyped_error(error, &cause, &report.operation),
    };
    explained.unwrap_or_else(|| {
        trap_error(format!("the provider crashed during {kind}: {}", cause.trim_start_matches("wasm trap: ")))
    })
}

/// Explains why the host ended the guest.
fn explain_fault(fault: &Fault, error: &wasmtime::Error, report: &Report) -> Diagnostic {
    let operation = &report.operation;
    match fault {
        Fault::Cancelled => Diagnostic::interrupted(),
        Fault::Deadline(activity) => deadline_error(operation, activity),
        Fault::Panic(message) => {
            let message = format!("the provider panicked during {}: {message}", operation.kind());
            crash_error(codes::PANIC, &message, error, report)
        }
        Fault::LimitExceeded(limit, what) => operation.grants().limit_exceeded(*limit, what),
        Fault::Other(diagnostic) => Diagnostic::clone(diagnostic),
    }
}

/// Returns the error for an operation that passed its deadline. `activity` says what it was doing at the time.
fn deadline_error(operation: &Operation, activity: &str) -> Diagnostic {
    let kind = operation.kind();
    let time_limit = operation.time_limit();
    let hint = match time_limit.policy_key {
        Some(key) => operation.grants().hint_to_raise_limit(key),
        None => format!("the setting is `{kind}` in the resource's `timeouts` block"),
    };
    Diagnostic::error(format!("the {kind} did not finish in {}", humantime::format_duration(time_limit.duration)))
        .detail(activity)
        .hint(hint)
        .code(codes::DEADLINE)
}

/// Recognises the failures to which wasmtime gives no error type, by the text of their root `cause`.
fn explain_untyped_error(error: &wasmtime::Error, cause: &str, operation: &Operation) -> Option<Diagnostic> {
    if cause.contains("too much data is being copied") {
        return Some(operation.grants().limit_exceeded(Limit::Value, "what the provider passed to the host"));
    }
    if cause.starts_with("requested len") {
        let summary = format!("the provider asked for more than {MAX_RANDOM_BYTES} random bytes at once");
        return Some(Diagnostic::error(summary).code(codes::LIMIT));
    }
    if cause.starts_with("resource limit exceeded") {
        let summary = format!("the provider is too large to instantiate: {cause}");
        return Some(Diagnostic::error(summary).code(codes::LIMIT));
    }
    if cause.ends_with(&format!("(os error {OUT_OF_MEMORY})")) {
        let diagnostic = Diagnostic::error("this machine has no memory left for an instance of the provider")
            .hint("lower `-parallelism`, or raise the process's limits")
            .code(codes::LIMIT);
        return Some(diagnostic);
    }
    // wasmtime checks the types of exports only once there is an instance.
    if error.to_string().starts_with("failed to convert function") {
        let diagnostic = Diagnostic::error("an export does not have the type that the provider contract gives it")
            .detail(operation.sanitize(&format!("{error:#}")))
            .code(codes::COMPONENT);
        return Some(diagnostic);
    }
    None
}

/// Returns the error for a bug in the provider. Its summary is the first line of `message`. Its detail has the other
/// lines, the end of what the guest printed, and a backtrace.
fn crash_error(code: &'static str, message: &str, error: &wasmtime::Error, report: &Report) -> Diagnostic {
    let operation = &report.operation;
    let message = operation.sanitize(message);
    let (first_line, other_lines) = message.split_once('\n').unwrap_or((&message, ""));
    let hint = format!("this is a bug in the provider {:?}", operation.grants().name);
    let diagnostic = Diagnostic::error(first_line).code(code).hint(hint);
    let detail = [other_lines, &format_output_tail(report), &format_backtrace(error, operation)].join("\n");
    let detail = detail.trim();
    if detail.is_empty() { diagnostic } else { diagnostic.detail(detail) }
}

/// Formats the last lines that the guest printed. Languages without the SDK print their panic or traceback just
/// before they trap.
fn format_output_tail(report: &Report) -> String {
    // The whole output is redacted first, because a secret may span the line at which it is cut.
    let output = report.operation.redact(&report.output, usize::MAX);
    let lines: Vec<&str> = output.lines().collect();
    let tail = lines[lines.len().saturating_sub(MAX_OUTPUT_LINES)..].join("\n");
    if tail.is_empty() {
        return String::new();
    }
    format!("It printed:\n{}", report.operation.sanitize(&tail))
}

fn format_backtrace(error: &wasmtime::Error, operation: &Operation) -> String {
    let frames = error.downcast_ref::<WasmBacktrace>().map(WasmBacktrace::frames).unwrap_or_default();
    let mut names: Vec<String> = frames.iter().map(function_name).collect();
    // The frames of Rust's panic machinery say nothing about the bug.
    if let Some(last_panic_frame) = names.iter().rposition(|name| name.starts_with("core::panicking::")) {
        names.drain(..=last_panic_frame);
    }
    names.dedup();
    let mut text = String::new();
    if !names.is_empty() {
        text.push_str("Backtrace:");
    }
    for (depth, name) in names.iter().enumerate() {
        let _ = write!(text, "\n{depth:>4}: {name}");
    }
    operation.sanitize(&text)
}

fn function_name(frame: &FrameInfo) -> String {
    match frame.func_name() {
        Some(name) => format!("{:#}", rustc_demangle::demangle(name)).chars().take(MAX_FUNCTION_NAME_CHARS).collect(),
        None => format!("function {}", frame.func_index()),
    }
}
