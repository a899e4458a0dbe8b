//! The limits on a configuration. A configuration that exceeds a limit gets an error, and never causes a crash or a
//! hang.

use bulkhead_model::{Type, Value};

pub(crate) const MIB: usize = 1 << 20;

/// The most bytes in one configuration, variable or template file.
pub(crate) const MAX_FILE_BYTES: usize = 32 * MIB;
/// The most tokens in one top-level block or argument, all of which the parser holds at once.
pub(crate) const MAX_BLOCK_TOKENS: usize = 4_000_000;
/// The most levels of blocks, brackets and conditionals. This is the limit of hcl-edit, our parser.
pub(crate) const MAX_NESTING: usize = 64;
/// The most binary operators in a row. This is also hcl-edit's limit.
pub(crate) const MAX_OPERATORS: usize = 128;
/// The most levels of evaluation, counted across templates that call templates.
pub(crate) const MAX_EVALUATION_DEPTH: usize = 256;
/// The most iterations of `for` in one expression.
pub(crate) const MAX_ITERATIONS: usize = 10_000_000;
/// The most instances of one block, and the most elements in a collection that a function makes.
pub(crate) const MAX_ELEMENTS: usize = 1_000_000;
/// The most declarations in all modules, counted once for each `module` block that leads to them.
pub(crate) const MAX_DECLARATIONS: usize = 2_000_000;
/// The most bytes in one string.
pub(crate) const MAX_STRING_BYTES: usize = 64 * MIB;
/// The most levels in a value. Its type takes two levels of JSON for each, and a state is read to a depth of 128.
pub(crate) const MAX_VALUE_DEPTH: usize = 50;
/// The most parts in a value, which are its elements and attributes at any depth. A shared part is counted each time
/// that it appears.
const MAX_VALUE_PARTS: usize = 20_000_000;
/// The most bytes of text in a value.
const MAX_VALUE_BYTES: usize = 1024 * MIB;

/// serde_json gives keys with this prefix a special meaning, so a state that held one could not be read back.
const RESERVED_KEY_PREFIX: &str = "$serde_json::private::";

/// The message for a limit that was exceeded.
#[derive(Debug)]
pub(crate) struct LimitExceeded(pub(crate) String);

/// Checks the length of a string before it is built.
pub(crate) fn check_string_bytes(bytes: usize) -> Result<(), LimitExceeded> {
    ensure(bytes <= MAX_STRING_BYTES, || format!("the string would exceed the limit of {} MiB", MAX_STRING_BYTES / MIB))
}

/// Checks the total length of all the strings in a value.
pub(crate) fn check_value_bytes(bytes: usize) -> Result<(), LimitExceeded> {
    ensure(bytes <= MAX_VALUE_BYTES, || format!("the value has more than the limit of {} MiB", MAX_VALUE_BYTES / MIB))
}

/// Checks the length of a collection before it is built.
pub(crate) fn check_element_count(count: usize) -> Result<(), LimitExceeded> {
    ensure(count <= MAX_ELEMENTS, || format!("the result would exceed the limit of {MAX_ELEMENTS} elements"))
}

fn ensure(condition: bool, message: impl FnOnce() -> String) -> Result<(), LimitExceeded> {
    if condition { Ok(()) } else { Err(LimitExceeded(message())) }
}

/// Adds up the size of values, and fails as soon as the total exceeds a limit.
///
/// Values share their parts. So a chain of locals can make a value that costs nothing to build, yet overflows the
/// stack or takes forever once something walks it.
#[derive(Default)]
pub(crate) struct SizeMeter {
    parts: usize,
    /// The bytes of text in the strings and keys so far.
    pub(crate) bytes: usize,
}

impl SizeMeter {
    pub(crate) fn add(&mut self, value: &Value) -> Result<(), LimitExceeded> {
        self.add_value(value, 0)
    }

    fn add_value(&mut self, value: &Value, depth: usize) -> Result<(), LimitExceeded> {
        self.add_part(depth)?;
        match value.peel() {
            Value::String(text) => self.add_text(text),
            Value::Null(ty) | Value::Unknown(ty) => self.add_type(ty, depth),
            Value::List(ty, elements) | Value::Set(ty, elements) if elements.is_empty() => self.add_type(ty, depth + 1),
            Value::Map(ty, fields) if fields.is_empty() => self.add_type(ty, depth + 1),
            Value::List(_, elements) | Value::Set(_, elements) | Value::Tuple(elements) => {
                for element in elements.iter() {
                    self.add_value(element, depth + 1)?;
                }
                Ok(())
            }
            Value::Map(_, fields) | Value::Object(fields) => {
                for (key, field) in fields.iter() {
                    self.add_key(key)?;
                    self.add_value(field, depth + 1)?;
                }
                Ok(())
            }
            Value::Bool(_) | Value::Number(_) | Value::Sensitive(_) => Ok(()),
        }
    }

    fn add_type(&mut self, ty: &Type, depth: usize) -> Result<(), LimitExceeded> {
        for member in ty.members() {
            self.add_part(depth + 1)?;
            self.add_type(member, depth + 1)?;
        }
        Ok(())
    }

    fn add_part(&mut self, depth: usize) -> Result<(), LimitExceeded> {
        self.parts += 1;
        ensure(depth <= MAX_VALUE_DEPTH, || {
            format!("the value is nested deeper than the limit of {MAX_VALUE_DEPTH} levels")
        })?;
        ensure(self.parts <= MAX_VALUE_PARTS, || {
            format!("the value has more than the limit of {MAX_VALUE_PARTS} parts (nested elements and attributes)")
        })
    }

    fn add_key(&mut self, key: &str) -> Result<(), LimitExceeded> {
        ensure(!key.starts_with(RESERVED_KEY_PREFIX), || format!("no key may start with `{RESERVED_KEY_PREFIX}`"))?;
        self.add_text(key)
    }

    fn add_text(&mut self, text: &str) -> Result<(), LimitExceeded> {
        self.bytes += text.len();
        check_value_bytes(self.bytes)
    }
}
