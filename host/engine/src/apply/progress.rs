//! Tracks how far each change of an apply has got.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use bulkhead_model::{InstanceAddr, Str};

use crate::walk::ScopedKey;
use crate::{Action, Change, ChangeCounts, OperationKind, Plan};

/// A planned change that was not completed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Unfinished {
    /// The address of the instance.
    pub addr: InstanceAddr,
    /// The action that was planned.
    pub action: Action,
    /// How far the change got.
    pub status: ChangeStatus,
}

/// How far an unfinished change got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeStatus {
    /// The change was tried, and there is an error about it.
    Failed,
    /// The change was under way when the interrupt came.
    Interrupted,
    /// The change is a create that was sent, and whose outcome the next run has to find out.
    Pending,
    /// Nothing was done.
    NotStarted,
    /// The change is a replacement, of which only the delete was done.
    OnlyDeleted,
    /// The change is a replacement, of which only the create was done.
    OnlyCreated,
}

impl fmt::Display for ChangeStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
            Self::Pending => "pending, since it may have been made",
            Self::NotStarted => "not started",
            Self::OnlyCreated => "created, but the old object is not deleted yet",
            Self::OnlyDeleted => "deleted, but not created again",
        })
    }
}

/// The progress of an apply. A change is identified by its index in [`Plan::changes`].
pub(super) struct ApplyProgress {
    /// For each change, how far it has got, or `None` if it is complete.
    pub(super) statuses: Vec<Option<ChangeStatus>>,
    /// For each change, whether its old object has been deleted.
    pub(super) is_deleted: Vec<bool>,
    /// For each `create_before_destroy` replacement whose create is done, the deposed key of its old object.
    pub(super) deposed_keys: HashMap<usize, Str>,
    /// The keys of the objects that this apply has created.
    pub(super) created_keys: BTreeSet<ScopedKey>,
    pub(super) counts: ChangeCounts,
}

impl ApplyProgress {
    pub(super) fn new(plan: &Plan) -> Self {
        let initial_status = |change: &Change| match change.action {
            Action::None | Action::Forget => None,
            _ => Some(ChangeStatus::NotStarted),
        };
        // Importing and forgetting need no provider, so they are done before the walk starts.
        let ChangeCounts { import, forget, .. } = plan.counts();
        Self {
            statuses: plan.changes.iter().map(initial_status).collect(),
            is_deleted: vec![false; plan.changes.len()],
            deposed_keys: HashMap::new(),
            created_keys: BTreeSet::new(),
            counts: ChangeCounts { import, forget, ..ChangeCounts::default() },
        }
    }

    /// Notes that one `operation` of `change`, which is at `index`, has succeeded.
    pub(super) fn note_success(&mut self, index: usize, change: &Change, operation: OperationKind) {
        // The first operation of a replacement leaves the second still to be done.
        self.statuses[index] = match (change.action, operation) {
            (Action::Replace, OperationKind::Delete) if change.deletes_first() => Some(ChangeStatus::OnlyDeleted),
            (Action::Replace, OperationKind::Create) if change.deletes_last() => Some(ChangeStatus::OnlyCreated),
            _ => None,
        };
        match operation {
            OperationKind::Create => self.counts.add += 1,
            OperationKind::Update => self.counts.change += 1,
            OperationKind::Delete => {
                self.counts.destroy += 1;
                self.is_deleted[index] = true;
            }
            OperationKind::Plan | OperationKind::Read | OperationKind::Import => {}
        }
    }

    /// Returns the changes of `plan` that are not complete.
    pub(super) fn unfinished(&self, plan: &Plan) -> Vec<Unfinished> {
        let mut unfinished = Vec::new();
        for (change, status) in plan.changes.iter().zip(&self.statuses) {
            if let Some(status) = *status {
                unfinished.push(Unfinished { addr: change.addr.clone(), action: change.action, status });
            }
        }
        unfinished
    }
}
