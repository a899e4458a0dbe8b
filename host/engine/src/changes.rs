//! A plan as plain data: the changes to resources and outputs, and the drift that the refresh found.

use std::fmt;

use bulkhead_model::schema::{ObjectKey, Presence};
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Path, ProviderAddr, Str, Value, codes};
use serde::{Deserialize, Serialize};

use crate::Schema;

/// A description of what an apply would do.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Plan {
    /// The change of every instance in order of address, including the instances that stay as they are.
    pub changes: Vec<Change>,
    /// The objects that the refresh found to have changed outside Bulkhead, in order of address.
    pub drift: Vec<Drift>,
    /// The outputs that change, in order of name.
    pub outputs: Vec<OutputChange>,
    /// The blocks that were not planned, because something that they depend on failed.
    pub blocked: Vec<Str>,
    /// The warnings, and the errors of the resources that could not be planned.
    pub diagnostics: Diagnostics,
    /// The records to drop from the state with no call to a provider. They are of objects that are gone, and of data
    /// sources that are not read any more.
    pub(crate) dropped: Vec<InstanceAddr>,
    /// The deposed objects that are gone, each with its deposed key. Their records are dropped too.
    pub(crate) dropped_deposed: Vec<(InstanceAddr, Str)>,
    /// The mode in which the plan was made.
    pub mode: PlanMode,
}

/// The purpose of a plan.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanMode {
    /// The plan makes the objects match the configuration.
    #[default]
    Normal,
    /// The plan deletes the objects. The configuration matters only as far as providers need it.
    Destroy,
    /// The plan changes no object, and makes the state and the outputs match the objects.
    RefreshOnly,
}

/// The planned change of one instance.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Change {
    /// The address of the instance.
    pub addr: InstanceAddr,
    /// The deposed key, if the change is about an old object that an earlier replacement has not deleted.
    pub deposed: Option<Str>,
    /// The provider configuration that manages the instance.
    pub provider: ProviderAddr,
    /// The address under which the state has the object, if that differs from `addr`.
    pub moved_from: Option<InstanceAddr>,
    /// The id that an `import` block gave, if `before` comes from that import.
    pub importing: Option<String>,
    /// The action to take.
    pub action: Action,
    /// Whether the old object is deleted only after its replacement, and everything that depends on it, is done.
    pub create_before_destroy: bool,
    /// The reason for the action, if the values alone do not show it.
    pub reason: Option<Reason>,
    /// The object as the refresh found it, or null.
    pub before: Value,
    /// The object as it will be, or null. In an update, it may differ from `before` only in what is marked sensitive.
    pub after: Value,
    /// The changed attributes that cannot be changed in place.
    pub replace: Vec<Path>,
    /// The schema of `before` and `after`.
    pub schema: Schema,
    /// The warnings about the change, which say what its values do not show, such as the provider's own diff.
    pub warnings: Vec<String>,
    /// The provider's private data for `before`.
    pub(crate) private: Vec<u8>,
    /// The idempotency token of an earlier create of unknown outcome, which this change repeats.
    pub(crate) idempotency_token: Option<String>,
}

/// The action that a plan takes on an instance or an output.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Nothing is done. A data source that was read during the plan has this action too.
    None,
    /// The object or the output is created.
    Create,
    /// The data source is read during the apply, since it cannot be read earlier.
    Read,
    /// The object or the output is changed in place.
    Update,
    /// A new object is created, and the old one is deleted.
    Replace,
    /// The object or the output is deleted.
    Delete,
    /// The instance is removed from the state, and its object stays as it is.
    Forget,
}

/// The reason why an action was chosen. It prints as the part of a sentence that follows "because".
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// The object is damaged or unfinished.
    Tainted,
    /// An attribute in [`Change::replace`] changes.
    CannotUpdate,
    /// `-replace` names the instance.
    Requested,
    /// Something in the block's `replace_triggered_by` changes.
    Triggered,
    /// The object was replaced earlier, and was not deleted then.
    Deposed,
    /// The module instance that held the resource is not in the configuration.
    NoModule,
    /// The block has been removed.
    NotInConfiguration,
    /// The instance's index is out of range for `count`.
    CountIndex,
    /// The instance's key is not in `for_each`.
    EachKey,
    /// The block has changed between `count`, `for_each` and neither.
    WrongRepetition,
    /// A data source, or its provider, is configured with something unknown.
    ConfigUnknown,
    /// A data source depends on a resource that is about to change.
    DependencyPending,
    /// Another resource manages the same real object.
    StillInUse,
    /// The state records `lifecycle { destroy = false }` for the object.
    SkipDestroy,
}

/// A difference between the state and the real object.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Drift {
    /// The address of the instance.
    pub addr: InstanceAddr,
    /// The object as the state has it.
    pub before: Value,
    /// The object as the provider found it, or null if it is gone.
    pub after: Value,
    /// The schema of `before` and `after`.
    pub schema: Schema,
}

/// The planned change of one output.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct OutputChange {
    /// The name of the output.
    pub name: Str,
    /// The action, which is a create, an update or a delete.
    pub action: Action,
    /// The value that the state has, or null.
    pub before: Value,
    /// The planned value, or null.
    pub after: Value,
}

/// The number of objects that each kind of change affects. A replacement both adds and destroys.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ChangeCounts {
    /// The number of objects created.
    pub add: usize,
    /// The number of objects updated in place.
    pub change: usize,
    /// The number of objects deleted.
    pub destroy: usize,
    /// The number of objects imported.
    pub import: usize,
    /// The number of objects removed from the state but not deleted.
    pub forget: usize,
}

impl Plan {
    /// Returns whether the plan changes no object, address or output.
    pub fn is_empty(&self) -> bool {
        if self.mode == PlanMode::RefreshOnly && !self.drift.is_empty() {
            return false;
        }
        let is_no_op = |change: &Change| {
            change.action == Action::None && change.moved_from.is_none() && change.importing.is_none()
        };
        self.outputs.is_empty() && self.changes.iter().all(is_no_op)
    }

    /// Returns whether the plan is safe to apply. Any error makes the plan unsafe, except an error about a create of
    /// unknown outcome. Such a create waits until a person has looked for its object, which must not hold up everything
    /// else.
    pub fn can_be_applied(&self) -> bool {
        self.diagnostics.iter().all(|diagnostic| !diagnostic.is_error() || diagnostic.code == Some(codes::UNSETTLED))
    }

    /// Counts the objects that the plan affects.
    pub fn counts(&self) -> ChangeCounts {
        let count = |is_counted: fn(&Change) -> bool| self.changes.iter().filter(|change| is_counted(change)).count();
        ChangeCounts {
            add: count(|change| change.action.creates()),
            change: count(|change| change.action == Action::Update),
            destroy: count(|change| change.action.deletes()),
            import: count(|change| change.importing.is_some()),
            forget: count(|change| change.action == Action::Forget),
        }
    }

    /// Returns the instances whose records the plan drops with no call to a provider: objects that are gone, and data
    /// sources that are not read any more.
    pub fn dropped(&self) -> &[InstanceAddr] {
        &self.dropped
    }
}

/// Returns the index of the change to the current object of `addr`, in `changes` that are in order of address.
pub(crate) fn find_change(changes: &[Change], addr: &InstanceAddr) -> Option<usize> {
    changes.binary_search_by(|change| (&change.addr, &change.deposed).cmp(&(addr, &None))).ok()
}

/// Returns a text that is equal for equal values, whichever of their parts are marked sensitive.
/// The text shows sensitive values, so it must not be printed.
pub fn comparable_text(value: &Value) -> String {
    let value = value.without_sensitivity().unknown_as_null();
    value.to_json(&value.ty()).to_string()
}

impl Change {
    /// Returns the [`comparable_text`] of each attribute of `object` that only the user sets.
    /// The object must be of this change's resource type.
    pub fn arguments_of(&self, object: &Value) -> Vec<String> {
        let mut arguments = Vec::new();
        for (name, attribute) in self.schema.block.attributes() {
            if matches!(attribute.presence, Presence::Required | Presence::Optional) {
                arguments.push(comparable_text(object.field(name)));
            }
        }
        arguments
    }

    /// Returns whether the instance was not planned, and this change only gives references to it a value.
    pub fn is_left_alone(&self) -> bool {
        self.action == Action::None && self.before.is_null()
    }

    /// Returns whether the change gives the instance a new value, by a create, an update or a read.
    pub fn produces(&self) -> bool {
        self.action.produces()
    }

    /// Returns whether the change deletes an object before anything is created in its place.
    pub(crate) fn deletes_first(&self) -> bool {
        self.action.deletes() && !self.create_before_destroy
    }

    /// Returns whether the change deletes an object only once nothing needs it, because of `create_before_destroy`.
    pub(crate) fn deletes_last(&self) -> bool {
        self.action.deletes() && self.create_before_destroy
    }

    /// Returns the key of `object`: the attributes that identify it on its server, such as a name or a path.
    /// The object must be of this change's resource type.
    pub(crate) fn key_of(&self, object: &Value) -> Option<ObjectKey> {
        self.schema.key_of(&self.addr.resource.type_name, object)
    }

    /// Returns whether the change's delete frees a key that another block's new object may want.
    pub(crate) fn frees_key(&self) -> bool {
        match self.action {
            Action::Delete => true,
            Action::Replace => {
                let old_key = self.key_of(&self.before);
                old_key.is_some() && old_key != self.key_of(&self.after)
            }
            _ => false,
        }
    }

    /// Keeps the text of the warnings among `diagnostics`, for a saved plan to show.
    pub(crate) fn keep_warnings(&mut self, diagnostics: &[Diagnostic]) {
        for warning in diagnostics.iter().filter(|diagnostic| !diagnostic.is_error()) {
            let text = match &warning.detail {
                Some(detail) => format!("{}\n{detail}", warning.summary),
                None => warning.summary.clone(),
            };
            self.warnings.push(text);
        }
    }
}

impl Action {
    /// Returns whether the action creates an object.
    pub(crate) fn creates(self) -> bool {
        matches!(self, Self::Create | Self::Replace)
    }

    /// Returns whether the action deletes an object.
    pub(crate) fn deletes(self) -> bool {
        matches!(self, Self::Delete | Self::Replace)
    }

    /// Returns whether the instance gets a new value from its provider.
    pub(crate) fn produces(self) -> bool {
        !matches!(self, Self::None | Self::Delete | Self::Forget)
    }
}

impl Drift {
    /// Returns whether the drift is only in optional arguments that the provider fills in, and that the planned
    /// `change` accepts as they are. Another resource may manage those, as `aws_sqs_queue_policy` does a
    /// queue's `policy`.
    pub(crate) fn is_in_unmanaged_arguments(&self, change: &Change) -> bool {
        if self.after.is_null() {
            return false;
        }
        self.schema.block.attributes().iter().all(|(name, attribute)| {
            let found = self.after.field(name);
            let stored = self.before.field(name);
            // SDKv2 stores null for an empty collection in a create, and the empty collection in the next read.
            if found.same(stored) || (self.schema.is_from_go_provider() && same_but_for_empty(stored, found)) {
                return true;
            }
            attribute.presence == Presence::OptionalComputed && found.same(change.after.field(name))
        })
    }
}

/// Returns whether two values differ only where one has null and the other an empty collection.
fn same_but_for_empty(left: &Value, right: &Value) -> bool {
    fn empty_as_null(value: &Value) -> Value {
        let is_collection = value.elements().is_some() || value.fields().is_some();
        if is_collection && value.children().next().is_none() {
            return Value::Null(value.ty());
        }
        value.map_children(|_, child| empty_as_null(child))
    }
    empty_as_null(&left.without_sensitivity()).same(&empty_as_null(&right.without_sensitivity()))
}

impl OutputChange {
    /// Returns the change from `before` to `after`, if they differ. A null output counts as an output that does not
    /// exist.
    pub(crate) fn between(name: &Str, before: &Value, after: &Value) -> Option<Self> {
        let action = match (before.is_null(), after.is_null()) {
            (true, true) => return None,
            (true, false) => Action::Create,
            (false, true) => Action::Delete,
            (false, false) => {
                if before.same(after) && before.has_sensitive() == after.has_sensitive() {
                    return None;
                }
                Action::Update
            }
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
