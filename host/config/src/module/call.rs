//! The `module` block, which calls a child module.

use std::collections::BTreeMap;

use bulkhead_model::{Diagnostic, Span, Str};

use super::meta_arguments::read_depends_on;
use super::reader::{BodyReader, expect_labels};
use super::{Module, ProviderRef, Repetition};
use crate::errors::{ErrorCollector, unsupported};
use crate::reference::ReferenceUse;
use crate::syntax::{Block, Expr, ExprKind};

/// A `module` block.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ModuleCall {
    /// The block's `count` or `for_each`.
    pub repetition: Repetition,
    /// The entries of `depends_on`. Each holds one reference, and is not meant to be evaluated.
    pub depends_on: Vec<Expr>,
    /// The expressions for the child module's variables.
    pub arguments: BTreeMap<Str, Expr>,
    /// The location of the block's header.
    pub span: Span,
    pub(crate) source: Str,
    pub(crate) version: Option<Str>,
    /// The `providers` argument, which maps the child's names for provider configurations to the caller's.
    pub(crate) providers: BTreeMap<ProviderRef, ProviderRef>,
}

impl ModuleCall {
    /// Returns the `source`, with forward slashes, if it is the path of a local directory.
    pub(crate) fn local_source(&self) -> Option<String> {
        let source = self.source.replace('\\', "/");
        if source.starts_with("./") || source.starts_with("../") { Some(source) } else { None }
    }

    /// Returns the references in `count`, `for_each` and `depends_on`, which every instance of the module waits for.
    /// The references in the [arguments](Self::arguments) are not included.
    pub fn references(&self) -> Vec<ReferenceUse<'_>> {
        let mut mentions = self.repetition.references();
        mentions.extend(self.depends_on.iter().flat_map(Expr::references));
        mentions
    }
}

impl Module {
    pub(super) fn read_call(&mut self, block: Block, errors: &mut ErrorCollector) -> Result<(), Diagnostic> {
        let [name] = expect_labels(&block, ["NAME"])?;
        let span = block.body.span().clone();
        // OpenTofu allows variables and locals in these, so a reference is reported as unsupported, not as a mistake.
        for argument_name in ["source", "version"] {
            if let Some(expr) = block.body.argument(argument_name)
                && !expr.references().is_empty()
            {
                return Err(unsupported("a reference in a module's `source` or `version`", expr.span()));
            }
        }

        let mut reader = BodyReader::new(block.body, errors);
        reader.reject_unsupported(&["lifecycle"]);
        let Some(source) = reader.take_string("source") else {
            return Err(Diagnostic::error("`source` is required, as a constant").at(&span));
        };
        let version = reader.take_string("version");
        let repetition = Repetition::read(&mut reader)?;
        let depends_on = read_depends_on(&mut reader)?;
        let providers = read_passed_providers(&mut reader)?;

        let mut remaining = reader.into_remaining();
        let arguments = remaining.arguments.drain(..).map(|argument| (argument.name, argument.value)).collect();
        BodyReader::new(remaining, errors).finish("in a `module` block");

        let call = ModuleCall { repetition, depends_on, arguments, span, source, version, providers };
        errors.declare(&mut self.calls, name, call, |call| &call.span, |name| format!("`module.{name}`"));
        Ok(())
    }
}

fn read_passed_providers(reader: &mut BodyReader) -> Result<BTreeMap<ProviderRef, ProviderRef>, Diagnostic> {
    let mut providers = BTreeMap::new();
    let Some(expr) = reader.take_optional("providers") else { return Ok(providers) };
    let ExprKind::Object(entries) = &expr.kind else {
        let error = Diagnostic::error("`providers` must be written out in braces").at(expr.span());
        return Err(error.hint("write it like `providers = { aws = aws.west }`"));
    };
    for (name_in_child, name_in_caller) in entries {
        providers.insert(ProviderRef::read(name_in_child)?, ProviderRef::read(name_in_caller)?);
    }
    Ok(providers)
}
