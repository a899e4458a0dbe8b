//! Terraform's automatic type conversions, such as from a number to a string or from a tuple to a list.

use std::collections::BTreeMap;

use crate::{Fields, Mismatch, Number, Step, Str, Type, Value};

impl Value {
    /// Converts this value to the type `target`, as Terraform does for an argument. Sensitive marks are kept.
    ///
    /// Fails with the path of the first part that cannot be converted.
    pub fn convert(&self, target: &Type) -> Result<Self, Mismatch> {
        let wrong_type = || Mismatch::new(format!("{target} required, but have {}", self.ty()));
        match (self, target) {
            (_, Type::Dynamic)
            | (Self::Bool(_), Type::Bool)
            | (Self::Number(_), Type::Number)
            | (Self::String(_), Type::String) => Ok(self.clone()),
            (Self::List(element, _), Type::List(target_element))
            | (Self::Set(element, _), Type::Set(target_element))
            | (Self::Map(element, _), Type::Map(target_element))
                if *element == **target_element && !element.has_dynamic() =>
            {
                Ok(self.clone())
            }
            (Self::Sensitive(inner), _) => convert_sensitive(inner, target),
            (Self::Null(ty), _) => ty.converted(target).map(Self::Null).ok_or_else(wrong_type),
            (Self::Unknown(ty), _) => ty.converted(target).map(Self::Unknown).ok_or_else(wrong_type),
            (Self::Bool(flag), Type::String) => Ok(flag.to_string().into()),
            (Self::Number(number), Type::String) => Ok(number.to_string().into()),
            (Self::String(text), Type::Number) => match text.parse::<Number>() {
                Ok(number) => Ok(number.into()),
                Err(error) => Err(Mismatch::new(error.to_string())),
            },
            (Self::String(text), Type::Bool) => match &**text {
                "true" | "1" => Ok(true.into()),
                "false" | "0" => Ok(false.into()),
                _ => Err(Mismatch::new(r#"a bool is required: "true" or "false""#)),
            },
            // Unknown elements may turn out to be equal, so the length of the list is not known either.
            (Self::Set(_, values), Type::List(_)) if values.len() > 1 && !self.is_wholly_known() => {
                self.ty().converted(target).map(Self::Unknown).ok_or_else(wrong_type)
            }
            (Self::List(..) | Self::Set(..) | Self::Tuple(_), Type::List(target_element)) => {
                let (element, values) = convert_children(self, target_element)?;
                Ok(Self::list(element, values))
            }
            (Self::List(..) | Self::Set(..) | Self::Tuple(_), Type::Set(target_element)) => {
                let (element, values) = convert_children(self, target_element)?;
                Ok(Self::set(element, values))
            }
            (Self::Map(_, fields) | Self::Object(fields), Type::Map(target_element)) => {
                let (element, values) = convert_children(self, target_element)?;
                Ok(Self::map(element, fields.keys().cloned().zip(values)))
            }
            (Self::List(_, values) | Self::Tuple(values), Type::Tuple(types)) => convert_to_tuple(values, types),
            (Self::Map(_, fields) | Self::Object(fields), Type::Object(types)) => convert_to_object(fields, types),
            _ => Err(wrong_type()),
        }
    }
}

/// Converts the value inside a sensitive mark, and marks the result.
fn convert_sensitive(inner: &Value, target: &Type) -> Result<Value, Mismatch> {
    match inner.convert(target) {
        Ok(converted) => Ok(converted.into_sensitive()),
        Err(mismatch) if mismatch.path.is_empty() => Err(mismatch),
        // The path could hold the keys of a sensitive map, which are sensitive too.
        Err(_) => Err(Mismatch::new(format!("the sensitive value is not a valid {target}"))),
    }
}

fn convert_child(step: Step, child: &Value, target: &Type) -> Result<Value, Mismatch> {
    child.convert(target).map_err(|mismatch| mismatch.within(step))
}

/// Converts every child of `collection` to `target_element`, and returns the type of the results and the results.
///
/// If `target_element` is partly dynamic, the children are converted to one concrete type that fits them all.
fn convert_children(collection: &Value, target_element: &Type) -> Result<(Type, Vec<Value>), Mismatch> {
    let converted = collection.children().map(|(step, child)| convert_child(step, child, target_element));
    let mut values = converted.collect::<Result<Vec<_>, _>>()?;
    if !target_element.has_dynamic() {
        return Ok((target_element.clone(), values));
    }
    let types: Vec<Type> = match collection {
        // An empty collection has no children to look at, but it does have an element type.
        Value::List(element, _) | Value::Set(element, _) | Value::Map(element, _) if values.is_empty() => {
            match element.converted(target_element) {
                Some(ty) => vec![ty],
                None => Vec::new(),
            }
        }
        _ => values.iter().map(Value::ty).collect(),
    };
    if types.is_empty() {
        return Ok((target_element.clone(), values));
    }
    let common = Type::unify(&types).ok_or_else(|| Mismatch::new("all elements must have the same type"))?;
    for (index, (step, child)) in collection.children().enumerate() {
        // Converting every child a second time would double the work at each level of nesting.
        if types[index] != common {
            values[index] = convert_child(step, child, &common)?;
        }
    }
    Ok((common, values))
}

fn convert_to_tuple(values: &[Value], types: &[Type]) -> Result<Value, Mismatch> {
    if values.len() != types.len() {
        return Err(Mismatch::new(format!("a tuple of {} elements is required", types.len())));
    }
    let mut elements = Vec::with_capacity(types.len());
    for (index, (value, ty)) in values.iter().zip(types).enumerate() {
        elements.push(convert_child(Step::Index(index), value, ty)?);
    }
    Ok(Value::tuple(elements))
}

fn convert_to_object(fields: &Fields, types: &BTreeMap<Str, Type>) -> Result<Value, Mismatch> {
    let mut attributes = Vec::with_capacity(types.len());
    for (name, ty) in types {
        let Some(value) = fields.get(name) else {
            return Err(Mismatch::new(format!("attribute {name:?} is required")));
        };
        let converted = value.convert(ty).map_err(|mismatch| mismatch.within(Step::Attribute(name.clone())))?;
        attributes.push((name.clone(), converted));
    }
    Ok(Value::object(attributes))
}
