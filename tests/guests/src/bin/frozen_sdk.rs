//! The frozen SDK program, as a component.

#[rustfmt::skip]
#[allow(warnings, clippy::all, clippy::restriction, reason = "it is frozen")]
#[path = "../../../frozen/1.0/sdk/lib.rs"]
mod frozen;

fn main() {}
