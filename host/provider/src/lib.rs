//! The interface between the engine and any kind of provider, and the policy that says what each may do.
//!
//! A [`Loader`] gives a [`Provider`] by its source address. Giving that its `provider` block yields a
//! [`Configured`] provider, which plans, reads and writes objects. The engine and the bridge know
//! providers only by these three traits. The sandbox implements them for WebAssembly components.
//!
//! The [`policy`] module reads `bulkhead.toml`. Nothing in this crate runs a provider.
//!
//! This crate is a part of the `bulkhead` binary, and no API for others. `bulkhead-sandbox` exports
//! some of its types again, and those keep that crate's promises, apart from their hidden items.

mod call;
mod interface;
mod interrupt;
mod measurement;
pub mod policy;
mod results;
pub mod sensitivity;

pub use bulkhead_model::lifecycle::Action;
pub use call::{Call, Journal, Stage};
pub use interface::{Configured, Loader, Provider};
pub use interrupt::Interrupt;
pub use measurement::Measurement;
pub use policy::{Bundled, Policy, RunLimits};
pub use results::{Answer, Object, Outcome, Planned, Running, Written};
