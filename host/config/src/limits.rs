//! How much a configuration may ask for. Past a limit it gets an error, never a crash or a hang.

use bulkhead_model::{Type, Value};

const MIB: usize = 1 << 20;

/// Bytes in one configuration, variable or template file.
pub(crate) const FILE_BYTES: usize = 32 * MIB;
/// Tokens in one top-level block or argument, all of which the parser holds at once.
pub(crate) const BLOCK_TOKENS: usize = 4_000_000;
/// Levels of blocks, brackets and conditionals. This one and the next are hcl-edit's.
pub(crate) const NESTING: usize = 64;
/// Binary operators in a row.
pub(crate) const OPERATORS: usize = 128;
/// Levels of evaluation, across templates that call templates.
pub(crate) const EVALUATION_DEPTH: usize = 256;
/// Rounds of `for` in one expression.
pub(crate) const ITERATIONS: usize = 10_000_000;
/// Instances of one block, and elements in a collection that a function makes.
pub(crate) const ELEMENTS: usize = 1_000_000;
/// Declarations in all modules, counted once for each `module` block that leads to them.
pub(crate) const DECLARATIONS: usize = 2_000_000;
/// Bytes in one string.
pub(crate) const STRING_BYTES: usize = 64 * MIB;
/// Levels in a value. Its type takes two levels of JSON for each, and state is read to 128.
pub(crate) const VALUE_DEPTH: usize = 50;
/// Parts in a value, shared ones counted each time they appear.
const VALUE_PARTS: usize = 20_000_000;
/// Bytes of text in a value.
const VALUE_BYTES: usize = 1024 * MIB;
/// serde_json takes an object with such a key for something else, so a state that held one could not be read.
const RESERVED: &str = "$serde_json::private::";

/// A limit that was passed, in the words of an error.
#[derive(Debug)]
pub(crate) struct Exceeded(pub(crate) String);

/// Checks the length of a string before it is built.
pub(crate) fn string(bytes: usize) -> Result<(), Exceeded> {
    ensure(bytes <= STRING_BYTES, || format!("the string would pass the limit of {} MiB", STRING_BYTES / MIB))
}

/// Checks the length of all the strings in a value.
pub(crate) fn all_text(bytes: usize) -> Result<(), Exceeded> {
    ensure(bytes <= VALUE_BYTES, || format!("the value has more than the limit of {} MiB", VALUE_BYTES / MIB))
}

/// Checks the length of a collection before it is built.
pub(crate) fn elements(count: usize) -> Result<(), Exceeded> {
    ensure(count <= ELEMENTS, || format!("the result would pass the limit of {ELEMENTS} elements"))
}

fn ensure(holds: bool, message: impl FnOnce() -> String) -> Result<(), Exceeded> {
    if holds { Ok(()) } else { Err(Exceeded(message())) }
}

/// Adds up the size of values.
///
/// Values share their parts, so a chain of locals can make one that costs nothing to build, yet
/// overflows the stack or takes for ever once something walks it.
#[derive(Default)]
pub(crate) struct Meter {
    parts: usize,
    pub(crate) bytes: usize,
}

impl Meter {
    pub(crate) fn add(&mut self, value: &Value) -> Result<(), Exceeded> {
        self.value(value, 0)
    }

    fn value(&mut self, value: &Value, depth: usize) -> Result<(), Exceeded> {
        self.part(depth)?;
        match value.peel() {
            Value::String(text) => self.text(text),
            Value::Null(ty) | Value::Unknown(ty) => self.ty(ty, depth),
            Value::List(ty, values) | Value::Set(ty, values) if values.is_empty() => self.ty(ty, depth + 1),
            Value::Map(ty, fields) if fields.is_empty() => self.ty(ty, depth + 1),
            Value::List(_, values) | Value::Set(_, values) | Value::Tuple(values) => {
                values.iter().try_for_each(|value| self.value(value, depth + 1))
            }
            Value::Map(_, fields) | Value::Object(fields) => fields.iter().try_for_each(|(name, value)| {
                ensure(!name.starts_with(RESERVED), || format!("no key may start with `{RESERVED}`"))?;
                self.text(name)?;
                self.value(value, depth + 1)
            }),
            Value::Bool(_) | Value::Number(_) | Value::Sensitive(_) => Ok(()),
        }
    }

    fn ty(&mut self, ty: &Type, depth: usize) -> Result<(), Exceeded> {
        ty.members().try_for_each(|member| {
            self.part(depth + 1)?;
            self.ty(member, depth + 1)
        })
    }

    fn part(&mut self, depth: usize) -> Result<(), Exceeded> {
        self.parts += 1;
        ensure(depth <= VALUE_DEPTH, || format!("the value is nested deeper than the limit of {VALUE_DEPTH} levels"))?;
        ensure(self.parts <= VALUE_PARTS, || format!("the value has more than the limit of {VALUE_PARTS} parts"))
    }

    fn text(&mut self, text: &str) -> Result<(), Exceeded> {
        self.bytes += text.len();
        all_text(self.bytes)
    }
}
