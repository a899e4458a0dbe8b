//! The blocks that say how the state relates to the configuration: `moved`, `removed` and `import`.

use bulkhead_model::{Diagnostic, InstanceAddr, InstanceKey, Mode, Span, Target};

use super::blocks::provider_ref;
use super::reader::{Errors, Reader, labels, unsupported};
use super::{Address, Module, ProviderRef, Repetition};
use crate::syntax::Block;
use crate::{Expr, Mention};

/// A `moved` block. Both ends start at the module that has it, and are of one kind.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Moved {
    /// Where objects were.
    pub from: Target,
    /// Where they belong.
    pub to: Target,
    /// The block's header.
    pub span: Span,
}

/// A `removed` block.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Removed {
    /// A resource or module, with no keys, from the module that has the block.
    pub from: Target,
    /// Whether its objects are deleted, rather than forgotten.
    pub destroy: bool,
    /// The block's header.
    pub span: Span,
}

/// An `import` block.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Import {
    /// The instance, whose keys may be expressions.
    pub to: Address,
    /// The block that this is an instance of. Its keys mean nothing.
    pub block: InstanceAddr,
    /// The object's id.
    pub id: Expr,
    /// Its `for_each`.
    pub repetition: Repetition,
    /// Its `provider` argument, which can only repeat the resource's.
    pub provider: Option<ProviderRef>,
    /// The block's header.
    pub span: Span,
}

impl Import {
    /// All that the block refers to.
    pub fn references(&self) -> Vec<Mention<'_>> {
        self.repetition.expr().into_iter().chain(self.expressions()).flat_map(Expr::references).collect()
    }

    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.to.keys().chain([&self.id])
    }
}

impl Module {
    pub(super) fn read_moved(&mut self, block: Block, errors: &mut Errors) -> Result<(), Diagnostic> {
        labels(&block, [])?;
        let span = block.body.span().clone();
        let mut reader = Reader::new(block.body, errors);
        let ends = reader.required("from").zip(reader.required("to"));
        reader.finish("in a `moved` block");
        let Some((from, to)) = ends else { return Ok(()) };
        let (from, to) = (target(&from)?, target(&to)?);
        let problem = match (&from, &to) {
            _ if from == to => "`from` and `to` are the same",
            (Target::Resource(from), Target::Resource(to)) if from.resource.mode != to.resource.mode => {
                "a resource cannot become a data source, or the other way round"
            }
            (Target::Resource(from), Target::Resource(to)) if from.resource.type_name != to.resource.type_name => {
                return Err(unsupported("a move to another resource type", &span));
            }
            (Target::Resource(_), Target::Resource(_)) | (Target::Module(_), Target::Module(_)) => {
                self.moved.push(Moved { from, to, span });
                return Ok(());
            }
            _ => "`from` and `to` must both be resources, or both be modules",
        };
        Err(Diagnostic::error(problem).at(&span))
    }

    pub(super) fn read_removed(&mut self, block: Block, errors: &mut Errors) -> Result<(), Diagnostic> {
        labels(&block, [])?;
        let span = block.body.span().clone();
        let mut reader = Reader::new(block.body, errors);
        reader.refuse(&["provisioner", "connection"]);
        // Where the block does not say, OpenTofu forgets and Terraform deletes. Forgetting can be undone.
        let destroy = reader.only_block("lifecycle")?.and_then(|block| {
            let mut lifecycle = Reader::new(block.body, reader.errors);
            let destroy = lifecycle.flag("destroy");
            lifecycle.finish("in the `lifecycle` of a `removed` block");
            destroy
        });
        let from = reader.required("from");
        reader.finish("in a `removed` block");
        let Some(from) = from.as_ref().map(target).transpose()? else { return Ok(()) };
        let is_whole = from.module().0.iter().all(|(_, key)| *key == InstanceKey::Single)
            && !matches!(&from, Target::Resource(addr) if addr.key != InstanceKey::Single || addr.resource.mode == Mode::Data);
        if !is_whole {
            return Err(Diagnostic::error("`from` must be a whole resource or module, with no keys").at(&span));
        }
        self.removed.push(Removed { from, destroy: destroy.unwrap_or(false), span });
        Ok(())
    }

    pub(super) fn read_import(&mut self, block: Block, errors: &mut Errors) -> Result<(), Diagnostic> {
        labels(&block, [])?;
        let span = block.body.span().clone();
        let mut reader = Reader::new(block.body, errors);
        reader.refuse(&["identity"]);
        let repetition = reader.optional("for_each").map_or(Repetition::Single, Repetition::ForEach);
        let provider = reader.optional("provider").as_ref().map(provider_ref).transpose()?;
        let parts = reader.required("to").zip(reader.required("id"));
        reader.finish("in an `import` block");
        let Some((to, id)) = parts else { return Ok(()) };
        let to = Address::read(&to, "module.web.local_file.page[0]")?;
        match to.block()? {
            (block, 0) if block.resource.mode == Mode::Managed => {
                self.imports.push(Import { to, block, id, repetition, provider, span });
                Ok(())
            }
            _ => Err(Diagnostic::error("`to` must be an instance of a `resource` block").at(to.span())),
        }
    }
}

fn target(expr: &Expr) -> Result<Target, Diagnostic> {
    Address::read(expr, "module.web.local_file.page")?.constant_target()
}
