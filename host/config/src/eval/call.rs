//! Function calls, and the four functions that evaluate expressions themselves.

use std::mem::replace;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Fields, Source, Span, Type, Value};

use super::pace::SLOW_FUNCTIONS;
use super::{Failure, Outcome, Run, describe, primitive};
use crate::Expr;
use crate::functions::{self, Fault, Files};
use crate::limits::Meter;
use crate::module::reader::unsupported;
use crate::syntax::{self, Call, Kind};

const SPECIAL: [&str; 4] = ["can", "templatefile", "templatestring", "try"];
/// How many levels of evaluation a template file counts as, since it takes more stack than others.
const TEMPLATE_LEVELS: usize = 8;
/// How many rounds of `for` a template called by a template counts as. One that calls itself twice
/// in branches not taken would otherwise fan out for hours without an error.
const TEMPLATE_ROUNDS: usize = 1000;

/// Checks that a call names a function that Bulkhead has.
pub(crate) fn check_function(Call { name, name_span, .. }: &Call) -> Result<(), Diagnostic> {
    if SPECIAL.contains(&&**name) || functions::find(name).is_some() {
        Ok(())
    } else if functions::UNSUPPORTED.contains(&&**name) || name.starts_with("provider::") {
        Err(unsupported(&format!("the function `{name}`"), name_span))
    } else {
        let error = Diagnostic::error(format!("there is no function `{name}`")).at(name_span);
        Err(error.suggest(name, functions::names().chain(SPECIAL).map(|known| known as &str)))
    }
}

impl Run<'_> {
    pub(super) fn call(&mut self, call: &Call, span: &Span) -> Outcome {
        let Some(files) = self.files else { return Err(not_constant(call)) };
        match (&*call.name, &call.arguments[..]) {
            ("try", [_, ..]) if !call.expands => self.first_success(&call.arguments, span),
            ("can", [attempt]) if !call.expands => self.succeeds(attempt),
            ("try" | "can", _) => Err(Failure::new("`try` takes one or more expressions, and `can` exactly one", span)),
            _ => self.all(&call.arguments).and_then(|arguments| self.apply(call, arguments, files, span)),
        }
    }

    fn apply(&mut self, call: &Call, mut arguments: Vec<Value>, files: &Files, span: &Span) -> Outcome {
        if let Some((last, expr)) = arguments.pop_if(|_| call.expands).zip(call.arguments.last()) {
            match (last.peel(), last.elements()) {
                (_, Some(all)) => arguments.extend(all.iter().map(|one| one.clone().sensitive_if(last.is_sensitive()))),
                (Value::Unknown(Type::Dynamic | Type::List(_) | Type::Set(_) | Type::Tuple(_)), _) => {
                    return Ok(Value::UNKNOWN.sensitive_if(arguments.iter().chain([&last]).any(Value::is_sensitive)));
                }
                _ => {
                    return Err(Failure::new(
                        format!("`...` needs a sequence, but this is {}", describe(&last)),
                        &expr.span,
                    ));
                }
            }
        }
        check_function(call).map_err(Failure::fatal)?;
        self.check_pace(SLOW_FUNCTIONS.contains(&&*call.name), span)?;
        match functions::find(&call.name) {
            Some(function) => {
                let result = function.call(&arguments, files, self.scope.phase());
                if call.name.starts_with("file") {
                    self.scope.read_file(&call.name, &arguments, result.as_ref().ok());
                }
                result.map_err(|fault| self.blame(call, fault, span))
            }
            None => self.template_call(call, &arguments, files, span),
        }
    }

    fn blame(&self, call: &Call, fault: Fault, span: &Span) -> Failure {
        let culprit = fault.argument.and_then(|index| call.arguments.get(index).or(call.arguments.last()));
        let summary = match fault.quote.filter(|_| !self.discreet) {
            Some(quote) => format!("`{}`: {}: {quote}", call.name, fault.problem),
            None => format!("`{}`: {}", call.name, fault.problem),
        };
        Failure { fatal: fault.fatal, ..Failure::new(summary, culprit.map_or(span, Expr::span)) }
    }

    /// `try`. A value with unknown parts might still fail once they are known.
    fn first_success(&mut self, attempts: &[Expr], span: &Span) -> Outcome {
        let mut reasons = Vec::new();
        for attempt in attempts {
            match self.eval(attempt) {
                Ok(value) if value.is_wholly_known() => return Ok(value),
                Ok(value) => return Ok(Value::UNKNOWN.sensitive_if(value.is_sensitive())),
                Err(failure) if failure.fatal => return Err(failure),
                Err(failure) => reasons.push(failure.diagnostic.summary),
            }
        }
        Err(all_failed(&reasons, span))
    }

    /// `can`.
    fn succeeds(&mut self, attempt: &Expr) -> Outcome {
        match self.eval(attempt) {
            Ok(value) if value.is_wholly_known() => Ok(true.into()),
            Ok(_) => Ok(Value::Unknown(Type::Bool)),
            Err(failure) if failure.fatal => Err(failure),
            Err(_) => Ok(false.into()),
        }
    }

    /// `templatefile` and `templatestring`.
    fn template_call(&mut self, call: &Call, arguments: &[Value], files: &Files, span: &Span) -> Outcome {
        let failure = |problem: &str| Failure::new(format!("`{}`: {problem}", call.name), span);
        let [template, variables] = arguments else {
            return Err(failure("it takes a template and a map of variables"));
        };
        self.spend(if self.in_template { TEMPLATE_ROUNDS } else { 1 }, span)?;
        let sensitive = template.is_sensitive() || variables.has_sensitive();
        let source = if &*call.name == "templatefile" {
            let source = files.template(template);
            let text = source.as_ref().ok().and_then(Option::as_ref).map(|source| Value::from(source.text.as_str()));
            self.scope.read_file(&call.name, &arguments[..1], text.as_ref());
            source.map_err(|fault| self.blame(call, fault, span))?
        } else {
            let text = primitive(template, &Type::String, "the template", span)?;
            text.as_str().map(|text| Source { name: "<templatestring>".to_owned(), text: text.to_owned() })
        };
        let (Some(source), false) = (source, variables.is_unknown()) else {
            return Ok(Value::UNKNOWN.sensitive_if(sensitive));
        };
        let Some(fields) = variables.fields() else {
            return Err(failure(&format!("the variables must be a map, but are {}", describe(variables))));
        };
        if !fields.keys().all(|name| hcl_edit::Ident::try_new(&**name).is_ok()) {
            return Err(failure(
                "a variable's name must start with a letter, and hold only letters, digits, `_` and `-`",
            ));
        }
        Meter::default().add(variables).map_err(|limit| Failure::exceeded(limit, span))?;
        let rendered = self.discreetly(variables.is_sensitive(), |run| run.render(&Arc::new(source), fields));
        match rendered {
            Ok(value) => Ok(value.sensitive_if(sensitive)),
            // The error's span would show the template's name and text.
            Err(Failure { fatal, .. }) if template.is_sensitive() || self.discreet => {
                Err(Failure { fatal, ..failure("the template has an error, which is not shown since it is sensitive") })
            }
            Err(failure) => Err(failure),
        }
    }

    fn render(&mut self, source: &Arc<Source>, variables: &Fields) -> Outcome {
        let template = syntax::parse_template(source)?;
        check_variables(&template, variables)?;
        let bindings = variables.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
        let outside = (replace(&mut self.bindings, bindings), replace(&mut self.in_template, true));
        self.depth += TEMPLATE_LEVELS;
        let rendered = self.eval(&template);
        self.depth -= TEMPLATE_LEVELS;
        (self.bindings, self.in_template) = outside;
        rendered
    }
}

/// Checks that a template is given every variable that it uses, even in a branch not taken.
fn check_variables(template: &Expr, variables: &Fields) -> Result<(), Diagnostic> {
    let mut missing = None;
    template.walk(&mut |expr| match &expr.kind {
        Kind::Name(name) if missing.is_none() && !variables.contains_key(name) => {
            let error = Diagnostic::error(format!("the template is not given a variable `{name}`")).at(expr.span());
            missing = Some(error.hint("pass it in the second argument, or write `$${` for a literal `${`"));
        }
        _ => {}
    });
    missing.map_or(Ok(()), Err)
}

fn not_constant(call: &Call) -> Failure {
    Failure::fatal(
        Diagnostic::error("functions cannot be called here: the value must be a constant").at(&call.name_span),
    )
}

fn all_failed(reasons: &[String], span: &Span) -> Failure {
    Diagnostic::error("`try`: every expression failed").detail(reasons.join("\n")).at(span).into()
}
