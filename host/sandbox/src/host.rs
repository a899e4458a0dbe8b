//! The settings and the state that all operations of one sandbox share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bulkhead_model::Diagnostic;
use bulkhead_provider::audit::{AuditLog, Entry};
use bulkhead_provider::{Bundled, Interrupt, Measurement, Policy};

use crate::activity::ActivityRegistry;
use crate::filesystem::ProtectedPaths;
use crate::gauge::Gauge;
use crate::net::{ConnectionPools, Resolver};
use crate::tap::Tap;

/// A function that is told about each operation as it ends. It is called from any thread, and blocks the operation.
pub(crate) type Meter = dyn Fn(&Measurement<'_>) + Send + Sync;

/// The settings of a sandbox. The methods of [`Builder`](crate::Builder) set and describe them.
pub(crate) struct HostOptions {
    pub(crate) policy: Policy,
    pub(crate) bundled: &'static [Bundled],
    pub(crate) interrupt: Interrupt,
    pub(crate) cache_dir: Option<PathBuf>,
    pub(crate) compiler: Option<PathBuf>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) resolver: Arc<dyn Resolver>,
    pub(crate) meter: Option<Box<Meter>>,
    pub(crate) tap: Option<Box<Tap>>,
    pub(crate) audit_log: Option<Arc<AuditLog>>,
    pub(crate) tracks_locations: bool,
    pub(crate) hides_echoes: bool,
}

/// The part of a sandbox that its operations use.
pub(crate) struct Host {
    options: HostOptions,
    protected_paths: ProtectedPaths,
    activities: ActivityRegistry,
    lock_gauge: Gauge,
    socket_gauge: Gauge,
    connection_pools: ConnectionPools,
}

impl Host {
    /// Creates a host in which no provider can write the policy, the components, the caches, the audit log or
    /// this program.
    pub(crate) fn new(options: HostOptions) -> Self {
        let protected_paths = ProtectedPaths::default();
        protected_paths.protect_symlink_targets_in(options.policy.project());
        for path in options.policy.policy_and_component_paths() {
            protected_paths.forbid_writing(&path);
        }
        if let Some(cache_dir) = &options.cache_dir {
            protected_paths.forbid_writing(cache_dir);
        }
        if let Some(download_cache) = Policy::download_cache_path() {
            protected_paths.forbid_reading_and_writing(&download_cache);
        }
        if let Some(audit_log) = &options.audit_log {
            protected_paths.forbid_reading_and_writing(audit_log.path());
        }
        if let Ok(program) = std::env::current_exe() {
            protected_paths.forbid_writing(&program);
        }
        Self {
            options,
            protected_paths,
            activities: ActivityRegistry::default(),
            lock_gauge: Gauge::default(),
            socket_gauge: Gauge::default(),
            connection_pools: ConnectionPools::default(),
        }
    }

    pub(crate) fn policy(&self) -> &Policy {
        &self.options.policy
    }

    pub(crate) fn bundled(&self) -> &'static [Bundled] {
        self.options.bundled
    }

    pub(crate) fn interrupt(&self) -> &Interrupt {
        &self.options.interrupt
    }

    /// Returns the folder of the compile cache, if there is one.
    pub(crate) fn cache_dir(&self) -> Option<&Path> {
        self.options.cache_dir.as_deref()
    }

    /// Returns the program that compiles components in a child process, if there is one.
    pub(crate) fn compiler(&self) -> Option<&Path> {
        self.options.compiler.as_deref()
    }

    /// Returns all environment variables, whether or not the policy grants them to any provider.
    pub(crate) fn env(&self) -> &BTreeMap<String, String> {
        &self.options.env
    }

    pub(crate) fn resolver(&self) -> &Arc<dyn Resolver> {
        &self.options.resolver
    }

    pub(crate) fn meter(&self) -> Option<&Meter> {
        self.options.meter.as_deref()
    }

    pub(crate) fn tap(&self) -> Option<&Tap> {
        self.options.tap.as_deref()
    }

    pub(crate) fn audit_log(&self) -> Option<&Arc<AuditLog>> {
        self.options.audit_log.as_ref()
    }

    /// Writes an entry that has no outcome to the audit log, if there is one.
    pub(crate) fn audit(&self, entry: impl FnOnce() -> Entry) -> Result<(), Diagnostic> {
        self.audit_log().map_or(Ok(()), |log| log.record(&entry()))
    }

    /// Returns whether each object's private data records where the object lives.
    pub(crate) fn tracks_locations(&self) -> bool {
        self.options.tracks_locations
    }

    /// Returns whether each attribute that may repeat an input is made sensitive.
    pub(crate) fn hides_echoes(&self) -> bool {
        self.options.hides_echoes
    }

    pub(crate) fn protected_paths(&self) -> &ProtectedPaths {
        &self.protected_paths
    }

    pub(crate) fn activities(&self) -> &ActivityRegistry {
        &self.activities
    }

    /// Returns the gauge of the locks that guests hold or wait for.
    pub(crate) fn lock_gauge(&self) -> &Gauge {
        &self.lock_gauge
    }

    /// Returns the gauge of the TCP connections that guests hold.
    pub(crate) fn socket_gauge(&self) -> &Gauge {
        &self.socket_gauge
    }

    pub(crate) fn connection_pools(&self) -> &ConnectionPools {
        &self.connection_pools
    }
}
