//! A plan as plain data.

use std::fmt;

use bulkhead_model::schema::{ObjectKey, Presence};
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Path, ProviderAddr, Str, Value, codes};
use serde::{Deserialize, Serialize};

use crate::Schema;

/// What an apply would do.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Plan {
    /// Every instance in order of address, also those that stay as they are.
    pub changes: Vec<Change>,
    /// What the refresh found to have changed outside Bulkhead, in order of address.
    pub drift: Vec<Drift>,
    /// The outputs that change, in order of name.
    pub outputs: Vec<OutputChange>,
    /// The blocks that were not planned, because something that they depend on failed.
    pub blocked: Vec<Str>,
    /// Warnings, and the errors of whatever failed alone.
    pub diagnostics: Diagnostics,
    /// Records to drop with no call to a provider: objects that are gone, and data no longer read.
    pub(crate) forgotten: Vec<InstanceAddr>,
    /// The same, for deposed objects.
    pub(crate) vanished: Vec<(InstanceAddr, Str)>,
    /// What it is for.
    pub mode: PlanMode,
}

/// What will happen to one instance.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Change {
    /// The instance.
    pub addr: InstanceAddr,
    /// The name of the object, if it is one that an earlier replacement set aside.
    pub deposed: Option<Str>,
    /// The provider configuration that manages it.
    pub provider: ProviderAddr,
    /// Where the state has its object, if that is elsewhere.
    pub moved_from: Option<InstanceAddr>,
    /// The id that an `import` block gave, if that is where `before` comes from.
    pub importing: Option<String>,
    /// What will be done.
    pub action: Action,
    /// Whether its object is deleted only after its replacement, and all that depends on it, is done.
    pub create_before_destroy: bool,
    /// Why, if the values alone do not show it.
    pub reason: Option<Reason>,
    /// The object as the refresh found it, or null.
    pub before: Value,
    /// The object as it will be, or null. An update may differ from `before` only in its marks.
    pub after: Value,
    /// The changed attributes that cannot be changed in place.
    pub replace: Vec<Path>,
    /// The schema of both values.
    pub schema: Schema,
    /// What was said of the change that its values do not show, such as the provider's own diff.
    pub warnings: Vec<String>,
    /// The provider's notes on `before`.
    pub(crate) private: Vec<u8>,
    /// The idempotency token of an earlier create of unknown outcome, which this one repeats.
    pub(crate) token: Option<String>,
}

/// What can happen to an instance or an output.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Nothing. This includes a data source that has been read already.
    None,
    /// It is new.
    Create,
    /// It is a data source that can be read only during the apply.
    Read,
    /// It changes in place.
    Update,
    /// It gets a new object, and the old one is deleted.
    Replace,
    /// It goes.
    Delete,
    /// It leaves the state, and its object stays as it is.
    Forget,
}

/// Why an action was chosen. It prints as the end of a sentence with "because".
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// The object is damaged or unfinished.
    Tainted,
    /// An attribute in [`Change::replace`] changes.
    CannotUpdate,
    /// `-replace` names it.
    Requested,
    /// Something in its `replace_triggered_by` changes.
    Triggered,
    /// It was replaced earlier, and not deleted then.
    Deposed,
    /// The instance of its module has gone.
    NoModule,
    /// The block has been removed.
    NotInConfiguration,
    /// `count` has shrunk.
    CountIndex,
    /// `for_each` has lost the key.
    EachKey,
    /// The block has changed between `count`, `for_each` and neither.
    WrongRepetition,
    /// A data source, or its provider, is configured with something unknown.
    ConfigUnknown,
    /// A data source depends on a resource that is about to change.
    DependencyPending,
    /// Another resource has the same real object.
    StillInUse,
    /// The state records `lifecycle { destroy = false }` for it.
    SkipDestroy,
}

/// A difference between the state and the real object.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Drift {
    /// The instance.
    pub addr: InstanceAddr,
    /// What the state has.
    pub before: Value,
    /// What the provider found, or null if the object is gone.
    pub after: Value,
    /// The schema of both values.
    pub schema: Schema,
}

impl Drift {
    /// Whether all that differs is optional arguments that the provider fills in, and that the planned `change` takes
    /// as they are. Another resource may manage those, as `aws_sqs_queue_policy` does a queue's `policy`.
    pub(crate) fn is_left_to_others(&self, change: &Change) -> bool {
        let mut attributes = self.schema.block.attributes().iter();
        !self.after.is_null()
            && attributes.all(|(name, attribute)| {
                let found = self.after.field(name);
                found.same(self.before.field(name))
                    || (attribute.presence == Presence::OptionalComputed && found.same(change.after.field(name)))
            })
    }
}

/// What will happen to one output.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct OutputChange {
    /// Its name.
    pub name: Str,
    /// Create, update or delete.
    pub action: Action,
    /// What the state has, or null.
    pub before: Value,
    /// What it will be, or null.
    pub after: Value,
}

/// How many objects are affected. A replacement both adds and destroys.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ChangeCounts {
    /// Created.
    pub add: usize,
    /// Updated in place.
    pub change: usize,
    /// Deleted.
    pub destroy: usize,
    /// Imported.
    pub import: usize,
    /// Taken out of the state.
    pub forget: usize,
}

impl Plan {
    /// Whether it changes no object, address or output.
    pub fn is_empty(&self) -> bool {
        let stays = |change: &Change| {
            change.action == Action::None && change.moved_from.is_none() && change.importing.is_none()
        };
        (self.mode != PlanMode::RefreshOnly || self.drift.is_empty())
            && self.outputs.is_empty()
            && self.changes.iter().all(stays)
    }

    /// Whether it is safe to go ahead. An error forbids that, unless it is about a create that waits
    /// for a person to settle it: that must not hold up everything else.
    pub fn can_be_applied(&self) -> bool {
        self.diagnostics.iter().all(|diagnostic| !diagnostic.is_error() || diagnostic.code == Some(codes::UNSETTLED))
    }

    /// How many objects it affects.
    pub fn counts(&self) -> ChangeCounts {
        let count = |counts: fn(Action) -> bool| self.changes.iter().filter(|change| counts(change.action)).count();
        ChangeCounts {
            add: count(|action| matches!(action, Action::Create | Action::Replace)),
            change: count(|action| action == Action::Update),
            destroy: count(Action::deletes),
            import: self.changes.iter().filter(|change| change.importing.is_some()).count(),
            forget: count(|action| action == Action::Forget),
        }
    }
}

/// A text that is equal for equal values, whatever their marks. It shows sensitive values, so it must not be printed.
pub fn comparable_text(value: &Value) -> String {
    let value = value.without_sensitivity().unknown_as_null();
    value.to_json(&value.ty()).to_string()
}

impl Change {
    /// The [`comparable_text`] of each attribute of `object` that only the user sets. The object is of this change's type.
    pub fn arguments_of(&self, object: &Value) -> Vec<String> {
        let attributes = self.schema.block.attributes().iter();
        let arguments = attributes.filter(|(_, it)| matches!(it.presence, Presence::Required | Presence::Optional));
        arguments.map(|(name, _)| comparable_text(object.field(name))).collect()
    }

    /// Whether it was not planned at all, and is here only to give references to it a value.
    pub fn is_left_alone(&self) -> bool {
        self.action == Action::None && self.before.is_null()
    }

    /// Whether it deletes an object before anything is made in its place.
    pub(crate) fn deletes_first(&self) -> bool {
        self.action.deletes() && !self.create_before_destroy
    }

    /// Whether it deletes one only once nothing needs it.
    pub(crate) fn deletes_last(&self) -> bool {
        self.action.deletes() && self.create_before_destroy
    }

    /// The key of `object`, which is of this change's type.
    pub(crate) fn key_of(&self, object: &Value) -> Option<ObjectKey> {
        self.schema.key_of(&self.addr.resource.type_name, object)
    }

    /// Whether its delete frees a name that another block's new object may want.
    pub(crate) fn gives_up_key(&self) -> bool {
        match self.action {
            Action::Delete => true,
            Action::Replace => self.key_of(&self.before).is_some_and(|old| Some(old) != self.key_of(&self.after)),
            _ => false,
        }
    }

    /// Keeps the text of the warnings among `diagnostics`, for a saved plan to show.
    pub(crate) fn keep_warnings(&mut self, diagnostics: &[Diagnostic]) {
        for warning in diagnostics.iter().filter(|diagnostic| !diagnostic.is_error()) {
            let lines: Vec<&str> = [Some(&*warning.summary), warning.detail.as_deref()].into_iter().flatten().collect();
            self.warnings.push(lines.join("\n"));
        }
    }

    /// Whether the change gives the instance a new value, by a create, an update or a read.
    pub fn produces(&self) -> bool {
        self.action.produces()
    }
}

impl Action {
    /// Whether an object is deleted.
    pub(crate) fn deletes(self) -> bool {
        matches!(self, Self::Delete | Self::Replace)
    }

    /// Whether the instance gets a new value from its provider.
    pub(crate) fn produces(self) -> bool {
        !matches!(self, Self::None | Self::Delete | Self::Forget)
    }
}

impl OutputChange {
    /// The change from `before` to `after`, if there is one. A null output is one that is not there.
    pub(crate) fn between(name: &Str, before: &Value, after: &Value) -> Option<Self> {
        let action = match (before.is_null(), after.is_null()) {
            (true, true) => return None,
            (true, false) => Action::Create,
            (false, true) => Action::Delete,
            _ if before.same(after) && before.has_sensitive() == after.has_sensitive() => return None,
            _ => Action::Update,
        };
        Some(Self { name: name.clone(), action, before: before.clone(), after: after.clone() })
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tainted => "it is tainted",
            Self::CannotUpdate => "it cannot be updated in place",
            Self::Requested => "-replace asks for it",
            Self::Triggered => "something in its replace_triggered_by changes",
            Self::Deposed => "it has been replaced already",
            Self::NoModule => "its module no longer has this instance",
            Self::NotInConfiguration => "it is not in the configuration",
            Self::CountIndex => "its index is out of range for count",
            Self::EachKey => "its key is not in for_each",
            Self::WrongRepetition => "its block's use of count or for_each has changed",
            Self::ConfigUnknown => "its configuration refers to values not yet known",
            Self::DependencyPending => "it depends on a resource with changes pending",
            Self::StillInUse => "another resource has the same object",
            Self::SkipDestroy => "the state says `skip_destroy`",
        })
    }
}

/// What a plan is for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanMode {
    /// To make the objects match the configuration.
    #[default]
    Normal,
    /// To delete them. The configuration matters only as far as providers need it.
    Destroy,
    /// To change no object, and make the state and the outputs match them.
    RefreshOnly,
}
