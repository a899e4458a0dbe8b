//! Input variables: their declarations, and the values given to the root module's.

mod constraint;
mod inputs;

use bulkhead_model::{Diagnostic, Diagnostics, Mismatch, Span, Str, Type, Value};

use self::constraint::Constraint;
pub use self::inputs::{Inputs, VariableArg};
use crate::module::reader::{Errors, Reader, labels};
use crate::syntax::Block;
use crate::{Condition, Evaluator, Expr, Mention, Reference, Scope};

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
    validations: Vec<Condition>,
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
        self.validations.iter().flat_map(Condition::expressions)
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
        variable.validations = Condition::read_all(&mut reader, "validation")?;
        let mut tests = variable.validations.iter().map(|validation| &validation.test);
        if let Some(test) = tests.find(|test| !test.references().iter().any(|mention| variable.is(mention))) {
            return Err(
                Diagnostic::error(format!("the condition must refer to `var.{}`", variable.name)).at(test.span())
            );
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

    /// Its value in a module whose caller gives it `argument`, or nothing.
    pub fn accept(&self, argument: Option<(&Value, &Span)>) -> Result<Value, Diagnostic> {
        let span = argument.map_or(&self.span, |(_, span)| span);
        let invalid =
            |problem: &str| Diagnostic::error(format!("invalid value for `var.{}`: {problem}", self.name)).at(span);
        let value = match argument.filter(|(value, _)| self.nullable || !value.is_null()) {
            Some((value, _)) => self.convert(value).map_err(|mismatch| invalid(&mismatch.to_string()))?,
            None => self.default.clone().ok_or_else(|| invalid("it is null, and `nullable` is false"))?,
        };
        Ok(value.sensitive_if(self.sensitive))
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
        let failures =
            self.conditions(&variable.validations, &format!("invalid value for `var.{}`", variable.name), scope);
        if failures.is_empty() { Ok(()) } else { Err(failures.into_iter().collect()) }
    }
}
