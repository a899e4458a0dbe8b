//! Decodes the arguments of a body, including those that are nested attributes.

use std::collections::BTreeMap;

use bulkhead_model::schema::{self, Attribute, Nested, Nesting};
use bulkhead_model::{Diagnostic, Path, Step, Value};

use super::{Decoder, not_in_schema};
use crate::syntax::{Argument, Expr, ExprKind};

impl Decoder<'_> {
    /// Returns the argument's value, converted to its attribute's type, or `None` after recording an error.
    pub(super) fn decode_argument(&mut self, argument: &Argument, schema: &schema::Block) -> Option<Value> {
        let Argument { name, name_span, value: expr } = argument;
        let Some(attribute) = schema.attributes().get(name) else {
            return self.fail(not_in_schema("argument", name, schema), name_span);
        };
        if attribute.is_block() {
            let error = Diagnostic::error(format!("`{name}` is a block, not an argument"));
            return self.fail(error.hint(format!("write `{name} {{ … }}`, without `=`")), name_span);
        }
        let value = match self.evaluate(expr) {
            Ok(value) => self.fill_nested_attribute(&value, Some(expr), attribute),
            Err(error) => return self.fail(error, expr.span()),
        };
        match value.convert(&attribute.ty) {
            Ok(converted) => Some(converted),
            Err(mismatch) => {
                let path: Path = self.path.iter().chain(mismatch.path.steps()).cloned().collect();
                let span = expr.innermost_along(mismatch.path.steps()).span();
                let error = Diagnostic::error(format!("invalid value for `{path}`: {}", mismatch.problem));
                self.errors.push(error.path(path).at(span));
                None
            }
        }
    }

    /// Gives the objects of a nested attribute a null for each attribute that they leave out. `expr` is the expression
    /// that `value` comes from, if the value is written out in the configuration.
    fn fill_nested_attribute(&mut self, value: &Value, expr: Option<&Expr>, attribute: &Attribute) -> Value {
        let Some(Nested { nesting, block: object_schema, .. }) = &attribute.nested else { return value.clone() };
        if *nesting == Nesting::Single {
            return self.fill_object(value, expr, object_schema);
        }
        let member_exprs = expr.map(member_exprs).unwrap_or_default();
        let filled_objects = value.children().map(|(step, object)| {
            // An object that stands for a map has keys, and not attributes.
            let step = match step {
                Step::Attribute(key) => Step::Key(key),
                other => other,
            };
            let object_expr = member_exprs.get(&step).copied();
            self.with_step(step, |this| this.fill_object(object, object_expr, object_schema))
        });
        let filled = if value.elements().is_some() {
            Value::tuple(filled_objects)
        } else if let Some(fields) = value.fields() {
            Value::object(fields.keys().cloned().zip(filled_objects))
        } else {
            return value.clone();
        };
        filled.sensitive_if(value.is_sensitive())
    }

    fn fill_object(&mut self, object: &Value, expr: Option<&Expr>, schema: &schema::Block) -> Value {
        if object.fields().is_none() {
            return object.clone();
        }
        if let Some(expr) = expr {
            self.report_extra_attributes(expr, schema);
        }
        let fields = schema.attributes().iter().map(|(name, attribute)| {
            let step = Step::Attribute(name.clone());
            let field_expr = expr.and_then(|expr| expr.child(&step));
            let field =
                self.with_step(step, |this| this.fill_nested_attribute(object.field(name), field_expr, attribute));
            (name.clone(), field)
        });
        Value::object(fields).sensitive_if(object.is_sensitive())
    }

    /// Reports the keys of a written-out object that `schema` does not have.
    ///
    /// Conversion drops extra attributes. Dropping them suits an object that comes from elsewhere, but in an object
    /// that is written out here, an extra attribute can only be a mistake.
    fn report_extra_attributes(&mut self, expr: &Expr, schema: &schema::Block) {
        let ExprKind::Object(entries) = &expr.kind else { return };
        for (key, _) in entries {
            if let Some(name) = key.as_text()
                && !schema.attributes().contains_key(name)
            {
                let error = not_in_schema("attribute", name, schema);
                self.with_step(Step::Attribute(name.into()), |this| this.report(error, key.span()));
            }
        }
    }
}

/// Returns the elements or entries that `expr` writes out, by the step that leads to each.
fn member_exprs(expr: &Expr) -> BTreeMap<Step, &Expr> {
    match &expr.kind {
        ExprKind::Tuple(elements) => {
            elements.iter().enumerate().map(|(index, element)| (Step::Index(index), element)).collect()
        }
        ExprKind::Object(entries) => {
            entries.iter().filter_map(|(key, value)| Some((Step::Key(key.as_text()?.into()), value))).collect()
        }
        _ => BTreeMap::new(),
    }
}
