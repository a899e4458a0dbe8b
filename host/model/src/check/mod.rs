//! Checks the objects that a provider returns, with pure functions.
//!
//! A [`Mismatch`](crate::Mismatch) quotes the values that differ unless they are marked as sensitive, so pass values
//! with their marks on.

mod adoption;
mod consistency;
mod normalization;

pub use adoption::{differing_argument, missing_secret};
pub use consistency::{plan_matches_config, result_matches_plan, wholly_known};
pub use normalization::normalize;
