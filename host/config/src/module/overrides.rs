//! Merges override files into the others, before any block is read as a declaration.

use std::collections::{HashMap, HashSet};

use bulkhead_model::{Diagnostic, Str};

use super::reader::Errors;
use crate::syntax::{Block, Kind};
use crate::{Body, Expr};

/// What makes two blocks the same one: the type, the labels, and a provider's alias.
type Identity = (Str, Vec<Str>, Option<Str>);

/// Applies the blocks of one override `file` to `base`, which holds those of all other files.
pub(super) fn apply(base: &mut Body, file: Body, errors: &mut Errors) {
    let mut blocks: HashMap<Identity, usize> = base.blocks.iter().map(identity).zip(0..).collect();
    let mut locals = HashMap::new();
    for (outer, block) in base.blocks.iter().enumerate().filter(|(_, block)| &*block.name == "locals") {
        locals.extend(block.body.arguments.iter().zip(0..).map(|(local, inner)| (local.name.clone(), (outer, inner))));
    }
    // Whatever is out of place is kept, for the reader of declarations to report.
    base.arguments.extend(file.arguments);
    for mut block in file.blocks {
        let id = identity(&block);
        match (&*id.0, blocks.get(&id)) {
            ("terraform", _) => {
                base.blocks.iter_mut().filter(|it| it.name == id.0).for_each(|it| give_way(&mut it.body, &block.body));
            }
            ("locals", _) => {
                for local in block.body.arguments.drain(..) {
                    match locals.get(&local.name) {
                        Some(&(outer, inner)) => base.blocks[outer].body.arguments[inner] = local,
                        None => errors.add(|| no_base(&format!("`local.{}`", local.name)).at(&local.name_span)),
                    }
                }
            }
            ("moved" | "removed" | "import", _) => {
                errors.add(|| not_here(&format!("a `{}` block", id.0)).at(block.body.span()));
                continue;
            }
            ("resource" | "data" | "variable" | "output" | "module" | "provider", Some(&index)) => {
                errors.keep(merge(&mut base.blocks[index].body, block.body, &id.0));
                continue;
            }
            // A provider's default configuration exists without a block.
            ("provider", None) if id.2.is_none() => drop(blocks.insert(id, base.blocks.len())),
            ("resource" | "data" | "variable" | "output" | "module" | "provider", None) => {
                let name = [&id.1[..], id.2.as_slice()].concat().join(".");
                errors.add(|| no_base(&format!("{} `{name}`", id.0)).at(block.body.span()));
                continue;
            }
            _ => {}
        }
        base.blocks.push(block);
    }
}

fn identity(block: &Block) -> Identity {
    let alias = block.body.argument("alias").filter(|_| &*block.name == "provider");
    (block.name.clone(), block.labels.clone(), alias.and_then(Expr::as_text).map(Into::into))
}

/// An argument replaces the one of its name, and a nested block all those of its type.
fn merge(base: &mut Body, mut over: Body, kind: &str) -> Result<(), Diagnostic> {
    let is_empty_list = |expr: &Expr| matches!(&expr.kind, Kind::Tuple(entries) if entries.is_empty());
    // As in Terraform, an empty list here is the same as none, so it takes nothing away.
    let list = if kind == "lifecycle" { "ignore_changes" } else { "depends_on" };
    over.arguments.retain(|argument| &*argument.name != list || !is_empty_list(&argument.value));
    if let Some(entries) = over.argument("depends_on") {
        return Err(not_here("`depends_on`").at(entries.span()));
    }
    let is_check = |block: &&Block| matches!(&*block.name, "validation" | "precondition" | "postcondition");
    if let Some(block) =
        over.blocks.iter().find(is_check).filter(|_| ["variable", "output", "lifecycle"].contains(&kind))
    {
        return Err(not_here(&format!("a `{}` block", block.name)).at(block.body.span()));
    }
    for mut block in over.blocks.extract_if(.., |block| &*block.name == "lifecycle") {
        let earlier = base.blocks.extract_if(.., |it| it.name == block.name).next();
        let mut merged = earlier.map_or_else(|| Body::empty(block.body.span().clone()), |it| it.body);
        merge(&mut merged, block.body, "lifecycle")?;
        block.body = merged;
        base.blocks.push(block);
    }
    let arguments = over.arguments.iter().map(|argument| &argument.name);
    let names: HashSet<&Str> = arguments.chain(over.blocks.iter().map(Block::made_type)).collect();
    base.arguments.retain(|argument| !names.contains(&argument.name));
    base.blocks.retain(|block| !names.contains(block.made_type()));
    base.arguments.extend(over.arguments);
    base.blocks.extend(over.blocks);
    Ok(())
}

/// Takes from a `terraform` block what the overriding one sets.
fn give_way(base: &mut Body, over: &Body) {
    let keeps_state = |block: &Block| matches!(&*block.name, "backend" | "cloud");
    let lists_providers = |block: &Block| &*block.name == "required_providers";
    if over.blocks.iter().any(keeps_state) {
        base.blocks.retain(|block| !keeps_state(block));
    }
    for theirs in over.blocks.iter().filter(|block| lists_providers(block)) {
        for ours in base.blocks.iter_mut().filter(|block| lists_providers(block)) {
            ours.body.arguments.retain(|entry| theirs.body.argument(&entry.name).is_none());
        }
    }
}

fn no_base(what: &str) -> Diagnostic {
    Diagnostic::error(format!("there is no {what} to override"))
        .hint("declare it in a file that is not an override file")
}

fn not_here(what: &str) -> Diagnostic {
    Diagnostic::error(format!("{what} cannot stand in an override file")).hint("move it to another file")
}
