//! Write a Bulkhead provider in Rust.
