//! Renders values, and the differences between two values, in the layout of the configuration language.
//!
//! A value on its own is rendered as a difference from nothing, so one printer does both. A part that is sensitive
//! before or after a change is hidden on both sides.

mod blocks;
mod context;
mod printer;
mod sequence;
mod syntax;
#[cfg(test)]
mod tests;

use bulkhead_model::schema::Block;
use bulkhead_model::{Path, Value};

use self::context::{Content, Context};
use self::printer::{Printer, share_sensitivity};
pub(crate) use self::syntax::Sign;
use self::syntax::{key_prefix, key_width};

/// A named value before and after a change. A side is `None` if the value does not exist there.
#[derive(Clone, Copy)]
pub(crate) struct NamedChange<'a> {
    pub(crate) name: &'a str,
    pub(crate) before: Option<&'a Value>,
    pub(crate) after: Option<&'a Value>,
}

/// Renders the change to one object, as a block that opens with `header` and has the attributes inside.
pub(crate) fn object_change(
    sign: Sign,
    header: &str,
    schema: Option<&Block>,
    before: Option<&Value>,
    after: Option<&Value>,
    replace_paths: &[Path],
) -> String {
    let mut printer = Printer::with_signs();
    printer.print_object(&Context::for_object(schema, replace_paths), sign, header, before, after);
    printer.into_text()
}

/// Renders one object as it is, with no margin for signs.
pub(crate) fn object(header: &str, schema: Option<&Block>, object: &Value) -> String {
    let mut printer = Printer::without_signs();
    printer.print_object(&Context::for_object(schema, &[]), Sign::None, header, None, Some(object));
    printer.into_text()
}

/// Renders the changes to named values, such as outputs.
pub(crate) fn named_changes(changes: &[NamedChange]) -> String {
    let mut printer = Printer::with_signs();
    let width = changes.iter().map(|change| key_width(change.name)).max().unwrap_or(0);
    for change in changes {
        let (before, after) = share_sensitivity(change.before, change.after);
        let context = Context { prefix: key_prefix(change.name, width), ..Context::root(Content::Data) };
        printer.print_change(&context, before.as_ref(), after.as_ref());
    }
    printer.into_text()
}

/// Renders `value` after `prefix`, in a form that could be pasted into a configuration.
pub(crate) fn literal(prefix: &str, value: &Value) -> String {
    let mut printer = Printer::without_signs();
    let context = Context { prefix: prefix.to_owned(), ..Context::root(Content::Data) };
    printer.print_value(&context, Sign::None, value);
    printer.into_text()
}
