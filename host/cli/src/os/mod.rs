//! What is specific to Unix.

pub(crate) mod family;
pub(crate) mod keeper;
pub(crate) mod private;
pub(crate) mod signals;
pub(crate) mod terminal;
