//! What a controller says about its work. What stays so from one pass to the next is said once.

use std::time::Duration;

use bulkhead_model::{Diagnostic, InstanceAddr, Str};

use crate::{Report, ResourceStatus};

/// Something that has just happened.
#[derive(Debug, Clone, Copy)]
pub enum ControllerEvent<'a> {
    /// The lock has been taken for a pass.
    PassBegan,
    /// The pass has brought every instance as far as it could.
    PassEnded {
        /// The current status of every resource instance.
        report: &'a Report,
        /// How long the pass took.
        elapsed: Duration,
    },
    /// A pass could not begin, or was cut short. The cause comes as a remark.
    PassFailed,
    /// A pass was due, but somebody else has the lock.
    Locked(&'a Diagnostic),
    /// An object was changed behind Bulkhead's back, in a way that the configuration does not allow.
    Drifted {
        /// The object's instance.
        addr: &'a InstanceAddr,
        /// The attributes that differ from the state. There are none if the object is gone.
        attributes: &'a [Str],
    },
    /// A change has been made.
    Changed {
        /// The instance.
        addr: &'a InstanceAddr,
        /// What was done, as in [`ResourceStatus::action`].
        action: &'static str,
    },
    /// An instance has failed, or needs a change that will not be made, or is in sync again after either.
    StatusChanged {
        /// The instance.
        addr: &'a InstanceAddr,
        /// The instance's current status.
        status: &'a ResourceStatus,
    },
    /// A warning, or an error that is not one resource's.
    Diagnostic(&'a Diagnostic),
}
