//! Prints nested blocks as they are written in a configuration, rather than as the lists, sets and maps that hold them.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_model::schema::{Nested, Nesting};
use bulkhead_model::{Step, Value};

use super::NamedChange;
use super::context::Context;
use super::printer::Printer;
use super::syntax::Sign;
use crate::render::text::{name, quoted};

/// One nested block before and after a change.
struct BlockChange<'a> {
    /// The step from the collection to this block. It is `None` for a single block, and for a block that a set had
    /// before.
    step: Option<Step>,
    before: Option<&'a Value>,
    after: Option<&'a Value>,
}

impl<'a> Context<'a> {
    /// Returns the schema of `field`, if that field holds nested blocks that can be printed as such. Blocks that are
    /// sensitive or unknown have no attributes to show, so they are printed as a value.
    pub(super) fn nested_block_schema(&self, field: NamedChange) -> Option<&'a Nested> {
        let nested = self.schema?.attributes().get(field.name)?.nested.as_ref()?;
        if !nested.is_block {
            return None;
        }
        let is_opaque = |side: Option<&Value>| side.is_some_and(|value| has_opaque_block(value, nested.nesting));
        if is_opaque(field.before) || is_opaque(field.after) { None } else { Some(nested) }
    }

    /// Returns the context of the block that `step` leads to, given that of the field which holds all such blocks.
    fn block(&self, step: Option<&Step>, nested: &'a Nested) -> Self {
        let mut replace_paths = Vec::new();
        for path in &self.replace_paths {
            match (path.split_first(), step) {
                (Some((first, rest)), Some(step)) if first == step => replace_paths.push(rest),
                // The path leads to another block.
                (Some(_), Some(_)) => {}
                _ => replace_paths.push(*path),
            }
        }
        Self { replace_paths, schema: Some(&nested.block), ..self.clone() }
    }
}

/// Returns whether the blocks in `value` are sensitive or unknown, either all together or any one of them.
fn has_opaque_block(value: &Value, nesting: Nesting) -> bool {
    let is_opaque = |value: &Value| value.is_sensitive() || value.is_unknown();
    is_opaque(value) || (nesting != Nesting::Single && value.children().any(|(_, block)| is_opaque(block)))
}

impl Printer {
    /// Prints the blocks in `field` that change, and returns the number of those that do not.
    pub(super) fn print_nested_blocks(&mut self, parent: &Context, field: NamedChange, nested: &Nested) -> usize {
        let field_context = parent.field(field.name, 0);
        let mut unchanged = 0;
        for BlockChange { step, before, after } in match_blocks(nested.nesting, field.before, field.after) {
            let sign = match (before, after) {
                (Some(before), Some(after)) if before.same(after) => {
                    unchanged += 1;
                    continue;
                }
                (Some(_), Some(_)) => Sign::Update,
                (Some(_), None) => Sign::Remove,
                (None, _) => Sign::Add,
            };
            let context = field_context.block(step.as_ref(), nested);
            let label = if let Some(Step::Key(label)) = &step { format!(" {}", quoted(label)) } else { String::new() };
            let opening_line = format!("{}{label} {{{}", name(field.name), context.comment_for_value_itself());
            self.print_block(&context, sign, &opening_line, before, after);
        }
        unchanged
    }
}

/// Pairs each old block with the new block that it becomes. Blocks of a list are matched by position, those of a map by
/// label, and those of a set only if they are equal.
fn match_blocks<'a>(nesting: Nesting, before: Option<&'a Value>, after: Option<&'a Value>) -> Vec<BlockChange<'a>> {
    match nesting {
        Nesting::Single => vec![BlockChange { step: None, before, after }],
        Nesting::List | Nesting::Map => match_by_step(&blocks_in(before), &blocks_in(after)),
        Nesting::Set => match_by_value(blocks_in(before), blocks_in(after)),
    }
}

type Blocks<'a> = BTreeMap<Step, &'a Value>;

fn blocks_in(collection: Option<&Value>) -> Blocks<'_> {
    match collection {
        Some(collection) => collection.children().collect(),
        None => Blocks::new(),
    }
}

fn match_by_step<'a>(before: &Blocks<'a>, after: &Blocks<'a>) -> Vec<BlockChange<'a>> {
    let steps: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let mut changes = Vec::new();
    for step in steps {
        changes.push(BlockChange {
            step: Some(step.clone()),
            before: before.get(step).copied(),
            after: after.get(step).copied(),
        });
    }
    changes
}

fn match_by_value<'a>(before: Blocks<'a>, after: Blocks<'a>) -> Vec<BlockChange<'a>> {
    let old_blocks: BTreeSet<_> = before.values().copied().collect();
    let new_blocks: BTreeSet<_> = after.values().copied().collect();
    let mut changes = Vec::new();
    for block in before.into_values() {
        changes.push(BlockChange { step: None, before: Some(block), after: new_blocks.get(block).copied() });
    }
    for (step, block) in after {
        if !old_blocks.contains(block) {
            changes.push(BlockChange { step: Some(step), before: None, after: Some(block) });
        }
    }
    changes
}
