//! Runs each provider operation in its own WebAssembly instance.
