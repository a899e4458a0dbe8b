//! Reads a variable's `type`, and applies it to values. Unlike a plain type, a type constraint also knows which
//! attributes of its objects are optional, and what their defaults are.

use std::collections::BTreeMap;

use bulkhead_model::{Diagnostic, Fields, Mismatch, Step, Str, Type, Value};

use crate::eval::Evaluator;
use crate::limits::{LimitExceeded, SizeMeter};
use crate::syntax::{Expr, ExprKind};

#[derive(Debug, Clone)]
pub(super) enum TypeConstraint {
    /// A primitive type, or `any`.
    Simple(Type),
    /// A list, a set or a map. The function makes the collection's type from that of its elements.
    Collection(fn(Type) -> Type, Box<TypeConstraint>),
    Tuple(Vec<TypeConstraint>),
    Object(BTreeMap<Str, AttributeConstraint>),
}

#[derive(Debug, Clone)]
pub(super) struct AttributeConstraint {
    constraint: TypeConstraint,
    /// The value that is used when the attribute is absent or null. Every optional attribute has one, which may itself
    /// be null, and no required attribute does.
    default: Option<Value>,
}

impl TypeConstraint {
    /// Reads a variable's `type`.
    pub(super) fn read(expr: &Expr) -> Result<Self, Diagnostic> {
        let any = || Box::new(Self::Simple(Type::Dynamic));
        match &expr.kind {
            // These are legacy shorthands, which only the outermost type may use.
            ExprKind::Name(name) if &**name == "list" => Ok(Self::Collection(Type::list, any())),
            ExprKind::Name(name) if &**name == "map" => Ok(Self::Collection(Type::map, any())),
            _ => Self::read_nested(expr),
        }
    }

    fn read_nested(expr: &Expr) -> Result<Self, Diagnostic> {
        let (name, arguments) = match &expr.kind {
            ExprKind::Name(name) => (&**name, None),
            ExprKind::Call(call) if !call.expands_last_argument => (&*call.name, Some(&call.arguments[..])),
            _ => ("", None),
        };
        let collection = |make_type, element| Ok(Self::Collection(make_type, Box::new(Self::read_nested(element)?)));
        match (name, arguments) {
            ("string", None) => Ok(Self::Simple(Type::String)),
            ("number", None) => Ok(Self::Simple(Type::Number)),
            ("bool", None) => Ok(Self::Simple(Type::Bool)),
            ("any", None) => Ok(Self::Simple(Type::Dynamic)),
            ("list", Some([element])) => collection(Type::list, element),
            ("set", Some([element])) => collection(Type::set, element),
            ("map", Some([element])) => collection(Type::map, element),
            ("tuple", Some([Expr { kind: ExprKind::Tuple(elements), .. }])) => {
                Ok(Self::Tuple(elements.iter().map(Self::read_nested).collect::<Result<_, _>>()?))
            }
            ("object", Some([Expr { kind: ExprKind::Object(entries), .. }])) => Self::read_object(entries),
            _ => Err(not_a_type(expr, name)),
        }
    }

    fn read_object(entries: &[(Expr, Expr)]) -> Result<Self, Diagnostic> {
        let mut attributes = BTreeMap::new();
        for (key, value) in entries {
            let error = |summary: &str| Diagnostic::error(summary).at(key.span());
            let name = key.as_text().ok_or_else(|| error("the key must be an attribute's name"))?;
            if attributes.insert(name.into(), AttributeConstraint::read(value)?).is_some() {
                return Err(error(&format!("the attribute `{name}` is declared twice")));
            }
        }
        Ok(Self::Object(attributes))
    }

    pub(super) fn ty(&self) -> Type {
        match self {
            Self::Simple(ty) => ty.clone(),
            Self::Collection(make_type, element) => make_type(element.ty()),
            Self::Tuple(elements) => Type::tuple(elements.iter().map(Self::ty)),
            Self::Object(attributes) => {
                Type::object(attributes.iter().map(|(name, attribute)| (name.clone(), attribute.constraint.ty())))
            }
        }
    }

    /// Fills in the optional attributes that `value` leaves out, and converts it to the constraint's type.
    pub(super) fn apply(&self, value: &Value) -> Result<Value, Mismatch> {
        if let Self::Simple(ty) = self {
            return value.convert(ty);
        }
        let filled = self.fill_defaults(value);
        // Defaults inside defaults multiply, so the result can be far larger than `value`.
        SizeMeter::default().add(&filled).map_err(|LimitExceeded(problem)| Mismatch::new(problem))?;
        filled.convert(&self.ty())
    }

    /// Returns `value` with defaults for its missing optional attributes, at any depth. A part that has the wrong shape
    /// is left as it is, for the conversion to report.
    fn fill_defaults(&self, value: &Value) -> Value {
        let filled = match self {
            Self::Simple(_) => return value.clone(),
            Self::Collection(_, element) if matches!(**element, Self::Simple(_)) => return value.clone(),
            _ if value.is_unknown() => Value::Unknown(self.fill_type(&value.ty())),
            _ if value.is_null() => Value::Null(self.fill_type(&value.ty())),
            Self::Collection(_, element) if let Some(members) = value.elements() => {
                Value::tuple(members.iter().map(|member| element.fill_defaults(member)))
            }
            Self::Collection(_, element) if let Some(fields) = value.fields() => {
                Value::object(fields.iter().map(|(key, member)| (key.clone(), element.fill_defaults(member))))
            }
            Self::Tuple(elements)
                if let Some(members) = value.elements()
                    && members.len() == elements.len() =>
            {
                Value::tuple(elements.iter().zip(members).map(|(element, member)| element.fill_defaults(member)))
            }
            Self::Object(attributes) if let Some(fields) = value.fields() => fill_object(attributes, fields),
            _ => return value.clone(),
        };
        filled.sensitive_if(value.is_sensitive())
    }

    /// Returns `ty` with its missing optional attributes added, at any depth. This is for a null or unknown value,
    /// which has only a type. During validation, every variable is unknown.
    fn fill_type(&self, ty: &Type) -> Type {
        match (self, ty) {
            (Self::Collection(_, element), Type::List(member)) => Type::list(element.fill_type(member)),
            (Self::Collection(_, element), Type::Set(member)) => Type::set(element.fill_type(member)),
            (Self::Collection(_, element), Type::Map(member)) => Type::map(element.fill_type(member)),
            (Self::Collection(_, element), Type::Tuple(members)) => {
                Type::tuple(members.iter().map(|member| element.fill_type(member)))
            }
            (Self::Collection(_, element), Type::Object(members)) => {
                Type::object(members.iter().map(|(key, member)| (key.clone(), element.fill_type(member))))
            }
            (Self::Tuple(elements), Type::Tuple(members)) if elements.len() == members.len() => {
                Type::tuple(elements.iter().zip(members.iter()).map(|(element, member)| element.fill_type(member)))
            }
            (Self::Object(attributes), Type::Object(_) | Type::Map(_)) => fill_object_type(attributes, ty),
            _ => ty.clone(),
        }
    }
}

/// Returns an object with the `attributes` that `fields` gives or that have a default. A required attribute that is
/// missing stays missing.
fn fill_object(attributes: &BTreeMap<Str, AttributeConstraint>, fields: &Fields) -> Value {
    let mut filled = Fields::new();
    for (name, attribute) in attributes {
        let value = match (fields.get(name), &attribute.default) {
            (Some(given), Some(default)) if given.is_null() => default.clone(),
            (Some(given), _) => attribute.constraint.fill_defaults(given),
            (None, Some(default)) => default.clone(),
            (None, None) => continue,
        };
        filled.insert(name.clone(), value);
    }
    Value::Object(filled.into())
}

/// Returns an object type with the `attributes` that the object or map type `ty` gives, or that are optional.
fn fill_object_type(attributes: &BTreeMap<Str, AttributeConstraint>, ty: &Type) -> Type {
    let is_map = matches!(ty, Type::Map(_));
    let mut filled = Vec::new();
    for (name, attribute) in attributes {
        let is_optional = attribute.default.is_some();
        let attribute_type = match ty.member(&Step::Attribute(name.clone())) {
            // A map may lack any key, so the type of its elements does not conflict with an optional attribute.
            Some(_) if is_map && is_optional => attribute.constraint.ty(),
            Some(given) => attribute.constraint.fill_type(given),
            None if is_optional => attribute.constraint.ty(),
            None => continue,
        };
        filled.push((name.clone(), attribute_type));
    }
    Type::object(filled)
}

impl AttributeConstraint {
    /// Reads `TYPE`, `optional(TYPE)` or `optional(TYPE, DEFAULT)`.
    fn read(expr: &Expr) -> Result<Self, Diagnostic> {
        let optional_arguments: &[Expr] = match &expr.kind {
            ExprKind::Call(call) if &*call.name == "optional" => &call.arguments,
            _ => &[],
        };
        match optional_arguments {
            [type_expr] => {
                let constraint = TypeConstraint::read_nested(type_expr)?;
                let default = Value::Null(constraint.ty());
                Ok(Self { constraint, default: Some(default) })
            }
            [type_expr, default_expr] => {
                let constraint = TypeConstraint::read_nested(type_expr)?;
                let invalid =
                    |mismatch| Diagnostic::error(format!("invalid default: {mismatch}")).at(default_expr.span());
                let default = constraint.apply(&Evaluator::constant(default_expr)?).map_err(invalid)?;
                Ok(Self { constraint, default: Some(default) })
            }
            _ => Ok(Self { constraint: TypeConstraint::read_nested(expr)?, default: None }),
        }
    }
}

/// Returns the error for an expression that is not a type. `name` is the keyword or function that it starts with.
fn not_a_type(expr: &Expr, name: &str) -> Diagnostic {
    let hint = if name == "optional" {
        "`optional(TYPE)` and `optional(TYPE, DEFAULT)` are for the attributes of an object"
    } else if expr.as_text().is_some() {
        "write the type without quotes"
    } else {
        "the types are string, number, bool, any, list(…), set(…), map(…), tuple([…]) and object({…})"
    };
    Diagnostic::error("this is not a type").at(expr.span()).hint(hint)
}
