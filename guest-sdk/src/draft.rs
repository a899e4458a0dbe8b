//! Values that may still have unknown parts, as validation and planning see them.

use std::marker::PhantomData;

use serde_json::Value as Json;

use crate::attribute::entries;
use crate::describe::Keys;
use crate::names::Subject;
use crate::wit::{operation, types};
use crate::{Attr, Attribute, Resource, Result, Schema, write_only};

/// An `S` some of whose attributes may not be known until apply.
pub struct Draft<S> {
    pub(crate) fields: Keys,
    unknown: Vec<String>,
    schema: PhantomData<S>,
}

pub(crate) fn is_within(pointer: &str, attribute: &str) -> bool {
    pointer.is_empty() || pointer.split('/').nth(1) == Some(attribute)
}

impl<S: Schema> Draft<S> {
    pub(crate) fn new(value: types::Value) -> Result<Self> {
        Ok(Self { fields: entries(serde_json::from_str(&value.json)?)?, unknown: value.unknown, schema: PhantomData })
    }

    /// The value of an attribute, unless some part of it is unknown.
    ///
    /// During validation, an attribute that the user left out is `Some(None)` if it is an `Option`,
    /// and otherwise `None`, even if it has a default. Inside a nested object, it has its default.
    #[track_caller]
    pub fn get<Part: Schema, T: Attribute>(&self, attribute: Attr<Part, T>) -> Option<T> {
        self.known(Subject::of::<S, ()>().name(attribute))
    }

    fn known<T: Attribute>(&self, name: &str) -> Option<T> {
        let json = self.fields.get(name).filter(|_| !self.unknown.iter().any(|pointer| is_within(pointer, name)))?;
        T::from_json(json.clone()).ok().filter(|value| value.to_json().is_null() == json.is_null())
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
/// prior value. What it says of the others binds the apply.
pub struct Plan<R: Resource> {
    planned: Draft<R>,
    prior_fields: Keys,
    prior: Option<(R, R::Output)>,
    replace: Vec<String>,
    private: Vec<u8>,
    can_update: bool,
}

impl<R: Resource> Plan<R> {
    const SUBJECT: Subject = Subject::of::<R, R::Output>();

    pub(crate) fn new(prior: Option<types::Object>, proposed: types::Object, can_update: bool) -> Result<Self> {
        let before = prior.map(|prior| Draft::<R>::new(prior.value)).transpose()?;
        let prior = before.as_ref().map(|before| crate::dispatch::split::<R>(before.fields.clone())).transpose()?;
        let prior_fields = before.map(|before| before.fields).unwrap_or_default();
        Ok(Self {
            planned: Draft::new(proposed.value)?,
            prior_fields,
            prior,
            replace: vec![],
            private: proposed.private,
            can_update,
        })
    }

    pub(crate) fn finish(self) -> (types::Object, Vec<String>) {
        let value = types::Value { json: Json::from(self.planned.fields).to_string(), unknown: self.planned.unknown };
        (types::Object { value, private: self.private }, self.replace)
    }

    /// The object as it was just read, or `None` if this plans a new one.
    pub fn prior(&self) -> Option<(&R, &R::Output)> {
        self.prior.as_ref().map(|(resource, output)| (resource, output))
    }

    /// The planned value of an attribute, unless some part of it is unknown.
    #[track_caller]
    pub fn get<S: Schema, T: Attribute>(&self, attribute: Attr<S, T>) -> Option<T> {
        self.planned.known(Self::SUBJECT.name(attribute))
    }

    /// Says what a computed attribute will be.
    #[track_caller]
    pub fn set<S: Schema, T: Attribute>(&mut self, attribute: Attr<S, T>, value: T) {
        self.put(Self::SUBJECT.name(attribute), value.to_json());
    }

    /// Says that a computed attribute will change, to something that only apply will tell. This
    /// alone is enough to plan an update, or without [`Update`](crate::Update) a replacement.
    ///
    /// It adds nothing where the host has made the attribute unknown for a change already. So if
    /// [`keep`](Self::keep) takes that change back, nothing is planned.
    #[track_caller]
    pub fn recompute<S: Schema, T>(&mut self, attribute: Attr<S, T>) {
        self.put(Self::SUBJECT.name(attribute), Json::Null);
        self.planned.unknown.push(attribute.pointer());
    }

    /// Keeps an attribute's prior value, as when the user only spelt the same thing differently.
    /// If no other change remains, there is nothing to apply.
    ///
    /// The objects of a list get their write-only values by position, so it is a panic to keep one
    /// that has such attributes.
    #[track_caller]
    pub fn keep<S: Schema, T>(&mut self, attribute: Attr<S, T>) {
        let name = Self::SUBJECT.name(attribute);
        if let Some(before) = self.prior_fields.get(name) {
            let may_hold_list = before.is_array() || before.is_object();
            let is_unsafe = may_hold_list && write_only::goes_by_position(&S::block()["attributes"][name]);
            assert!(!is_unsafe, "`{name}` cannot be kept: its write-only values could reach the wrong objects");
            self.put(name, before.clone());
        }
    }

    /// Replaces the object if this attribute changes.
    #[track_caller]
    pub fn replace<S: Schema, T>(&mut self, attribute: Attr<S, T>) {
        self.replace.push(format!("/{}", Self::SUBJECT.name(attribute)));
    }

    /// Says that this update throws data away, as a shorter retention does. `reason` completes "because".
    ///
    /// The plan shows it, and `reconcile` holds the update back like a delete.
    pub fn discards_data(&mut self, reason: &str) {
        operation::discards_data(reason);
    }

    /// The provider's own notes on this object.
    pub fn private(&self) -> Vec<u8> {
        self.private.clone()
    }

    /// Replaces the notes, which the apply gets as [`Context::private`](crate::Context::private).
    pub fn set_private(&mut self, bytes: Vec<u8>) {
        self.private = bytes;
    }

    fn put(&mut self, name: &str, json: Json) {
        self.planned.unknown.retain(|pointer| !is_within(pointer, name));
        self.planned.fields.insert(name.to_owned(), json);
        if !self.can_update {
            self.replace.push(format!("/{name}"));
        }
    }
}
