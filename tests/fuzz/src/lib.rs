//! What must hold for Bulkhead's decoders, whatever they are given.
//!
//! `tests/fuzz/run` searches for inputs that break a target, starting from those in `seeds/NAME`.
//! `tests/run` only replays the seeds.
#![allow(clippy::unwrap_used, reason = "a panic is how a target reports a finding")]

mod language;
mod policy;
mod state;
mod values;

/// Panics if the input breaks a promise. Returns `None` if the input was properly refused.
pub type Target = fn(&[u8]) -> Option<()>;

/// The target of this name.
pub fn target(name: &str) -> Target {
    match name {
        "call" => language::call,
        "expression" => language::expression,
        "journal" => state::journal,
        "module" => language::module,
        "msgpack" => values::msgpack,
        "pattern" => policy::pattern,
        "policy" => policy::file,
        "schema" => values::schema,
        "state" => state::file,
        "value" => values::json,
        _ => panic!("there is no target {name:?}"),
    }
}

/// Whatever shows a diagnostic cuts the source at its span.
fn assert_points_into_source(diagnostic: &bulkhead_model::Diagnostic) {
    if let Some(span) = &diagnostic.span {
        assert!(span.source.text.get(span.range.clone()).is_some(), "{diagnostic} points at {:?}", span.range);
    }
}
