//! Everything that drives wasmtime: it compiles components, and runs each operation in an instance of its own.

mod call;
mod compile_cache;
mod compiler;
mod component;
mod engine;
mod failure;
mod pool;

pub use self::compiler::serve_compiler;
pub(crate) use self::component::{Compiled, compile, too_slow};
pub(crate) use self::engine::{Runtime, tick};
