//! Everything that drives wasmtime: it compiles components, and runs each operation in an instance of its own.

mod call;
mod compile_cache;
mod compiler;
mod component;
mod engine;
mod failure;
mod pool;

pub use self::compiler::serve_compiler;
pub(crate) use self::component::{CompiledProvider, compile, compile_timeout_error};
pub(crate) use self::engine::{Runtime, increment_epoch};
