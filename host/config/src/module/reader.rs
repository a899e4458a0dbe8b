//! Takes a declaration's body apart, so that whatever nobody took can be reported.

use std::collections::btree_map::{BTreeMap, Entry};

use bulkhead_model::{Diagnostic, Diagnostics, Span, Str, Type, Value, codes};

use crate::syntax::{Argument, Block};
use crate::{Body, Evaluator, Expr};

/// The errors found while loading. There is a limit, because naming a line or a likely spelling
/// takes time in proportion to the whole configuration.
#[derive(Default)]
pub(crate) struct Errors {
    found: Diagnostics,
    left_out: usize,
}

impl Errors {
    const LIMIT: usize = 100;

    pub(crate) fn add(&mut self, error: impl FnOnce() -> Diagnostic) {
        if self.found.len() < Self::LIMIT { self.found.push(error()) } else { self.left_out += 1 }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// The value, if there is one. Otherwise the error is kept.
    pub(crate) fn keep<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|error| self.add(|| error)).ok()
    }

    /// Adds `value` to `map` unless its key is taken. `what` names it for the error.
    pub(crate) fn declare<K: Ord, V>(
        &mut self,
        map: &mut BTreeMap<K, V>,
        (key, value): (K, V),
        span: fn(&V) -> &Span,
        what: impl FnOnce(&K) -> String,
    ) {
        match map.entry(key) {
            Entry::Vacant(free) => drop(free.insert(value)),
            Entry::Occupied(first) => self.add(|| {
                Diagnostic::error(format!("{} is declared twice", what(first.key())))
                    .hint(format!("the first is at {}", span(first.get())))
                    .at(span(&value))
            }),
        }
    }

    pub(crate) fn finish(mut self) -> Result<(), Diagnostics> {
        if self.left_out > 0 {
            self.found.push(Diagnostic::error(format!("{} more errors are not shown", self.left_out)));
        }
        if self.found.is_empty() { Ok(()) } else { Err(self.found) }
    }
}

/// The error for something that Terraform or OpenTofu has, and Bulkhead does not.
pub(crate) fn unsupported(what: &str, span: &Span) -> Diagnostic {
    Diagnostic::error(format!("{what} is not supported"))
        .hint("OpenTofu or Terraform can run this configuration with the same providers: see `bulkhead mirror -help`")
        .code(codes::UNSUPPORTED)
        .at(span)
}

/// A body from which the known arguments and blocks are taken one by one.
pub(crate) struct Reader<'a> {
    body: Body,
    /// The names that were asked for, as spellings to suggest.
    known: Vec<&'static str>,
    pub(crate) errors: &'a mut Errors,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(body: Body, errors: &'a mut Errors) -> Self {
        Self { body, known: Vec::new(), errors }
    }

    pub(crate) fn argument(&mut self, name: &'static str) -> Option<Argument> {
        self.known.push(name);
        let position = self.body.arguments.iter().position(|argument| &*argument.name == name)?;
        Some(self.body.arguments.remove(position))
    }

    pub(crate) fn optional(&mut self, name: &'static str) -> Option<Expr> {
        self.argument(name).map(|argument| argument.value)
    }

    pub(crate) fn required(&mut self, name: &'static str) -> Option<Expr> {
        let missing = Diagnostic::error(format!("`{name}` is required")).at(&self.body.span);
        let found = self.optional(name);
        self.errors.keep(found.ok_or(missing))
    }

    /// An argument that must be known before anything is evaluated.
    fn constant(&mut self, name: &'static str, ty: &Type) -> Option<Value> {
        let expr = self.optional(name)?;
        let converted = Evaluator::constant(&expr).and_then(|value| {
            value.convert(ty).map_err(|error| Diagnostic::error(format!("invalid `{name}`: {error}")).at(expr.span()))
        });
        self.errors.keep(converted)
    }

    pub(crate) fn text(&mut self, name: &'static str) -> Option<Str> {
        self.constant(name, &Type::String)?.as_str().map(Into::into)
    }

    pub(crate) fn flag(&mut self, name: &'static str) -> Option<bool> {
        self.constant(name, &Type::Bool)?.as_bool()
    }

    pub(crate) fn blocks(&mut self, name: &'static str) -> Vec<Block> {
        self.known.push(name);
        self.body.blocks.extract_if(.., |block| &*block.name == name).collect()
    }

    /// A block with no labels that can stand only once.
    pub(crate) fn only_block(&mut self, name: &'static str) -> Result<Option<Block>, Diagnostic> {
        let mut blocks = self.blocks(name).into_iter();
        match (blocks.next(), blocks.next()) {
            (_, Some(second)) => {
                Err(Diagnostic::error(format!("there can be only one `{name}` block")).at(second.body.span()))
            }
            (only, None) => only.map(|block| labels(&block, []).map(|[]| block)).transpose(),
        }
    }

    /// Refuses the arguments and blocks with these names.
    pub(crate) fn refuse(&mut self, names: &[&str]) {
        for argument in self.body.arguments.extract_if(.., |argument| names.contains(&&*argument.name)) {
            self.errors.add(|| unsupported(&format!("the `{}` argument", argument.name), &argument.name_span));
        }
        for block in self.body.blocks.extract_if(.., |block| names.contains(&&*block.name)) {
            self.errors.add(|| unsupported(&format!("the `{}` block", block.name), block.body.span()));
        }
    }

    /// What is left, for a schema to judge.
    pub(crate) fn rest(self) -> Body {
        self.body
    }

    /// Reports what is left. `place` completes "there is no argument `x` …".
    pub(crate) fn finish(self, place: &str) {
        let arguments = self.body.arguments.iter().map(|argument| ("argument", &argument.name, &argument.name_span));
        let blocks = self.body.blocks.iter().map(|block| ("block", &block.name, block.body.span()));
        for (kind, name, span) in arguments.chain(blocks) {
            self.errors.add(|| {
                let error = Diagnostic::error(format!("there is no {kind} `{name}` {place}")).at(span);
                match (self.known.contains(&&**name), kind) {
                    (true, "block") => error.hint(format!("it is an argument: write `{name} = …`")),
                    (true, _) => error.hint(format!("it is a block: write `{name} {{ … }}`, without `=`")),
                    (false, _) => error.suggest(name, self.known.iter().copied()),
                }
            });
        }
    }
}

/// The labels of a block, which must be as many names as `meanings` has.
pub(crate) fn labels<const N: usize>(block: &Block, meanings: [&str; N]) -> Result<[Str; N], Diagnostic> {
    let error = |summary: String| Diagnostic::error(summary).at(block.body.span());
    let labels: [Str; N] = block.labels.clone().try_into().map_err(|_| {
        let example: String = meanings.iter().map(|meaning| format!(" \"{meaning}\"")).collect();
        let count = ["no labels", "one label", "two labels"][N];
        error(format!("a `{}` block takes {count}", block.name)).hint(format!("write `{}{example} {{`", block.name))
    })?;
    match labels.iter().find(|label| !is_identifier(label)) {
        Some(label) => Err(error(format!("{label:?} is not a valid name")).hint(NAME_HINT)),
        None => Ok(labels),
    }
}

pub(crate) const NAME_HINT: &str = "a name starts with a letter or `_`, and has only letters, digits, `_` and `-`";

pub(crate) fn is_identifier(text: &str) -> bool {
    hcl_edit::Ident::try_new(text).is_ok()
}
