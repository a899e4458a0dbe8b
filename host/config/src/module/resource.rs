//! The `resource` and `data` blocks.

use bulkhead_model::{Diagnostic, Mode, ResourceAddr, Span};

use super::meta_arguments::read_depends_on;
use super::reader::{BodyReader, expect_labels};
use super::{Lifecycle, Module, ProviderRef, Repetition};
use crate::errors::ErrorCollector;
use crate::reference::ReferenceUse;
use crate::syntax::{Block, Body, Expr};

/// A `resource` or `data` block.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Resource {
    /// The block's mode and labels.
    pub addr: ResourceAddr,
    /// The block's `provider` argument, or else the provider that its type implies.
    pub provider: ProviderRef,
    /// The block's `count` or `for_each`.
    pub repetition: Repetition,
    /// The entries of `depends_on`. Each holds one reference, and is not meant to be evaluated.
    pub depends_on: Vec<Expr>,
    /// The block's `lifecycle` settings.
    pub lifecycle: Lifecycle,
    /// The arguments and blocks that the resource type's schema describes.
    pub body: Body,
    /// The location of the block's header.
    pub span: Span,
}

impl Resource {
    /// Returns every reference in the block's meta-arguments, its `lifecycle` and its body.
    pub fn references(&self) -> Vec<ReferenceUse<'_>> {
        let mut mentions = self.repetition.references();
        mentions.extend(self.depends_on.iter().flat_map(Expr::references));
        mentions.extend(self.lifecycle.expressions_before_body().flat_map(Expr::references));
        mentions.extend(self.lifecycle.postcondition_expressions().flat_map(Expr::references));
        mentions.extend(self.body.references());
        mentions
    }
}

impl Module {
    pub(super) fn read_resource(&mut self, block: Block, errors: &mut ErrorCollector) -> Result<(), Diagnostic> {
        let [type_name, name] = expect_labels(&block, ["TYPE", "NAME"])?;
        let mode = if &*block.name == "data" { Mode::Data } else { Mode::Managed };
        let span = block.body.span().clone();
        if mode == Mode::Managed && matches!(&*type_name, "data" | "module") {
            let error = Diagnostic::error(format!("`{type_name}` is reserved, and cannot be a resource type"));
            return Err(error
                .detail("The resource's address would look like that of a data source or a module.")
                .at(&span));
        }

        let mut reader = BodyReader::new(block.body, errors);
        reader.reject_unsupported(&["provisioner", "connection"]);
        let lifecycle = Lifecycle::read(&mut reader, mode)?;
        let repetition = Repetition::read(&mut reader)?;
        let provider = match reader.take_optional("provider") {
            Some(expr) => ProviderRef::read(&expr)?,
            None => implied_provider(&type_name),
        };
        let depends_on = read_depends_on(&mut reader)?;
        let body = reader.into_remaining();

        let addr = ResourceAddr { mode, type_name, name };
        let resource = Resource { addr: addr.clone(), provider, repetition, depends_on, lifecycle, body, span };
        errors.declare(&mut self.resources, addr, resource, |resource| &resource.span, |addr| format!("`{addr}`"));
        Ok(())
    }
}

/// Returns the default configuration of the provider that is named by the first word of a resource type.
fn implied_provider(type_name: &str) -> ProviderRef {
    ProviderRef { name: type_name.split('_').next().unwrap_or_default().into(), alias: None }
}
