//! What a controller says about its work. What stays so from one pass to the next is said once.

use std::time::Duration;

use bulkhead_model::{Diagnostic, InstanceAddr, Str};

use super::{Report, ResourceStatus};

/// Something that has just happened.
#[derive(Debug, Clone, Copy)]
pub enum ControllerEvent<'a> {
    /// The lock has been taken for a pass.
    PassBegan,
    /// It has got through all that it could.
    PassEnded {
        /// How all stands now.
        report: &'a Report,
        /// How long it took.
        elapsed: Duration,
    },
    /// A pass could not begin, or was cut short. The cause comes as a remark.
    PassFailed,
    /// A pass was due, but somebody else has the lock.
    Locked(&'a Diagnostic),
    /// An object was changed behind Bulkhead's back, in a way that the configuration does not allow.
    Drifted {
        /// Its instance.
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
    Stands {
        /// The instance.
        addr: &'a InstanceAddr,
        /// How it stands now.
        standing: &'a ResourceStatus,
    },
    /// A warning, or an error that is not one resource's.
    Remark(&'a Diagnostic),
}
