//! Paths to the parts of a value, and the error that points at one.

use std::fmt;

use crate::{Str, Value};

const TOO_LARGE: &str = "the value has too many parts";

/// One step into a value.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    /// An attribute of an object.
    Attribute(Str),
    /// An entry of a map.
    Key(Str),
    /// An element of a list or tuple, or of a set in its sorted order.
    Index(usize),
}

/// The way from a value to one of its parts. It prints as `rules[0].tags["env"]`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(Vec<Step>);

impl Path {
    /// The path to a top-level attribute.
    pub fn attribute(name: impl Into<Str>) -> Self {
        Self(vec![Step::Attribute(name.into())])
    }

    /// The steps, outermost first.
    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    /// This path with one more step.
    pub fn join(&self, step: Step) -> Self {
        self.0.iter().cloned().chain([step]).collect()
    }

    /// Reads a JSON Pointer (RFC 6901). `within` tells keys and indexes from attributes, as far as
    /// the pointer stays inside it.
    pub fn from_pointer(pointer: &str, within: &Value) -> Self {
        let mut here = Some(within);
        let steps = pointer.split('/').skip(1).map(|token| {
            let name: Str = token.replace("~1", "/").replace("~0", "~").into();
            let step = match (here.map(Value::peel), token.parse()) {
                (Some(Value::Map(..)), _) => Step::Key(name),
                (Some(Value::Object(_)), _) | (_, Err(_)) => Step::Attribute(name),
                (_, Ok(index)) => Step::Index(index),
            };
            here = here.and_then(|value| value.child(&step));
            step
        });
        steps.collect()
    }

    /// The path as a JSON Pointer (RFC 6901).
    pub fn to_pointer(&self) -> String {
        let mut pointer = String::new();
        self.0.iter().for_each(|step| step.push_to(&mut pointer));
        pointer
    }
}

impl Step {
    pub(crate) fn push_to(&self, pointer: &mut String) {
        pointer.push('/');
        match self {
            Self::Attribute(name) | Self::Key(name) => pointer.push_str(&name.replace('~', "~0").replace('/', "~1")),
            Self::Index(index) => pointer.push_str(&index.to_string()),
        }
    }
}

impl FromIterator<Step> for Path {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, step)| match step {
            Step::Attribute(name) if position == 0 => write!(f, "{}", name.escape_debug()),
            Step::Attribute(name) => write!(f, ".{}", name.escape_debug()),
            Step::Key(key) => write!(f, "[{key:?}]"),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

/// A part of a value that is not what its type, or an earlier promise, says it must be.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// The part at fault.
    pub path: Path,
    /// What is wrong with it. This never quotes a sensitive value.
    pub problem: String,
}

impl Mismatch {
    /// A mismatch in a value as a whole.
    pub fn new(problem: impl Into<String>) -> Self {
        Self { path: Path::default(), problem: problem.into() }
    }

    pub(crate) fn too_large() -> Self {
        Self::new(TOO_LARGE)
    }

    /// Whether the value was refused for its size alone.
    #[doc(hidden)]
    pub fn is_too_large(&self) -> bool {
        self.problem == TOO_LARGE
    }

    /// The same mismatch, seen from one step further out.
    pub fn within(mut self, step: Step) -> Self {
        self.path.0.insert(0, step);
        self
    }
}

impl From<&str> for Mismatch {
    fn from(problem: &str) -> Self {
        Self::new(problem)
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.0.is_empty() { f.write_str(&self.problem) } else { write!(f, "`{}`: {}", self.path, self.problem) }
    }
}

impl std::error::Error for Mismatch {}
