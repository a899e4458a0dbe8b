//! Files on the machine that runs Bulkhead, with the types, attributes and ids of HashiCorp's
//! `local` provider.

mod checksums;
mod data;
mod file;

use bulkhead_sdk::prelude::*;

/// Files under the project, and under any other directory that the policy grants.
#[derive(Provider)]
#[provider(resources(file::File, file::SensitiveFile), data_sources(data::File, data::SensitiveFile))]
struct Local {}
