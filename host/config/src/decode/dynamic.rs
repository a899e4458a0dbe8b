//! Expands `dynamic` blocks, which generate one nested block for each element of a collection.

use bulkhead_model::schema::Nested;
use bulkhead_model::{Diagnostic, Str, Type, Value};

use super::Decoder;
use super::blocks::{DecodedBlocks, label_count};
use crate::limits::MAX_ELEMENTS;
use crate::syntax::{Block, Body, Expr, ExprKind};

const DYNAMIC_ARGUMENTS: [&str; 3] = ["for_each", "iterator", "labels"];

/// The parts of a `dynamic` block.
struct DynamicBlock<'a> {
    for_each: &'a Expr,
    iterator: Str,
    labels: &'a [Expr],
    content: &'a Body,
}

impl<'a> DynamicBlock<'a> {
    /// Reads the `body` of a `dynamic` block that generates blocks of `block_type`, which take `label_count` labels.
    fn read(block_type: &Str, body: &'a Body, label_count: usize) -> Result<Self, Diagnostic> {
        let error = |summary: &str| Diagnostic::error(summary).at(body.span());
        if let Some(extra) = body.arguments.iter().find(|argument| !DYNAMIC_ARGUMENTS.contains(&&*argument.name)) {
            return Err(Diagnostic::error(format!("there is no argument `{}` in a `dynamic` block", extra.name))
                .hint("it belongs in `content { … }`")
                .suggest(&extra.name, DYNAMIC_ARGUMENTS)
                .at(&extra.name_span));
        }
        let content = match body.blocks.as_slice() {
            [only] if &*only.name == "content" && only.labels.is_empty() => &only.body,
            _ => return Err(error("a `dynamic` block holds one `content` block, and no other")),
        };
        let for_each = body.argument("for_each").ok_or_else(|| error("`for_each` is required"))?;
        let iterator = match body.argument("iterator") {
            Some(expr) => read_iterator_name(expr)?,
            None => block_type.clone(),
        };
        let labels: &[Expr] = match body.argument("labels").map(|list| &list.kind) {
            None if label_count == 0 => &[],
            Some(_) if label_count == 0 => return Err(error(&format!("a `{block_type}` block takes no labels"))),
            Some(ExprKind::Tuple(labels)) if labels.len() == label_count => labels,
            _ => {
                let hint = format!("write it like `labels = [{iterator}.key]`");
                return Err(error(&format!("a `{block_type}` block takes one label")).hint(hint));
            }
        };
        Ok(Self { for_each, iterator, labels, content })
    }

    fn invalid_for_each(&self, problem: &str) -> Diagnostic {
        Diagnostic::error(format!("invalid `for_each`: {problem}")).at(self.for_each.span())
    }

    /// Returns the iterator's key and value for each block to generate, given the value of `for_each`.
    fn iterations(&self, collection: &Value) -> Result<Vec<(Value, Value)>, Diagnostic> {
        match collection.peel() {
            Value::Null(_) => Err(self.invalid_for_each("it is null").hint("an empty list makes no blocks")),
            // An unknown collection still gets one iteration, to find the mistakes in `content`.
            Value::Unknown(ty) if !ty.is_primitive() => Ok(vec![(Value::UNKNOWN, Value::UNKNOWN)]),
            Value::Set(_, elements) => Ok(elements.iter().map(|element| (element.clone(), element.clone())).collect()),
            Value::List(_, elements) | Value::Tuple(elements) => {
                let indexes = (0_i64..).map(Value::from);
                Ok(indexes.zip(elements.iter().cloned()).collect())
            }
            Value::Map(_, fields) | Value::Object(fields) => {
                Ok(fields.iter().map(|(key, value)| (Value::String(key.clone()), value.clone())).collect())
            }
            other => Err(self.invalid_for_each(&format!("a collection is required, but have {}", other.ty()))),
        }
    }
}

fn read_iterator_name(expr: &Expr) -> Result<Str, Diagnostic> {
    match expr.as_text() {
        Some(name) => Ok(name.into()),
        None => {
            let error = Diagnostic::error("`iterator` must be a single name").at(expr.span());
            Err(error.hint("write it like `iterator = rule`"))
        }
    }
}

impl Decoder<'_> {
    /// Decodes the blocks that a `dynamic` block generates, and adds them to `decoded`.
    pub(super) fn expand_dynamic_block(
        &mut self,
        block: &Block,
        nested: &Nested,
        decoded: &mut DecodedBlocks,
    ) -> Result<(), Diagnostic> {
        let body = block.body.with_json_blocks(|name| if name == "content" { Some(0) } else { None })?;
        let dynamic = DynamicBlock::read(block.effective_type(), &body, label_count(nested))?;
        let collection = self.evaluator.evaluate_decision(
            dynamic.for_each,
            self.scope,
            &self.iterators,
            "which blocks there are",
        )?;
        let iterations = dynamic.iterations(&collection)?;
        decoded.is_unknown |= collection.is_unknown();

        self.generated_block_count += iterations.len();
        if self.generated_block_count > MAX_ELEMENTS {
            let problem = format!("it exceeds the limit of {MAX_ELEMENTS} generated blocks in one object");
            return Err(dynamic.invalid_for_each(&problem));
        }

        let is_sensitive = collection.is_sensitive();
        let errors_before = self.errors.len();
        for (key, value) in iterations {
            let iterator_value = Value::object([("key", key), ("value", value)]).sensitive_if(is_sensitive);
            self.iterators.push((dynamic.iterator.clone(), iterator_value));
            let result = self.generate_block(&dynamic, nested, is_sensitive, decoded);
            self.iterators.pop();
            result?;
            // The next iteration would most likely repeat the same errors.
            if self.errors.len() > errors_before {
                break;
            }
        }
        Ok(())
    }

    /// Decodes the block for the iterator's current value.
    fn generate_block(
        &mut self,
        dynamic: &DynamicBlock,
        nested: &Nested,
        is_sensitive: bool,
        decoded: &mut DecodedBlocks,
    ) -> Result<(), Diagnostic> {
        let label = match dynamic.labels.first() {
            Some(expr) => Some(self.evaluate_label(expr, decoded)?),
            None => None,
        };
        self.decode_block(label, dynamic.content, nested, is_sensitive, decoded);
        Ok(())
    }

    fn evaluate_label(&self, expr: &Expr, decoded: &DecodedBlocks) -> Result<Str, Diagnostic> {
        let problem = match self.evaluate(expr)?.convert(&Type::String) {
            Ok(Value::String(label)) => return Ok(label),
            // The blocks are unknown as a whole, so this placeholder shows only in the paths of errors.
            Ok(label) if label.is_unknown() && decoded.is_unknown => return Ok("…".into()),
            Ok(label) if label.is_sensitive() => "a label cannot be sensitive",
            Ok(label) if label.is_unknown() => "a label must be known before apply",
            _ => "a label must be a string",
        };
        Err(Diagnostic::error(problem).at(expr.span()))
    }
}
