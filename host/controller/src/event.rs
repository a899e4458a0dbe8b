//! The events that a controller sends to its listener. A problem that lasts for several passes is reported once.

use std::time::Duration;

use bulkhead_model::{Diagnostic, InstanceAddr, Str};

use crate::{Report, ResourceStatus};

/// Something that has just happened in a controller.
#[derive(Debug, Clone, Copy)]
pub enum ControllerEvent<'a> {
    /// The controller has taken the state lock for a pass.
    PassBegan,
    /// The pass has done all that it could for every instance.
    PassEnded {
        /// The current status of every resource instance.
        report: &'a Report,
        /// How long the pass took.
        elapsed: Duration,
    },
    /// A pass could not begin, or could not finish. The cause comes in a [`Self::Diagnostic`] event.
    PassFailed,
    /// A pass was due, but somebody else holds the state lock.
    Locked(&'a Diagnostic),
    /// An object was changed outside Bulkhead, in a way that the configuration does not allow.
    Drifted {
        /// The address of the object's instance.
        addr: &'a InstanceAddr,
        /// The attributes that differ from the state. The list is empty if the object is gone.
        attributes: &'a [Str],
    },
    /// The controller has made a change.
    Changed {
        /// The address of the instance.
        addr: &'a InstanceAddr,
        /// The action that was taken, as named in [`ResourceStatus::action`].
        action: &'static str,
    },
    /// An instance has failed, or needs a change that will not be made, or is in sync again after either.
    StatusChanged {
        /// The address of the instance.
        addr: &'a InstanceAddr,
        /// The instance's current status.
        status: &'a ResourceStatus,
    },
    /// The controller has met a warning, or an error that belongs to no instance.
    Diagnostic(&'a Diagnostic),
}
