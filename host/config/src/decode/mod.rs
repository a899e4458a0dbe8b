//! Decodes a body: evaluates its arguments and nested blocks into an object of a schema's type.

mod arguments;
mod blocks;
mod dynamic;

use std::collections::BTreeMap;

use bulkhead_model::schema::{self, Attribute, Presence};
use bulkhead_model::{Diagnostic, Diagnostics, Fields, Span, Step, Str, Value};

use self::blocks::{block_schema, label_count};
use crate::errors::with_default_span;
use crate::eval::{Evaluator, Scope};
use crate::syntax::{Block, Body, Expr};

impl Evaluator {
    /// Evaluates `body` as an object of `schema`'s type. Whatever the body leaves out is null, or an empty collection
    /// of blocks. [`schema::Block::validate`] says whether it may be left out.
    pub fn decode(&self, body: &Body, schema: &schema::Block, scope: &dyn Scope) -> Result<Value, Diagnostics> {
        let mut decoder = Decoder {
            evaluator: self,
            scope,
            path: Vec::new(),
            iterators: Vec::new(),
            generated_block_count: 0,
            errors: Diagnostics::default(),
        };
        let value = decoder.decode_body(body, schema);
        if decoder.errors.is_empty() { Ok(value) } else { Err(decoder.errors) }
    }
}

/// The state of decoding one top-level body. Decoding goes on after an error, so that all errors are reported at once.
struct Decoder<'a> {
    evaluator: &'a Evaluator,
    scope: &'a dyn Scope,
    /// The path to the part of the object that is being decoded.
    path: Vec<Step>,
    /// The iterators of the enclosing `dynamic` blocks, innermost last.
    iterators: Vec<(Str, Value)>,
    /// The number of blocks that all `dynamic` blocks have generated so far.
    generated_block_count: usize,
    errors: Diagnostics,
}

impl Decoder<'_> {
    fn decode_body(&mut self, body: &Body, schema: &schema::Block) -> Value {
        let body = match body.with_json_blocks(|name| json_label_count(schema, name)) {
            Ok(body) => body,
            Err(error) => {
                self.report(error, body.span());
                return schema.empty();
            }
        };
        let mut fields: Fields =
            schema.attributes().iter().map(|(name, attribute)| (name.clone(), attribute.absent())).collect();

        for argument in &body.arguments {
            let step = Step::Attribute(argument.name.clone());
            if let Some(value) = self.with_step(step, |this| this.decode_argument(argument, schema)) {
                fields.insert(argument.name.clone(), value);
            }
        }

        let mut blocks_by_type: BTreeMap<&Str, Vec<&Block>> = BTreeMap::new();
        for block in &body.blocks {
            blocks_by_type.entry(block.effective_type()).or_default().push(block);
        }
        for (name, blocks) in blocks_by_type {
            if let Some(argument) = body.arguments.iter().find(|argument| argument.name == *name)
                && schema
                    .attributes()
                    .get(name)
                    .is_some_and(|attribute| !attribute.is_block() && attribute.as_blocks().is_some())
            {
                let error = Diagnostic::error(format!("`{name}` is written both as an argument and as blocks"));
                self.report(error, &argument.name_span);
                continue;
            }
            let step = Step::Attribute(name.clone());
            if let Some(value) = self.with_step(step, |this| this.decode_blocks(name, &blocks, schema)) {
                fields.insert(name.clone(), value);
            }
        }
        Value::Object(fields.into())
    }

    /// Runs `decode` with `step` added to the current path.
    fn with_step<T>(&mut self, step: Step, decode: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(step);
        let decoded = decode(self);
        self.path.pop();
        decoded
    }

    fn evaluate(&self, expr: &Expr) -> Result<Value, Diagnostic> {
        self.evaluator.evaluate_with_iterators(expr, self.scope, &self.iterators)
    }

    /// Records an error at the current path. It points at `span`, unless it has a location of its own.
    fn report(&mut self, error: Diagnostic, span: &Span) {
        let path = self.path.iter().cloned().collect();
        self.errors.push(with_default_span(error, span).path(path));
    }

    /// Records an error as [`Self::report`] does, and returns `None` for the value that could not be decoded.
    fn fail(&mut self, error: Diagnostic, span: &Span) -> Option<Value> {
        self.report(error, span);
        None
    }
}

/// Returns how many labels the JSON property `name` takes, or `None` if it is not a block under `schema`.
fn json_label_count(schema: &schema::Block, name: &str) -> Option<usize> {
    match schema.attributes().get(name) {
        Some(attribute) => block_schema(attribute).map(label_count),
        None if name == "dynamic" => Some(1),
        None => None,
    }
}

/// Returns the error for a `name` that `schema` does not have. `kind` is "argument", "attribute" or "block".
fn not_in_schema(kind: &str, name: &str, schema: &schema::Block) -> Diagnostic {
    let is_settable = |attribute: &Attribute| !matches!(attribute.presence, Presence::Computed | Presence::Unsupported);
    let settable_names: Vec<&str> =
        schema.attributes().iter().filter(|(_, attribute)| is_settable(attribute)).map(|(name, _)| &**name).collect();
    let hint = if settable_names.is_empty() {
        "nothing can be set here".to_owned()
    } else {
        format!("what can be set here: {}", settable_names.join(", "))
    };
    Diagnostic::error(format!("unknown {kind} `{}`", name.escape_debug())).hint(hint).suggest(name, settable_names)
}
