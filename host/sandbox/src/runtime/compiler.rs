//! Turns a component into native code, within a deadline and a cap on memory.
//!
//! A few kilobytes of Wasm can cost the compiler minutes and gigabytes, and it cannot be stopped from
//! inside. So a component that is not bundled is first checked for the patterns that cause this. It is then
//! compiled in a child process, if the program offers one.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, process, thread};

use bulkhead_model::printable;
use bulkhead_provider::policy::Limits;
use bulkhead_sys::process::{cap_own_memory, set_name, start_own_group};
use wasmparser::{FunctionBody, Operator, Parser, Payload};
use wasmtime::component::Component;
use wasmtime::{Engine, InstanceAllocationStrategy};

use super::engine::LinkedEngine;

/// The name under which a program is started to compile one component.
const PROCESS_NAME: &str = "bulkhead-compiler";
/// The number of loops in one function. The compiler's work grows with its square.
const MAX_LOOPS_IN_FUNCTION: u64 = 5_000;
/// The product of the blocks and the locals of one function. The compiler follows each local through each block.
const MAX_BLOCKS_TIMES_LOCALS: u64 = 200_000_000;

/// The number of characters that are shown of one of wasmtime's errors.
const MAX_ERROR_CHARS: usize = 2000;

// The exit codes of the child process.
const EXIT_SUCCESS: i32 = 0;
const EXIT_FAILURE: i32 = 1;
const EXIT_INVALID: i32 = 2;
const EXIT_TIMED_OUT: i32 = 3;

/// The reason why a component was not compiled.
pub(super) enum CompileError {
    /// The component is not valid WebAssembly. The text is wasmtime's error.
    Invalid(String),
    /// A function is too complex. The text completes "has a function with".
    TooComplex(String),
    /// Compiling took longer than `limits.compile_timeout`.
    TimedOut,
    /// The child process failed, as it does when it runs out of memory. The text says how it ended.
    Crashed(String),
}

/// Refuses a component with a function that would keep the compiler busy out of all proportion to its size.
pub(super) fn check_complexity(bytes: &[u8]) -> Result<(), CompileError> {
    // Whatever does not parse is left to the compiler, which gives a better error for it.
    for payload in Parser::new(0).parse_all(bytes).map_while(Result::ok) {
        if let Payload::CodeSectionEntry(body) = payload {
            check_function(&body)?;
        }
    }
    Ok(())
}

fn check_function(body: &FunctionBody) -> Result<(), CompileError> {
    let mut locals: u64 = 0;
    if let Ok(declarations) = body.get_locals_reader() {
        for (count, _) in declarations.into_iter().map_while(Result::ok) {
            locals += u64::from(count);
        }
    }
    let mut loops: u64 = 0;
    let mut blocks: u64 = 0;
    if let Ok(operators) = body.get_operators_reader() {
        for operator in operators.into_iter().map_while(Result::ok) {
            match operator {
                Operator::Loop { .. } => loops += 1,
                Operator::Block { .. } | Operator::If { .. } | Operator::BrIf { .. } => blocks += 1,
                _ => {}
            }
        }
    }
    if loops > MAX_LOOPS_IN_FUNCTION {
        return Err(CompileError::TooComplex(format!("{loops} loops, and the limit is {MAX_LOOPS_IN_FUNCTION}")));
    }
    if (blocks + loops).saturating_mul(locals) > MAX_BLOCKS_TIMES_LOCALS {
        return Err(CompileError::TooComplex(format!(
            "{blocks} blocks and {locals} locals, and the limit on their product is {MAX_BLOCKS_TIMES_LOCALS}"
        )));
    }
    Ok(())
}

/// Compiles a component in this process, where neither its time nor its memory can be capped.
pub(super) fn compile_in_process(engine: &Engine, bytes: &[u8]) -> Result<Component, CompileError> {
    Component::from_binary(engine, bytes).map_err(|error| CompileError::Invalid(format_error_chain(&error)))
}

/// Compiles a component in a child process of `program`, which must call [`serve_compiler`] first of all.
///
/// The child's arguments are the component's length, the cap on memory and the timeout in milliseconds. It reads the
/// component from its standard input, and writes the native code or an error to its standard output.
pub(super) fn compile_in_child_process(
    program: &Path,
    engine: &Engine,
    bytes: &[u8],
    limits: &Limits,
) -> Result<Component, CompileError> {
    let crashed = |error: io::Error| CompileError::Crashed(error.to_string());
    let arguments = [bytes.len() as u64, limits.compile_memory, limits.compile_timeout.as_millis() as u64];
    let mut command = Command::new(program);
    set_name(&mut command, PROCESS_NAME);
    command.args(arguments.map(|argument| argument.to_string()));
    // The terminal's Ctrl-C is meant for the parent. The child ends when the parent does, because its input is closed.
    start_own_group(&mut command);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().map_err(crashed)?;
    // The pipe has to stay open until the child has ended.
    let mut input = child.stdin.take().ok_or_else(|| crashed(io::ErrorKind::BrokenPipe.into()))?;
    // If this fails, the child has ended, and its status says why.
    let _ = input.write_all(bytes);
    let output = child.wait_with_output().map_err(crashed)?;
    match output.status.code() {
        Some(EXIT_SUCCESS) => {
            // SAFETY: these bytes come from `precompile_component`, in this same program.
            #[allow(unsafe_code)]
            let component = unsafe { Component::deserialize(engine, &output.stdout) };
            component.map_err(|error| CompileError::Crashed(format_error_chain(&error)))
        }
        Some(EXIT_INVALID) => Err(CompileError::Invalid(String::from_utf8_lossy(&output.stdout).into_owned())),
        Some(EXIT_TIMED_OUT) => Err(CompileError::TimedOut),
        _ => Err(CompileError::Crashed(output.status.to_string())),
    }
}

/// If this process was started to compile a component, does that and exits. Otherwise it returns at once.
///
/// A program that calls this at the start of `main` can be given to [`Builder::compiler`](crate::Builder::compiler).
pub fn serve_compiler() {
    let mut arguments = env::args_os();
    if arguments.next().is_none_or(|name| name != PROCESS_NAME) {
        return;
    }
    let numbers: Vec<u64> = arguments.filter_map(|argument| argument.to_str()?.parse().ok()).collect();
    let [length, max_memory, timeout_millis] = numbers[..] else { process::exit(EXIT_FAILURE) };
    let exit_code = compile_stdin(length, max_memory, Duration::from_millis(timeout_millis));
    process::exit(exit_code.unwrap_or(EXIT_FAILURE));
}

/// Compiles `length` bytes of standard input to standard output, and returns the exit code.
fn compile_stdin(length: u64, max_memory: u64, timeout: Duration) -> wasmtime::Result<i32> {
    let mut bytes = Vec::new();
    io::stdin().take(length).read_to_end(&mut bytes)?;
    // The input is closed when the parent ends, and then nobody needs the result.
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(EXIT_FAILURE);
    });
    thread::spawn(move || {
        thread::sleep(timeout);
        process::exit(EXIT_TIMED_OUT);
    });
    cap_own_memory(max_memory)?;

    let engine = LinkedEngine::new(InstanceAllocationStrategy::OnDemand)?;
    let (output, exit_code) = match engine.engine().precompile_component(&bytes) {
        Ok(native) => (native, EXIT_SUCCESS),
        Err(error) => (format_error_chain(&error).into_bytes(), EXIT_INVALID),
    };
    let mut stdout = io::stdout();
    stdout.write_all(&output)?;
    stdout.flush()?;
    Ok(exit_code)
}

/// Formats one of wasmtime's errors with its causes, so that it is safe to print.
pub(super) fn format_error_chain(error: &wasmtime::Error) -> String {
    printable(&format!("{error:#}")).chars().take(MAX_ERROR_CHARS).collect()
}
