//! Manages files on the machine that runs Bulkhead, with the types, attributes and ids of HashiCorp's
//! `local` provider.

mod checksums;
mod data;
mod file;

use bulkhead_sdk::prelude::*;

/// The allocator. Unlike the older copy of dlmalloc in `std`, this one starts with the heap that `build.rs` has the
/// linker reserve, so a small call does not grow the WebAssembly memory. Growing a memory and shrinking it again takes
/// two system calls that stop every core, which is a tenth of the cost of a refresh.
#[cfg(target_family = "wasm")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

/// Files under the project, and under any other directory that the policy grants.
#[derive(Provider)]
#[provider(resources(file::File, file::SensitiveFile), data_sources(data::File, data::SensitiveFile))]
struct Local {}
