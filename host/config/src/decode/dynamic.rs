//! `dynamic` blocks: one nested block for each element of a collection.

use bulkhead_model::schema::Nested;
use bulkhead_model::{Diagnostic, Str, Type, Value};

use super::{Decoder, Made, label_count};
use crate::syntax::{self, Kind};
use crate::{Body, Expr, limits};

/// The parts of a `dynamic` block.
struct Dynamic<'a> {
    for_each: &'a Expr,
    iterator: Str,
    labels: &'a [Expr],
    content: &'a Body,
}

impl<'a> Dynamic<'a> {
    fn read(block: &syntax::Block, body: &'a Body, labels: usize) -> Result<Self, Diagnostic> {
        let error = |summary: &str| Diagnostic::error(summary).at(body.span());
        const ARGUMENTS: [&str; 3] = ["for_each", "iterator", "labels"];
        if let Some(other) = body.arguments.iter().find(|argument| !ARGUMENTS.contains(&&*argument.name)) {
            let error = error(&format!("there is no argument `{}` in a `dynamic` block", other.name));
            return Err(error
                .hint("it belongs in `content { … }`")
                .suggest(&other.name, ARGUMENTS)
                .at(&other.name_span));
        }
        let content = match &body.blocks[..] {
            [only] if &*only.name == "content" && only.labels.is_empty() => &only.body,
            _ => return Err(error("a `dynamic` block holds one `content` block, and no other")),
        };
        let for_each = body.argument("for_each").ok_or_else(|| error("`for_each` is required"))?;
        let iterator = match body.argument("iterator") {
            None => block.made_type().clone(),
            Some(name) => name
                .as_text()
                .ok_or_else(|| {
                    error("`iterator` must be a single name").hint("write it like `iterator = rule`").at(name.span())
                })?
                .into(),
        };
        let labels = match body.argument("labels").map(|list| &list.kind) {
            None if labels == 0 => &[][..],
            Some(Kind::Tuple(entries)) if labels > 0 && entries.len() == labels => entries,
            _ if labels == 0 => return Err(error(&format!("a `{}` block takes no labels", block.made_type()))),
            _ => {
                let error = error(&format!("a `{}` block takes one label", block.made_type()));
                return Err(error.hint(format!("write it like `labels = [{iterator}.key]`")));
            }
        };
        Ok(Self { for_each, iterator, labels, content })
    }
}

impl Decoder<'_> {
    /// Adds the blocks that `block` stands for.
    pub(super) fn dynamic(
        &mut self,
        block: &syntax::Block,
        nested: &Nested,
        made: &mut Made,
    ) -> Result<(), Diagnostic> {
        let body = block.body.with_blocks(|name| (name == "content").then_some(0))?;
        let dynamic = Dynamic::read(block, &body, label_count(nested))?;
        let invalid =
            |problem: &str| Diagnostic::error(format!("invalid `for_each`: {problem}")).at(dynamic.for_each.span());
        let collection = self.evaluate(dynamic.for_each)?;
        let rounds: Vec<(Value, Value)> = match collection.peel() {
            Value::Null(_) => return Err(invalid("it is null").hint("an empty list makes no blocks")),
            // One round all the same, to find the mistakes in `content`.
            Value::Unknown(ty) if !ty.is_primitive() => vec![(Value::UNKNOWN, Value::UNKNOWN)],
            Value::Set(_, values) => values.iter().map(|value| (value.clone(), value.clone())).collect(),
            Value::List(_, values) | Value::Tuple(values) => {
                (0_i64..).map(Value::from).zip(values.iter().cloned()).collect()
            }
            Value::Map(_, fields) | Value::Object(fields) => {
                fields.iter().map(|(key, value)| (Value::String(key.clone()), value.clone())).collect()
            }
            other => return Err(invalid(&format!("a collection is required, but have {}", other.ty()))),
        };
        made.is_unknown |= collection.is_unknown();
        self.generated += rounds.len();
        if self.generated > limits::ELEMENTS {
            return Err(invalid(&format!("it passes the limit of {} blocks made for one object", limits::ELEMENTS)));
        }
        let (is_sensitive, errors) = (collection.is_sensitive(), self.errors.len());
        for (key, value) in rounds {
            let element = Value::object([("key", key), ("value", value)]).sensitive_if(is_sensitive);
            self.iterators.push((dynamic.iterator.clone(), element));
            let outcome = dynamic.labels.first().map(|label| self.label(label, made)).transpose();
            let outcome = outcome.map(|label| self.make(label, dynamic.content, nested, is_sensitive, made));
            self.iterators.pop();
            outcome?;
            // The next round would most likely repeat them.
            if self.errors.len() > errors {
                break;
            }
        }
        Ok(())
    }

    fn label(&self, expr: &Expr, made: &Made) -> Result<Str, Diagnostic> {
        let problem = match self.evaluate(expr)?.convert(&Type::String) {
            Ok(Value::String(label)) => return Ok(label),
            Ok(label) if label.is_unknown() && made.is_unknown => return Ok("…".into()),
            Ok(label) if label.is_sensitive() => "a label cannot be sensitive",
            Ok(label) if label.is_unknown() => "a label must be known before apply",
            _ => "a label must be a string",
        };
        Err(Diagnostic::error(problem).at(expr.span()))
    }
}
