//! The blocks that say how the state relates to the configuration: `moved`, `removed` and `import`.

use bulkhead_model::{Diagnostic, InstanceAddr, InstanceKey, Mode, ModuleAddr, Span, Target};

use super::reader::{BodyReader, expect_labels};
use super::{Address, Module, ProviderRef, Repetition};
use crate::errors::{ErrorCollector, unsupported};
use crate::reference::ReferenceUse;
use crate::syntax::{Block, Expr};

/// A `moved` block. Its addresses are relative to the module that has the block, and are either both resources or
/// both modules.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Moved {
    /// The old address.
    pub from: Target,
    /// The new address.
    pub to: Target,
    /// The location of the block's header.
    pub span: Span,
}

/// A `removed` block.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Removed {
    /// The resource or module that was removed. Its address has no keys, and is relative to the module that has the
    /// block.
    pub from: Target,
    /// Whether the objects are deleted, rather than only removed from the state.
    pub destroy: bool,
    /// The location of the block's header.
    pub span: Span,
}

/// An `import` block.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Import {
    /// The instance to import into, whose keys may be expressions.
    pub to: Address,
    /// The `resource` block that [`Self::to`] is an instance of. The keys in this address are only placeholders.
    pub block: InstanceAddr,
    /// The expression for the object's ID.
    pub id: Expr,
    /// The block's `for_each`.
    pub repetition: Repetition,
    /// The block's `provider` argument, which must be the same as the resource's.
    pub provider: Option<ProviderRef>,
    /// The location of the block's header.
    pub span: Span,
}

impl Import {
    /// Returns every reference in the block.
    pub fn references(&self) -> Vec<ReferenceUse<'_>> {
        let mut mentions = self.repetition.references();
        mentions.extend(self.instance_expressions().flat_map(Expr::references));
        mentions
    }

    /// Returns the expressions that are evaluated once for each instance of the block.
    pub(super) fn instance_expressions(&self) -> impl Iterator<Item = &Expr> {
        self.to.keys().chain([&self.id])
    }
}

impl Module {
    pub(super) fn read_moved(&mut self, block: Block, errors: &mut ErrorCollector) -> Result<(), Diagnostic> {
        expect_labels(&block, [])?;
        let span = block.body.span().clone();
        let mut reader = BodyReader::new(block.body, errors);
        let from = reader.take_required("from");
        let to = reader.take_required("to");
        reader.finish("in a `moved` block");

        let (Some(from), Some(to)) = (from, to) else { return Ok(()) };
        let from = read_target(&from)?;
        let to = read_target(&to)?;
        check_move(&from, &to, &span)?;
        self.moved.push(Moved { from, to, span });
        Ok(())
    }

    pub(super) fn read_removed(&mut self, block: Block, errors: &mut ErrorCollector) -> Result<(), Diagnostic> {
        expect_labels(&block, [])?;
        let span = block.body.span().clone();
        let mut reader = BodyReader::new(block.body, errors);
        reader.reject_unsupported(&["provisioner", "connection"]);
        // If the block does not say, OpenTofu forgets the objects and Terraform deletes them. Bulkhead forgets them,
        // because that can be undone.
        let mut destroy = false;
        if let Some(lifecycle) = reader.take_single_block("lifecycle")? {
            let mut lifecycle_reader = BodyReader::new(lifecycle.body, reader.errors);
            destroy = lifecycle_reader.take_bool("destroy").unwrap_or(false);
            lifecycle_reader.finish("in the `lifecycle` of a `removed` block");
        }
        let from = reader.take_required("from");
        reader.finish("in a `removed` block");

        let Some(from) = from else { return Ok(()) };
        let from = read_target(&from)?;
        let is_whole_block = match &from {
            Target::Module(module) => has_no_keys(module),
            Target::Resource(addr) => {
                has_no_keys(&addr.module) && addr.key == InstanceKey::Single && addr.resource.mode != Mode::Data
            }
        };
        if !is_whole_block {
            return Err(Diagnostic::error("`from` must be a whole resource or module, with no keys").at(&span));
        }
        self.removed.push(Removed { from, destroy, span });
        Ok(())
    }

    pub(super) fn read_import(&mut self, block: Block, errors: &mut ErrorCollector) -> Result<(), Diagnostic> {
        expect_labels(&block, [])?;
        let span = block.body.span().clone();
        let mut reader = BodyReader::new(block.body, errors);
        reader.reject_unsupported(&["identity"]);
        let repetition = match reader.take_optional("for_each") {
            Some(expr) => Repetition::ForEach(expr),
            None => Repetition::Single,
        };
        let provider = match reader.take_optional("provider") {
            Some(expr) => Some(ProviderRef::read(&expr)?),
            None => None,
        };
        let to = reader.take_required("to");
        let id = reader.take_required("id");
        reader.finish("in an `import` block");

        let (Some(to), Some(id)) = (to, id) else { return Ok(()) };
        let to = Address::read(&to, "module.web.local_file.page[0]")?;
        let (resource_block, attribute_steps) = to.resource_ignoring_keys()?;
        if !attribute_steps.is_empty() || resource_block.resource.mode != Mode::Managed {
            return Err(Diagnostic::error("`to` must be an instance of a `resource` block").at(to.span()));
        }
        self.imports.push(Import { to, block: resource_block, id, repetition, provider, span });
        Ok(())
    }
}

/// Returns whether no module on the way to `module` is given an instance key.
pub(crate) fn has_no_keys(module: &ModuleAddr) -> bool {
    module.0.iter().all(|(_, key)| *key == InstanceKey::Single)
}

fn read_target(expr: &Expr) -> Result<Target, Diagnostic> {
    Address::read(expr, "module.web.local_file.page")?.constant_target()
}

/// Checks that `from` and `to` are different addresses of the same kind of thing.
fn check_move(from: &Target, to: &Target, span: &Span) -> Result<(), Diagnostic> {
    let error = |summary: &str| Diagnostic::error(summary).at(span);
    if from == to {
        return Err(error("`from` and `to` are the same"));
    }
    match (from, to) {
        (Target::Resource(from), Target::Resource(to)) if from.resource.mode != to.resource.mode => {
            Err(error("a resource cannot become a data source, or the other way round"))
        }
        (Target::Resource(from), Target::Resource(to)) if from.resource.type_name != to.resource.type_name => {
            Err(unsupported("a move to another resource type", span))
        }
        (Target::Resource(_), Target::Resource(_)) | (Target::Module(_), Target::Module(_)) => Ok(()),
        _ => Err(error("`from` and `to` must both be resources, or both be modules")),
    }
}
