//! Calls exactly one export of a guest, whose type `case_subject` has an `input` and an `output`.

use std::time::Instant;

use bulkhead_model::{Mode, Type, Value};
use bulkhead_sandbox::{Answer, Call, Configured, Object, Outcome, Written};
use serde_json::json;

use super::Ran;

pub const TYPE: &str = "case_subject";
/// The subject of the calls that a case does not name itself.
pub const SUBJECT: &str = "case_subject.it";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Export {
    Validate,
    Plan,
    Create,
    Read,
    Update,
    Delete,
    Import,
    Upgrade,
    ReadData,
}

impl Export {
    pub const ALL: [Self; 9] = {
        use Export::*;
        [Validate, Plan, Create, Read, Update, Delete, Import, Upgrade, ReadData]
    };

    /// What errors call it.
    pub fn name(self) -> String {
        if self == Self::ReadData { "read".into() } else { format!("{self:?}").to_lowercase() }
    }

    pub fn writes(self) -> bool {
        matches!(self, Self::Create | Self::Update | Self::Delete)
    }
}

pub fn object(input: &str, output: Value) -> Object {
    Object::new(Value::object([("input", input.into()), ("output", output)]), Vec::new())
}

pub async fn invoke(guest: Configured, call: Call, export: Export, input: String) -> Ran {
    let (call, started) = (&call, Instant::now());
    let stored = object(&input, Value::Null(Type::String));
    let planned = object(&input, Value::Unknown(Type::String));
    let config = &stored.value;
    let mut ran = match export {
        Export::Validate => Ran::of(guest.provider().validate(call, Mode::Managed, TYPE, config).await),
        Export::Plan => answered(guest.plan(call, TYPE, None, config).await, |plan| Some(plan.object.value)),
        Export::Create => written(guest.create(call, TYPE, config, &planned).await),
        Export::Read => answered(guest.read(call, TYPE, &stored).await, |found| Some(found?.value)),
        Export::Update => written(guest.update(call, TYPE, config, &object("", "before".into()), &planned).await),
        Export::Delete => written(guest.delete(call, TYPE, &stored).await),
        Export::Import => answered(guest.import(call, TYPE, &input).await, |found| Some(found.value)),
        Export::Upgrade => answered(guest.provider().upgrade(call, TYPE, 0, &json!({ "input": input })).await, Some),
        Export::ReadData => answered(guest.read_data(call, TYPE, config).await, Some),
    };
    ran.elapsed = started.elapsed();
    ran
}

fn answered<T>(answer: Answer<T>, value: impl FnOnce(T) -> Option<Value>) -> Ran {
    assert_eq!(answer.value.is_none(), answer.diagnostics.has_errors());
    Ran { value: answer.value.and_then(value), ..Ran::of(answer.diagnostics) }
}

fn written(Written { outcome, diagnostics, .. }: Written) -> Ran {
    let value = match &outcome {
        Outcome::Complete(object) | Outcome::Partial(object) | Outcome::Intended(object) => Some(object.value.clone()),
        Outcome::Gone | Outcome::Unknown => None,
    };
    Ran { value, outcome: Some(outcome), ..Ran::of(diagnostics) }
}
