//! The schema of one attribute: its type, who sets it, and how the host treats its value.

use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};
use serde::Deserialize;

use super::Nested;
use super::parse::{RawAttribute, blocks_for_type};
use crate::json::parse_json;
use crate::{Number, Str, Type, Value};

/// The most memory that a provider's regular expression may take once it is compiled.
const MAX_REGEX_BYTES: usize = 1 << 20;

/// The schema of one attribute or nested block.
#[derive(Debug, Deserialize)]
#[serde(try_from = "RawAttribute")]
#[non_exhaustive]
pub struct Attribute {
    /// The type of the attribute's value.
    pub ty: Type,
    /// The schema of the objects in the value, if this is a nested block or a nested attribute.
    pub nested: Option<Nested>,
    /// Whether the user or the provider sets the attribute.
    pub presence: Presence,
    /// The attribute's documentation.
    pub description: String,
    /// Advice on what to use instead, if the attribute is deprecated.
    pub deprecated: Option<String>,
    /// The value that the attribute has if the user sets none.
    pub default: Option<Value>,
    /// The environment variables that supply the value if the user sets none, in order of precedence.
    /// Only those that the policy grants are read, and only a `provider` block can have any.
    pub env: Vec<String>,
    /// Whether the value is hidden from output. This is also true for every `secret` or `write_only` attribute.
    pub sensitive: bool,
    /// Whether the provider itself has called the attribute sensitive.
    pub(crate) is_declared_sensitive: bool,
    /// Whether the attribute's strings stay in the host. The provider gets only references to them, which it can ask
    /// the host to use in a request. Only a `provider` block can have secrets.
    pub secret: bool,
    /// Whether the attribute says where the provider's objects live, as an endpoint or a region does.
    /// Only a `provider` block can have such attributes.
    pub location: bool,
    /// Whether the value is sent to the provider, but never stored in a plan or in the state.
    pub write_only: bool,
    /// Whether a change to the attribute forces the object to be replaced.
    pub replace: bool,
    /// Whether a computed value is kept when the object is updated, rather than becoming unknown in the plan.
    pub stable: bool,
    /// The rule by which a different string can count as no change, if there is one.
    pub equivalence: Option<Equivalence>,
    /// The attributes of the same block whose values this one may repeat. It is sensitive whenever one of them is.
    pub(crate) echoes: Vec<Str>,
    /// The attributes of the same block whose text this one may contain. It is sensitive if that text is.
    pub(crate) quotes: Vec<Str>,
    /// The rules that a configured value must satisfy.
    pub rules: Rules,
    /// Whether the host keeps this value itself, and ignores what the provider returns for it.
    pub(crate) kept_by_host: bool,
    /// The result of [`Self::as_blocks`], which is worked out on first use.
    pub(super) block_form: OnceLock<Option<Nested>>,
}

/// Whether the user or the provider sets an attribute.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Presence {
    /// The user must set the attribute.
    Required,
    /// The user may set the attribute.
    #[default]
    Optional,
    /// The user may set the attribute, and otherwise the provider sets it.
    OptionalComputed,
    /// Only the provider sets the attribute.
    Computed,
    /// The attribute belongs to the Terraform provider that this provider is compatible with, but is not implemented. A
    /// configuration must not set it, and a value in the state is preserved.
    Unsupported,
}

/// A rule by which two different strings mean the same, so that changing one to the other is no change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Equivalence {
    /// Two strings are equivalent if they are JSON texts that hold the same data.
    Json,
    /// Two strings are equivalent if they differ only in upper and lower case.
    IgnoreCase,
}

/// The rules that the configured value of an attribute must satisfy. The host checks them during validation.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Rules {
    /// The values that are allowed. If the list is empty, any value is.
    pub one_of: Vec<Value>,
    /// The minimum of a number, of a string's length in characters, or of a collection's number of elements.
    pub min: Option<Number>,
    /// The maximum of a number, of a string's length in characters, or of a collection's number of elements.
    pub max: Option<Number>,
    /// The pattern that a string, or each string in a collection, must match.
    pub pattern: Option<Pattern>,
    /// Whether a number must be whole.
    pub integer: bool,
    /// The schema that each element of a collection must satisfy.
    pub elements: Option<Box<Attribute>>,
}

/// A regular expression from a provider's schema.
#[derive(Debug)]
pub struct Pattern {
    /// The expression as the provider wrote it.
    pub text: String,
    /// The compiled expression. It is compiled on first use, so that loading a schema costs no more than its text.
    regex: OnceLock<Option<Regex>>,
}

impl Attribute {
    /// Returns whether the attribute is written as a nested block.
    pub fn is_block(&self) -> bool {
        self.nested.as_ref().is_some_and(|nested| nested.is_block)
    }

    /// Returns the schema of the blocks as which the attribute can be written, if it can.
    ///
    /// As in Terraform, an argument that is a plain list or set of objects can be written as blocks too. Users of
    /// SDKv2's providers write some arguments only that way.
    #[doc(hidden)]
    pub fn as_blocks(&self) -> Option<&Nested> {
        match &self.nested {
            Some(nested) => nested.is_block.then_some(nested),
            None => self.block_form.get_or_init(|| blocks_for_type(&self.ty)).as_ref(),
        }
    }

    /// Returns the value that the attribute has in a configuration that leaves it out.
    ///
    /// The value is an empty collection for a list, set or map of nested blocks, and null for anything else.
    pub fn absent(&self) -> Value {
        match &self.ty {
            Type::List(element) if self.is_block() => Value::list(Type::clone(element), []),
            Type::Set(element) if self.is_block() => Value::set(Type::clone(element), []),
            Type::Map(element) if self.is_block() => Value::map::<Str>(Type::clone(element), []),
            ty => Value::Null(ty.clone()),
        }
    }

    /// Returns whether the configured `value` means that the attribute was left out.
    pub fn is_absent(&self, value: &Value) -> bool {
        value.is_null() || (self.is_block() && value.same(&self.absent()))
    }

    /// Returns whether two values of this attribute hold the same data, or mean the same under its [`Equivalence`].
    pub(crate) fn equivalent(&self, a: &Value, b: &Value) -> bool {
        if a.same(b) {
            return true;
        }
        match self.equivalence {
            Some(equivalence) => equivalence.canonical(a).same(&equivalence.canonical(b)),
            None => false,
        }
    }
}

impl Equivalence {
    /// Returns a value that is the same for all equivalent forms of `value`. In a collection, each string is rewritten.
    fn canonical(self, value: &Value) -> Value {
        let Some(text) = value.as_str() else {
            return value.peel().map_children(|_, element| self.canonical(element));
        };
        match self {
            Self::IgnoreCase => text.to_lowercase().into(),
            Self::Json => match parse_json(text) {
                Some(data) => data.to_json(&data.ty()).to_string().into(),
                None => text.into(),
            },
        }
    }
}

impl Pattern {
    pub(super) fn new(text: String) -> Self {
        Self { text, regex: OnceLock::new() }
    }

    /// Returns the compiled expression, or `None` if it is invalid or too large.
    pub(super) fn regex(&self) -> Option<&Regex> {
        let compile = || RegexBuilder::new(&self.text).size_limit(MAX_REGEX_BYTES).build().ok();
        self.regex.get_or_init(compile).as_ref()
    }
}
