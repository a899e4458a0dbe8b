//! Checks, once all files are read, that every name in a module means something.
//!
//! Doing this before evaluation also covers the branches that are not taken, and keeps `try` from
//! hiding a misspelling or a function that Bulkhead lacks.

use bulkhead_model::{Diagnostic, Diagnostics, Mode, ResourceAddr, Span};

use super::reader::Errors;
use super::{Condition, Module, Repetition, Resource};
use crate::eval::{check_function, invalid_name};
use crate::syntax::Kind;
use crate::{Body, Expr, Mention, Reference};

/// What has a value around an expression, beyond the module's declarations.
#[derive(Clone, Copy)]
struct Place<'a> {
    repetition: &'a Repetition,
    has_self: bool,
}

impl Module {
    pub(super) fn check(&self) -> Result<(), Diagnostics> {
        let mut errors = Errors::default();
        self.walk(&mut |expr, place| match &expr.kind {
            Kind::Name(name) => errors.add(|| invalid_name(name, expr.span())),
            Kind::Call(call) => drop(errors.keep(check_function(call))),
            Kind::Reference(reference) if !self.has(reference, place) => {
                errors.add(|| self.undeclared(reference, expr.span()));
            }
            _ => {}
        });
        errors.finish()
    }

    /// All that any of its declarations refers to.
    pub(crate) fn references(&self) -> Vec<Mention<'_>> {
        let mut found = Vec::new();
        self.walk(&mut |expr, _| found.extend(expr.mention()));
        found
    }

    /// Visits every expression that is evaluated, at any depth.
    fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr, Place<'a>)) {
        let mut each = |exprs: &mut dyn Iterator<Item = &'a Expr>, body: Option<&'a Body>, repetition, has_self| {
            let mut visit = |expr| visit(expr, Place { repetition, has_self });
            exprs.for_each(|expr| expr.walk(&mut visit));
            body.into_iter().for_each(|body| body.walk(&mut visit));
        };
        let single = &Repetition::Single;
        self.providers.values().for_each(|provider| each(&mut std::iter::empty(), Some(&provider.body), single, false));
        let validations = self.variables.values().flat_map(|variable| variable.expressions());
        let locals = self.locals.values().map(|local| &local.value);
        let outputs = self.outputs.values().flat_map(|output| output.expressions());
        let meta = self.resources.values().flat_map(|block| block.depends_on.iter().chain(block.repetition.expr()));
        let calls = self.calls.values().flat_map(|call| call.depends_on.iter().chain(call.repetition.expr()));
        let imports = self.imports.iter().filter_map(|import| import.repetition.expr());
        each(
            &mut validations.chain(locals).chain(outputs).chain(meta).chain(calls).chain(imports),
            None,
            single,
            false,
        );
        for Resource { lifecycle, body, repetition, .. } in self.resources.values() {
            each(&mut lifecycle.expressions(), Some(body), repetition, false);
            each(&mut lifecycle.postconditions.iter().flat_map(Condition::expressions), None, repetition, true);
        }
        self.calls.values().for_each(|call| each(&mut call.arguments.values(), None, &call.repetition, false));
        self.imports.iter().for_each(|import| each(&mut import.expressions(), None, &import.repetition, false));
    }

    fn has(&self, reference: &Reference, Place { repetition, has_self }: Place) -> bool {
        match reference {
            Reference::Variable(name) => self.variables.contains_key(name),
            Reference::Local(name) => self.locals.contains_key(name),
            Reference::Resource(addr) => self.resources.contains_key(addr),
            Reference::Module { name, .. } => self.calls.contains_key(name),
            Reference::Own => has_self,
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
            Reference::Module { name, .. } => error.suggest(name, self.calls.keys().map(|name| &**name)),
            Reference::Own => Diagnostic::error("`self` has a value only in a `postcondition`").at(span),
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
}
