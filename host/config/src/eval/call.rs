//! Evaluates function calls, and implements `try` and `can`.

use bulkhead_model::{Diagnostic, Span, Type, Value};

use super::error::{EvalError, EvalResult, describe};
use super::evaluation::Evaluation;
use crate::errors::unsupported;
use crate::functions::{self, FileAccess, FunctionError};
use crate::syntax::{Expr, FunctionCall};

/// The functions that evaluate expressions themselves, and so are not in the table of [`functions`].
const EVALUATOR_FUNCTIONS: [&str; 4] = ["can", "templatefile", "templatestring", "try"];

/// Checks that a call names a function that Bulkhead has.
pub(crate) fn check_function_exists(call: &FunctionCall) -> Result<(), Diagnostic> {
    let name = &*call.name;
    if EVALUATOR_FUNCTIONS.contains(&name) || functions::find(name).is_some() {
        return Ok(());
    }
    if functions::UNSUPPORTED.contains(&name) || name.starts_with("provider::") {
        return Err(unsupported(&format!("the function `{name}`"), &call.name_span));
    }
    let known_names = functions::names().chain(EVALUATOR_FUNCTIONS);
    Err(Diagnostic::error(format!("there is no function `{name}`")).at(&call.name_span).suggest(name, known_names))
}

impl Evaluation<'_> {
    pub(super) fn eval_call(&mut self, call: &FunctionCall, span: &Span) -> EvalResult {
        let Some(files) = self.files else { return Err(call_in_constant(call)) };
        match (&*call.name, &call.arguments[..]) {
            ("try", [_, ..]) if !call.expands_last_argument => self.eval_try(&call.arguments, span),
            ("can", [argument]) if !call.expands_last_argument => self.eval_can(argument),
            ("try" | "can", _) => {
                Err(EvalError::new("`try` takes one or more expressions, and `can` exactly one", span))
            }
            _ => self.eval_all(&call.arguments).and_then(|arguments| self.call_function(call, arguments, files, span)),
        }
    }

    fn call_function(
        &mut self,
        call: &FunctionCall,
        mut arguments: Vec<Value>,
        files: &FileAccess,
        span: &Span,
    ) -> EvalResult {
        let sees_secret = self.secrets.check_call(call, &arguments)?;
        let is_count_known = expand_last_argument(call, &mut arguments)?;
        if !is_count_known {
            return Ok(Value::UNKNOWN.sensitive_if(arguments.iter().any(Value::is_sensitive)));
        }
        check_function_exists(call).map_err(EvalError::fatal)?;
        self.time_limit.check_before_call(&call.name, self.scope, span)?;
        let Some(function) = functions::find(&call.name) else {
            return self.call_template_function(call, &arguments, files, span);
        };
        let result = function.call(&arguments, files, self.scope.phase());
        if call.name.starts_with("file") {
            self.scope.read_file(&call.name, &arguments, result.as_ref().ok());
        }
        let result = result.map_err(|error| self.locate_function_error(call, error, span));
        if sees_secret { self.secrets.finish_call(&call.name, &arguments, result, span) } else { result }
    }

    /// Turns a function's error into an evaluation error that points at the offending argument, or else at the whole
    /// call.
    pub(super) fn locate_function_error(&self, call: &FunctionCall, error: FunctionError, span: &Span) -> EvalError {
        // With `...`, the position can be beyond the arguments that are written.
        let argument = error.argument.and_then(|index| call.arguments.get(index).or(call.arguments.last()));
        let summary = match error.quote {
            Some(quote) if !self.redacts_values => format!("`{}`: {}: {quote}", call.name, error.problem),
            _ => format!("`{}`: {}", call.name, error.problem),
        };
        EvalError { is_fatal: error.is_fatal, ..EvalError::new(summary, argument.map_or(span, Expr::span)) }
    }

    /// Returns the value of the first argument that has no error.
    fn eval_try(&mut self, arguments: &[Expr], span: &Span) -> EvalResult {
        let mut summaries = Vec::new();
        for argument in arguments {
            match self.eval(argument) {
                Ok(value) if value.is_wholly_known() => return Ok(value),
                // An expression with unknown parts might still fail once they are known.
                Ok(value) => return Ok(Value::UNKNOWN.sensitive_if(value.is_sensitive())),
                Err(error) if error.is_fatal => return Err(error),
                Err(error) => summaries.push(error.diagnostic.summary),
            }
        }
        Err(every_argument_failed(&summaries, span))
    }

    /// Returns whether `argument` can be evaluated without an error.
    fn eval_can(&mut self, argument: &Expr) -> EvalResult {
        match self.eval(argument) {
            Ok(value) if value.is_wholly_known() => Ok(true.into()),
            Ok(_) => Ok(Value::Unknown(Type::Bool)),
            Err(error) if error.is_fatal => Err(error),
            Err(_) => Ok(false.into()),
        }
    }
}

/// Replaces the last of `arguments` with its elements, if the call has `...` after it.
///
/// Returns whether the number of arguments is known. If it is not, the last argument is left as it is.
fn expand_last_argument(call: &FunctionCall, arguments: &mut Vec<Value>) -> EvalResult<bool> {
    if !call.expands_last_argument {
        return Ok(true);
    }
    let Some(last_expr) = call.arguments.last() else { return Ok(true) };
    let Some(last) = arguments.pop() else { return Ok(true) };
    if let Some(elements) = last.elements() {
        arguments.extend(elements.iter().map(|element| element.clone().sensitive_if(last.is_sensitive())));
        return Ok(true);
    }
    if let Value::Unknown(Type::Dynamic | Type::List(_) | Type::Set(_) | Type::Tuple(_)) = last.peel() {
        arguments.push(last);
        return Ok(false);
    }
    Err(EvalError::new(format!("`...` needs a sequence, but this is {}", describe(&last)), &last_expr.span))
}

fn call_in_constant(call: &FunctionCall) -> EvalError {
    let error = Diagnostic::error("functions cannot be called here: the value must be a constant");
    EvalError::fatal(error.at(&call.name_span))
}

fn every_argument_failed(summaries: &[String], span: &Span) -> EvalError {
    Diagnostic::error("`try`: every expression failed").detail(summaries.join("\n")).at(span).into()
}
