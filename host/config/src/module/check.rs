//! Checks, once all files are read, that every reference and function name in a module means something.
//!
//! Doing this before evaluation also covers the branches that are not taken, and keeps `try` from hiding a misspelling
//! or a function that Bulkhead lacks.

use bulkhead_model::{Diagnostic, Diagnostics, Mode, ResourceAddr, Span};

use super::{Module, Repetition};
use crate::errors::ErrorCollector;
use crate::eval::{check_function_exists, invalid_name};
use crate::reference::{Reference, ReferenceUse};
use crate::syntax::{Expr, ExprKind};

/// The references that an expression may use beyond the module's declarations: `count`, `each` and `self`.
#[derive(Clone, Copy)]
struct BlockContext<'a> {
    repetition: &'a Repetition,
    has_self: bool,
}

impl<'a> BlockContext<'a> {
    /// The context of an expression that is evaluated once for its block, and not for each instance.
    const NO_INSTANCE: Self = Self { repetition: &Repetition::Single, has_self: false };

    /// Returns the context of an expression that is evaluated for each instance of a block.
    fn instance_of(repetition: &'a Repetition) -> Self {
        Self { repetition, has_self: false }
    }
}

type Visitor<'v, 'a> = &'v mut dyn FnMut(&'a Expr, BlockContext<'a>);

impl Module {
    pub(super) fn check_names(&self) -> Result<(), Diagnostics> {
        let mut errors = ErrorCollector::default();
        self.walk(&mut |expr, context| match &expr.kind {
            ExprKind::Name(name) => errors.add(|| invalid_name(name, expr.span())),
            ExprKind::Call(call) => {
                errors.record(check_function_exists(call));
            }
            ExprKind::Reference(reference) if !self.can_resolve(reference, context) => {
                errors.add(|| self.unresolved_error(reference, expr.span()));
            }
            _ => {}
        });
        errors.finish()
    }

    /// Returns every reference in any of the module's declarations.
    pub(crate) fn references(&self) -> Vec<ReferenceUse<'_>> {
        let mut mentions = Vec::new();
        self.walk(&mut |expr, _| expr.push_mention(&mut mentions));
        mentions
    }

    /// Visits every expression that is evaluated, at any depth.
    fn walk<'a>(&'a self, visit: Visitor<'_, 'a>) {
        self.walk_outside_instances(visit);
        self.walk_inside_instances(visit);
    }

    /// Visits the expressions in which `count`, `each` and `self` never have a value.
    fn walk_outside_instances<'a>(&'a self, visit: Visitor<'_, 'a>) {
        let context = BlockContext::NO_INSTANCE;
        for provider in self.providers.values() {
            provider.body.walk(&mut |expr| visit(expr, context));
        }
        for variable in self.variables.values() {
            walk_all(variable.expressions(), context, visit);
        }
        walk_all(self.locals.values().map(|local| &local.value), context, visit);
        for output in self.outputs.values() {
            walk_all(output.expressions(), context, visit);
        }
        for resource in self.resources.values() {
            walk_all(&resource.depends_on, context, visit);
            walk_all(resource.repetition.expr(), context, visit);
        }
        for call in self.calls.values() {
            walk_all(&call.depends_on, context, visit);
            walk_all(call.repetition.expr(), context, visit);
        }
        for import in &self.imports {
            walk_all(import.repetition.expr(), context, visit);
        }
    }

    /// Visits the expressions that are evaluated once for each instance of their block.
    fn walk_inside_instances<'a>(&'a self, visit: Visitor<'_, 'a>) {
        for resource in self.resources.values() {
            let context = BlockContext::instance_of(&resource.repetition);
            walk_all(resource.lifecycle.expressions_before_body(), context, visit);
            resource.body.walk(&mut |expr| visit(expr, context));
            walk_all(resource.lifecycle.postcondition_expressions(), BlockContext { has_self: true, ..context }, visit);
        }
        for call in self.calls.values() {
            walk_all(call.arguments.values(), BlockContext::instance_of(&call.repetition), visit);
        }
        for import in &self.imports {
            walk_all(import.instance_expressions(), BlockContext::instance_of(&import.repetition), visit);
        }
    }

    fn can_resolve(&self, reference: &Reference, context: BlockContext) -> bool {
        match reference {
            Reference::Variable(name) => self.variables.contains_key(name),
            Reference::Local(name) => self.locals.contains_key(name),
            Reference::Resource(addr) => self.resources.contains_key(addr),
            Reference::Module { name, .. } => self.calls.contains_key(name),
            Reference::SelfObject => context.has_self,
            Reference::CountIndex => matches!(context.repetition, Repetition::Count(_)),
            Reference::EachKey | Reference::EachValue => matches!(context.repetition, Repetition::ForEach(_)),
            Reference::PathModule | Reference::PathRoot | Reference::PathCwd | Reference::Workspace => true,
        }
    }

    fn unresolved_error(&self, reference: &Reference, span: &Span) -> Diagnostic {
        let undeclared = || Diagnostic::error(format!("`{reference}` is not declared"));
        let needs_meta_argument = |argument: &str| {
            Diagnostic::error(format!("`{reference}` has a value only in the body of a block with `{argument}`"))
        };
        let error = match reference {
            Reference::Variable(name) => undeclared()
                .hint(format!("declare it with `variable \"{name}\" {{}}`"))
                .suggest(name, self.variable_names()),
            Reference::Local(name) => undeclared().suggest(name, self.locals.keys().map(|name| &**name)),
            Reference::Module { name, .. } => undeclared().suggest(name, self.calls.keys().map(|name| &**name)),
            Reference::Resource(addr) => self.suggest_resource(undeclared(), addr),
            Reference::SelfObject => Diagnostic::error("`self` has a value only in a `postcondition`"),
            Reference::CountIndex => needs_meta_argument("count"),
            // Only `each` is left, because `path` and `terraform.workspace` always resolve.
            _ => needs_meta_argument("for_each"),
        };
        error.at(span)
    }

    /// Adds to `error` the resource that `addr` was likely meant to name, if there is one.
    fn suggest_resource(&self, error: Diagnostic, addr: &ResourceAddr) -> Diagnostic {
        let other_mode = if addr.mode == Mode::Data { Mode::Managed } else { Mode::Data };
        if let Some(resource) = self.resources.get(&ResourceAddr { mode: other_mode, ..addr.clone() }) {
            return error.hint(format!("did you mean `{}`?", resource.addr));
        }
        let declared: Vec<String> = self.resources.keys().map(ToString::to_string).collect();
        error.suggest(&addr.to_string(), declared.iter().map(String::as_str))
    }
}

/// Visits each of `exprs`, and every expression inside them.
fn walk_all<'a>(exprs: impl IntoIterator<Item = &'a Expr>, context: BlockContext<'a>, visit: Visitor<'_, 'a>) {
    for expr in exprs {
        expr.walk(&mut |inner| visit(inner, context));
    }
}
