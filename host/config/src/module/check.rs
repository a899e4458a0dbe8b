//! Checks, once all files are read, that every name in a module means something.
//!
//! Doing this before evaluation also covers the branches that are not taken, and keeps `try` from
//! hiding a misspelling or a function that Bulkhead lacks.

use bulkhead_model::{Diagnostic, Diagnostics, Mode, ResourceAddr, Span};

use super::reader::Errors;
use super::{Module, Repetition, Resource};
use crate::eval::{check_function, invalid_name};
use crate::syntax::Kind;
use crate::{Expr, Reference};

impl Module {
    pub(super) fn check(&self) -> Result<(), Diagnostics> {
        let mut errors = Errors::default();
        let mut outside = |expr: &Expr| self.check_node(expr, &Repetition::Single, &mut errors);
        self.providers.values().for_each(|provider| provider.body.walk(&mut outside));
        let validations = self.variables.values().flat_map(|variable| variable.expressions());
        let locals = self.locals.values().map(|local| &local.value);
        let outputs = self.outputs.values().flat_map(|output| output.depends_on.iter().chain([&output.value]));
        let meta = self.resources.values().flat_map(|block| block.depends_on.iter().chain(block.repetition.expr()));
        validations.chain(locals).chain(outputs).chain(meta).for_each(|expr| expr.walk(&mut outside));
        for resource in self.resources.values() {
            resource.body.walk(&mut |expr| self.check_node(expr, &resource.repetition, &mut errors));
            if resource.provider.alias.is_some() && !self.providers.contains_key(&resource.provider) {
                errors.add(|| self.no_such_alias(resource));
            }
        }
        errors.finish()
    }

    fn check_node(&self, expr: &Expr, repetition: &Repetition, errors: &mut Errors) {
        match &expr.kind {
            Kind::Name(name) => errors.add(|| invalid_name(name, expr.span())),
            Kind::Call(call) => drop(errors.keep(check_function(call))),
            Kind::Reference(reference) if !self.has(reference, repetition) => {
                errors.add(|| self.undeclared(reference, expr.span()));
            }
            _ => {}
        }
    }

    fn has(&self, reference: &Reference, repetition: &Repetition) -> bool {
        match reference {
            Reference::Variable(name) => self.variables.contains_key(name),
            Reference::Local(name) => self.locals.contains_key(name),
            Reference::Resource(addr) => self.resources.contains_key(addr),
            Reference::CountIndex => matches!(repetition, Repetition::Count(_)),
            Reference::EachKey | Reference::EachValue => matches!(repetition, Repetition::ForEach(_)),
            Reference::PathModule | Reference::PathRoot | Reference::PathCwd | Reference::Workspace => true,
        }
    }

    fn undeclared(&self, reference: &Reference, span: &Span) -> Diagnostic {
        let error = Diagnostic::error(format!("`{reference}` is not declared")).at(span);
        match reference {
            Reference::Variable(name) => error
                .hint(format!("declare it with `variable \"{name}\" {{}}`"))
                .suggest(name, self.variables.keys().map(|name| &**name)),
            Reference::Local(name) => error.suggest(name, self.locals.keys().map(|name| &**name)),
            Reference::Resource(addr) => {
                let mode = if addr.mode == Mode::Data { Mode::Managed } else { Mode::Data };
                if let Some(twin) = self.resources.get(&ResourceAddr { mode, ..addr.clone() }) {
                    return error.hint(format!("did you mean `{}`?", twin.addr));
                }
                let declared: Vec<String> = self.resources.keys().map(ToString::to_string).collect();
                error.suggest(&addr.to_string(), declared.iter().map(String::as_str))
            }
            _ => {
                let argument = if *reference == Reference::CountIndex { "count" } else { "for_each" };
                Diagnostic::error(format!("`{reference}` has a value only in the body of a block with `{argument}`"))
                    .at(span)
            }
        }
    }

    fn no_such_alias(&self, resource: &Resource) -> Diagnostic {
        let declared: Vec<String> = self.providers.keys().map(ToString::to_string).collect();
        Diagnostic::error(format!("there is no provider configuration `{}`", resource.provider))
            .hint(format!("add a `provider \"{}\"` block with that `alias`", resource.provider.name))
            .suggest(&resource.provider.to_string(), declared.iter().map(String::as_str))
            .at(&resource.span)
    }
}
