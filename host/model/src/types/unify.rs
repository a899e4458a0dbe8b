//! Works out the type that a conversion gives, and the common type of several values, without looking at any value.

use super::Type;

impl Type {
    /// Returns the type that a value of this type has after conversion to `target`, or `None` if no such value
    /// converts.
    ///
    /// The result differs from `target` only where that is dynamic.
    #[doc(hidden)]
    pub fn converted(&self, target: &Self) -> Option<Self> {
        match (self, target) {
            (_, Self::Dynamic) => Some(self.clone()),
            (Self::Dynamic, _) | (Self::Bool | Self::Number, Self::String) => Some(target.clone()),
            (Self::String, Self::Bool | Self::Number) => Some(target.clone()),
            (Self::List(_) | Self::Set(_) | Self::Tuple(_), Self::List(target_element)) => {
                self.converted_element(target_element).map(Self::list)
            }
            (Self::List(_) | Self::Set(_) | Self::Tuple(_), Self::Set(target_element)) => {
                self.converted_element(target_element).map(Self::set)
            }
            (Self::Map(_) | Self::Object(_), Self::Map(target_element)) => {
                self.converted_element(target_element).map(Self::map)
            }
            (Self::List(element), Self::Tuple(targets)) => {
                let members: Option<Vec<_>> = targets.iter().map(|target| element.converted(target)).collect();
                members.map(Self::tuple)
            }
            (Self::Tuple(elements), Self::Tuple(targets)) if elements.len() == targets.len() => {
                let pairs = elements.iter().zip(targets.iter());
                let members: Option<Vec<_>> = pairs.map(|(element, target)| element.converted(target)).collect();
                members.map(Self::tuple)
            }
            (Self::Map(element), Self::Object(targets)) => {
                let mut members = Vec::with_capacity(targets.len());
                for (name, target) in targets.iter() {
                    members.push((name.clone(), element.converted(target)?));
                }
                Some(Self::object(members))
            }
            (Self::Object(attributes), Self::Object(targets)) => {
                let mut members = Vec::with_capacity(targets.len());
                for (name, target) in targets.iter() {
                    members.push((name.clone(), attributes.get(name)?.converted(target)?));
                }
                Some(Self::object(members))
            }
            _ if self == target => Some(target.clone()),
            _ => None,
        }
    }

    /// Returns the common type of this type's members after each is converted to `target_element`.
    fn converted_element(&self, target_element: &Self) -> Option<Self> {
        let members = self.members().map(|member| member.converted(target_element)).collect::<Option<Vec<_>>>()?;
        if members.is_empty() { Some(target_element.clone()) } else { Self::unify(&members) }
    }

    /// Returns the one type to which values of all `types` convert without loss, if there is one.
    ///
    /// [`Type::Dynamic`], which is the type of a bare `null`, is compatible with every type.
    #[doc(hidden)]
    pub fn unify(types: &[Self]) -> Option<Self> {
        let types: Vec<&Self> = types.iter().filter(|ty| **ty != Self::Dynamic).collect();
        let Some(&first) = types.first() else { return Some(Self::Dynamic) };
        if types.iter().all(|ty| *ty == first) {
            return Some(first.clone());
        }
        if types.iter().all(|ty| ty.is_primitive()) {
            // Bools and numbers convert to strings, but not to each other.
            return if types.contains(&&Self::String) { Some(Self::String) } else { None };
        }
        if let Self::Tuple(elements) = first
            && types.iter().all(|ty| matches!(ty, Self::Tuple(other) if other.len() == elements.len()))
        {
            return unify_members_by_position(&types, elements.len()).map(Self::tuple);
        }
        if let Self::Object(attributes) = first
            && types.iter().all(|ty| matches!(ty, Self::Object(other) if other.keys().eq(attributes.keys())))
        {
            let members = unify_members_by_position(&types, attributes.len())?;
            return Some(Self::object(attributes.keys().cloned().zip(members)));
        }
        if types.iter().all(|ty| matches!(ty, Self::Map(_) | Self::Object(_))) {
            return unify_all_members(&types).map(Self::map);
        }
        if types.iter().all(|ty| matches!(ty, Self::List(_) | Self::Set(_) | Self::Tuple(_))) {
            let has_list = types.iter().any(|ty| matches!(ty, Self::List(_)));
            let has_set = types.iter().any(|ty| matches!(ty, Self::Set(_)));
            let element = unify_all_members(&types)?;
            return Some(if has_set && !has_list { Self::set(element) } else { Self::list(element) });
        }
        None
    }
}

/// Unifies the first members of all `types`, then their second members, and so on. Each type has `count` members.
fn unify_members_by_position(types: &[&Type], count: usize) -> Option<Vec<Type>> {
    let mut remaining_members: Vec<_> = types.iter().map(|ty| ty.members()).collect();
    let mut unified = Vec::with_capacity(count);
    for _ in 0..count {
        let at_position: Vec<Type> = remaining_members.iter_mut().filter_map(Iterator::next).cloned().collect();
        unified.push(Type::unify(&at_position)?);
    }
    Some(unified)
}

/// Unifies all members of all `types` into one element type.
fn unify_all_members(types: &[&Type]) -> Option<Type> {
    let members: Vec<Type> = types.iter().flat_map(|ty| ty.members()).cloned().collect();
    Type::unify(&members)
}
