//! Input variables: their declarations, and the values given to the root module's.

mod constraint;
mod inputs;

use bulkhead_model::{Diagnostic, Diagnostics, Mismatch, Span, Str, Type, Value};

use self::constraint::Constraint;
pub(crate) use self::inputs::json_entries;
pub use self::inputs::{Inputs, VariableArg};
use crate::module::reader::{Errors, Reader, labels};
use crate::syntax::Block;
use crate::{Evaluator, Expr, Mention, Reference, Scope};

/// The arguments of a `module` block, which could not be told from a variable of the same name.
const RESERVED: [&str; 8] =
    ["count", "depends_on", "for_each", "lifecycle", "locals", "providers", "source", "version"];

/// A `variable` block.
#[derive(Debug, Clone)]
pub struct Variable {
    /// Its label.
    pub name: Str,
    /// What it is for.
    pub description: Option<Str>,
    /// Whether its value is hidden from output.
    pub sensitive: bool,
    /// Whether null is a value for it. If not, null means its default.
    pub nullable: bool,
    /// Its value when none is given, converted to its type but not marked as sensitive.
    pub default: Option<Value>,
    /// The block's header.
    pub span: Span,
    constraint: Option<Constraint>,
    validations: Vec<Validation>,
}

#[derive(Debug, Clone)]
struct Validation {
    condition: Expr,
    message: Expr,
}

impl Variable {
    /// A stand-in for any value that it could be given.
    pub fn unknown(&self) -> Value {
        Value::Unknown(self.constraint.as_ref().map_or(Type::Dynamic, Constraint::ty)).sensitive_if(self.sensitive)
    }

    /// What its validations refer to, other than the variable itself.
    pub fn references(&self) -> Vec<Mention<'_>> {
        self.expressions().flat_map(Expr::references).filter(|mention| !self.is(mention)).collect()
    }

    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.validations.iter().flat_map(|validation| [&validation.condition, &validation.message])
    }

    fn is(&self, mention: &Mention) -> bool {
        matches!(mention.reference, Reference::Variable(name) if *name == self.name)
    }

    pub(crate) fn read(block: Block, errors: &mut Errors) -> Result<Self, Diagnostic> {
        let [name] = labels(&block, ["NAME"])?;
        let span = block.body.span().clone();
        if RESERVED.contains(&&*name) {
            return Err(Diagnostic::error(format!("`{name}` is reserved, and cannot name a variable")).at(&span));
        }
        let mut reader = Reader::new(block.body, errors);
        reader.refuse(&["ephemeral", "deprecated", "const"]);
        let mut variable = Self {
            name,
            description: reader.text("description"),
            sensitive: reader.flag("sensitive").unwrap_or(false),
            nullable: reader.flag("nullable").unwrap_or(true),
            default: None,
            span,
            constraint: reader.optional("type").map(|expr| Constraint::read(&expr)).transpose()?,
            validations: Vec::new(),
        };
        variable.default = reader.optional("default").map(|expr| variable.read_default(&expr)).transpose()?;
        for block in reader.blocks("validation") {
            variable.read_validation(block, reader.errors)?;
        }
        reader.finish("in a `variable` block");
        Ok(variable)
    }

    fn read_default(&self, expr: &Expr) -> Result<Value, Diagnostic> {
        let place = if self.sensitive { &self.span } else { expr.span() };
        let error =
            |problem: &str| Diagnostic::error(format!("invalid default for `var.{}`: {problem}", self.name)).at(place);
        match self.convert(&Evaluator::constant(expr)?) {
            Ok(value) if value.is_null() && !self.nullable => Err(error("it is null, and `nullable` is false")),
            Ok(value) => Ok(value),
            Err(mismatch) => Err(error(&mismatch.to_string())),
        }
    }

    fn read_validation(&mut self, block: Block, errors: &mut Errors) -> Result<(), Diagnostic> {
        labels(&block, [])?;
        let mut reader = Reader::new(block.body, errors);
        let parts = reader.required("condition").zip(reader.required("error_message"));
        reader.finish("in a `validation` block");
        let Some((condition, message)) = parts else { return Ok(()) };
        if !condition.references().iter().any(|mention| self.is(mention)) {
            return Err(
                Diagnostic::error(format!("the condition must refer to `var.{}`", self.name)).at(condition.span())
            );
        }
        self.validations.push(Validation { condition, message });
        Ok(())
    }

    fn convert(&self, value: &Value) -> Result<Value, Mismatch> {
        let Some(constraint) = &self.constraint else { return Ok(value.clone()) };
        constraint.apply(value).map_err(|mut mismatch| {
            // The keys of a sensitive map are sensitive too.
            if self.sensitive {
                mismatch.path = Default::default();
            }
            mismatch
        })
    }

    /// Whether text from the command line or the environment is an expression, or the value itself.
    fn takes_expression(&self) -> bool {
        self.constraint.as_ref().is_some_and(|constraint| !constraint.ty().is_primitive())
    }
}

impl Evaluator {
    /// Runs a variable's `validation` blocks. `scope` gives the variable's own value too. A
    /// condition that is not known yet passes for now.
    pub fn validate_variable(&self, variable: &Variable, scope: &dyn Scope) -> Result<(), Diagnostics> {
        let outcomes = variable.validations.iter().map(|validation| self.validate(variable, validation, scope));
        let failures: Diagnostics = outcomes.filter_map(Result::err).collect();
        if failures.is_empty() { Ok(()) } else { Err(failures) }
    }

    fn validate(&self, variable: &Variable, validation: &Validation, scope: &dyn Scope) -> Result<(), Diagnostic> {
        let span = validation.condition.span();
        match self.evaluate(&validation.condition, scope)?.convert(&Type::Bool) {
            Ok(holds) if holds.is_unknown() || holds.as_bool() == Some(true) => return Ok(()),
            Ok(holds) if !holds.is_null() => {}
            _ => return Err(Diagnostic::error("the condition must be true or false").at(span)),
        }
        let message = self.evaluate(&validation.message, scope)?.convert(&Type::String).unwrap_or(Value::NULL);
        let detail = match message.as_str() {
            Some(_) if message.is_sensitive() => "The error message is not shown, because it holds a sensitive value.",
            Some(text) => text.trim(),
            None => "The error message is not a known string.",
        };
        Err(Diagnostic::error(format!("invalid value for `var.{}`", variable.name)).detail(detail).at(span))
    }
}
