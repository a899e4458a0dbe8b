//! The type of a conditional.
//!
//! It differs from [`Type::unify`] in two of Terraform's habits. Inside a value, a bare `null` takes
//! only a primitive type from its peers, and otherwise leaves the type open. And a tuple gives way to a set.

use bulkhead_model::Type;

/// The type that both results are converted to, if there is one.
pub(super) fn common_type(then: Type, otherwise: Type) -> Option<Type> {
    match [then, otherwise] {
        [Type::Dynamic, other] | [other, Type::Dynamic] => Some(other),
        both => common(&both.each_ref()),
    }
}

fn common(types: &[&Type]) -> Option<Type> {
    let Some(&first) = types.first() else { return Some(Type::Dynamic) };
    if types.iter().all(|ty| *ty == first) {
        return Some(first.clone());
    }
    let shape = Type::unify(&types.iter().map(|ty| hollow(ty)).collect::<Vec<_>>());
    if types.contains(&&Type::Dynamic) {
        return Some(shape.filter(Type::is_primitive).unwrap_or(Type::Dynamic));
    }
    let pooled = |counts: fn(&Type) -> bool| {
        common(&types.iter().filter(|ty| counts(ty)).flat_map(|ty| ty.members()).collect::<Vec<_>>())
    };
    let by_position = || {
        let mut rows: Vec<_> = types.iter().map(|ty| ty.members()).collect();
        let column = |_| common(&rows.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>());
        first.members().map(column).collect::<Option<Vec<_>>>()
    };
    Some(match shape? {
        Type::List(_) => pooled(|_| true).map(Type::list).or_else(|| only_collection(types))?,
        Type::Map(_) => pooled(|_| true).map(Type::map).or_else(|| only_collection(types))?,
        Type::Set(_) => {
            let set = Type::set(pooled(|ty| matches!(ty, Type::Set(_)))?);
            types.iter().all(|ty| ty.converted(&set).is_some()).then_some(set)?
        }
        Type::Tuple(_) => Type::tuple(by_position()?),
        Type::Object(names) => Type::object(names.keys().cloned().zip(by_position()?)),
        primitive => primitive,
    })
}

/// The one list among tuples, or map among objects, if they all fit it. Their objects may lose attributes.
fn only_collection(types: &[&Type]) -> Option<Type> {
    let mut collections = types.iter().filter(|ty| !matches!(ty, Type::Tuple(_) | Type::Object(_)));
    let (Some(&only), None) = (collections.next(), collections.next()) else { return None };
    types.iter().all(|ty| ty.converted(only).is_some()).then(|| only.clone())
}

/// `ty` with the types of its members left open.
fn hollow(ty: &Type) -> Type {
    match ty {
        Type::List(_) => Type::list(Type::Dynamic),
        Type::Set(_) => Type::set(Type::Dynamic),
        Type::Map(_) => Type::map(Type::Dynamic),
        Type::Tuple(members) => Type::tuple(members.iter().map(|_| Type::Dynamic)),
        Type::Object(members) => Type::object(members.keys().map(|name| (name.clone(), Type::Dynamic))),
        primitive => primitive.clone(),
    }
}
