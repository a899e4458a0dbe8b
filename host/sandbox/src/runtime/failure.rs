//! Why an operation ended without an answer, in words for the user.

use std::fmt::Write;

use bulkhead_model::{Diagnostic, codes};
use bulkhead_provider::policy::Limit;
use bulkhead_sys::process::OUT_OF_MEMORY;
use wasmtime::component::ResourceTableError;
use wasmtime::{Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::error::Fault;
use crate::operation::Report;
use crate::store::MAX_RANDOM_BYTES;

/// How much of what a crashed guest printed is shown.
const TAIL_LINES: usize = 20;

pub(super) fn explain(error: &wasmtime::Error, report: &Report) -> Diagnostic {
    let operation = &report.operation;
    let (grants, name) = (operation.scope.grants(), operation.name);
    let crash = |code, summary: String| {
        let summary = operation.clean(&summary);
        let (first, rest) = summary.split_once('\n').unwrap_or((&summary, ""));
        let detail = [rest, &last_words(report), &backtrace(error, report)].join("\n");
        let diagnostic = Diagnostic::error(first).code(code);
        let diagnostic = diagnostic.hint(format!("this is a bug in the provider {:?}", grants.name));
        if detail.trim().is_empty() { diagnostic } else { diagnostic.detail(detail.trim()) }
    };
    if let Some(fault) = error.downcast_ref::<Fault>() {
        return match fault {
            Fault::Cancelled => Diagnostic::interrupted(),
            Fault::Deadline(doing) => {
                let (limit, key) = operation.time_limit();
                let hint = format!("the setting is `{name}` in the resource's `timeouts` block");
                Diagnostic::error(format!("the {name} did not finish in {}", humantime::format_duration(limit)))
                    .detail(doing)
                    .hint(key.map_or(hint, |key| grants.raising(key)))
                    .code(codes::DEADLINE)
            }
            Fault::Panic(message) => crash(codes::PANIC, format!("the provider panicked during {name}: {message}")),
            Fault::Exceeded(limit, what) => grants.exceeded(*limit, what),
            Fault::Refused(error) => Diagnostic::clone(error),
        };
    }
    // wasmtime gives several of these failures no error types of their own.
    let cause = error.root_cause().to_string();
    if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) || cause.ends_with("handle limit exceeded") {
        return grants.exceeded(Limit::Handles, "the number of handles that the provider holds");
    }
    if let Some(I32Exit(status)) = error.downcast_ref() {
        return crash(codes::TRAP, format!("the provider exited with status {status} during {name}"));
    }
    match error.downcast_ref::<Trap>() {
        Some(Trap::OutOfFuel) => grants.exceeded(Limit::Fuel, "the provider's computation"),
        Some(Trap::StackOverflow) => crash(codes::TRAP, format!("the provider overflowed its stack during {name}")),
        None if cause.contains("too much data is being copied") => {
            grants.exceeded(Limit::Value, "what the provider passed to the host")
        }
        None if cause.starts_with("requested len") => {
            let summary = format!("the provider asked for more than {MAX_RANDOM_BYTES} random bytes at once");
            Diagnostic::error(summary).code(codes::LIMIT)
        }
        None if cause.starts_with("resource limit exceeded") => {
            Diagnostic::error(format!("the provider is too large to instantiate: {cause}")).code(codes::LIMIT)
        }
        None if cause.ends_with(&format!("(os error {OUT_OF_MEMORY})")) => {
            Diagnostic::error("this machine has no memory left for an instance of the provider")
                .hint("lower `-parallelism`, or raise the process's limits")
                .code(codes::LIMIT)
        }
        // The types of exports are checked only once there is an instance.
        None if error.to_string().starts_with("failed to convert function") => {
            Diagnostic::error("an export does not have the type that the provider contract gives it")
                .detail(operation.clean(&format!("{error:#}")))
                .code(codes::COMPONENT)
        }
        _ => crash(
            codes::TRAP,
            format!("the provider crashed during {name}: {}", cause.trim_start_matches("wasm trap: ")),
        ),
    }
}

/// Languages without the SDK print their panic or traceback just before they trap.
fn last_words(report: &Report) -> String {
    let printed = report.operation.redact(&report.printed, usize::MAX);
    let lines: Vec<&str> = printed.lines().collect();
    let tail = lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n");
    if tail.is_empty() { tail } else { format!("It printed:\n{}", report.operation.clean(&tail)) }
}

fn backtrace(error: &wasmtime::Error, report: &Report) -> String {
    let frames = error.downcast_ref::<WasmBacktrace>().map(WasmBacktrace::frames).unwrap_or_default();
    let mut names: Vec<String> = frames.iter().map(function_name).collect();
    // The frames of the panic machinery say nothing about the bug.
    let machinery = names.iter().rposition(|name| name.starts_with("core::panicking::"));
    names.drain(..machinery.map_or(0, |last| last + 1));
    names.dedup();
    let mut text = String::new();
    for (depth, name) in names.iter().enumerate() {
        let _ = write!(text, "{}\n{depth:>4}: {name}", if depth == 0 { "Backtrace:" } else { "" });
    }
    report.operation.clean(&text)
}

fn function_name(frame: &wasmtime::FrameInfo) -> String {
    match frame.func_name() {
        Some(name) => format!("{:#}", rustc_demangle::demangle(name)).chars().take(200).collect(),
        None => format!("function {}", frame.func_index()),
    }
}
