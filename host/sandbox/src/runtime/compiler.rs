//! Turns a component into native code, within a deadline and a cap on memory.
//!
//! A few kilobytes of Wasm can cost the compiler minutes and gigabytes, and it cannot be stopped from
//! inside. So a stranger's component is first read for the shapes that do that, and then compiled in a
//! process of its own where the program offers one.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, process, thread};

use bulkhead_model::printable;
use bulkhead_provider::policy::Limits;
use bulkhead_sys::process::{cap_own_memory, set_name, start_own_group};
use wasmparser::{Operator, Parser, Payload};
use wasmtime::component::Component;
use wasmtime::{Engine, InstanceAllocationStrategy};

use super::engine::Backend;

/// The name under which a program is started to compile one component.
const PROCESS_NAME: &str = "bulkhead-compiler";
/// The compiler's work on one function grows with the square of its loops.
const MAX_LOOPS_IN_FUNCTION: u64 = 5_000;
/// It also follows each local through each block.
const MAX_BLOCKS_TIMES_LOCALS: u64 = 200_000_000;

const EXIT_INVALID: i32 = 2;
const EXIT_TOO_SLOW: i32 = 3;

/// Why a component was not compiled.
pub(crate) enum CompileError {
    /// It breaks the rules of WebAssembly, in this way.
    Invalid(String),
    /// It has a function that is past this limit.
    TooComplex(String),
    TooSlow,
    /// The process ended in this way, which is what running out of memory looks like.
    Crashed(String),
}

/// Refuses a function that would keep the compiler busy out of all proportion to its size.
pub(crate) fn check_complexity(bytes: &[u8]) -> Result<(), CompileError> {
    // What does not parse is left to the compiler, which says more about it.
    for payload in Parser::new(0).parse_all(bytes).map_while(Result::ok) {
        let Payload::CodeSectionEntry(body) = payload else { continue };
        let declarations = body.get_locals_reader().into_iter().flatten().map_while(Result::ok);
        let locals: u64 = declarations.map(|(count, _)| u64::from(count)).sum();
        let (mut loops, mut blocks) = (0, 0_u64);
        for operator in body.get_operators_reader().into_iter().flatten().map_while(Result::ok) {
            match operator {
                Operator::Loop { .. } => loops += 1,
                Operator::Block { .. } | Operator::If { .. } | Operator::BrIf { .. } => blocks += 1,
                _ => {}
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
    }
    Ok(())
}

pub(crate) fn compile_here(engine: &Engine, bytes: &[u8]) -> Result<Component, CompileError> {
    Component::from_binary(engine, bytes).map_err(|error| CompileError::Invalid(causes(&error)))
}

/// Has `program` compile the component. That must be a program which calls [`serve_compiler`] first of all.
pub(crate) fn compile_apart(
    program: &Path,
    engine: &Engine,
    bytes: &[u8],
    limits: &Limits,
) -> Result<Component, CompileError> {
    let crashed = |error: io::Error| CompileError::Crashed(error.to_string());
    let numbers = [bytes.len() as u64, limits.compile_memory, limits.compile_timeout.as_millis() as u64];
    let mut command = Command::new(program);
    set_name(&mut command, PROCESS_NAME);
    command.args(numbers.map(|number| number.to_string()));
    // The terminal's Ctrl-C is for us. The child ends when we do, because its input is closed.
    start_own_group(&mut command);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(crashed)?;
    let mut input = child.stdin.take().ok_or_else(|| crashed(io::ErrorKind::BrokenPipe.into()))?;
    // If this fails, the child has ended, and its status says why.
    input.write_all(bytes).ok();
    let output = child.wait_with_output().map_err(crashed)?;
    match output.status.code() {
        Some(0) => {
            // SAFETY: these bytes come from `precompile_component`, in this same program.
            #[allow(unsafe_code)]
            let component = unsafe { Component::deserialize(engine, &output.stdout) };
            component.map_err(|error| CompileError::Crashed(causes(&error)))
        }
        Some(EXIT_INVALID) => Err(CompileError::Invalid(String::from_utf8_lossy(&output.stdout).into_owned())),
        Some(EXIT_TOO_SLOW) => Err(CompileError::TooSlow),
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
    let [length, memory, milliseconds] = numbers[..] else { process::exit(1) };
    process::exit(compile_input(length, memory, Duration::from_millis(milliseconds)).unwrap_or(1));
}

/// Compiles `length` bytes of standard input to standard output, and returns the exit code.
fn compile_input(length: u64, memory: u64, timeout: Duration) -> wasmtime::Result<i32> {
    let mut bytes = Vec::new();
    io::stdin().take(length).read_to_end(&mut bytes)?;
    thread::spawn(|| {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        process::exit(1);
    });
    thread::spawn(move || {
        thread::sleep(timeout);
        process::exit(EXIT_TOO_SLOW);
    });
    cap_own_memory(memory)?;

    let engine = Backend::new(InstanceAllocationStrategy::OnDemand)?.engine;
    let (output, code) = match engine.precompile_component(&bytes) {
        Ok(native) => (native, 0),
        Err(error) => (causes(&error).into_bytes(), EXIT_INVALID),
    };
    let mut stdout = io::stdout();
    stdout.write_all(&output)?;
    stdout.flush()?;
    Ok(code)
}

/// One of wasmtime's errors with its causes, fit to print.
pub(crate) fn causes(error: &wasmtime::Error) -> String {
    printable(&format!("{error:#}")).chars().take(2000).collect()
}
