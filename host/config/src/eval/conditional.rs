//! Evaluates the conditional operator, and finds the type of its result.

use bulkhead_model::{Span, Type, Value};

use super::error::{EvalError, EvalResult, describe};
use super::evaluation::Evaluation;
use crate::syntax::Expr;

impl Evaluation<'_> {
    /// Evaluates a conditional. Both results are evaluated, since both affect its type, but only an error in the chosen
    /// result is reported.
    pub(super) fn eval_conditional(&mut self, parts: &[Expr; 3], span: &Span) -> EvalResult {
        let [condition, true_expr, false_expr] = parts;
        let condition = self.eval_primitive(condition, &Type::Bool, "the condition")?;
        choose_result(&condition, self.eval(true_expr), self.eval(false_expr), span)
    }
}

fn choose_result(condition: &Value, true_result: EvalResult, false_result: EvalResult, span: &Span) -> EvalResult {
    let choice = condition.as_bool();
    let true_value = if choice == Some(true) { true_result? } else { true_result.unwrap_or(Value::UNKNOWN) };
    let false_value = if choice == Some(false) { false_result? } else { false_result.unwrap_or(Value::UNKNOWN) };

    let inconsistent_types = || {
        let types = format!("{} and {}", describe(&true_value), describe(&false_value));
        EvalError::new(format!("the two results have no type in common: {types}"), span)
            .hint("give both the same type, and objects the same types of attributes")
    };
    let is_untyped_unknown = |value: &Value| matches!(value.peel(), Value::Unknown(Type::Dynamic));
    let ty = if is_untyped_unknown(&true_value) || is_untyped_unknown(&false_value) {
        Type::Dynamic
    } else {
        result_type(true_value.ty(), false_value.ty()).ok_or_else(inconsistent_types)?
    };

    let result = match choice {
        Some(true) => true_value.convert(&ty).map_err(|_| inconsistent_types())?,
        Some(false) => false_value.convert(&ty).map_err(|_| inconsistent_types())?,
        None if true_value.is_null() && false_value.is_null() => Value::Null(ty),
        // Sensitive marks inside a result come back once it is known. If they were put on the whole unknown value,
        // they would spread to its keys and to its parts that are not sensitive.
        None => Value::Unknown(ty),
    };
    Ok(result.sensitive_if(condition.is_sensitive() || true_value.is_sensitive() || false_value.is_sensitive()))
}

/// Returns the type that both results are converted to, if there is one.
///
/// To match Terraform, this differs from [`Type::unify`] in two ways. Inside a value, an untyped `null` takes only a
/// primitive type from the values beside it, and otherwise leaves the type dynamic. And a tuple beside a set becomes
/// a set.
fn result_type(true_type: Type, false_type: Type) -> Option<Type> {
    match (true_type, false_type) {
        (Type::Dynamic, other) | (other, Type::Dynamic) => Some(other),
        (true_type, false_type) => common_type(&[&true_type, &false_type]),
    }
}

fn common_type(types: &[&Type]) -> Option<Type> {
    let Some(&first) = types.first() else { return Some(Type::Dynamic) };
    if types.iter().all(|ty| *ty == first) {
        return Some(first.clone());
    }
    let outer_types: Vec<Type> = types.iter().map(|ty| with_dynamic_members(ty)).collect();
    let outer_type = Type::unify(&outer_types);
    if types.contains(&&Type::Dynamic) {
        return match outer_type {
            Some(ty) if ty.is_primitive() => Some(ty),
            _ => Some(Type::Dynamic),
        };
    }
    match outer_type? {
        Type::List(_) => match common_member_type(types.iter().copied()) {
            Some(element_type) => Some(Type::list(element_type)),
            None => only_collection_type(types),
        },
        Type::Map(_) => match common_member_type(types.iter().copied()) {
            Some(element_type) => Some(Type::map(element_type)),
            None => only_collection_type(types),
        },
        Type::Set(_) => {
            let sets = types.iter().copied().filter(|ty| matches!(ty, Type::Set(_)));
            let set_type = Type::set(common_member_type(sets)?);
            if all_convert_to(types, &set_type) { Some(set_type) } else { None }
        }
        Type::Tuple(_) => Some(Type::tuple(common_types_by_position(types)?)),
        Type::Object(attributes) => {
            let attribute_types = common_types_by_position(types)?;
            Some(Type::object(attributes.keys().cloned().zip(attribute_types)))
        }
        primitive => Some(primitive),
    }
}

/// Returns the type that is common to all members of all `types`.
fn common_member_type<'a>(types: impl Iterator<Item = &'a Type>) -> Option<Type> {
    let members: Vec<&Type> = types.flat_map(Type::members).collect();
    common_type(&members)
}

/// Returns the common type of the first members of `types`, that of their second members, and so on.
fn common_types_by_position(types: &[&Type]) -> Option<Vec<Type>> {
    let mut remaining_members: Vec<_> = types.iter().map(|ty| ty.members()).collect();
    let mut common_types = Vec::new();
    for _ in types.first()?.members() {
        let members: Vec<&Type> = remaining_members.iter_mut().filter_map(Iterator::next).collect();
        common_types.push(common_type(&members)?);
    }
    Some(common_types)
}

/// Returns the only list type among tuples, or the only map type among objects, if all `types` convert to it. The
/// objects inside them may lose attributes in that conversion.
fn only_collection_type(types: &[&Type]) -> Option<Type> {
    let mut collections = types.iter().filter(|ty| !matches!(ty, Type::Tuple(_) | Type::Object(_)));
    let collection = *collections.next()?;
    if collections.next().is_none() && all_convert_to(types, collection) { Some(collection.clone()) } else { None }
}

fn all_convert_to(types: &[&Type], target: &Type) -> bool {
    types.iter().all(|ty| ty.converted(target).is_some())
}

/// Returns `ty` with the type of each of its members replaced by the dynamic type.
fn with_dynamic_members(ty: &Type) -> Type {
    match ty {
        Type::List(_) => Type::list(Type::Dynamic),
        Type::Set(_) => Type::set(Type::Dynamic),
        Type::Map(_) => Type::map(Type::Dynamic),
        Type::Tuple(members) => Type::tuple(members.iter().map(|_| Type::Dynamic)),
        Type::Object(members) => Type::object(members.keys().map(|name| (name.clone(), Type::Dynamic))),
        primitive => primitive.clone(),
    }
}
