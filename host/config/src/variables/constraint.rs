//! Type constraints: a type, and which attributes of its objects may be left out.

use std::collections::BTreeMap;

use bulkhead_model::{Diagnostic, Mismatch, Step, Str, Type, Value};

use crate::limits::{Exceeded, Meter};
use crate::syntax::Kind;
use crate::{Evaluator, Expr};

#[derive(Debug, Clone)]
pub(super) enum Constraint {
    Plain(Type),
    /// A list, set or map, by the function that makes its type.
    Collection(fn(Type) -> Type, Box<Constraint>),
    Tuple(Vec<Constraint>),
    Object(BTreeMap<Str, Attribute>),
}

#[derive(Debug, Clone)]
pub(super) struct Attribute {
    constraint: Constraint,
    /// What stands in for it when it is absent or null. Only an optional attribute has this.
    fallback: Option<Value>,
}

impl Constraint {
    /// Reads a variable's `type`.
    pub(super) fn read(expr: &Expr) -> Result<Self, Diagnostic> {
        let of_any = |collection| Ok(Self::Collection(collection, Box::new(Self::Plain(Type::Dynamic))));
        match &expr.kind {
            // Old shorthands, which only the outermost type may use.
            Kind::Name(name) if &**name == "list" => of_any(Type::list),
            Kind::Name(name) if &**name == "map" => of_any(Type::map),
            _ => Self::read_inner(expr),
        }
    }

    fn read_inner(expr: &Expr) -> Result<Self, Diagnostic> {
        let (name, arguments) = match &expr.kind {
            Kind::Name(name) => (&**name, None),
            Kind::Call(call) if !call.expands => (&*call.name, Some(&call.arguments[..])),
            _ => ("", None),
        };
        let collection = |kind, element| Ok(Self::Collection(kind, Box::new(Self::read_inner(element)?)));
        match (name, arguments) {
            ("string", None) => Ok(Self::Plain(Type::String)),
            ("number", None) => Ok(Self::Plain(Type::Number)),
            ("bool", None) => Ok(Self::Plain(Type::Bool)),
            ("any", None) => Ok(Self::Plain(Type::Dynamic)),
            ("list", Some([element])) => collection(Type::list, element),
            ("set", Some([element])) => collection(Type::set, element),
            ("map", Some([element])) => collection(Type::map, element),
            ("tuple", Some([Expr { kind: Kind::Tuple(elements), .. }])) => {
                elements.iter().map(Self::read_inner).collect::<Result<_, _>>().map(Self::Tuple)
            }
            ("object", Some([Expr { kind: Kind::Object(entries), .. }])) => Self::read_object(entries),
            _ => Err(Diagnostic::error("this is not a type").at(expr.span()).hint(match name {
                "optional" => "`optional(TYPE)` and `optional(TYPE, DEFAULT)` are for the attributes of an object",
                _ if expr.as_text().is_some() => "write the type without quotes",
                _ => "the types are string, number, bool, any, list(…), set(…), map(…), tuple([…]) and object({…})",
            })),
        }
    }

    fn read_object(entries: &[(Expr, Expr)]) -> Result<Self, Diagnostic> {
        let mut attributes = BTreeMap::new();
        for (key, value) in entries {
            let error = |summary: &str| Diagnostic::error(summary).at(key.span());
            let name = key.as_text().ok_or_else(|| error("the key must be an attribute's name"))?;
            if attributes.insert(name.into(), Attribute::read(value)?).is_some() {
                return Err(error(&format!("the attribute `{name}` is declared twice")));
            }
        }
        Ok(Self::Object(attributes))
    }

    pub(super) fn ty(&self) -> Type {
        match self {
            Self::Plain(ty) => ty.clone(),
            Self::Collection(collection, element) => collection(element.ty()),
            Self::Tuple(elements) => Type::tuple(elements.iter().map(Self::ty)),
            Self::Object(attributes) => {
                Type::object(attributes.iter().map(|(name, attribute)| (name.clone(), attribute.constraint.ty())))
            }
        }
    }

    /// Fills in what `value` leaves out, and converts it.
    pub(super) fn apply(&self, value: &Value) -> Result<Value, Mismatch> {
        if let Self::Plain(ty) = self {
            return value.convert(ty);
        }
        let filled = self.fill(value);
        // Defaults inside defaults multiply.
        Meter::default().add(&filled).map_err(|Exceeded(problem)| Mismatch::new(problem))?;
        filled.convert(&self.ty())
    }

    /// What has the wrong shape is left as it is, for the conversion to report.
    fn fill(&self, value: &Value) -> Value {
        let filled = match (self, value.elements(), value.fields()) {
            (Self::Plain(_), ..) => return value.clone(),
            (Self::Collection(_, element), ..) if matches!(**element, Self::Plain(_)) => return value.clone(),
            _ if value.is_unknown() => Value::Unknown(self.fill_type(&value.ty())),
            _ if value.is_null() => Value::Null(self.fill_type(&value.ty())),
            (Self::Collection(_, element), Some(values), _) => Value::tuple(values.iter().map(|v| element.fill(v))),
            (Self::Collection(_, element), _, Some(fields)) => {
                Value::object(fields.iter().map(|(key, value)| (key.clone(), element.fill(value))))
            }
            (Self::Tuple(elements), Some(values), _) if elements.len() == values.len() => {
                Value::tuple(elements.iter().zip(values).map(|(element, value)| element.fill(value)))
            }
            (Self::Object(attributes), _, Some(fields)) => {
                Value::object(attributes.iter().filter_map(|(name, own)| {
                    let given = fields.get(name).filter(|value| !value.is_null() || own.fallback.is_none());
                    let filled = given.map(|value| own.constraint.fill(value));
                    Some((name.clone(), filled.or_else(|| own.fallback.clone())?))
                }))
            }
            _ => return value.clone(),
        };
        filled.sensitive_if(value.is_sensitive())
    }

    /// The same for a value that has only a type. While validating, that is every variable.
    fn fill_type(&self, ty: &Type) -> Type {
        match (self, ty) {
            (Self::Collection(_, element), Type::List(own)) => Type::list(element.fill_type(own)),
            (Self::Collection(_, element), Type::Set(own)) => Type::set(element.fill_type(own)),
            (Self::Collection(_, element), Type::Map(own)) => Type::map(element.fill_type(own)),
            (Self::Collection(_, element), Type::Tuple(own)) => Type::tuple(own.iter().map(|ty| element.fill_type(ty))),
            (Self::Collection(_, element), Type::Object(own)) => {
                Type::object(own.iter().map(|(key, ty)| (key.clone(), element.fill_type(ty))))
            }
            (Self::Tuple(elements), Type::Tuple(own)) if elements.len() == own.len() => {
                Type::tuple(elements.iter().zip(own.iter()).map(|(element, ty)| element.fill_type(ty)))
            }
            (Self::Object(attributes), Type::Object(_) | Type::Map(_)) => {
                Type::object(attributes.iter().filter_map(|(name, own)| {
                    // A map may lack any key, so its type says nothing against an optional one.
                    let given = ty.member(&Step::Attribute(name.clone()));
                    let given = given.filter(|_| matches!(ty, Type::Object(_)) || own.fallback.is_none());
                    let filled = given.map(|ty| own.constraint.fill_type(ty));
                    Some((name.clone(), filled.or_else(|| own.fallback.as_ref().map(|_| own.constraint.ty()))?))
                }))
            }
            _ => ty.clone(),
        }
    }
}

impl Attribute {
    fn read(expr: &Expr) -> Result<Self, Diagnostic> {
        let optional = match &expr.kind {
            Kind::Call(call) if &*call.name == "optional" => &call.arguments[..],
            _ => &[],
        };
        let ([ty] | [ty, _]) = optional else {
            return Ok(Self { constraint: Constraint::read_inner(expr)?, fallback: None });
        };
        let constraint = Constraint::read_inner(ty)?;
        let fallback = match optional.get(1) {
            None => Value::Null(constraint.ty()),
            Some(default) => constraint
                .apply(&Evaluator::constant(default)?)
                .map_err(|mismatch| Diagnostic::error(format!("invalid default: {mismatch}")).at(default.span()))?,
        };
        Ok(Self { constraint, fallback: Some(fallback) })
    }
}
