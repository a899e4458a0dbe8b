//! How values, paths and addresses are written in a plan file.

use std::fmt::Display;
use std::str::FromStr;

use bulkhead_model::{Encoded, Path, Step, Str, Type, Value};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A value with its type, its unknown parts and its marks.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Parts", try_from = "Parts")]
pub struct Exact(pub Value);

#[derive(Serialize, Deserialize)]
struct Parts {
    #[serde(rename = "type")]
    ty: Type,
    json: String,
    unknown: Vec<String>,
    sensitive: Vec<Steps>,
}

impl From<Exact> for Parts {
    fn from(Exact(value): Exact) -> Self {
        let ty = value.ty();
        let Encoded { json, unknown } = Encoded::new(&value, &ty);
        Self { ty, json, unknown, sensitive: value.all_sensitive_paths().iter().map(Steps::of).collect() }
    }
}

impl TryFrom<Parts> for Exact {
    type Error = &'static str;

    fn try_from(Parts { ty, json, unknown, sensitive }: Parts) -> Result<Self, Self::Error> {
        let value = Encoded { json, unknown }.decode(&ty, usize::MAX).map_err(|_| "a value does not fit its type")?;
        Ok(Self(value.with_sensitive_paths(&sensitive.iter().map(Steps::path).collect::<Vec<_>>())))
    }
}

/// A path.
#[derive(Serialize, Deserialize)]
pub(super) struct Steps(Vec<KeptStep>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum KeptStep {
    Attribute(Str),
    Key(Str),
    Index(usize),
}

impl Steps {
    pub(super) fn of(path: &Path) -> Self {
        let steps = path.steps().iter().cloned().map(|step| match step {
            Step::Attribute(name) => KeptStep::Attribute(name),
            Step::Key(key) => KeptStep::Key(key),
            Step::Index(index) => KeptStep::Index(index),
        });
        Self(steps.collect())
    }

    pub(super) fn path(&self) -> Path {
        let steps = self.0.iter().map(|step| match step {
            KeptStep::Attribute(name) => Step::Attribute(name.clone()),
            KeptStep::Key(key) => Step::Key(key.clone()),
            KeptStep::Index(index) => Step::Index(*index),
        });
        steps.collect()
    }
}

/// Something that is written as it prints, such as an address.
pub(super) struct Text<T>(pub(super) T);

impl<T: Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_comes_back_exactly() {
        let unknown = || Value::Unknown(Type::String);
        let value = Value::object([
            ("number", Value::Number("123456789012345678901234567890.5".parse().unwrap())),
            ("set", Value::set(Type::String, [unknown(), "a".into(), unknown()])),
            ("map", Value::map(Type::String, [("a/~b", unknown().into_sensitive()), ("c", Value::Null(Type::String))])),
            ("tuple", Value::tuple([Value::UNKNOWN, Value::NULL, Value::from("secret").into_sensitive()])),
            ("twice", Value::object([("a", Value::from("secret").into_sensitive())]).into_sensitive()),
            ("empty", Value::list(Type::Dynamic, [])),
        ]);
        let text = serde_json::to_string(&Exact(value.clone())).unwrap();
        assert_eq!(serde_json::from_str::<Exact>(&text).unwrap().0, value);
    }
}
