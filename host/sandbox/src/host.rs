//! What all operations of one sandbox share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use bulkhead_provider::{Bundled, Interrupt, Measurement, Policy};

use crate::activity::Activities;
use crate::filesystem::Protected;
use crate::gauge::Gauge;
use crate::net::{ConnectionPools, Resolver};
use crate::tap::Tap;

/// A function that is told about each operation as it ends. It is called from any thread, and holds up the work.
pub(crate) type Meter = dyn Fn(&Measurement<'_>) + Send + Sync;

/// What operations need from the sandbox.
pub(crate) struct Host {
    pub(crate) policy: Policy,
    pub(crate) interrupt: Interrupt,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) resolver: Arc<dyn Resolver>,
    pub(crate) meter: Option<Box<Meter>>,
    pub(crate) tap: Option<Box<Tap>>,
    pub(crate) tracks_locations: bool,
    pub(crate) hides_echoes: bool,
    pub(crate) protected: Protected,
    pub(crate) activities: Activities,
    pub(crate) locks: Gauge,
    pub(crate) sockets: Gauge,
    pub(crate) pools: ConnectionPools,
    pub(crate) bundled: &'static [Bundled],
    pub(crate) cache_dir: Option<PathBuf>,
    pub(crate) compiler: Option<PathBuf>,
}
