//! Everything that drives wasmtime: it compiles components, and runs each operation in an instance.

mod call;
mod compile_cache;
mod compiler;
mod component;
mod engine;
mod failure;
mod interfaces;
mod measured;
mod pool;
mod worker;

pub use self::compiler::serve_compiler;
pub(crate) use self::component::{Compiled, CompiledGoProvider, CompiledProvider, compile, compile_timeout_error};
pub(crate) use self::engine::{Runtime, increment_epoch};
pub(crate) use self::worker::Worker;
