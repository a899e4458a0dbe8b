//! The `provider` block, and the name by which a module refers to a provider configuration.

use std::fmt;

use bulkhead_model::{Diagnostic, Span, Str};

use super::Module;
use super::reader::{BodyReader, IDENTIFIER_HINT, expect_labels};
use crate::errors::ErrorCollector;
use crate::syntax::{Block, Body, Expr, is_identifier};

/// A `provider` block.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Provider {
    /// The arguments and blocks that the provider's schema describes.
    pub body: Body,
    /// The location of the block's header.
    pub span: Span,
    /// The version constraint, for which this is the legacy place.
    pub(crate) version: Option<Str>,
}

/// A provider configuration as its module names it, such as `aws.west`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderRef {
    /// The provider's local name, which [`Module::provider_source`] resolves.
    pub name: Str,
    /// The block's `alias`.
    pub alias: Option<Str>,
}

impl ProviderRef {
    /// Reads `NAME` or `NAME.ALIAS`, which looks like a reference but is not one.
    pub(super) fn read(expr: &Expr) -> Result<Self, Diagnostic> {
        let text = expr.as_text().unwrap_or(expr.source_text());
        let (name, alias) = match text.split_once('.') {
            Some((name, alias)) => (name, Some(alias)),
            None => (text, None),
        };
        if is_identifier(name) && alias.is_none_or(is_identifier) {
            return Ok(Self { name: name.into(), alias: alias.map(Into::into) });
        }
        let error = Diagnostic::error("`provider` must name a provider configuration").at(expr.span());
        Err(error.hint("write `provider = NAME` or `provider = NAME.ALIAS`"))
    }
}

impl fmt::Display for ProviderRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        if let Some(alias) = &self.alias {
            write!(f, ".{alias}")?;
        }
        Ok(())
    }
}

impl Module {
    pub(super) fn read_provider(&mut self, block: Block, errors: &mut ErrorCollector) -> Result<(), Diagnostic> {
        let [name] = expect_labels(&block, ["NAME"])?;
        let span = block.body.span().clone();
        let mut reader = BodyReader::new(block.body, errors);
        reader.reject_unsupported(&["for_each", "count", "depends_on", "source", "lifecycle"]);
        let version = reader.take_string("version");
        let alias = reader.take_string("alias");
        if let Some(alias) = &alias
            && !is_identifier(alias)
        {
            return Err(Diagnostic::error(format!("{alias:?} is not a valid alias")).hint(IDENTIFIER_HINT).at(&span));
        }
        let provider = Provider { body: reader.into_remaining(), span, version };
        let describe = |name: &ProviderRef| format!("provider `{name}`");
        errors.declare(&mut self.providers, ProviderRef { name, alias }, provider, |provider| &provider.span, describe);
        Ok(())
    }
}
