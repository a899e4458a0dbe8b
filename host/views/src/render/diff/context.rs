//! What the printer needs to know about the surroundings of a value: its indentation, the text around it, and its
//! schema.

use bulkhead_model::schema::Block;
use bulkhead_model::{Path, Step, Value};

use super::syntax::{key_prefix, replacement_comment};

/// The kind of thing that a value is part of.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    /// The attributes of a resource. A null attribute is one that is not set, and a string of JSON is shown as its
    /// data.
    Attributes,
    /// Any other data, which is shown as it is.
    Data,
}

/// The surroundings of the value that is being printed.
#[derive(Clone)]
pub(super) struct Context<'a> {
    /// The level of indentation.
    pub(super) depth: usize,
    pub(super) content: Content,
    /// The text before the value on its first line, such as `name = `.
    pub(super) prefix: String,
    /// The text after the value on its last line, such as a comma.
    pub(super) suffix: String,
    /// The paths from this value to the parts of it that force a replacement. An empty path means the value itself.
    pub(super) replace_paths: Vec<&'a [Step]>,
    /// The schema of the value, if it is a block.
    pub(super) schema: Option<&'a Block>,
}

impl<'a> Context<'a> {
    /// Returns the context of a value that has nothing around it.
    pub(super) fn root(content: Content) -> Self {
        Self {
            depth: 0,
            content,
            prefix: String::new(),
            suffix: String::new(),
            replace_paths: Vec::new(),
            schema: None,
        }
    }

    /// Returns the context of the whole object of a resource.
    pub(super) fn for_object(schema: Option<&'a Block>, replace_paths: &'a [Path]) -> Self {
        let replace_paths = replace_paths.iter().map(Path::steps).collect();
        Self { replace_paths, schema, ..Self::root(Content::Attributes) }
    }

    fn indented(&self) -> Self {
        Self { depth: self.depth + 1, ..Self::root(self.content) }
    }

    /// Returns the context of each element of this value.
    pub(super) fn element(&self) -> Self {
        Self { suffix: ",".to_owned(), ..self.indented() }
    }

    /// Returns the context of this value's field `key`, whose name is padded to `width` columns.
    pub(super) fn field(&self, key: &str, width: usize) -> Self {
        let mut replace_paths = Vec::new();
        for path in &self.replace_paths {
            if let Some((Step::Attribute(name) | Step::Key(name), rest)) = path.split_first()
                && **name == *key
            {
                replace_paths.push(rest);
            }
        }
        Self { prefix: key_prefix(key, width), replace_paths, ..self.indented() }
    }

    /// Returns the context of the data in a string of JSON that has this context.
    pub(super) fn inside_jsonencode(&self) -> Self {
        let prefix = format!("{}jsonencode(", self.prefix);
        let suffix = format!("){}", self.suffix);
        Self { prefix, suffix, content: Content::Data, ..self.clone() }
    }

    /// Returns the data in `value`, if that is a string of JSON which should be shown as a call of `jsonencode`.
    pub(super) fn embedded_json(&self, value: &Value) -> Option<Value> {
        let Value::String(text) = value else { return None };
        if self.content == Content::Data || !text.trim_start().starts_with(['{', '[']) {
            return None;
        }
        let json = serde_json::from_str(text).ok()?;
        Value::from_untyped_json(&json).ok()
    }

    /// Returns whether the null fields of `value` are attributes that are not set, and so are left out.
    pub(super) fn hides_nulls_in(&self, value: &Value) -> bool {
        self.content == Content::Attributes && matches!(value, Value::Object(_))
    }

    /// Returns whether this value, or any part of it, forces a replacement.
    pub(super) fn forces_replacement(&self) -> bool {
        !self.replace_paths.is_empty()
    }

    /// Returns the "forces replacement" comment, if any, for a value whose parts get no comments of their own.
    pub(super) fn comment_for_any_part(&self) -> String {
        replacement_comment(self.forces_replacement())
    }

    /// Returns the "forces replacement" comment, if any, for a value whose parts do get comments of their own.
    pub(super) fn comment_for_value_itself(&self) -> String {
        replacement_comment(self.replace_paths.iter().any(|path| path.is_empty()))
    }
}
