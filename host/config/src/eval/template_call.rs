//! Implements `templatefile` and `templatestring`, which parse a template and evaluate it.

use std::mem::replace;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Fields, Source, Span, Type, Value};

use super::error::{EvalError, EvalResult, describe};
use super::evaluation::{Evaluation, to_primitive};
use crate::functions::FileAccess;
use crate::limits::SizeMeter;
use crate::syntax::{self, Expr, ExprKind, FunctionCall};

/// The number of levels of evaluation that a template counts as, since it takes more stack than other expressions.
const DEPTH_PER_TEMPLATE: usize = 8;
/// The number of iterations that a template counts as when another template calls it. A template that calls itself
/// twice, in branches that are not taken, would otherwise fan out for hours without an error.
const ITERATIONS_PER_NESTED_TEMPLATE: usize = 1000;

impl Evaluation<'_> {
    pub(super) fn call_template_function(
        &mut self,
        call: &FunctionCall,
        arguments: &[Value],
        files: &FileAccess,
        span: &Span,
    ) -> EvalResult {
        let call_error = |problem: &str| EvalError::new(format!("`{}`: {problem}", call.name), span);
        let [template, variables] = arguments else {
            return Err(call_error("it takes a template and a map of variables"));
        };
        let iterations = if self.in_template { ITERATIONS_PER_NESTED_TEMPLATE } else { 1 };
        self.count_iterations(iterations, span)?;

        let is_sensitive = template.is_sensitive() || variables.has_sensitive();
        let source = match self.template_source(call, template, files, span)? {
            Some(source) if !variables.is_unknown() => Arc::new(source),
            _ => return Ok(Value::UNKNOWN.sensitive_if(is_sensitive)),
        };
        let Some(fields) = variables.fields() else {
            return Err(call_error(&format!("the variables must be a map, but are {}", describe(variables))));
        };
        if !fields.keys().all(|name| syntax::is_identifier(name)) {
            let problem = "a variable's name must start with a letter, and hold only letters, digits, `_` and `-`";
            return Err(call_error(problem));
        }
        SizeMeter::default().add(variables).map_err(|limit| EvalError::limit_exceeded(limit, span))?;

        match self.redacting_if(variables.is_sensitive(), |this| this.render_template(&source, fields)) {
            Ok(value) => Ok(value.sensitive_if(is_sensitive)),
            // The error's span would show the template's name and text.
            Err(EvalError { is_fatal, .. }) if template.is_sensitive() || self.redacts_values => {
                let redacted = call_error("the template has an error, which is not shown since it is sensitive");
                Err(EvalError { is_fatal, ..redacted })
            }
            Err(error) => Err(error),
        }
    }

    /// Returns the text of the template that the call's first argument names or holds, or `None` while that argument
    /// is unknown.
    fn template_source(
        &self,
        call: &FunctionCall,
        argument: &Value,
        files: &FileAccess,
        span: &Span,
    ) -> EvalResult<Option<Source>> {
        if &*call.name == "templatefile" {
            let result = files.read_template(argument);
            let text = match &result {
                Ok(Some(source)) => Some(Value::from(source.text.as_str())),
                _ => None,
            };
            self.scope.read_file(&call.name, std::slice::from_ref(argument), text.as_ref());
            return result.map_err(|error| self.locate_function_error(call, error, span));
        }
        let template = to_primitive(argument, &Type::String, "the template", span)?;
        Ok(template.as_str().map(|text| Source { name: "<templatestring>".to_owned(), text: text.to_owned() }))
    }

    /// Parses a template, and evaluates it with only `variables` in scope.
    fn render_template(&mut self, source: &Arc<Source>, variables: &Fields) -> EvalResult {
        let template = syntax::parse_template(source)?;
        check_variables_are_given(&template, variables)?;
        let bindings = variables.iter().map(|(name, value)| (name.clone(), value.clone())).collect();

        let outer_bindings = replace(&mut self.bindings, bindings);
        let was_in_template = replace(&mut self.in_template, true);
        self.depth += DEPTH_PER_TEMPLATE;
        let result = self.eval(&template);
        self.depth -= DEPTH_PER_TEMPLATE;
        self.in_template = was_in_template;
        self.bindings = outer_bindings;
        result
    }
}

/// Checks that a template is given every variable that it uses, even in a branch that is not taken.
fn check_variables_are_given(template: &Expr, variables: &Fields) -> Result<(), Diagnostic> {
    let mut first_missing = None;
    template.walk(&mut |expr| {
        if let ExprKind::Name(name) = &expr.kind
            && first_missing.is_none()
            && !variables.contains_key(name)
        {
            first_missing = Some((name, expr.span()));
        }
    });
    let Some((name, span)) = first_missing else { return Ok(()) };
    Err(Diagnostic::error(format!("the template is not given a variable `{name}`"))
        .hint("pass it in the second argument, or write `$${` for a literal `${`")
        .at(span))
}
