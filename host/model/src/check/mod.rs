//! Checks the objects that a provider returns, with pure functions.
//!
//! A [`Mismatch`](crate::Mismatch) quotes the values that differ unless they are marked as sensitive, so pass values
//! with their marks on.

mod adoption;
mod consistency;
mod normalization;

pub use adoption::{differing_argument, missing_secret};
pub use consistency::{keeps_plan, plan_keeps_config, wholly_known};
pub use normalization::normalize;
