//! The `terraform` block, which says which providers are meant and where the state is kept.

use bulkhead_model::{Diagnostic, ProviderSource, Span, Str, Value, is_provider_name};

use super::reader::{BodyReader, expect_labels};
use super::{Module, ProviderRef};
use crate::errors::{ErrorCollector, unsupported};
use crate::eval::Evaluator;
use crate::syntax::{Argument, Block, Body, Expr, ExprKind};

/// A `backend` block.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Backend {
    /// The block's label, such as `local`.
    pub kind: Str,
    /// The backend's settings. They have no references, so decode them with [`NoScope`](crate::NoScope).
    pub body: Body,
}

/// An entry of `required_providers`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Requirement {
    /// The provider's source address.
    pub source: ProviderSource,
    /// The version constraint, as written.
    pub version: Option<Str>,
    /// The `configuration_aliases`, which the module's caller must pass.
    pub aliases: Vec<ProviderRef>,
    /// The location of the entry's name.
    pub span: Span,
}

impl Module {
    pub(super) fn read_settings(&mut self, block: Block, errors: &mut ErrorCollector) -> Result<(), Diagnostic> {
        expect_labels(&block, [])?;
        let mut reader = BodyReader::new(block.body, errors);
        reader.reject_unsupported(&["cloud", "encryption", "experiments", "language", "provider_meta", "state_store"]);
        // This constraint is ignored, because it is about Terraform's or OpenTofu's version, and not Bulkhead's.
        reader.take_string("required_version");
        for block in reader.take_blocks("required_providers") {
            let result = self.read_required_providers(block, reader.errors);
            reader.errors.record(result);
        }
        for block in reader.take_blocks("backend") {
            reader.errors.record(self.read_backend(block));
        }
        reader.finish("in the `terraform` block");
        Ok(())
    }

    fn read_backend(&mut self, block: Block) -> Result<(), Diagnostic> {
        let [kind] = expect_labels(&block, ["TYPE"])?;
        if let Some(first) = &self.backend {
            let error = Diagnostic::error("a backend is declared twice").at(block.body.span());
            return Err(error.hint(format!("the first is at {}", first.body.span())));
        }
        // OpenTofu allows variables and locals here, so a reference is reported as unsupported, not as a mistake.
        if let Some(mention) = block.body.references().first() {
            let error = unsupported("a reference in a `backend` block", mention.span);
            return Err(error.detail("`init -backend-config` can give the setting its value."));
        }
        self.backend = Some(Backend { kind, body: block.body });
        Ok(())
    }

    fn read_required_providers(&mut self, mut block: Block, errors: &mut ErrorCollector) -> Result<(), Diagnostic> {
        expect_labels(&block, [])?;
        for entry in block.body.arguments.drain(..) {
            let Some(requirement) = errors.record(Requirement::read(&entry)) else { continue };
            errors.declare(
                &mut self.required_providers,
                entry.name,
                requirement,
                |requirement| &requirement.span,
                |name| format!("the required provider `{name}`"),
            );
        }
        BodyReader::new(block.body, errors).finish("in `required_providers`");
        Ok(())
    }
}

impl Requirement {
    fn read(entry: &Argument) -> Result<Self, Diagnostic> {
        let name = &entry.name;
        if !is_provider_name(name) {
            let error = Diagnostic::error(format!("`{name}` is not a valid name for a provider")).at(&entry.name_span);
            return Err(error.hint("use only letters, digits and `-`"));
        }
        let mut requirement = Self {
            source: ProviderSource::implied(name),
            version: None,
            aliases: Vec::new(),
            span: entry.name_span.clone(),
        };
        let ExprKind::Object(attributes) = &entry.value.kind else {
            // This is the legacy form, which is a version constraint alone.
            requirement.version = Some(constant_string(&entry.value)?);
            return Ok(requirement);
        };
        for (key, value) in attributes {
            match &*constant_string(key)? {
                "version" => requirement.version = Some(constant_string(value)?),
                "source" => requirement.source = read_provider_source(value)?,
                "configuration_aliases" => requirement.aliases = read_configuration_aliases(value)?,
                other => {
                    let error =
                        Diagnostic::error(format!("an entry of `required_providers` has no argument `{other}`"));
                    return Err(error.at(key.span()).suggest(other, ["source", "version", "configuration_aliases"]));
                }
            }
        }
        Ok(requirement)
    }
}

fn read_provider_source(expr: &Expr) -> Result<ProviderSource, Diagnostic> {
    ProviderSource::parse(&constant_string(expr)?).ok_or_else(|| {
        Diagnostic::error("this is not a provider's source address")
            .hint("write it like \"hashicorp/local\" or \"example.com/acme/queue\"")
            .at(expr.span())
    })
}

fn read_configuration_aliases(expr: &Expr) -> Result<Vec<ProviderRef>, Diagnostic> {
    let ExprKind::Tuple(aliases) = &expr.kind else {
        return Err(Diagnostic::error("a list such as `[aws.west]` is required here").at(expr.span()));
    };
    aliases.iter().map(ProviderRef::read).collect()
}

fn constant_string(expr: &Expr) -> Result<Str, Diagnostic> {
    match Evaluator::constant(expr)? {
        Value::String(text) => Ok(text),
        _ => Err(Diagnostic::error("a string is required here").at(expr.span())),
    }
}
