//! The interface between the engine and any kind of provider, and the policy that says what each may do.
//!
//! A [`Loader`] finds a [`Provider`] by its source address. Configuring the provider with a `provider` block yields a
//! [`Configured`] provider, which plans, reads and writes objects. The engine and the bridge know providers only by
//! these three traits. The sandbox implements them for WebAssembly components.
//!
//! The [`policy`] module reads `bulkhead.toml` and judges what a provider asks for, the [`audit`] module records those
//! judgements, and the [`sensitivity`] module keeps secrets out of what is printed. Nothing in this crate runs a
//! provider.
//!
//! This crate is a part of the `bulkhead` binary, and is not an API for other programs. `bulkhead-sandbox` re-exports
//! some of its types, and that crate's promise of compatibility covers them, apart from their hidden items.

pub mod audit;
mod call;
mod interface;
mod interrupt;
mod measurement;
pub mod policy;
mod results;
pub mod sensitivity;

pub use bulkhead_model::lifecycle::Action;
pub use call::{Call, Journal, Stage};
pub use interface::{Configured, Loader, PlannedWrite, Provider};
pub use interrupt::Interrupt;
pub use measurement::Measurement;
pub use policy::{Bundled, Policy, RunLimits};
pub use results::{Answer, Object, Outcome, Planned, Running, Written};
