//! The `variable` block, and the conversion and validation of a variable's value.

use bulkhead_model::{Diagnostic, Diagnostics, Mismatch, Path, Span, Str, Type, Value};

use super::reader::{BodyReader, expect_labels};
use super::type_constraint::TypeConstraint;
use super::{Condition, Module};
use crate::errors::ErrorCollector;
use crate::eval::{Evaluator, Scope};
use crate::reference::{Reference, ReferenceUse};
use crate::syntax::{Block, Expr};

/// The names that a `module` block reserves. In that block, they could not be told from a variable of the same name.
const RESERVED_NAMES: [&str; 8] =
    ["count", "depends_on", "for_each", "lifecycle", "locals", "providers", "source", "version"];

/// A `variable` block.
#[derive(Debug, Clone)]
pub struct Variable {
    /// The block's label.
    pub name: Str,
    /// The block's `description`.
    pub description: Option<Str>,
    /// Whether the variable's value is hidden from output.
    pub sensitive: bool,
    /// Whether the variable can be null. If not, a null that is given for it means its default.
    pub nullable: bool,
    /// The variable's value when none is given. It is converted to the variable's type, but not marked as sensitive.
    pub default: Option<Value>,
    /// The location of the block's header.
    pub span: Span,
    type_constraint: Option<TypeConstraint>,
    validations: Vec<Condition>,
}

impl Variable {
    /// Returns an unknown value that stands for any value which the variable could be given.
    pub fn unknown(&self) -> Value {
        let ty = self.type_constraint.as_ref().map_or(Type::Dynamic, TypeConstraint::ty);
        Value::Unknown(ty).sensitive_if(self.sensitive)
    }

    /// Returns the references in the variable's validations, other than those to the variable itself.
    pub fn references(&self) -> Vec<ReferenceUse<'_>> {
        self.expressions().flat_map(Expr::references).filter(|mention| !self.is_named_by(mention)).collect()
    }

    /// Returns the variable's value in a child module. `argument` is what the `module` block gives it, if anything.
    pub fn accept(&self, argument: Option<(&Value, &Span)>) -> Result<Value, Diagnostic> {
        let span = argument.map_or(&self.span, |(_, span)| span);
        let invalid =
            |problem: &str| Diagnostic::error(format!("invalid value for `var.{}`: {problem}", self.name)).at(span);
        let value = match argument {
            Some((value, _)) if self.nullable || !value.is_null() => {
                self.convert(value).map_err(|mismatch| invalid(&mismatch.to_string()))?
            }
            _ => self.default.clone().ok_or_else(|| invalid("it is null, and `nullable` is false"))?,
        };
        Ok(value.sensitive_if(self.sensitive))
    }

    /// Converts `value` to the variable's type, and fills in the defaults of optional attributes.
    pub(crate) fn convert(&self, value: &Value) -> Result<Value, Mismatch> {
        let Some(constraint) = &self.type_constraint else { return Ok(value.clone()) };
        constraint.apply(value).map_err(|mut mismatch| {
            // The path could hold the keys of a sensitive map, which are sensitive too.
            if self.sensitive {
                mismatch.path = Path::default();
            }
            mismatch
        })
    }

    /// Returns whether text from the command line or the environment is parsed as an expression, rather than taken as
    /// the value itself.
    pub(crate) fn takes_expression(&self) -> bool {
        self.type_constraint.as_ref().is_some_and(|constraint| !constraint.ty().is_primitive())
    }

    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.validations.iter().flat_map(Condition::expressions)
    }

    fn is_named_by(&self, mention: &ReferenceUse) -> bool {
        matches!(mention.reference, Reference::Variable(name) if *name == self.name)
    }

    fn read(block: Block, errors: &mut ErrorCollector) -> Result<Self, Diagnostic> {
        let [name] = expect_labels(&block, ["NAME"])?;
        let span = block.body.span().clone();
        if RESERVED_NAMES.contains(&&*name) {
            return Err(Diagnostic::error(format!("`{name}` is reserved, and cannot name a variable")).at(&span));
        }
        let mut reader = BodyReader::new(block.body, errors);
        reader.reject_unsupported(&["ephemeral", "deprecated", "const"]);
        let mut variable = Self {
            name,
            description: reader.take_string("description"),
            sensitive: reader.take_bool("sensitive").unwrap_or(false),
            nullable: reader.take_bool("nullable").unwrap_or(true),
            default: None,
            span,
            type_constraint: None,
            validations: Vec::new(),
        };
        if let Some(expr) = reader.take_optional("type") {
            variable.type_constraint = Some(TypeConstraint::read(&expr)?);
        }
        if let Some(expr) = reader.take_optional("default") {
            variable.default = Some(variable.read_default(&expr)?);
        }
        variable.validations = Condition::read_all(&mut reader, "validation")?;
        variable.check_validations_refer_to_self()?;
        reader.finish("in a `variable` block");
        Ok(variable)
    }

    fn read_default(&self, expr: &Expr) -> Result<Value, Diagnostic> {
        // Pointing at the default of a sensitive variable would show it.
        let span = if self.sensitive { &self.span } else { expr.span() };
        let invalid =
            |problem: &str| Diagnostic::error(format!("invalid default for `var.{}`: {problem}", self.name)).at(span);
        match self.convert(&Evaluator::constant(expr)?) {
            Ok(value) if value.is_null() && !self.nullable => Err(invalid("it is null, and `nullable` is false")),
            Ok(value) => Ok(value),
            Err(mismatch) => Err(invalid(&mismatch.to_string())),
        }
    }

    fn check_validations_refer_to_self(&self) -> Result<(), Diagnostic> {
        for Condition { test, .. } in &self.validations {
            if !test.references().iter().any(|mention| self.is_named_by(mention)) {
                return Err(
                    Diagnostic::error(format!("the condition must refer to `var.{}`", self.name)).at(test.span())
                );
            }
        }
        Ok(())
    }
}

impl Module {
    pub(super) fn read_variable(&mut self, block: Block, errors: &mut ErrorCollector) -> Result<(), Diagnostic> {
        let variable = Variable::read(block, errors)?;
        let name = variable.name.clone();
        let describe = |name: &Str| format!("variable `{name}`");
        errors.declare(&mut self.variables, name, variable, |variable| &variable.span, describe);
        Ok(())
    }
}

impl Evaluator {
    /// Checks a variable's `validation` blocks. `scope` must give the variable's own value too. A condition whose
    /// result is not known yet passes.
    pub fn validate_variable(&self, variable: &Variable, scope: &dyn Scope) -> Result<(), Diagnostics> {
        let summary = format!("invalid value for `var.{}`", variable.name);
        let errors = self.conditions(&variable.validations, &summary, scope);
        if errors.is_empty() { Ok(()) } else { Err(errors.into_iter().collect()) }
    }
}
