//! Decodes the nested blocks of a body, and collects those of one type into one value.

use bulkhead_model::schema::{self, Attribute, Nested, Nesting};
use bulkhead_model::{Diagnostic, Fields, Span, Step, Str, Value};

use super::{Decoder, not_in_schema};
use crate::syntax::{Block, Body};

/// The nested blocks of one type that have been decoded so far.
#[derive(Default)]
pub(super) struct DecodedBlocks {
    blocks: Vec<DecodedBlock>,
    /// Whether a `dynamic` block leaves the number of blocks unknown until apply.
    pub(super) is_unknown: bool,
}

struct DecodedBlock {
    /// The block's label, which it has only if the blocks form a map.
    label: Option<Str>,
    object: Value,
    header: Span,
}

impl Decoder<'_> {
    /// Returns the value of the attribute `name`, given all the `blocks` of that type, or `None` after recording an
    /// error.
    pub(super) fn decode_blocks(&mut self, name: &str, blocks: &[&Block], schema: &schema::Block) -> Option<Value> {
        let first_header = blocks.first()?.body.span();
        let Some(attribute) = schema.attributes().get(name) else {
            return self.fail(unknown_block_type(name, schema), first_header);
        };
        let Some(nested) = attribute.as_blocks() else {
            let error = Diagnostic::error(format!("`{name}` is an argument, not a block"));
            return self.fail(error.hint(format!("write `{name} = …`")), first_header);
        };

        let mut decoded = DecodedBlocks::default();
        for block in blocks {
            if block.is_dynamic() {
                if let Err(error) = self.expand_dynamic_block(block, nested, &mut decoded) {
                    return self.fail(error, block.body.span());
                }
            } else if block.labels.len() == label_count(nested) {
                self.decode_block(block.labels.first().cloned(), &block.body, nested, false, &mut decoded);
            } else {
                let expected = if label_count(nested) == 0 { "no labels" } else { "one label" };
                return self.fail(Diagnostic::error(format!("a `{name}` block takes {expected}")), block.body.span());
            }
        }
        if decoded.is_unknown {
            return Some(Value::Unknown(attribute.ty.clone()));
        }

        let collection = match (nested.nesting, decoded.blocks.as_slice()) {
            (_, []) => return Some(attribute.absent()),
            (Nesting::Single, [only]) => return Some(only.object.clone()),
            (Nesting::Single, [_, second, ..]) => {
                return self.fail(Diagnostic::error(format!("there can be only one `{name}` block")), &second.header);
            }
            (Nesting::List | Nesting::Set, _) => Value::tuple(decoded.blocks.into_iter().map(|block| block.object)),
            (Nesting::Map, _) => self.collect_by_label(name, decoded.blocks)?,
        };
        match collection.convert(&attribute.ty) {
            Ok(value) => Some(value),
            Err(mismatch) => self.fail(Diagnostic::error(format!("invalid `{name}` blocks: {mismatch}")), first_header),
        }
    }

    /// Decodes one nested block, and adds it to `decoded`.
    pub(super) fn decode_block(
        &mut self,
        label: Option<Str>,
        body: &Body,
        nested: &Nested,
        is_sensitive: bool,
        decoded: &mut DecodedBlocks,
    ) {
        let object = if nested.nesting == Nesting::Single {
            self.decode_body(body, &nested.block)
        } else {
            let step = match &label {
                Some(label) => Step::Key(label.clone()),
                None => Step::Index(decoded.blocks.len()),
            };
            self.with_step(step, |this| this.decode_body(body, &nested.block))
        };
        let object = object.sensitive_if(is_sensitive);
        decoded.blocks.push(DecodedBlock { label, object, header: body.span().clone() });
    }

    /// Returns an object with each block under its label, and reports the labels that are repeated.
    fn collect_by_label(&mut self, name: &str, blocks: Vec<DecodedBlock>) -> Option<Value> {
        let mut entries = Fields::new();
        for block in blocks {
            let label = block.label?;
            if entries.insert(label.clone(), block.object).is_some() {
                let error = Diagnostic::error(format!("there are two `{name}` blocks labelled {label:?}"));
                self.report(error, &block.header);
            }
        }
        Some(Value::Object(entries.into()))
    }
}

/// Returns the nested schema of an attribute that is written as blocks, or `None` if it is written as an argument.
pub(super) fn block_schema(attribute: &Attribute) -> Option<&Nested> {
    attribute.nested.as_ref().filter(|nested| nested.is_block)
}

/// Returns the number of labels that each block takes: one if the blocks form a map, and otherwise none.
pub(super) fn label_count(nested: &Nested) -> usize {
    usize::from(nested.nesting == Nesting::Map)
}

fn unknown_block_type(name: &str, schema: &schema::Block) -> Diagnostic {
    // A `dynamic` block with one label is known by that label, so a block that is still named `dynamic` has the wrong
    // number of labels.
    if name == "dynamic" {
        return Diagnostic::error("a `dynamic` block takes one label")
            .hint("write `dynamic \"TYPE\" {`, with the type of the blocks to make");
    }
    not_in_schema("block", name, schema)
}
