//! Decodes and encodes values in Terraform's wire format, which is MessagePack that can only be read with its type.
//!
//! The format is that of cty, the Go library for Terraform's values.

mod decode;
mod encode;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use bulkhead_model::{Number, Step, Type};

/// Decodes the values of one request, and encodes those of its response.
///
/// Terraform's numbers can have a digit or two more than Bulkhead's, and Terraform wants back exactly what it sent. So
/// a number that was rounded when it was decoded is encoded with the text that it last had at the same position.
#[derive(Default)]
pub struct Codec {
    /// The text that Terraform sent for each rounded number, by its position and its rounded value.
    original_numbers: HashMap<(Position, Number), String>,
    /// How many more strings, numbers, nulls and collections may be decoded, if there is a limit.
    remaining_parts: Option<usize>,
}

impl Codec {
    /// Creates a codec for a sender that is not trusted. One byte can cost dozens in memory, so decoding fails after
    /// `max_parts` strings, numbers, nulls and collections.
    pub fn limited_to(max_parts: usize) -> Self {
        Self { remaining_parts: Some(max_parts), ..Self::default() }
    }
}

/// The position of a nested value within a whole value. The default is the position of the whole value itself.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Position {
    path_hash: u64,
    depth: usize,
}

impl Position {
    /// Returns the position that `step` leads to from a value of type `ty` at this position.
    fn child(self, ty: &Type, step: &Step) -> Self {
        // The elements of a set share one position, since their order may change.
        let step = if matches!(ty, Type::Set(_)) { None } else { Some(step) };
        let path_hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((self, step));
        Self { path_hash, depth: self.depth + 1 }
    }
}

/// Encodes a type as the protocol does, in JSON.
pub fn type_json(ty: &Type) -> Vec<u8> {
    serde_json::json!(ty).to_string().into()
}
