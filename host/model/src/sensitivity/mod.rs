//! Decides which parts of a value are sensitive.
//!
//! A part is *marked* when it is wrapped in [`Value::Sensitive`](crate::Value::Sensitive), and a marked part is never
//! shown. Marks do not survive encoding, so they have to be put back on whatever comes from a provider or the state.
//!
//! - `paths` lists the marks of a value, and copies them to another value.
//! - `schema` adds the marks that follow from a provider's schema.
//! - `secrets` keeps the secrets in a `provider` block from the provider itself.

mod paths;
mod schema;
mod secrets;
