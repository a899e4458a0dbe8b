//! Terraform's automatic type conversions.

use std::collections::BTreeMap;

use crate::{Fields, Mismatch, Path, Step, Str, Type, Value};

impl Value {
    /// Converts to `target` as Terraform does for an argument. Sensitivity is kept.
    pub fn convert(&self, target: &Type) -> Result<Self, Mismatch> {
        let refuse = || Mismatch::new(format!("{target} required, but have {}", self.ty()));
        Ok(match (self, target) {
            (_, Type::Dynamic)
            | (Self::Bool(_), Type::Bool)
            | (Self::Number(_), Type::Number)
            | (Self::String(_), Type::String) => self.clone(),
            (Self::List(own, _), Type::List(element))
            | (Self::Set(own, _), Type::Set(element))
            | (Self::Map(own, _), Type::Map(element))
                if *own == **element && !own.has_dynamic() =>
            {
                self.clone()
            }
            (Self::Sensitive(inner), _) => match inner.convert(target) {
                Ok(converted) => converted.into_sensitive(),
                // The keys of a sensitive map are sensitive too.
                Err(mismatch) if mismatch.path != Path::default() => {
                    return Err(Mismatch::new(format!("the sensitive value is not a valid {target}")));
                }
                Err(mismatch) => return Err(mismatch),
            },
            (Self::Null(ty), _) => Self::Null(ty.converted(target).ok_or_else(refuse)?),
            (Self::Unknown(ty), _) => Self::Unknown(ty.converted(target).ok_or_else(refuse)?),
            (Self::Bool(flag), Type::String) => flag.to_string().into(),
            (Self::Number(number), Type::String) => number.to_string().into(),
            (Self::String(text), Type::Number) => {
                Self::Number(text.parse().map_err(|error| Mismatch::new(format!("{error}")))?)
            }
            (Self::String(text), Type::Bool) => match &**text {
                "true" | "1" => true.into(),
                "false" | "0" => false.into(),
                _ => return Err(Mismatch::new(r#"a bool is required: "true" or "false""#)),
            },
            // Unknown elements may turn out equal, so the length is not known either.
            (Self::Set(_, values), Type::List(_)) if values.len() > 1 && !self.is_wholly_known() => {
                Self::Unknown(self.ty().converted(target).ok_or_else(refuse)?)
            }
            (Self::List(..) | Self::Set(..) | Self::Tuple(_), Type::List(element) | Type::Set(element)) => {
                let (element, values) = self.convert_children(element)?;
                if matches!(target, Type::Set(_)) { Self::set(element, values) } else { Self::list(element, values) }
            }
            (Self::Map(_, fields) | Self::Object(fields), Type::Map(element)) => {
                let (element, values) = self.convert_children(element)?;
                Self::map(element, fields.keys().cloned().zip(values))
            }
            (Self::List(_, values) | Self::Tuple(values), Type::Tuple(types)) => {
                if values.len() != types.len() {
                    return Err(Mismatch::new(format!("a tuple of {} elements is required", types.len())));
                }
                let pairs = self.children().zip(types.iter());
                let values = pairs.map(|((step, value), ty)| value.convert(ty).map_err(|error| error.within(step)));
                Self::tuple(values.collect::<Result<Vec<_>, _>>()?)
            }
            (Self::Map(_, fields) | Self::Object(fields), Type::Object(types)) => convert_object(fields, types)?,
            _ => return Err(refuse()),
        })
    }

    /// Converts every child to `element`, or to one concrete type that fits it.
    fn convert_children(&self, element: &Type) -> Result<(Type, Vec<Self>), Mismatch> {
        let convert = |(step, child): (Step, &Self), ty: &Type| child.convert(ty).map_err(|error| error.within(step));
        let mut values = self.children().map(|child| convert(child, element)).collect::<Result<Vec<_>, _>>()?;
        if !element.has_dynamic() {
            return Ok((element.clone(), values));
        }
        let types: Vec<Type> = match self {
            Self::List(own, _) | Self::Set(own, _) | Self::Map(own, _) if values.is_empty() => {
                own.converted(element).into_iter().collect()
            }
            _ => values.iter().map(Self::ty).collect(),
        };
        if types.is_empty() {
            return Ok((element.clone(), values));
        }
        let common = Type::unify(&types).ok_or_else(|| Mismatch::new("all elements must have the same type"))?;
        // Converting every child twice would double the work at each level.
        for ((child, value), ty) in self.children().zip(&mut values).zip(&types) {
            if *ty != common {
                *value = convert(child, &common)?;
            }
        }
        Ok((common, values))
    }
}

fn convert_object(fields: &Fields, types: &BTreeMap<Str, Type>) -> Result<Value, Mismatch> {
    let attributes = types.iter().map(|(name, ty)| {
        let value = fields.get(name).ok_or_else(|| Mismatch::new(format!("attribute {name:?} is required")))?;
        Ok((name.clone(), value.convert(ty).map_err(|error| error.within(Step::Attribute(name.clone())))?))
    });
    Ok(Value::object(attributes.collect::<Result<Vec<_>, Mismatch>>()?))
}

impl Type {
    /// The type that a value of this type has once converted to `target`, if any value can be.
    #[doc(hidden)]
    pub fn converted(&self, target: &Self) -> Option<Self> {
        let common = |element: &Self| {
            let members = self.members().map(|member| member.converted(element)).collect::<Option<Vec<_>>>()?;
            if members.is_empty() { Some(element.clone()) } else { Self::unify(&members) }
        };
        match (self, target) {
            (_, Self::Dynamic) => Some(self.clone()),
            (Self::Dynamic, _) | (Self::Bool | Self::Number, Self::String) => Some(target.clone()),
            (Self::String, Self::Bool | Self::Number) => Some(target.clone()),
            (Self::List(_) | Self::Set(_) | Self::Tuple(_), Self::List(element)) => common(element).map(Self::list),
            (Self::List(_) | Self::Set(_) | Self::Tuple(_), Self::Set(element)) => common(element).map(Self::set),
            (Self::Map(_) | Self::Object(_), Self::Map(element)) => common(element).map(Self::map),
            (Self::List(own), Self::Tuple(types)) => {
                Some(Self::tuple(types.iter().map(|ty| own.converted(ty)).collect::<Option<Vec<_>>>()?))
            }
            (Self::Tuple(own), Self::Tuple(types)) if own.len() == types.len() => {
                let members = own.iter().zip(types.iter()).map(|(own, ty)| own.converted(ty));
                Some(Self::tuple(members.collect::<Option<Vec<_>>>()?))
            }
            (Self::Map(_) | Self::Object(_), Self::Object(types)) => {
                let members = types.iter().map(|(name, ty)| {
                    let own = if let Self::Object(own) = self { own.get(name) } else { self.members().next() };
                    Some((name.clone(), own?.converted(ty)?))
                });
                Some(Self::object(members.collect::<Option<Vec<_>>>()?))
            }
            _ => (self == target).then(|| target.clone()),
        }
    }

    /// The one type that values of all `types` convert to without loss, if there is one.
    /// [`Type::Dynamic`], the type of a bare `null`, agrees with anything.
    #[doc(hidden)]
    pub fn unify(types: &[Self]) -> Option<Self> {
        let types: Vec<&Self> = types.iter().filter(|ty| **ty != Self::Dynamic).collect();
        let Some(&first) = types.first() else { return Some(Self::Dynamic) };
        let all = |test: &dyn Fn(&Self) -> bool| types.iter().all(|ty| test(ty));
        let pooled = || Self::unify(&types.iter().flat_map(|ty| ty.members()).cloned().collect::<Vec<_>>());
        let by_position = || {
            let mut rows: Vec<_> = types.iter().map(|ty| ty.members()).collect();
            let column = |_| Self::unify(&rows.iter_mut().filter_map(Iterator::next).cloned().collect::<Vec<_>>());
            first.members().map(column).collect::<Option<Vec<_>>>()
        };
        if all(&|ty| ty == first) {
            return Some(first.clone());
        }
        match first {
            _ if all(&Self::is_primitive) => types.contains(&&Self::String).then_some(Self::String),
            Self::Tuple(own) if all(&|ty| matches!(ty, Self::Tuple(other) if other.len() == own.len())) => {
                by_position().map(Self::tuple)
            }
            Self::Object(own) if all(&|ty| matches!(ty, Self::Object(other) if other.keys().eq(own.keys()))) => {
                by_position().map(|members| Self::object(own.keys().cloned().zip(members)))
            }
            _ if all(&|ty| matches!(ty, Self::Map(_) | Self::Object(_))) => pooled().map(Self::map),
            _ if all(&|ty| matches!(ty, Self::List(_) | Self::Set(_) | Self::Tuple(_))) => {
                let is_set = all(&|ty| !matches!(ty, Self::List(_))) && !all(&|ty| matches!(ty, Self::Tuple(_)));
                pooled().map(if is_set { Self::set } else { Self::list })
            }
            _ => None,
        }
    }
}
