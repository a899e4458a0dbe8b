//! Converts between paths and JSON Pointers (RFC 6901), such as `/rules/0/port`. Providers use pointers to name the
//! parts of a value.

use crate::{Path, Step, Str, Value};

impl Path {
    /// Converts a JSON Pointer (RFC 6901) to a path into the value `within`.
    ///
    /// A pointer does not say whether a token is an attribute, a map key or an index, so this looks at `within`.
    /// Where the pointer leads outside that value, a number is taken for an index and any other token for an attribute.
    pub fn from_pointer(pointer: &str, within: &Value) -> Self {
        let mut steps = Vec::new();
        let mut current = Some(within);
        for token in pointer.split('/').skip(1) {
            let name: Str = token.replace("~1", "/").replace("~0", "~").into();
            let step = match (current.map(Value::peel), token.parse()) {
                (Some(Value::Map(..)), _) => Step::Key(name),
                (Some(Value::Object(_)), _) | (_, Err(_)) => Step::Attribute(name),
                (_, Ok(index)) => Step::Index(index),
            };
            current = current.and_then(|value| value.child(&step));
            steps.push(step);
        }
        Self::from_iter(steps)
    }

    /// Returns the path as a JSON Pointer (RFC 6901), such as `/rules/0/port`.
    pub fn to_pointer(&self) -> String {
        let mut pointer = String::new();
        for step in self.steps() {
            push_step(&mut pointer, step);
        }
        pointer
    }
}

/// Appends `step` to a JSON Pointer.
pub(super) fn push_step(pointer: &mut String, step: &Step) {
    pointer.push('/');
    match step {
        Step::Attribute(name) | Step::Key(name) => pointer.push_str(&name.replace('~', "~0").replace('/', "~1")),
        Step::Index(index) => pointer.push_str(&index.to_string()),
    }
}
