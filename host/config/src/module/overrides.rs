//! Merges override files into the other files, before any block is read as a declaration.
//!
//! The *base* is the body that is being overridden.

use std::collections::{HashMap, HashSet};

use bulkhead_model::{Diagnostic, Str};

use crate::errors::ErrorCollector;
use crate::syntax::{Block, Body, Expr, ExprKind};

/// The parts of a top-level block that an override must repeat to be merged into it.
#[derive(PartialEq, Eq, Hash)]
struct BlockKey {
    block_type: Str,
    labels: Vec<Str>,
    /// The `alias` of a `provider` block.
    alias: Option<Str>,
}

impl BlockKey {
    fn of(block: &Block) -> Self {
        let alias = match &*block.name {
            "provider" => block.body.argument("alias").and_then(Expr::as_text).map(Str::from),
            _ => None,
        };
        Self { block_type: block.name.clone(), labels: block.labels.clone(), alias }
    }

    /// Describes the block for an error, as in "resource `local_file.page`".
    fn describe(&self) -> String {
        let name = [self.labels.as_slice(), self.alias.as_slice()].concat().join(".");
        format!("{} `{name}`", self.block_type)
    }
}

/// The position of a local value in the base.
struct LocalPosition {
    block_index: usize,
    argument_index: usize,
}

/// Applies the blocks of one override `file` to `base`, which holds those of all other files.
///
/// Whatever does not belong at the top level is added to `base` too, so that reading the declarations reports it.
pub(super) fn apply_file(base: &mut Body, file: Body, errors: &mut ErrorCollector) {
    let mut block_indexes: HashMap<BlockKey, usize> =
        base.blocks.iter().enumerate().map(|(index, block)| (BlockKey::of(block), index)).collect();
    let local_positions = local_positions(base);

    base.arguments.extend(file.arguments);
    for mut block in file.blocks {
        let key = BlockKey::of(&block);
        match &*key.block_type {
            "terraform" => {
                for base_block in &mut base.blocks {
                    if base_block.name == block.name {
                        remove_overridden_settings(&mut base_block.body, &block.body);
                    }
                }
                base.blocks.push(block);
            }
            "locals" => {
                move_locals_into_base(base, &mut block.body, &local_positions, errors);
                base.blocks.push(block);
            }
            "moved" | "removed" | "import" => {
                errors.add(|| not_allowed(&format!("a `{}` block", block.name)).at(block.body.span()));
            }
            "resource" | "data" | "variable" | "output" | "module" | "provider" => {
                // A provider's default configuration exists even without a block, so it can always be overridden.
                let is_default_provider = &*key.block_type == "provider" && key.alias.is_none();
                if let Some(&index) = block_indexes.get(&key) {
                    errors.record(merge_body(&mut base.blocks[index].body, block.body, &key.block_type));
                } else if is_default_provider {
                    block_indexes.insert(key, base.blocks.len());
                    base.blocks.push(block);
                } else {
                    errors.add(|| nothing_to_override(&key.describe()).at(block.body.span()));
                }
            }
            _ => base.blocks.push(block),
        }
    }
}

fn local_positions(base: &Body) -> HashMap<Str, LocalPosition> {
    let mut positions = HashMap::new();
    for (block_index, block) in base.blocks.iter().enumerate() {
        if &*block.name == "locals" {
            for (argument_index, local) in block.body.arguments.iter().enumerate() {
                positions.insert(local.name.clone(), LocalPosition { block_index, argument_index });
            }
        }
    }
    positions
}

/// Takes the arguments out of an overriding `locals` block, and puts each in place of the base's local of that name.
fn move_locals_into_base(
    base: &mut Body,
    overriding: &mut Body,
    positions: &HashMap<Str, LocalPosition>,
    errors: &mut ErrorCollector,
) {
    for local in overriding.arguments.drain(..) {
        match positions.get(&local.name) {
            Some(position) => base.blocks[position.block_index].body.arguments[position.argument_index] = local,
            None => errors.add(|| nothing_to_override(&format!("`local.{}`", local.name)).at(&local.name_span)),
        }
    }
}

/// Merges the bodies of two blocks of `block_type`. An argument replaces the base's argument of the same name, and a
/// nested block replaces all of the base's blocks of the same type. The exception is `lifecycle`, which is itself
/// merged.
fn merge_body(base: &mut Body, mut overriding: Body, block_type: &str) -> Result<(), Diagnostic> {
    // As in Terraform, an empty list in this argument is the same as leaving it out, so it takes nothing away.
    let list_argument = if block_type == "lifecycle" { "ignore_changes" } else { "depends_on" };
    overriding.arguments.retain(|argument| &*argument.name != list_argument || !is_empty_list(&argument.value));
    check_overridable(&overriding, block_type)?;

    for mut lifecycle in overriding.blocks.extract_if(.., |block| &*block.name == "lifecycle") {
        let mut merged = match base.blocks.iter().position(|block| block.name == lifecycle.name) {
            Some(index) => base.blocks.remove(index).body,
            None => Body::empty(lifecycle.body.span().clone()),
        };
        merge_body(&mut merged, lifecycle.body, "lifecycle")?;
        lifecycle.body = merged;
        base.blocks.push(lifecycle);
    }

    let argument_names = overriding.arguments.iter().map(|argument| &argument.name);
    let block_types = overriding.blocks.iter().map(Block::effective_type);
    let overridden: HashSet<&Str> = argument_names.chain(block_types).collect();
    base.arguments.retain(|argument| !overridden.contains(&argument.name));
    base.blocks.retain(|block| !overridden.contains(block.effective_type()));
    base.arguments.extend(overriding.arguments);
    base.blocks.extend(overriding.blocks);
    Ok(())
}

fn is_empty_list(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Tuple(entries) if entries.is_empty())
}

/// Refuses `depends_on` and custom conditions, which an override cannot set.
fn check_overridable(overriding: &Body, block_type: &str) -> Result<(), Diagnostic> {
    if let Some(depends_on) = overriding.argument("depends_on") {
        return Err(not_allowed("`depends_on`").at(depends_on.span()));
    }
    let is_condition = |block: &&Block| matches!(&*block.name, "validation" | "precondition" | "postcondition");
    if matches!(block_type, "variable" | "output" | "lifecycle")
        && let Some(condition) = overriding.blocks.iter().find(is_condition)
    {
        return Err(not_allowed(&format!("a `{}` block", condition.name)).at(condition.body.span()));
    }
    Ok(())
}

/// Removes from a `terraform` block of the base every setting that the overriding `terraform` block sets.
fn remove_overridden_settings(base: &mut Body, overriding: &Body) {
    let is_backend = |block: &Block| matches!(&*block.name, "backend" | "cloud");
    if overriding.blocks.iter().any(is_backend) {
        base.blocks.retain(|block| !is_backend(block));
    }
    for overriding_providers in overriding.blocks.iter().filter(|block| &*block.name == "required_providers") {
        for base_providers in base.blocks.iter_mut().filter(|block| &*block.name == "required_providers") {
            base_providers.body.arguments.retain(|entry| overriding_providers.body.argument(&entry.name).is_none());
        }
    }
}

fn nothing_to_override(subject: &str) -> Diagnostic {
    Diagnostic::error(format!("there is no {subject} to override"))
        .hint("declare it in a file that is not an override file")
}

fn not_allowed(subject: &str) -> Diagnostic {
    Diagnostic::error(format!("{subject} is not allowed in an override file")).hint("move it to another file")
}
