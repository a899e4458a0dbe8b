//! Walks a value, or the two sides of a change, and writes the lines of the diff.

use std::collections::BTreeSet;

use anstyle::Style;
use bulkhead_model::{Fields, Value};

use super::NamedChange;
use super::context::Context;
use super::sequence::{self, Edit};
use super::syntax::{Sign, delimiters, inline, key_width};
use crate::render::style::{DIM, GREEN, RED, YELLOW, paint};
use crate::render::text::{counted, one_line};

/// The attributes that are shown even when they are unchanged, because they say which object this is.
const IDENTIFYING_ATTRIBUTES: [&str; 3] = ["filename", "id", "name"];

/// The number of unchanged lines that are shown on each side of a changed line in a string.
const CONTEXT_LINES: usize = 3;
/// The number of unchanged elements that are shown on each side of a changed element in a list.
const CONTEXT_ELEMENTS: usize = 1;

/// The text of a diff, as far as it has been written.
pub(super) struct Printer {
    text: String,
    /// Whether each line has a margin for a [`Sign`].
    has_signs: bool,
}

impl Printer {
    pub(super) fn with_signs() -> Self {
        Self { text: String::new(), has_signs: true }
    }

    pub(super) fn without_signs() -> Self {
        Self { text: String::new(), has_signs: false }
    }

    pub(super) fn into_text(self) -> String {
        self.text
    }

    pub(super) fn print_line(&mut self, depth: usize, sign: Sign, text: &str) {
        let margin =
            if self.has_signs { format!("{}{} ", "    ".repeat(depth), sign.symbol()) } else { "  ".repeat(depth) };
        self.text.push_str(if text.is_empty() { margin.trim_end() } else { &margin });
        self.text.push_str(text);
        self.text.push('\n');
    }

    /// Prints a note such as `# (2 unchanged attributes hidden)`, unless `count` is zero.
    fn print_hidden_count(&mut self, depth: usize, count: usize, noun: &str) {
        if count > 0 {
            let note = format!("# ({} hidden)", counted(count, &format!("unchanged {noun}")));
            self.print_line(depth, Sign::None, &paint(DIM, note).to_string());
        }
    }

    /// Prints the whole object of a resource, as a block that opens with `header`.
    pub(super) fn print_object(
        &mut self,
        context: &Context,
        sign: Sign,
        header: &str,
        before: Option<&Value>,
        after: Option<&Value>,
    ) {
        let (before, after) = share_sensitivity(before, after);
        let before = before.as_ref().map(move_sensitivity_to_attributes);
        let after = after.as_ref().map(move_sensitivity_to_attributes);
        self.print_block(context, sign, &format!("{header} {{"), before.as_ref(), after.as_ref());
    }

    /// Prints `opening_line`, the changes to the attributes of a block, and the closing brace.
    pub(super) fn print_block(
        &mut self,
        context: &Context,
        sign: Sign,
        opening_line: &str,
        before: Option<&Value>,
        after: Option<&Value>,
    ) {
        let no_fields = Fields::new();
        let before = before.and_then(Value::fields).unwrap_or(&no_fields);
        let after = after.and_then(Value::fields).unwrap_or(&no_fields);
        self.print_line(context.depth, sign, opening_line);
        self.print_field_changes(context, before, after, true);
        self.print_line(context.depth, Sign::None, "}");
    }

    /// Prints a value that may have been added, removed, updated or left alone.
    pub(super) fn print_change(&mut self, context: &Context, before: Option<&Value>, after: Option<&Value>) {
        match (before, after) {
            (Some(before), Some(after)) if before.same(after) => self.print_value(context, Sign::None, after),
            (Some(before), Some(after)) => self.print_update(context, before, after),
            (None, Some(after)) => self.print_value(context, Sign::Add, after),
            (Some(before), None) => self.print_value(context, Sign::Remove, before),
            (None, None) => {}
        }
    }

    /// Prints a value that is added, removed or left alone as a whole.
    pub(super) fn print_value(&mut self, context: &Context, sign: Sign, value: &Value) {
        if let Some(data) = context.embedded_json(value) {
            return self.print_value(&context.inside_jsonencode(), sign, &data);
        }
        let Context { depth, prefix, suffix, .. } = context;
        let comment = context.comment_for_any_part();
        let Some((open, close)) = delimiters(value) else {
            return self.print_line(*depth, sign, &format!("{prefix}{}{suffix}{comment}", inline(value)));
        };

        self.print_line(*depth, sign, &format!("{prefix}{open}{comment}"));
        if let Some(text) = value.as_str() {
            for line in text.split_terminator('\n') {
                self.print_line(depth + 1, Sign::None, &one_line(line));
            }
        } else if let Some(fields) = value.fields() {
            self.print_fields(context, sign, fields, context.hides_nulls_in(value));
        } else if let Some(elements) = value.elements() {
            let element_context = context.element();
            for element in elements {
                self.print_value(&element_context, sign, element);
            }
        }
        self.print_line(*depth, Sign::None, &format!("{close}{suffix}"));
    }

    /// Prints the fields of a value that is added, removed or left alone as a whole.
    fn print_fields(&mut self, context: &Context, sign: Sign, fields: &Fields, hides_nulls: bool) {
        let shown = fields.iter().filter(|(_, field)| !(hides_nulls && field.is_null()));
        let width = shown.clone().map(|(key, _)| key_width(key)).max().unwrap_or(0);
        for (key, field) in shown {
            // Any "forces replacement" comment is on the line that opens the whole value.
            let field_context = Context { replace_paths: Vec::new(), ..context.field(key, width) };
            self.print_value(&field_context, sign, field);
        }
    }

    /// Prints the difference between two values that are not the same.
    fn print_update(&mut self, context: &Context, before: &Value, after: &Value) {
        if before.is_sensitive() || after.is_sensitive() {
            return self.print_value(context, Sign::Update, &Value::NULL.into_sensitive());
        }
        if let Some(old_data) = context.embedded_json(before)
            && let Some(new_data) = context.embedded_json(after)
            && !old_data.same(&new_data)
        {
            let mut json_context = context.inside_jsonencode();
            // No path leads into a string, so each one stands for the data as a whole.
            json_context.replace_paths.fill(&[]);
            return self.print_update(&json_context, &old_data, &new_data);
        }

        let Context { depth, prefix, suffix, .. } = context;
        let is_multiline = delimiters(before).is_some() || delimiters(after).is_some();
        if let (Some(old), Some(new)) = (before.fields(), after.fields()) {
            self.print_line(*depth, Sign::Update, &format!("{prefix}{{{}", context.comment_for_value_itself()));
            self.print_field_changes(context, old, new, context.hides_nulls_in(after));
            self.print_line(*depth, Sign::None, &format!("}}{suffix}"));
        } else if let (Some(old), Some(new)) = (before.elements(), after.elements()) {
            let is_ordered = !matches!(after, Value::Set(..));
            self.print_line(*depth, Sign::Update, &format!("{prefix}[{}", context.comment_for_any_part()));
            self.print_element_changes(&context.element(), old, new, is_ordered);
            self.print_line(*depth, Sign::None, &format!("]{suffix}"));
        } else if is_multiline && let (Some(old), Some(new)) = (before.as_str(), after.as_str()) {
            self.print_line(*depth, Sign::Update, &format!("{prefix}<<-EOT{}", context.comment_for_any_part()));
            self.print_line_changes(depth + 1, old, new);
            self.print_line(*depth, Sign::None, &format!("EOT{suffix}"));
        } else if after.is_unknown() && (is_multiline || context.embedded_json(before).is_some()) {
            // A long old value tells the reader nothing when there is no new one to compare it with.
            let (open, close) = delimiters(before).unwrap_or(("jsonencode(", ")"));
            self.print_inline_update(context, &format!("{open}...{close}"), after);
        } else if is_multiline {
            self.print_value(&Context { replace_paths: Vec::new(), ..context.clone() }, Sign::Remove, before);
            self.print_value(context, Sign::Add, after);
        } else {
            self.print_inline_update(context, &inline(before), after);
        }
    }

    /// Prints an update on one line, as `old -> new`.
    fn print_inline_update(&mut self, context: &Context, old_text: &str, after: &Value) {
        let Context { depth, prefix, suffix, .. } = context;
        let arrow = paint(YELLOW, "->");
        let line = format!("{prefix}{old_text} {arrow} {}{suffix}{}", inline(after), context.comment_for_any_part());
        self.print_line(*depth, Sign::Update, &line);
    }

    /// Prints the fields that differ between two objects or maps, then any nested blocks, and counts the rest.
    fn print_field_changes(&mut self, context: &Context, before: &Fields, after: &Fields, hides_nulls: bool) {
        let mut shown = Vec::new();
        let mut unchanged_fields = 0;
        let mut nested_blocks = Vec::new();
        let is_visible = |field: &&Value| !(hides_nulls && field.is_null());
        let keys: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        for key in keys {
            let field = NamedChange {
                name: key,
                before: before.get(key).filter(is_visible),
                after: after.get(key).filter(is_visible),
            };
            if field.before.is_none() && field.after.is_none() {
                continue;
            }
            if let Some(schema) = context.nested_block_schema(field) {
                nested_blocks.push((field, schema));
            } else if is_worth_showing(context, field) {
                shown.push(field);
            } else {
                unchanged_fields += 1;
            }
        }

        let width = shown.iter().map(|field| key_width(field.name)).max().unwrap_or(0);
        for field in shown {
            self.print_change(&context.field(field.name, width), field.before, field.after);
        }
        self.print_hidden_count(context.depth + 1, unchanged_fields, if hides_nulls { "attribute" } else { "key" });

        let mut unchanged_blocks = 0;
        for (field, schema) in nested_blocks {
            unchanged_blocks += self.print_nested_blocks(context, field, schema);
        }
        self.print_hidden_count(context.depth + 1, unchanged_blocks, "block");
    }

    /// Prints the elements that differ between two lists, tuples or sets. `context` is that of each element.
    fn print_element_changes(&mut self, context: &Context, before: &[Value], after: &[Value], is_ordered: bool) {
        // In a list, an object that takes the place of another is most likely the same object, edited.
        let is_update = |old: &Value, new: &Value| is_ordered && old.fields().is_some() && new.fields().is_some();
        let context_elements = if is_ordered { CONTEXT_ELEMENTS } else { 0 };
        for edit in sequence::edits(before, after, context_elements, is_update) {
            match edit {
                Edit::Keep(value) => self.print_value(context, Sign::None, value),
                Edit::Skip(count) => self.print_hidden_count(context.depth, count, "element"),
                Edit::Remove(value) => self.print_value(context, Sign::Remove, value),
                Edit::Add(value) => self.print_value(context, Sign::Add, value),
                Edit::Update(old, new) => {
                    let (old, new) = share_sensitivity(Some(old), Some(new));
                    self.print_change(context, old.as_ref(), new.as_ref());
                }
            }
        }
    }

    /// Prints the lines that differ between two strings.
    fn print_line_changes(&mut self, depth: usize, before: &str, after: &str) {
        let endings_differ = before.ends_with('\n') != after.ends_with('\n');
        let render = |style: Style, line: &str| match line.strip_suffix('\n') {
            Some("") => String::new(),
            Some(text) => paint(style, one_line(text)).to_string(),
            None if endings_differ => format!("{} {}", paint(style, one_line(line)), paint(DIM, "# (no newline)")),
            None => paint(style, one_line(line)).to_string(),
        };
        let old_lines: Vec<_> = before.split_inclusive('\n').collect();
        let new_lines: Vec<_> = after.split_inclusive('\n').collect();
        for edit in sequence::edits(&old_lines, &new_lines, CONTEXT_LINES, |_, _| false) {
            match edit {
                Edit::Keep(line) => self.print_line(depth, Sign::None, &render(Style::new(), line)),
                Edit::Skip(count) => self.print_hidden_count(depth, count, "line"),
                Edit::Remove(line) => self.print_line(depth, Sign::Remove, &render(RED, line)),
                Edit::Add(line) | Edit::Update(_, line) => self.print_line(depth, Sign::Add, &render(GREEN, line)),
            }
        }
    }
}

/// Returns whether a field of the value in `context` changes, identifies the object, or forces a replacement.
fn is_worth_showing(context: &Context, field: NamedChange) -> bool {
    let is_changed = match (field.before, field.after) {
        (Some(before), Some(after)) => !before.same(after),
        _ => true,
    };
    is_changed || IDENTIFYING_ATTRIBUTES.contains(&field.name) || context.field(field.name, 0).forces_replacement()
}

/// Returns both sides of a change, each marked sensitive wherever the other is.
///
/// A value that is about to become a secret may be the same value that the state holds without a mark.
pub(super) fn share_sensitivity(before: Option<&Value>, after: Option<&Value>) -> (Option<Value>, Option<Value>) {
    let marked_before = before.map(|before| before.with_sensitivity_of(after.unwrap_or(&Value::NULL)));
    let marked_after = after.map(|after| after.with_sensitivity_of(before.unwrap_or(&Value::NULL)));
    (marked_before, marked_after)
}

/// Moves a sensitive mark on a whole object to each of its attributes, so that at least their names are shown.
fn move_sensitivity_to_attributes(object: &Value) -> Value {
    object.peel().map_children(|_, attribute| attribute.clone().sensitive_if(object.is_sensitive()))
}
