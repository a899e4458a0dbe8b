//! From a body and its schema to a value of the schema's type.

mod dynamic;

use std::collections::BTreeMap;

use bulkhead_model::schema::{Attribute, Block, Nested, Nesting, Presence};
use bulkhead_model::{Diagnostic, Diagnostics, Fields, Path, Span, Step, Str, Value};

use crate::syntax::{self, Argument, Kind};
use crate::{Body, Evaluator, Expr, Scope};

impl Evaluator {
    /// Evaluates `body` as an object of `schema`'s type. What it leaves out is null, or an empty
    /// collection of blocks. Whether that is allowed is for [`Block::validate`] to say.
    pub fn decode(&self, body: &Body, schema: &Block, scope: &dyn Scope) -> Result<Value, Diagnostics> {
        let (path, iterators, generated, errors) = Default::default();
        let mut decoder = Decoder { evaluator: self, scope, path, iterators, generated, errors };
        let value = decoder.body(body, schema);
        if decoder.errors.is_empty() { Ok(value) } else { Err(decoder.errors) }
    }
}

struct Decoder<'a> {
    evaluator: &'a Evaluator,
    scope: &'a dyn Scope,
    /// The way to the part at hand.
    path: Vec<Step>,
    /// Those of the `dynamic` blocks around, innermost last.
    iterators: Vec<(Str, Value)>,
    /// How many blocks they have made.
    generated: usize,
    errors: Diagnostics,
}

/// The nested blocks of one type, as far as they are decoded.
#[derive(Default)]
struct Made {
    /// Each with its label, if it takes one, and its header.
    blocks: Vec<(Option<Str>, Value, Span)>,
    /// Whether a `dynamic` block leaves their number open until apply.
    is_unknown: bool,
}

impl Decoder<'_> {
    fn body(&mut self, body: &Body, schema: &Block) -> Value {
        let labels = |name: &str| match schema.attributes().get(name) {
            Some(attribute) => attribute.nested.as_ref().filter(|nested| nested.is_block).map(label_count),
            None => (name == "dynamic").then_some(1),
        };
        let body = match body.with_blocks(labels) {
            Ok(body) => body,
            Err(error) => return self.fail(error, body.span()).unwrap_or_else(|| schema.empty()),
        };
        let mut fields: Fields = schema.attributes().iter().map(|(name, own)| (name.clone(), own.absent())).collect();
        for argument in &body.arguments {
            let value = self.within(Step::Attribute(argument.name.clone()), |this| this.argument(argument, schema));
            fields.extend(value.map(|value| (argument.name.clone(), value)));
        }
        let mut by_name: BTreeMap<&Str, Vec<&syntax::Block>> = BTreeMap::new();
        body.blocks.iter().for_each(|block| by_name.entry(block.made_type()).or_default().push(block));
        for (name, blocks) in by_name {
            let value = self.within(Step::Attribute(name.clone()), |this| this.blocks(name, &blocks, schema));
            fields.extend(value.map(|value| (name.clone(), value)));
        }
        Value::Object(fields.into())
    }

    fn argument(&mut self, Argument { name, name_span, value: expr }: &Argument, schema: &Block) -> Option<Value> {
        let Some(attribute) = schema.attributes().get(name) else {
            return self.fail(unknown("argument", name, schema), name_span);
        };
        if attribute.is_block() {
            let error = Diagnostic::error(format!("`{name}` is a block, not an argument"));
            return self.fail(error.hint(format!("write `{name} {{ … }}`, without `=`")), name_span);
        }
        let value = match self.evaluate(expr) {
            Ok(value) => self.complete(&value, Some(expr), attribute),
            Err(error) => return self.fail(error, expr.span()),
        };
        let mismatch = match value.convert(&attribute.ty) {
            Ok(value) => return Some(value),
            Err(mismatch) => mismatch,
        };
        let path: Path = self.path.iter().chain(mismatch.path.steps()).cloned().collect();
        let error = Diagnostic::error(format!("invalid value for `{path}`: {}", mismatch.problem));
        self.errors.push(error.path(path).at(expr.nearest(mismatch.path.steps()).span()));
        None
    }

    /// Gives the objects of a nested attribute a null for each attribute that they leave out.
    /// `written` is the expression for `value`, where it is written out.
    fn complete(&mut self, value: &Value, written: Option<&Expr>, attribute: &Attribute) -> Value {
        let Some(Nested { nesting, block, .. }) = &attribute.nested else { return value.clone() };
        if *nesting == Nesting::Single {
            return self.complete_object(value, written, block);
        }
        let parts = written.map(parts).unwrap_or_default();
        let objects = value.children().map(|(step, object)| {
            let step = if let Step::Attribute(key) = step { Step::Key(key) } else { step };
            let written = parts.get(&step).copied();
            self.within(step, |this| this.complete_object(object, written, block))
        });
        let completed = match (value.elements(), value.fields()) {
            (Some(_), _) => Value::tuple(objects),
            (_, Some(fields)) => Value::object(fields.keys().cloned().zip(objects)),
            _ => return value.clone(),
        };
        completed.sensitive_if(value.is_sensitive())
    }

    fn complete_object(&mut self, object: &Value, written: Option<&Expr>, schema: &Block) -> Value {
        if object.fields().is_none() {
            return object.clone();
        }
        // Conversion drops extra attributes. That suits an object from elsewhere, but one that is
        // written here can only be a mistake.
        if let Some(Kind::Object(entries)) = written.map(|expr| &expr.kind) {
            for (key, _) in entries {
                if let Some(name) = key.as_text().filter(|name| !schema.attributes().contains_key(*name)) {
                    let error = unknown("attribute", name, schema);
                    self.within(Step::Attribute(name.into()), |this| this.fail(error, key.span()));
                }
            }
        }
        let fields = schema.attributes().iter().map(|(name, attribute)| {
            let step = Step::Attribute(name.clone());
            let written = written.and_then(|expr| expr.part(&step));
            (name.clone(), self.within(step, |this| this.complete(object.field(name), written, attribute)))
        });
        Value::object(fields).sensitive_if(object.is_sensitive())
    }

    fn blocks(&mut self, name: &str, blocks: &[&syntax::Block], schema: &Block) -> Option<Value> {
        let first = blocks.first()?.body.span();
        let Some(attribute) = schema.attributes().get(name) else {
            return match name {
                "dynamic" => {
                    let error = Diagnostic::error("a `dynamic` block takes one label");
                    self.fail(error.hint("write `dynamic \"TYPE\" {`, with the type of the blocks to make"), first)
                }
                _ => self.fail(unknown("block", name, schema), first),
            };
        };
        let Some(nested) = attribute.nested.as_ref().filter(|nested| nested.is_block) else {
            let error = Diagnostic::error(format!("`{name}` is an argument, not a block"));
            return self.fail(error.hint(format!("write `{name} = …`")), first);
        };
        let mut made = Made::default();
        for block in blocks {
            if block.is_dynamic() {
                if let Err(error) = self.dynamic(block, nested, &mut made) {
                    return self.fail(error, block.body.span());
                }
            } else if block.labels.len() == label_count(nested) {
                self.make(block.labels.first().cloned(), &block.body, nested, false, &mut made);
            } else {
                let expected = ["no labels", "one label"][label_count(nested)];
                return self.fail(Diagnostic::error(format!("a `{name}` block takes {expected}")), block.body.span());
            }
        }
        let collected = match (nested.nesting, &made.blocks[..]) {
            _ if made.is_unknown => return Some(Value::Unknown(attribute.ty.clone())),
            (_, []) => return Some(attribute.absent()),
            (Nesting::Single, [(_, only, _)]) => return Some(only.clone()),
            (Nesting::Single, [_, (.., second), ..]) => {
                return self.fail(Diagnostic::error(format!("there can be only one `{name}` block")), second);
            }
            (Nesting::List | Nesting::Set, _) => Value::tuple(made.blocks.into_iter().map(|(_, object, _)| object)),
            (Nesting::Map, _) => {
                let mut entries = Fields::new();
                for (label, object, span) in made.blocks {
                    let key = label?;
                    if entries.insert(key.clone(), object).is_some() {
                        self.fail(Diagnostic::error(format!("there are two `{name}` blocks labelled {key:?}")), &span);
                    }
                }
                Value::Object(entries.into())
            }
        };
        match collected.convert(&attribute.ty) {
            Ok(value) => Some(value),
            Err(mismatch) => self.fail(Diagnostic::error(format!("invalid `{name}` blocks: {mismatch}")), first),
        }
    }

    /// Decodes one more nested block.
    fn make(&mut self, label: Option<Str>, body: &Body, nested: &Nested, is_sensitive: bool, made: &mut Made) {
        let object = match nested.nesting {
            Nesting::Single => self.body(body, &nested.block),
            _ => {
                let step = label.clone().map_or(Step::Index(made.blocks.len()), Step::Key);
                self.within(step, |this| this.body(body, &nested.block))
            }
        };
        made.blocks.push((label, object.sensitive_if(is_sensitive), body.span().clone()));
    }

    fn within<T>(&mut self, step: Step, decode: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(step);
        let decoded = decode(self);
        self.path.pop();
        decoded
    }

    fn evaluate(&self, expr: &Expr) -> Result<Value, Diagnostic> {
        self.evaluator.evaluate_inside(expr, self.scope, &self.iterators)
    }

    /// Keeps an error, at `span` unless it has a place of its own.
    fn fail(&mut self, error: Diagnostic, span: &Span) -> Option<Value> {
        let error = if error.span.is_some() { error } else { error.at(span) };
        self.errors.push(error.path(self.path.iter().cloned().collect()));
        None
    }
}

fn label_count(nested: &Nested) -> usize {
    usize::from(nested.nesting == Nesting::Map)
}

/// The elements or entries that an expression writes out, by the step to each.
fn parts(expr: &Expr) -> BTreeMap<Step, &Expr> {
    match &expr.kind {
        Kind::Tuple(elements) => (0..).map(Step::Index).zip(elements).collect(),
        Kind::Object(entries) => {
            entries.iter().filter_map(|(key, value)| Some((Step::Key(key.as_text()?.into()), value))).collect()
        }
        _ => BTreeMap::new(),
    }
}

fn unknown(kind: &str, name: &str, schema: &Block) -> Diagnostic {
    let settable = |own: &Attribute| !matches!(own.presence, Presence::Computed | Presence::Unsupported);
    let names: Vec<&str> =
        schema.attributes().iter().filter(|(_, own)| settable(own)).map(|(name, _)| &**name).collect();
    let hint = match names.len() {
        0 => "nothing can be set here".to_owned(),
        _ => format!("what can be set here: {}", names.join(", ")),
    };
    Diagnostic::error(format!("unknown {kind} `{}`", name.escape_debug())).hint(hint).suggest(name, names)
}
