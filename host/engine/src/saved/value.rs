//! How values, paths and addresses are written in a plan file.

use std::fmt::Display;
use std::str::FromStr;

use bulkhead_model::{Encoded, Path, Step, Str, Type, Value};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A value that is serialized with its type, its unknown parts and its sensitive marks, so that it is
/// read back exactly.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "ValueJson", try_from = "ValueJson")]
pub struct Exact(pub Value);

/// An [`Exact`] value as it is saved.
#[derive(Serialize, Deserialize)]
struct ValueJson {
    #[serde(rename = "type")]
    ty: Type,
    json: String,
    unknown: Vec<String>,
    sensitive: Vec<PathJson>,
}

impl From<Exact> for ValueJson {
    fn from(Exact(value): Exact) -> Self {
        let ty = value.ty();
        let Encoded { json, unknown } = Encoded::new(&value, &ty);
        let sensitive = value.all_sensitive_paths().iter().map(PathJson::new).collect();
        Self { ty, json, unknown, sensitive }
    }
}

impl TryFrom<ValueJson> for Exact {
    type Error = &'static str;

    fn try_from(ValueJson { ty, json, unknown, sensitive }: ValueJson) -> Result<Self, Self::Error> {
        let value = Encoded { json, unknown }.decode(&ty, usize::MAX).map_err(|_| "a value does not fit its type")?;
        let sensitive_paths: Vec<_> = sensitive.iter().map(PathJson::to_path).collect();
        Ok(Self(value.with_sensitive_paths(&sensitive_paths)))
    }
}

/// A [`Path`] as it is saved.
#[derive(Serialize, Deserialize)]
pub(super) struct PathJson(Vec<StepJson>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StepJson {
    Attribute(Str),
    Key(Str),
    Index(usize),
}

impl PathJson {
    pub(super) fn new(path: &Path) -> Self {
        let steps = path.steps().iter().cloned().map(|step| match step {
            Step::Attribute(name) => StepJson::Attribute(name),
            Step::Key(key) => StepJson::Key(key),
            Step::Index(index) => StepJson::Index(index),
        });
        Self(steps.collect())
    }

    pub(super) fn to_path(&self) -> Path {
        let steps = self.0.iter().map(|step| match step {
            StepJson::Attribute(name) => Step::Attribute(name.clone()),
            StepJson::Key(key) => Step::Key(key.clone()),
            StepJson::Index(index) => Step::Index(*index),
        });
        steps.collect()
    }
}

/// Something that is saved as the string that it prints as, such as an address.
pub(super) struct AsString<T>(pub(super) T);

impl<T: Display> Serialize for AsString<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for AsString<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map(Self).map_err(de::Error::custom)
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
