//! What is specific to Unix.

pub(crate) mod signals;
pub(crate) mod terminal;
