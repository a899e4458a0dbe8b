//! Takes the known arguments and blocks out of a declaration's body, so that whatever is left can be reported.

use bulkhead_model::{Diagnostic, Str, Type, Value};

use crate::errors::{ErrorCollector, unsupported};
use crate::eval::Evaluator;
use crate::syntax::{Block, Body, Expr, is_identifier};

pub(super) const IDENTIFIER_HINT: &str =
    "a name starts with a letter or `_`, and has only letters, digits, `_` and `-`";

/// A body from which the known arguments and blocks are taken one by one.
pub(super) struct BodyReader<'a> {
    body: Body,
    /// The names that were asked for, which are the spellings to suggest for a name that is left over.
    known_names: Vec<&'static str>,
    pub(super) errors: &'a mut ErrorCollector,
}

impl<'a> BodyReader<'a> {
    pub(super) fn new(body: Body, errors: &'a mut ErrorCollector) -> Self {
        Self { body, known_names: Vec::new(), errors }
    }

    /// Takes the argument `name`, if it is there.
    pub(super) fn take_optional(&mut self, name: &'static str) -> Option<Expr> {
        self.known_names.push(name);
        let position = self.body.arguments.iter().position(|argument| &*argument.name == name)?;
        Some(self.body.arguments.remove(position).value)
    }

    /// Takes the argument `name`, and records an error if it is not there.
    pub(super) fn take_required(&mut self, name: &'static str) -> Option<Expr> {
        let expr = self.take_optional(name);
        if expr.is_none() {
            self.errors.add(|| Diagnostic::error(format!("`{name}` is required")).at(&self.body.span));
        }
        expr
    }

    /// Takes an optional argument that must be a constant string.
    pub(super) fn take_string(&mut self, name: &'static str) -> Option<Str> {
        self.take_constant(name, &Type::String)?.as_str().map(Into::into)
    }

    /// Takes an optional argument that must be a constant bool.
    pub(super) fn take_bool(&mut self, name: &'static str) -> Option<bool> {
        self.take_constant(name, &Type::Bool)?.as_bool()
    }

    /// Takes an optional argument that must be known before anything is evaluated. If it is not a constant of type
    /// `ty`, records an error and returns `None`.
    fn take_constant(&mut self, name: &'static str, ty: &Type) -> Option<Value> {
        let expr = self.take_optional(name)?;
        let value = self.errors.record(Evaluator::constant(&expr))?;
        let invalid = |mismatch| Diagnostic::error(format!("invalid `{name}`: {mismatch}")).at(expr.span());
        self.errors.record(value.convert(ty).map_err(invalid))
    }

    /// Takes all blocks of the type `name`.
    pub(super) fn take_blocks(&mut self, name: &'static str) -> Vec<Block> {
        self.known_names.push(name);
        self.body.blocks.extract_if(.., |block| &*block.name == name).collect()
    }

    /// Takes an optional block that has no labels, and that may appear only once.
    pub(super) fn take_single_block(&mut self, name: &'static str) -> Result<Option<Block>, Diagnostic> {
        let mut blocks = self.take_blocks(name).into_iter();
        let Some(block) = blocks.next() else { return Ok(None) };
        if let Some(second) = blocks.next() {
            return Err(Diagnostic::error(format!("there can be only one `{name}` block")).at(second.body.span()));
        }
        expect_labels(&block, [])?;
        Ok(Some(block))
    }

    /// Takes the arguments and blocks with these names, and records for each that Bulkhead does not support it.
    pub(super) fn reject_unsupported(&mut self, names: &[&str]) {
        for argument in self.body.arguments.extract_if(.., |argument| names.contains(&&*argument.name)) {
            self.errors.add(|| unsupported(&format!("the `{}` argument", argument.name), &argument.name_span));
        }
        for block in self.body.blocks.extract_if(.., |block| names.contains(&&*block.name)) {
            self.errors.add(|| unsupported(&format!("the `{}` block", block.name), block.body.span()));
        }
    }

    /// Returns what has not been taken, which a schema is to check later.
    pub(super) fn into_remaining(self) -> Body {
        self.body
    }

    /// Records an error for each argument and block that has not been taken. `location` completes the sentence
    /// "there is no argument `x` …".
    pub(super) fn finish(self, location: &str) {
        let arguments = self.body.arguments.iter().map(|argument| ("argument", &argument.name, &argument.name_span));
        let blocks = self.body.blocks.iter().map(|block| ("block", &block.name, block.body.span()));
        for (kind, name, span) in arguments.chain(blocks) {
            self.errors.add(|| {
                let error = Diagnostic::error(format!("there is no {kind} `{name}` {location}")).at(span);
                if !self.known_names.contains(&&**name) {
                    error.suggest(name, self.known_names.iter().copied())
                } else if kind == "block" {
                    error.hint(format!("it is an argument: write `{name} = …`"))
                } else {
                    error.hint(format!("it is a block: write `{name} {{ … }}`, without `=`"))
                }
            });
        }
    }
}

/// Returns the labels of `block`, which must be valid names. There must be one for each of the `placeholders`, which
/// stand for the labels in the error's hint.
pub(super) fn expect_labels<const N: usize>(block: &Block, placeholders: [&str; N]) -> Result<[Str; N], Diagnostic> {
    let error = |summary: String| Diagnostic::error(summary).at(block.body.span());
    let Ok(labels) = <[Str; N]>::try_from(block.labels.clone()) else {
        let block_type = &block.name;
        let expected = ["no labels", "one label", "two labels"][N];
        let example: String = placeholders.iter().map(|placeholder| format!(" \"{placeholder}\"")).collect();
        let hint = format!("write `{block_type}{example} {{`");
        return Err(error(format!("a `{block_type}` block takes {expected}")).hint(hint));
    };
    if let Some(label) = labels.iter().find(|label| !is_identifier(label)) {
        return Err(error(format!("{label:?} is not a valid name")).hint(IDENTIFIER_HINT));
    }
    Ok(labels)
}
