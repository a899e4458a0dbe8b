//! The language's equality, which the `==` operator shares with functions such as `contains`.

use std::mem::discriminant;

use bulkhead_model::{Type, Value};

/// Returns whether two values are equal, or `None` if that is not known yet. Nothing is converted, and all nulls are
/// equal.
pub(crate) fn equals(left: &Value, right: &Value) -> Option<bool> {
    if left.is_null() || right.is_null() {
        if left.is_unknown() || right.is_unknown() {
            return None;
        }
        return Some(left.is_null() && right.is_null());
    }
    let left_type = left.ty();
    let right_type = right.ty();
    if left.is_wholly_known() && right.is_wholly_known() {
        return Some(left_type == right_type && left.same(right));
    }
    // Two unknown values of different types could both turn out to be null.
    let may_be_equal = may_be_same_type(&left_type, &right_type) || (left.is_unknown() && right.is_unknown());
    if may_be_equal { None } else { Some(false) }
}

/// Returns whether two types could turn out to be the same, once their dynamic parts are known.
fn may_be_same_type(left: &Type, right: &Type) -> bool {
    let has_same_shape = match (left, right) {
        (Type::Dynamic, _) | (_, Type::Dynamic) => return true,
        (Type::Tuple(left), Type::Tuple(right)) => left.len() == right.len(),
        (Type::Object(left), Type::Object(right)) => left.keys().eq(right.keys()),
        _ => discriminant(left) == discriminant(right),
    };
    has_same_shape && left.members().zip(right.members()).all(|(left, right)| may_be_same_type(left, right))
}
