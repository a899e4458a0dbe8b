//! Values, and the differences between two, laid out as the configuration language would have them.
//!
//! A value on its own is a difference from nothing, so one printer does both. No sensitive part is
//! ever shown, on either side, if either side marks it.

mod blocks;
mod sequence;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use anstyle::Style;
use bulkhead_model::schema::Block;
use bulkhead_model::{Fields, Path, Step, Value};

use self::sequence::Edit;
use super::style::{CYAN, DIM, GREEN, RED, YELLOW, paint};
use super::text::{counted, name, one_line, quoted};

/// Attributes that are shown even when unchanged, because they say which object this is.
const IDENTIFYING: [&str; 3] = ["filename", "id", "name"];

/// Unchanged lines that are shown on each side of a changed one.
const CONTEXT_LINES: usize = 3;

/// The mark in the margin of a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sign {
    None,
    Add,
    Remove,
    Update,
    Replace,
    Read,
}

impl Sign {
    /// The mark, three columns wide.
    fn mark(self) -> String {
        match self {
            Self::None => "   ".to_owned(),
            Self::Add => format!("  {}", paint(GREEN, '+')),
            Self::Remove => format!("  {}", paint(RED, '-')),
            Self::Update => format!("  {}", paint(YELLOW, '~')),
            Self::Replace => format!("{}/{}", paint(RED, '-'), paint(GREEN, '+')),
            Self::Read => format!(" {}", paint(CYAN, "<=")),
        }
    }
}

/// The change to one object: a block that opens with `header`, with its attributes inside.
/// `replace` holds the attributes that force a replacement.
pub(crate) fn block(
    sign: Sign,
    header: &str,
    schema: Option<&Block>,
    sides: [Option<&Value>; 2],
    replace: &[Path],
) -> String {
    Printer { text: String::new(), margin: true }.block(sign, header, schema, sides, replace)
}

/// One object as it is, with no margin for signs.
pub(crate) fn plain_block(header: &str, schema: Option<&Block>, object: &Value) -> String {
    Printer { text: String::new(), margin: false }.block(Sign::None, header, schema, [None, Some(object)], &[])
}

/// A name, and its value before and after.
pub(crate) type Entry<'a> = (&'a str, Option<&'a Value>, Option<&'a Value>);

/// The changes to named values, such as outputs.
pub(crate) fn entries(changes: &[Entry]) -> String {
    let mut printer = Printer { text: String::new(), margin: true };
    let width = changes.iter().map(|(key, ..)| width_of(key)).max().unwrap_or(0);
    for (key, before, after) in changes {
        let [before, after] = hide_alike(*before, *after);
        let place = Place { label: label(key, width), ..Place::top(Content::Data) };
        printer.change(&place, before.as_ref(), after.as_ref());
    }
    printer.text
}

/// A value that could be pasted into a configuration, after `label`.
pub(crate) fn literal(label: &str, value: &Value) -> String {
    let mut printer = Printer { text: String::new(), margin: false };
    printer.whole(&Place { label: label.to_owned(), ..Place::top(Content::Data) }, Sign::None, value);
    printer.text
}

/// What the value at hand is part of.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    /// A resource, where a null attribute is one that is not set, and JSON text is worth unfolding.
    Attributes,
    /// Anything else, which is shown as it is.
    Data,
}

/// Where a value stands, and what goes around it.
#[derive(Clone)]
struct Place<'a> {
    depth: usize,
    content: Content,
    /// What comes before the value on its first line.
    label: String,
    /// What comes after it on its last.
    trailer: String,
    /// The paths from here to the parts that force a replacement.
    replace: Vec<&'a [Step]>,
    /// Its schema, if it is a block.
    schema: Option<&'a Block>,
}

impl Place<'_> {
    fn top(content: Content) -> Self {
        Self { depth: 0, content, label: String::new(), trailer: String::new(), replace: Vec::new(), schema: None }
    }

    fn inside(&self) -> Self {
        Self { depth: self.depth + 1, ..Self::top(self.content) }
    }

    fn element(&self) -> Self {
        Self { trailer: ",".to_owned(), ..self.inside() }
    }

    fn field(&self, key: &str, width: usize) -> Self {
        let replace = self.replace.iter().filter_map(|path| match path.split_first()? {
            (Step::Attribute(own) | Step::Key(own), rest) if **own == *key => Some(rest),
            _ => None,
        });
        Self { label: label(key, width), replace: replace.collect(), ..self.inside() }
    }

    /// The place of the data in a JSON text that stands here.
    fn unfolded(&self) -> Self {
        let (label, trailer) = (format!("{}jsonencode(", self.label), format!("){}", self.trailer));
        Self { label, trailer, content: Content::Data, ..self.clone() }
    }

    fn as_json(&self, value: &Value) -> Option<Value> {
        let Value::String(text) = value else { return None };
        if self.content == Content::Data || !text.trim_start().starts_with(['{', '[']) {
            return None;
        }
        Value::from_untyped_json(&serde_json::from_str(text).ok()?).ok()
    }

    /// The remark for a line whose parts get no remarks of their own.
    fn remark(&self) -> String {
        forces_replacement(!self.replace.is_empty())
    }
}

struct Printer {
    text: String,
    /// Whether lines have signs.
    margin: bool,
}

impl Printer {
    fn line(&mut self, depth: usize, sign: Sign, text: &str) {
        let start = if self.margin { format!("{}{} ", "    ".repeat(depth), sign.mark()) } else { "  ".repeat(depth) };
        self.text.push_str(if text.is_empty() { start.trim_end() } else { &start });
        self.text.push_str(text);
        self.text.push('\n');
    }

    fn hidden(&mut self, depth: usize, count: usize, noun: &str) {
        if count > 0 {
            let note = format!("# ({} hidden)", counted(count, &format!("unchanged {noun}")));
            self.line(depth, Sign::None, &paint(DIM, note).to_string());
        }
    }

    fn block(
        mut self,
        sign: Sign,
        header: &str,
        schema: Option<&Block>,
        [before, after]: [Option<&Value>; 2],
        replace: &[Path],
    ) -> String {
        let place =
            Place { replace: replace.iter().map(Path::steps).collect(), schema, ..Place::top(Content::Attributes) };
        // A mark on the whole object goes to each attribute, which keeps at least their names in view.
        let spread =
            |object: &Value| object.peel().map_children(|_, part| part.clone().sensitive_if(object.is_sensitive()));
        let [before, after] = hide_alike(before, after).map(|object| object.as_ref().map(spread));
        let none = Fields::new();
        let [before, after] = [&before, &after].map(|object| object.as_ref().and_then(Value::fields).unwrap_or(&none));
        self.line(0, sign, &format!("{header} {{"));
        self.fields(&place, before, after, true);
        self.line(0, Sign::None, "}");
        self.text
    }

    fn change(&mut self, place: &Place, before: Option<&Value>, after: Option<&Value>) {
        match (before, after) {
            (Some(before), Some(after)) if before.same(after) => self.whole(place, Sign::None, after),
            (Some(before), Some(after)) => self.update(place, before, after),
            (None, Some(after)) => self.whole(place, Sign::Add, after),
            (Some(before), None) => self.whole(place, Sign::Remove, before),
            (None, None) => {}
        }
    }

    /// A value that is added, removed or left alone as a whole.
    fn whole(&mut self, place: &Place, sign: Sign, value: &Value) {
        if let Some(data) = place.as_json(value) {
            return self.whole(&place.unfolded(), sign, &data);
        }
        let Place { depth, label, trailer, .. } = place;
        let Some((open, close)) = brackets(value) else {
            return self.line(*depth, sign, &format!("{label}{}{trailer}{}", inline(value), place.remark()));
        };
        self.line(*depth, sign, &format!("{label}{open}{}", place.remark()));
        if let Some(text) = value.as_str() {
            text.split_terminator('\n').for_each(|line| self.line(depth + 1, Sign::None, &one_line(line)));
        } else if let Some(fields) = value.fields() {
            let shown = || fields.iter().filter(|(_, part)| !(part.is_null() && hides_nulls(place, value)));
            let width = shown().map(|(key, _)| width_of(key)).max().unwrap_or(0);
            for (key, part) in shown() {
                self.whole(&Place { replace: Vec::new(), ..place.field(key, width) }, sign, part);
            }
        } else {
            value.children().for_each(|(_, part)| self.whole(&place.element(), sign, part));
        }
        self.line(*depth, Sign::None, &format!("{close}{trailer}"));
    }

    /// Two values that differ.
    fn update(&mut self, place: &Place, before: &Value, after: &Value) {
        let Place { depth, label, trailer, .. } = place;
        if before.is_sensitive() || after.is_sensitive() {
            return self.whole(place, Sign::Update, &Value::NULL.into_sensitive());
        }
        if let (Some(before), Some(after)) = (place.as_json(before), place.as_json(after))
            && !before.same(&after)
        {
            let replace = place.replace.iter().map(|_| &[][..]).collect();
            return self.update(&Place { replace, ..place.unfolded() }, &before, &after);
        }
        let arrow = paint(YELLOW, "->");
        let spread_out = brackets(before).is_some() || brackets(after).is_some();
        if let (Some(old), Some(new)) = (before.fields(), after.fields()) {
            let remark = forces_replacement(place.replace.iter().any(|path| path.is_empty()));
            self.line(*depth, Sign::Update, &format!("{label}{{{remark}"));
            self.fields(place, old, new, hides_nulls(place, after));
            self.line(*depth, Sign::None, &format!("}}{trailer}"));
        } else if let (Some(old), Some(new)) = (before.elements(), after.elements()) {
            self.line(*depth, Sign::Update, &format!("{label}[{}", place.remark()));
            self.elements(&place.element(), old, new, !matches!(after, Value::Set(..)));
            self.line(*depth, Sign::None, &format!("]{trailer}"));
        } else if let (Some(old), Some(new), true) = (before.as_str(), after.as_str(), spread_out) {
            self.line(*depth, Sign::Update, &format!("{label}<<-EOT{}", place.remark()));
            self.lines(depth + 1, old, new);
            self.line(*depth, Sign::None, &format!("EOT{trailer}"));
        } else if after.is_unknown() && (spread_out || place.as_json(before).is_some()) {
            // Pages of an old value tell nothing when there is no new one to compare it with.
            let (open, close) = brackets(before).unwrap_or(("jsonencode(", ")"));
            let line = format!("{label}{open}...{close} {arrow} {}{trailer}{}", inline(after), place.remark());
            self.line(*depth, Sign::Update, &line);
        } else if spread_out {
            self.whole(&Place { replace: Vec::new(), ..place.clone() }, Sign::Remove, before);
            self.whole(place, Sign::Add, after);
        } else {
            let line = format!("{label}{} {arrow} {}{trailer}{}", inline(before), inline(after), place.remark());
            self.line(*depth, Sign::Update, &line);
        }
    }

    fn fields(&mut self, place: &Place, before: &Fields, after: &Fields, hide_nulls: bool) {
        let is_set = |part: &&Value| !(hide_nulls && part.is_null());
        let keys: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let rows = keys.into_iter().map(|key| (&**key, before.get(key).filter(is_set), after.get(key).filter(is_set)));
        let rows = rows.filter(|(_, old, new)| old.is_some() || new.is_some());
        let (blocks, rows): (Vec<_>, Vec<_>) =
            rows.partition(|(key, old, new)| place.blocks(key, [*old, *new]).is_some());
        let (shown, unchanged): (Vec<_>, Vec<_>) = rows.into_iter().partition(|(key, old, new)| {
            let same = old.zip(*new).is_some_and(|(old, new)| old.same(new));
            !same || IDENTIFYING.contains(key) || !place.field(key, 0).replace.is_empty()
        });
        let width = shown.iter().map(|(key, ..)| width_of(key)).max().unwrap_or(0);
        for (key, old, new) in shown {
            self.change(&place.field(key, width), old, new);
        }
        self.hidden(place.depth + 1, unchanged.len(), if hide_nulls { "attribute" } else { "key" });
        let unchanged = blocks
            .into_iter()
            .filter_map(|(key, old, new)| Some(self.blocks(place, key, place.blocks(key, [old, new])?, [old, new])));
        let unchanged = unchanged.sum();
        self.hidden(place.depth + 1, unchanged, "block");
    }

    fn elements(&mut self, place: &Place, before: &[Value], after: &[Value], ordered: bool) {
        // In a list, an object in the place of another is most likely the same one, edited.
        let akin = |old: &Value, new: &Value| ordered && old.fields().is_some() && new.fields().is_some();
        for edit in sequence::edits(before, after, usize::from(ordered), akin) {
            match edit {
                Edit::Keep(value) => self.whole(place, Sign::None, value),
                Edit::Skip(count) => self.hidden(place.depth, count, "element"),
                Edit::Remove(value) => self.whole(place, Sign::Remove, value),
                Edit::Add(value) => self.whole(place, Sign::Add, value),
                Edit::Update(old, new) => {
                    let [old, new] = hide_alike(Some(old), Some(new));
                    self.change(place, old.as_ref(), new.as_ref());
                }
            }
        }
    }

    fn lines(&mut self, depth: usize, before: &str, after: &str) {
        let endings_differ = before.ends_with('\n') != after.ends_with('\n');
        let show = |style: Style, line: &str| match line.strip_suffix('\n') {
            Some("") => String::new(),
            None if endings_differ => format!("{} {}", paint(style, one_line(line)), paint(DIM, "# (no newline)")),
            bare => paint(style, one_line(bare.unwrap_or(line))).to_string(),
        };
        let [before, after] = [before, after].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        for edit in sequence::edits(&before, &after, CONTEXT_LINES, |_, _| false) {
            match edit {
                Edit::Keep(line) => self.line(depth, Sign::None, &show(Style::new(), line)),
                Edit::Skip(count) => self.hidden(depth, count, "line"),
                Edit::Remove(line) => self.line(depth, Sign::Remove, &show(RED, line)),
                Edit::Add(line) | Edit::Update(_, line) => self.line(depth, Sign::Add, &show(GREEN, line)),
            }
        }
    }
}

/// Both sides, each sensitive wherever the other is: a value that is about to become a secret may
/// be the very one that the state holds unmarked.
fn hide_alike(before: Option<&Value>, after: Option<&Value>) -> [Option<Value>; 2] {
    let marked = |own: &Value, other: Option<&Value>| own.with_sensitivity_of(other.unwrap_or(&Value::NULL));
    [before.map(|before| marked(before, after)), after.map(|after| marked(after, before))]
}

fn hides_nulls(place: &Place, value: &Value) -> bool {
    place.content == Content::Attributes && matches!(value, Value::Object(_))
}

/// What opens and closes a value that takes several lines.
fn brackets(value: &Value) -> Option<(&'static str, &'static str)> {
    match value {
        Value::String(text) if text.trim_end_matches('\n').contains('\n') => Some(("<<-EOT", "EOT")),
        Value::List(_, parts) | Value::Set(_, parts) | Value::Tuple(parts) if !parts.is_empty() => Some(("[", "]")),
        Value::Map(_, fields) | Value::Object(fields) if !fields.is_empty() => Some(("{", "}")),
        _ => None,
    }
}

/// A value that takes one line.
fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::Sensitive(_) | Value::Unknown(_) => paint(DIM, value).to_string(),
        _ => value.to_string(),
    }
}

fn label(key: &str, width: usize) -> String {
    format!("{:width$} = ", name(key))
}

/// The columns that a key claims when keys are aligned. One very long key does not push out the rest.
fn width_of(key: &str) -> usize {
    name(key).chars().count().min(40)
}

fn forces_replacement(it_does: bool) -> String {
    if it_does { format!(" {}", paint(RED, "# forces replacement")) } else { String::new() }
}
