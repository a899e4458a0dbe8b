//! Reads the `terraform` block: which providers are meant, and where state is kept.

use bulkhead_model::{Diagnostic, ProviderSource, Str, Value, is_provider_name};

use super::blocks::provider_ref;
use super::reader::{Errors, Reader, labels, unsupported};
use super::{Backend, Module, Requirement};
use crate::syntax::{Argument, Block, Kind};
use crate::{Evaluator, Expr};

impl Module {
    pub(super) fn read_settings(&mut self, block: Block, errors: &mut Errors) -> Result<(), Diagnostic> {
        labels(&block, [])?;
        let mut reader = Reader::new(block.body, errors);
        reader.refuse(&["cloud", "encryption", "experiments", "language", "provider_meta", "state_store"]);
        // It constrains Terraform's or OpenTofu's version, which says nothing about Bulkhead's.
        reader.text("required_version");
        for block in reader.blocks("required_providers") {
            let outcome = self.read_requirements(block, reader.errors);
            reader.errors.keep(outcome);
        }
        for block in reader.blocks("backend") {
            reader.errors.keep(self.read_backend(block));
        }
        reader.finish("in the `terraform` block");
        Ok(())
    }

    fn read_backend(&mut self, block: Block) -> Result<(), Diagnostic> {
        let [kind] = labels(&block, ["TYPE"])?;
        if let Some(first) = &self.backend {
            let error = Diagnostic::error("a backend is declared twice").at(block.body.span());
            return Err(error.hint(format!("the first is at {}", first.body.span())));
        }
        // OpenTofu allows variables and locals here.
        if let Some(mention) = block.body.references().first() {
            let error = unsupported("a reference in a `backend` block", mention.span);
            return Err(error.detail("`init -backend-config` can give the setting its value."));
        }
        self.backend = Some(Backend { kind, body: block.body });
        Ok(())
    }

    fn read_requirements(&mut self, mut block: Block, errors: &mut Errors) -> Result<(), Diagnostic> {
        labels(&block, [])?;
        for argument in block.body.arguments.drain(..) {
            if let Some(requirement) = errors.keep(requirement(&argument)) {
                let what = |name: &Str| format!("the required provider `{name}`");
                errors.declare(&mut self.required_providers, (argument.name, requirement), |entry| &entry.span, what);
            }
        }
        Reader::new(block.body, errors).finish("in `required_providers`");
        Ok(())
    }
}

fn requirement(Argument { name, name_span, value }: &Argument) -> Result<Requirement, Diagnostic> {
    if !is_provider_name(name) {
        let error = Diagnostic::error(format!("`{name}` is not a valid name for a provider")).at(name_span);
        return Err(error.hint("use only letters, digits and `-`"));
    }
    let mut requirement = Requirement {
        source: ProviderSource::implied(name),
        version: None,
        aliases: Vec::new(),
        span: name_span.clone(),
    };
    let Kind::Object(entries) = &value.kind else {
        // The old form: a version constraint alone.
        return Ok(Requirement { version: Some(text(value)?), ..requirement });
    };
    for (key, value) in entries {
        match &*text(key)? {
            "version" => requirement.version = Some(text(value)?),
            "source" => {
                requirement.source = ProviderSource::parse(&text(value)?).ok_or_else(|| {
                    Diagnostic::error("this is not a provider's source address")
                        .hint("write it like \"hashicorp/local\" or \"example.com/acme/queue\"")
                        .at(value.span())
                })?;
            }
            "configuration_aliases" => {
                let Kind::Tuple(names) = &value.kind else {
                    return Err(Diagnostic::error("a list such as `[aws.west]` is required here").at(value.span()));
                };
                requirement.aliases = names.iter().map(provider_ref).collect::<Result<_, _>>()?;
            }
            other => {
                let error = Diagnostic::error(format!("a required provider has no `{other}`")).at(key.span());
                return Err(error.suggest(other, ["source", "version", "configuration_aliases"]));
            }
        }
    }
    Ok(requirement)
}

fn text(expr: &Expr) -> Result<Str, Diagnostic> {
    match Evaluator::constant(expr)? {
        Value::String(text) => Ok(text),
        _ => Err(Diagnostic::error("a string is required here").at(expr.span())),
    }
}
