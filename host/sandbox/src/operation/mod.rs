//! One call to a provider: what it is given, and what is left of it once its instance is gone.

mod rehearsal;
mod report;
mod tap;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bulkhead_model::Value;
use bulkhead_provider::Call;
use bulkhead_provider::sensitivity::Secrets;

pub(crate) use self::rehearsal::Rehearsal;
pub(crate) use self::report::Report;
use crate::codec::Codec;
use crate::scope::Scope;

/// One call to a provider, before it runs.
pub(crate) struct Operation {
    pub(crate) scope: Arc<Scope>,
    pub(crate) call: Call,
    /// The export's name.
    pub(crate) name: &'static str,
    /// The deadline that the resource asks for. It can only shorten the policy's.
    pub(crate) timeout: Option<Duration>,
    /// The values that the guest is given, whose sensitive parts must not be printed.
    pub(crate) inputs: Vec<Value>,
    /// Those parts, gathered when something is first printed.
    pub(crate) secrets: OnceLock<Secrets>,
    /// Set for create, update and delete: how to read the objects in their checkpoints.
    pub(crate) write: Option<Codec>,
    /// Set for a create that is run only as far as its first change.
    pub(crate) rehearsal: Option<Arc<Rehearsal>>,
}

impl Operation {
    pub(crate) fn new(scope: &Arc<Scope>, call: &Call, name: &'static str, inputs: &[&Value]) -> Self {
        let inputs = inputs.iter().copied().cloned().collect();
        Self {
            scope: scope.clone(),
            call: call.clone(),
            name,
            timeout: None,
            inputs,
            secrets: OnceLock::new(),
            write: None,
            rehearsal: None,
        }
    }

    /// The deadline in force, and the policy's key for it unless the resource set a shorter one.
    pub(crate) fn time_limit(&self) -> (Duration, Option<&'static str>) {
        let limits = &self.scope.grants().limits;
        let (limit, key) = match self.write {
            Some(_) if self.rehearsal.is_none() => (limits.write_timeout, "write_timeout"),
            _ => (limits.read_timeout, "read_timeout"),
        };
        self.timeout.filter(|timeout| *timeout < limit).map_or((limit, Some(key)), |timeout| (timeout, None))
    }
}
