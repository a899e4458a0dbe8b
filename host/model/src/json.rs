//! Values as JSON. State files and providers share one encoding, Terraform's: the type guides the
//! reading, and where the type is dynamic the value is wrapped as `{"type": …, "value": …}`.

use std::collections::HashSet;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Map, Value as Json};

use crate::{Mismatch, Number, Step, Type, Value};

const WRITABLE: &str = "every key is a string, and memory takes any write";

/// A value on its way to or from a provider.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Encoded {
    /// JSON text, with null in place of whatever is unknown.
    pub json: String,
    /// JSON Pointers to the nulls that stand for something unknown.
    pub unknown: Vec<String>,
}

impl Value {
    /// This value as JSON, for a reader who knows `ty`. Unknown parts become null, and marks are
    /// dropped. With its own [`ty`](Self::ty), a value gives plain JSON with no wrappers.
    pub fn to_json(&self, ty: &Type) -> Json {
        serde_json::to_value(Typed(self, ty)).expect(WRITABLE)
    }

    /// Reads JSON as a value of type `ty`. An attribute that the JSON lacks is null.
    pub fn from_json(json: &Json, ty: &Type) -> Result<Self, Mismatch> {
        Reader::default().read(json, ty)
    }

    /// Reads an object in a state. A newer provider may have stored attributes that `ty` lacks, and those are dropped.
    pub fn from_stored_json(json: &Json, ty: &Type) -> Result<Self, Mismatch> {
        Reader { drops_other_attributes: true, ..Reader::default() }.read(json, ty)
    }

    /// Reads JSON that has no type beside it: arrays become tuples, and objects objects.
    pub fn from_untyped_json(json: &Json) -> Result<Self, Mismatch> {
        Ok(match json {
            Json::Null => Self::NULL,
            Json::Bool(flag) => (*flag).into(),
            Json::Number(_) => Self::from_json(json, &Type::Number)?,
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => {
                Self::tuple(items.iter().map(Self::from_untyped_json).collect::<Result<Vec<_>, _>>()?)
            }
            Json::Object(entries) => {
                let fields = entries.iter().map(|(name, json)| Ok((name.as_str(), Self::from_untyped_json(json)?)));
                Self::object(fields.collect::<Result<Vec<_>, Mismatch>>()?)
            }
        })
    }
}

impl Encoded {
    /// Encodes a value of type `ty`.
    pub fn new(value: &Value, ty: &Type) -> Self {
        let (typed, mut unknown) = (Typed(value, ty), Vec::new());
        if !value.is_wholly_known() {
            typed.find_unknown("", &mut unknown);
        }
        Self { json: serde_json::to_string(&typed).expect(WRITABLE), unknown }
    }

    /// Decodes a value of type `ty`.
    ///
    /// Two bytes of JSON can cost a hundred in memory, so the value may have `most_parts` strings,
    /// numbers, nulls and collections in all. One with more fails with [`Mismatch::is_too_large`].
    pub fn decode(&self, ty: &Type, most_parts: usize) -> Result<Value, Mismatch> {
        let json = self.parse(most_parts)?;
        let unknown = self.unknown.iter().map(String::as_str).collect();
        let pointer = Pointer((!self.unknown.is_empty()).then(String::new));
        let mut reader = Reader { pointer, unknown, parts_left: Some(most_parts), ..Reader::default() };
        let value = reader.read(&json, ty)?;
        match reader.unknown.into_iter().min() {
            Some(stray) => Err(Mismatch::new(format!("{stray:?} is marked unknown, but there is no null there"))),
            None => Ok(value),
        }
    }

    /// The attributes of an object that do decode, over those of `fallback`. This is how an object
    /// that was created stays on record when its provider describes it wrongly.
    pub fn salvage(&self, ty: &Type, most_parts: usize, fallback: &Value) -> Value {
        let json = self.parse(most_parts).unwrap_or_default();
        let mut reader = Reader { parts_left: Some(most_parts), ..Reader::default() };
        fallback.map_children(|step, planned| {
            let (Step::Attribute(name), Type::Object(types)) = (step, ty) else { return planned.clone() };
            let decoded = json.get(&*name).zip(types.get(&name)).and_then(|(json, ty)| reader.read(json, ty).ok());
            decoded.unwrap_or_else(|| planned.unknown_as_null())
        })
    }

    fn parse(&self, most_parts: usize) -> Result<Json, Mismatch> {
        if self.json.len() > most_parts && count_parts(&self.json) > most_parts {
            return Err(Mismatch::too_large());
        }
        serde_json::from_str(&self.json).map_err(|error| Mismatch::new(format!("invalid JSON: {error}")))
    }
}

/// Roughly how many values a JSON text holds, found without allocating any.
fn count_parts(json: &str) -> usize {
    let (mut parts, mut in_string, mut bytes) = (0, false, json.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b',' | b'[' if !in_string => parts += 1,
            // An object allocates room for several entries at once.
            b'{' if !in_string => parts += 4,
            _ => {}
        }
    }
    parts
}

/// The JSON Pointer to the part at hand, kept only when something is unknown.
#[derive(Default)]
struct Pointer(Option<String>);

impl Pointer {
    /// Goes one step in, and returns what [`Self::leave`] needs to come back.
    fn enter(&mut self, step: &Step) -> usize {
        let Some(pointer) = &mut self.0 else { return 0 };
        let length = pointer.len();
        step.push_to(pointer);
        length
    }

    fn leave(&mut self, length: usize) {
        if let Some(pointer) = &mut self.0 {
            pointer.truncate(length);
        }
    }
}

/// A value to write, with the type that its reader knows.
struct Typed<'a>(&'a Value, &'a Type);

impl Typed<'_> {
    /// The value's own type, if that has to be written beside it.
    fn wrapper(&self) -> Option<Type> {
        let is_typeless = matches!(self.0.peel(), Value::Null(Type::Dynamic) | Value::Unknown(Type::Dynamic));
        (*self.1 == Type::Dynamic && !is_typeless).then(|| self.0.ty())
    }

    fn children(&self) -> impl Iterator<Item = (Step, Typed<'_>)> {
        self.0.children().map(|(step, child)| {
            let ty = self.1.member(&step).unwrap_or(&Type::Dynamic);
            (step, Typed(child, ty))
        })
    }

    /// Adds the pointer of each unknown part. This value's own is `pointer`.
    fn find_unknown(&self, pointer: &str, found: &mut Vec<String>) {
        if let Some(own) = self.wrapper() {
            return Typed(self.0, &own).find_unknown(&format!("{pointer}/value"), found);
        }
        found.extend(self.0.is_unknown().then(|| pointer.to_owned()));
        for (step, child) in self.children().filter(|(_, child)| !child.0.is_wholly_known()) {
            let mut pointer = pointer.to_owned();
            step.push_to(&mut pointer);
            child.find_unknown(&pointer, found);
        }
    }
}

impl Serialize for Typed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(own) = self.wrapper() {
            let mut wrapper = serializer.serialize_map(Some(2))?;
            wrapper.serialize_entry("type", &own)?;
            wrapper.serialize_entry("value", &Typed(self.0, &own))?;
            return wrapper.end();
        }
        let children = self.children().map(|(_, child)| child);
        match self.0.peel() {
            Value::Bool(flag) => flag.serialize(serializer),
            Value::Number(number) => number.to_string().parse::<serde_json::Number>().ok().serialize(serializer),
            Value::String(text) => text.serialize(serializer),
            Value::List(..) | Value::Set(..) | Value::Tuple(_) => serializer.collect_seq(children),
            Value::Map(_, fields) | Value::Object(fields) => serializer.collect_map(fields.keys().zip(children)),
            Value::Null(_) | Value::Unknown(_) | Value::Sensitive(_) => serializer.serialize_none(),
        }
    }
}

#[derive(Default)]
struct Reader<'a> {
    pointer: Pointer,
    /// The pointers that have not been met yet.
    unknown: HashSet<&'a str>,
    parts_left: Option<usize>,
    drops_other_attributes: bool,
}

impl Reader<'_> {
    fn spend(&mut self, parts: usize) -> Result<(), Mismatch> {
        if let Some(left) = &mut self.parts_left {
            *left = left.checked_sub(parts).ok_or_else(Mismatch::too_large)?;
        }
        Ok(())
    }

    fn read(&mut self, json: &Json, ty: &Type) -> Result<Value, Mismatch> {
        self.spend(1)?;
        Ok(match (json, ty) {
            (Json::Null, _) => match &self.pointer.0 {
                Some(pointer) if self.unknown.remove(pointer.as_str()) => Value::Unknown(ty.clone()),
                _ => Value::Null(ty.clone()),
            },
            (Json::Bool(flag), Type::Bool) => (*flag).into(),
            (Json::String(text), Type::String) => text.as_str().into(),
            (Json::Number(number), Type::Number) => {
                let number: Number = number.as_str().parse().map_err(|error| Mismatch::new(format!("{error}")))?;
                if number.to_i64().is_none() {
                    // `1e9999` is written out in full wherever it goes next.
                    self.spend(number.to_string().len() / 64)?;
                }
                number.into()
            }
            (Json::Array(items), Type::List(element) | Type::Set(element)) => {
                let items = items.iter().enumerate().map(|(index, json)| self.child(Step::Index(index), json, element));
                let items = items.collect::<Result<Vec<_>, _>>()?;
                let element = Type::clone(element);
                let value =
                    if let Type::Set(_) = ty { Value::set(element, items) } else { Value::list(element, items) };
                settle_elements(value, ty)?
            }
            (Json::Array(items), Type::Tuple(types)) if items.len() == types.len() => {
                let pairs = items.iter().zip(types.iter()).enumerate();
                let items = pairs.map(|(index, (json, ty))| self.child(Step::Index(index), json, ty));
                Value::tuple(items.collect::<Result<Vec<_>, _>>()?)
            }
            (Json::Object(entries), Type::Map(element)) => {
                let values =
                    entries.iter().map(|(key, json)| self.child(Step::Key(key.as_str().into()), json, element));
                let values = values.collect::<Result<Vec<_>, _>>()?;
                settle_elements(Value::map(Type::clone(element), entries.keys().map(String::as_str).zip(values)), ty)?
            }
            (Json::Object(entries), Type::Object(types)) => {
                let is_stray = |(name, json): &(&String, &Json)| !json.is_null() && !types.contains_key(name.as_str());
                if !self.drops_other_attributes
                    && let Some((name, _)) = entries.iter().find(is_stray)
                {
                    let mismatch = Mismatch::new("the schema has no such attribute");
                    return Err(mismatch.within(Step::Attribute(name.as_str().into())));
                }
                let values = types.iter().map(|(name, ty)| {
                    self.child(Step::Attribute(name.clone()), entries.get(&**name).unwrap_or(&Json::Null), ty)
                });
                Value::object(types.keys().cloned().zip(values.collect::<Result<Vec<_>, _>>()?))
            }
            (Json::Object(wrapper), Type::Dynamic) => self.dynamic(wrapper)?,
            _ => return Err(Mismatch::new(format!("{ty} required, but have {}", kind(json)))),
        })
    }

    fn dynamic(&mut self, wrapper: &Map<String, Json>) -> Result<Value, Mismatch> {
        match (wrapper.get("type").and_then(Type::from_json), wrapper.get("value")) {
            (Some(ty), Some(json)) => self.child(Step::Attribute("value".into()), json, &ty),
            _ => Err(Mismatch::new(r#"a dynamic value must be written as {"type": …, "value": …}"#)),
        }
    }

    fn child(&mut self, step: Step, json: &Json, ty: &Type) -> Result<Value, Mismatch> {
        let outside = self.pointer.enter(&step);
        let value = self.read(json, ty);
        self.pointer.leave(outside);
        value.map_err(|error| error.within(step))
    }
}

/// Gives a collection of dynamic elements the one type that they share.
fn settle_elements(value: Value, ty: &Type) -> Result<Value, Mismatch> {
    if ty.has_dynamic() { value.convert(ty) } else { Ok(value) }
}

fn kind(json: &Json) -> &'static str {
    match json {
        Json::Null => "null",
        Json::Bool(_) => "a bool",
        Json::Number(_) => "a number",
        Json::String(_) => "a string",
        Json::Array(_) => "an array",
        Json::Object(_) => "an object",
    }
}
