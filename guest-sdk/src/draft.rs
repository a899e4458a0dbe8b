//! Values that may still have unknown parts, as validation and planning see them.

use std::marker::PhantomData;

use serde_json::Value as Json;

use crate::attribute::expect_object;
use crate::describe::JsonObject;
use crate::names::TypeAttributes;
use crate::wit::{operation, types};
use crate::{Attr, Attribute, Resource, Result, Schema, write_only};

/// The attributes of an `S`, some of which may be unknown until apply.
pub struct Draft<S> {
    /// The attributes, with null in place of each unknown value.
    pub(crate) fields: JsonObject,
    /// JSON Pointers to the unknown values.
    unknown: Vec<String>,
    schema: PhantomData<S>,
}

/// Returns whether a JSON Pointer refers to the top-level `attribute`, to a part of it, or to the whole object.
pub(crate) fn points_into(pointer: &str, attribute: &str) -> bool {
    pointer.is_empty() || pointer.split('/').nth(1) == Some(attribute)
}

impl<S: Schema> Draft<S> {
    pub(crate) fn new(value: types::Value) -> Result<Self> {
        let fields = expect_object(serde_json::from_str(&value.json)?)?;
        Ok(Self { fields, unknown: value.unknown, schema: PhantomData })
    }

    /// Returns the value of an attribute, or `None` if some part of it is unknown.
    ///
    /// During validation, an attribute that the user left out is `Some(None)` if it is an `Option`,
    /// and otherwise `None`, even if it has a default. Inside a nested object, it has its default.
    #[track_caller]
    pub fn get<Part: Schema, T: Attribute>(&self, attribute: Attr<Part, T>) -> Option<T> {
        self.known_value(TypeAttributes::of::<S, ()>().checked_name(attribute))
    }

    fn known_value<T: Attribute>(&self, name: &str) -> Option<T> {
        let json = self.fields.get(name)?;
        if self.unknown.iter().any(|pointer| points_into(pointer, name)) {
            return None;
        }
        let value = T::from_json(json.clone()).ok()?;
        // A type that cannot hold a null decodes it as an empty value, which the user did not write.
        if value.to_json().is_null() != json.is_null() {
            return None;
        }
        Some(value)
    }

    pub(crate) fn is_known(&self) -> bool {
        self.unknown.is_empty()
    }

    pub(crate) fn decode(mut self) -> Result<S> {
        S::take(&mut self.fields)
    }
}

/// The plan for one object, as the host proposes it and [`Refine`](crate::Refine) changes it.
///
/// A plan must leave each configured attribute as the user set it, or [`keep`](Self::keep) its
/// prior value. The apply must then produce every value that the plan gives for the other attributes.
pub struct Plan<R: Resource> {
    planned: Draft<R>,
    /// The prior object's attributes exactly as the host sent them. A new object has none.
    prior_fields: JsonObject,
    prior: Option<(R, R::Output)>,
    /// JSON Pointers to the attributes whose change forces a replacement.
    replace: Vec<String>,
    private: Vec<u8>,
    /// Whether the resource implements `Update`.
    can_update: bool,
}

impl<R: Resource> Plan<R> {
    const ATTRIBUTES: TypeAttributes = TypeAttributes::of::<R, R::Output>();

    pub(crate) fn new(prior: Option<types::Object>, proposed: types::Object, can_update: bool) -> Result<Self> {
        let (prior, prior_fields) = match prior {
            Some(object) => {
                let fields = Draft::<R>::new(object.value)?.fields;
                let decoded = crate::dispatch::split::<R>(fields.clone())?;
                (Some(decoded), fields)
            }
            None => (None, JsonObject::new()),
        };
        Ok(Self {
            planned: Draft::new(proposed.value)?,
            prior_fields,
            prior,
            replace: vec![],
            private: proposed.private,
            can_update,
        })
    }

    /// Returns the planned object, and pointers to the attributes whose change forces a replacement.
    pub(crate) fn finish(self) -> (types::Object, Vec<String>) {
        let value = types::Value { json: Json::from(self.planned.fields).to_string(), unknown: self.planned.unknown };
        (types::Object { value, private: self.private }, self.replace)
    }

    /// Returns the object as it was just read, or `None` if the plan is for a new object.
    pub fn prior(&self) -> Option<(&R, &R::Output)> {
        self.prior.as_ref().map(|(resource, output)| (resource, output))
    }

    /// Returns the planned value of an attribute, or `None` if some part of it is unknown.
    #[track_caller]
    pub fn get<S: Schema, T: Attribute>(&self, attribute: Attr<S, T>) -> Option<T> {
        self.planned.known_value(Self::ATTRIBUTES.checked_name(attribute))
    }

    /// Sets the value that a computed attribute will have.
    #[track_caller]
    pub fn set<S: Schema, T: Attribute>(&mut self, attribute: Attr<S, T>, value: T) {
        self.set_planned(Self::ATTRIBUTES.checked_name(attribute), value.to_json());
    }

    /// Marks a computed attribute as changing to a value that is unknown until apply. This
    /// alone is enough to plan an update, or without [`Update`](crate::Update) a replacement.
    ///
    /// This has no effect if the host has already made the attribute unknown because of another change.
    /// So if [`keep`](Self::keep) undoes that other change, nothing is planned.
    #[track_caller]
    pub fn recompute<S: Schema, T>(&mut self, attribute: Attr<S, T>) {
        self.set_planned(Self::ATTRIBUTES.checked_name(attribute), Json::Null);
        self.planned.unknown.push(attribute.pointer());
    }

    /// Keeps an attribute's prior value, as when the user only spelt the same thing differently.
    /// If no other change remains, there is nothing to apply.
    ///
    /// # Panics
    ///
    /// Panics if the attribute holds a list of objects with write-only attributes. Such objects get
    /// their write-only values by position, so keeping the prior list could mismatch them.
    #[track_caller]
    pub fn keep<S: Schema, T>(&mut self, attribute: Attr<S, T>) {
        let name = Self::ATTRIBUTES.checked_name(attribute);
        if let Some(prior) = self.prior_fields.get(name) {
            let may_hold_list = prior.is_array() || prior.is_object();
            let is_unsafe = may_hold_list && write_only::is_matched_by_position(&S::block()["attributes"][name]);
            assert!(!is_unsafe, "`{name}` cannot be kept: its write-only values could reach the wrong objects");
            self.set_planned(name, prior.clone());
        }
    }

    /// Replaces the object if this attribute changes.
    #[track_caller]
    pub fn replace<S: Schema, T>(&mut self, attribute: Attr<S, T>) {
        self.replace.push(format!("/{}", Self::ATTRIBUTES.checked_name(attribute)));
    }

    /// Declares that this update discards data, as a shorter retention period does.
    /// `reason` completes a sentence that ends in "because …".
    ///
    /// The plan shows the reason, and `bulkhead reconcile` holds the update back as it would a delete.
    pub fn discards_data(&mut self, reason: &str) {
        operation::discards_data(reason);
    }

    /// Returns the provider's private data for this object.
    pub fn private(&self) -> Vec<u8> {
        self.private.clone()
    }

    /// Replaces the private data, which the apply reads with [`Context::private`](crate::Context::private).
    pub fn set_private(&mut self, bytes: Vec<u8>) {
        self.private = bytes;
    }

    /// Sets an attribute's planned value. If the resource cannot be updated, a change to it forces a replacement.
    fn set_planned(&mut self, name: &str, json: Json) {
        self.planned.unknown.retain(|pointer| !points_into(pointer, name));
        self.planned.fields.insert(name.to_owned(), json);
        if !self.can_update {
            self.replace.push(format!("/{name}"));
        }
    }
}
