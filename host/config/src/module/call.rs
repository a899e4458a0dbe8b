//! The `module` block.

use std::collections::BTreeMap;

use bulkhead_model::{Diagnostic, Span, Str};

use super::blocks::{depends_on, provider_ref, repetition};
use super::reader::{Errors, Reader, labels, unsupported};
use super::{Module, ProviderRef, Repetition};
use crate::syntax::{Block, Kind};
use crate::{Expr, Mention};

/// A `module` block.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ModuleCall {
    /// Its `count` or `for_each`.
    pub repetition: Repetition,
    /// The entries of `depends_on`. They are not for evaluating: each holds one reference.
    pub depends_on: Vec<Expr>,
    /// The values for the module's variables.
    pub arguments: BTreeMap<Str, Expr>,
    /// The block's header.
    pub span: Span,
    pub(crate) source: Str,
    pub(crate) version: Option<Str>,
    /// The module's names for provider configurations, with the caller's.
    pub(crate) providers: BTreeMap<ProviderRef, ProviderRef>,
}

impl ModuleCall {
    /// What decides its instances, and what they all wait for. Each argument has references of its own.
    pub fn references(&self) -> Vec<Mention<'_>> {
        self.repetition.expr().into_iter().chain(&self.depends_on).flat_map(Expr::references).collect()
    }
}

impl Module {
    pub(super) fn read_call(&mut self, block: Block, errors: &mut Errors) -> Result<(), Diagnostic> {
        let [name] = labels(&block, ["NAME"])?;
        let span = block.body.span().clone();
        // OpenTofu allows variables and locals here.
        let mut places = ["source", "version"].into_iter().filter_map(|name| block.body.argument(name));
        if let Some(place) = places.find(|expr| !expr.references().is_empty()) {
            return Err(unsupported("a reference in a module's `source` or `version`", place.span()));
        }
        let mut reader = Reader::new(block.body, errors);
        reader.refuse(&["lifecycle"]);
        let source =
            reader.text("source").ok_or_else(|| Diagnostic::error("`source` is required, as a constant").at(&span))?;
        let (version, repetition, depends_on) =
            (reader.text("version"), repetition(&mut reader)?, depends_on(&mut reader)?);
        let providers = match reader.optional("providers") {
            None => BTreeMap::new(),
            Some(Expr { kind: Kind::Object(entries), .. }) => {
                let pair = |(inner, outer): &(Expr, Expr)| Ok((provider_ref(inner)?, provider_ref(outer)?));
                entries.iter().map(pair).collect::<Result<_, Diagnostic>>()?
            }
            Some(other) => {
                let error = Diagnostic::error("`providers` must be written out in braces").at(other.span());
                return Err(error.hint("write it like `providers = { aws = aws.west }`"));
            }
        };
        let mut body = reader.rest();
        let arguments = body.arguments.drain(..).map(|argument| (argument.name, argument.value)).collect();
        Reader::new(body, errors).finish("in a `module` block");
        let call = ModuleCall { repetition, depends_on, arguments, span, source, version, providers };
        errors.declare(&mut self.calls, (name, call), |call| &call.span, |name| format!("`module.{name}`"));
        Ok(())
    }
}
