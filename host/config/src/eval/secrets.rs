//! Keeps an untrusted configuration from looking at the operator's secrets.
//!
//! Marking a result as sensitive is not enough against somebody who is trying to learn it. Whether an expression fails,
//! and how many instances there are, each give away a bit, and a plan can ask hundreds of such questions. So a secret
//! can only be *moved*, *embedded* in a string, or *encoded* as a whole. Everything else is an error that does not
//! depend on the secret's value, and that `try` does not catch.
//!
//! A secret has no mark of its own. It is a sensitive value in an expression that refers to something which, according
//! to the [`SecretScope`], may hold a secret.

use bulkhead_model::{Diagnostic, Span, Value, codes};

use super::error::{EvalError, EvalResult};
use super::scope::{Scope, SecretScope};
use crate::functions;
use crate::syntax::{Expr, ExprKind, FunctionCall};

/// The functions that return a secret as it is, perhaps inside another value.
const MOVING_FUNCTIONS: [&str; 10] = [
    "coalesce",
    "coalescelist",
    "ephemeralasnull",
    "issensitive",
    "lookup",
    "merge",
    "one",
    "sensitive",
    "tomap",
    "tostring",
];

/// The functions that turn a whole secret into another string, and cannot fail because of what the secret is.
const ENCODING_FUNCTIONS: [&str; 17] = [
    "base64encode",
    "base64gzip",
    "base64sha256",
    "base64sha512",
    "bcrypt",
    "chomp",
    "format",
    "indent",
    "join",
    "jsonencode",
    "md5",
    "sha1",
    "sha256",
    "sha512",
    "trimspace",
    "urlencode",
    "yamlencode",
];

/// The checks on one top-level expression. They all pass if the scope has no secrets.
#[derive(Clone, Copy, Default)]
pub(super) struct SecretGuard<'a> {
    scope: Option<&'a dyn SecretScope>,
    /// Whether the variables of a `for`, a `dynamic` block or a template could have been given a secret.
    bindings_may_hold_secret: bool,
}

impl<'a> SecretGuard<'a> {
    /// Returns the guard for `expr`. `has_iterators` says whether that is inside a `dynamic` block.
    pub(super) fn new(scope: &'a dyn Scope, expr: &Expr, has_iterators: bool) -> Self {
        let guard = Self { scope: scope.secrets(), bindings_may_hold_secret: false };
        Self { bindings_may_hold_secret: has_iterators || guard.may_hold_secret(expr), ..guard }
    }

    /// Returns whether a sensitive part of the value of `expr` could be a secret.
    fn may_hold_secret(&self, expr: &Expr) -> bool {
        let Some(scope) = self.scope else { return false };
        let mut may_hold_secret = false;
        expr.walk(&mut |part| match &part.kind {
            ExprKind::Reference(reference) => may_hold_secret |= scope.may_hold_secret(reference),
            ExprKind::BoundVariable(_) | ExprKind::Name(_) => may_hold_secret |= self.bindings_may_hold_secret,
            _ => {}
        });
        may_hold_secret
    }

    /// Returns whether `value`, which comes from `expr`, is a secret as a whole.
    pub(super) fn is_secret(&self, value: &Value, expr: &Expr) -> bool {
        value.is_sensitive() && self.may_hold_secret(expr)
    }

    /// Returns whether `value`, which comes from `expr`, is a secret or has one inside it.
    pub(super) fn has_secret(&self, value: &Value, expr: &Expr) -> bool {
        self.may_hold_secret(expr) && value.has_sensitive()
    }

    /// Fails if `value`, which comes from `expr` and is to decide `what`, is a secret.
    pub(super) fn check_decision(&self, value: &Value, expr: &Expr, what: &str) -> EvalResult<()> {
        if self.is_secret(value, expr) {
            return Err(refusal(&format!("decide {what}"), &expr.span));
        }
        Ok(())
    }

    /// Checks the `arguments` of a call, before `...` is expanded. Returns whether the function has to look at a
    /// secret.
    pub(super) fn check_call(&self, call: &FunctionCall, arguments: &[Value]) -> EvalResult<bool> {
        let name = &*call.name;
        let mut sees_secret = false;
        for (position, (value, expr)) in arguments.iter().zip(&call.arguments).enumerate() {
            let is_expanded = call.expands_last_argument && position + 1 == arguments.len();
            let is_hidden = if !is_expanded && leaves_parts_alone(name, position) {
                !self.is_secret(value, expr)
            } else {
                !self.has_secret(value, expr)
            };
            if is_hidden {
                continue;
            }
            if !accepts_secret(name, position, arguments) || (is_expanded && name == "format") {
                return Err(refusal(&format!("be given to `{name}`"), &expr.span));
            }
            // The order of a set would compare a secret with the strings beside it.
            if value.any(&|part| part.is_sensitive() && part.elements().is_some_and(|elements| elements.len() > 1)) {
                return Err(refusal(
                    &format!("be given to `{name}` in a list or a set that is sensitive as a whole"),
                    &expr.span,
                ));
            }
            sees_secret = true;
        }
        Ok(sees_secret)
    }

    /// Reports a `result` that was made from `parts`, one of which may be a secret, so that it is recognised later.
    pub(super) fn note_derived(&self, parts: &[Value], result: &Value, span: &Span) -> EvalResult<()> {
        let Some(scope) = self.scope.filter(|_| result.is_sensitive()) else { return Ok(()) };
        scope.note_derived(parts, result).map_err(|reason| refusal(&format!("be used here, because {reason}"), span))
    }

    /// Finishes a call that has looked at a secret. Its failure could depend on the secret, so nothing may catch it.
    pub(super) fn finish_call(&self, name: &str, arguments: &[Value], result: EvalResult, span: &Span) -> EvalResult {
        let value = result.map_err(|error| EvalError { is_fatal: true, ..error })?;
        if ENCODING_FUNCTIONS.contains(&name) {
            self.note_derived(arguments, &value, span)?;
        }
        Ok(value)
    }
}

/// Returns whether the function `name` never looks at what is inside its argument at `position`.
fn leaves_parts_alone(name: &str, position: usize) -> bool {
    match name {
        "zipmap" => position == 1,
        "lookup" | "nonsensitive" | "sensitive" | "issensitive" | "templatefile" | "templatestring" => true,
        _ => functions::find(name).is_some_and(|function| function.is_structural()),
    }
}

/// Returns whether the function `name` may have a secret as its argument at `position`.
fn accepts_secret(name: &str, position: usize, arguments: &[Value]) -> bool {
    match (name, position) {
        // These arguments are keys, counts and costs.
        ("lookup" | "bcrypt", 1) | ("indent" | "format", 0) => false,
        ("format", _) => arguments[0].as_str().is_none_or(has_only_plain_verbs),
        _ => MOVING_FUNCTIONS.contains(&name) || ENCODING_FUNCTIONS.contains(&name),
    }
}

/// Returns whether a specification for `format` prints each argument whole, with no width or precision.
fn has_only_plain_verbs(specification: &str) -> bool {
    specification.replace("%%", "").split('%').skip(1).all(|rest| rest.starts_with(['s', 'q', 'v']))
}

/// Returns the error that says what a secret cannot do. `action` follows "cannot".
pub(super) fn refusal(action: &str, span: &Span) -> EvalError {
    let error = Diagnostic::error(format!("a secret cannot {action}"))
        .detail("The policy guards its secret variables, and the sensitive attributes that may repeat a secret.")
        .hint("a secret can be passed on, put in a string, or encoded, as by `jsonencode` or `base64encode`")
        .code(codes::DENIED);
    EvalError::fatal(error.at(span))
}
