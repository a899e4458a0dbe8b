//! The sandbox and its builder: the entry point of this crate, which loads providers under one policy.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bulkhead_model::{Diagnostic, ProviderSource, codes};
use bulkhead_net::process_env;
use bulkhead_provider::audit::{Access, AuditLog, Entry};
use bulkhead_provider::policy::{ComponentOrigin, Grants};
use bulkhead_provider::{Bundled, Interrupt, Loader, Measurement, Policy, Running};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, oneshot};

use crate::Provider;
use crate::host::{Host, HostOptions};
use crate::net::{Resolver, SystemResolver};
use crate::runtime::{self, Compiled, Runtime};
use crate::tap::{HostCall, Verdict};

/// Loads providers under one policy. Clones share everything.
#[derive(Clone)]
pub struct Sandbox {
    runtime: &'static Runtime,
    host: Arc<Host>,
    providers: Arc<Mutex<HashMap<String, Arc<ProviderCell>>>>,
}

/// The result of loading one provider. Whoever asks for the provider first fills it in.
type ProviderCell = OnceCell<Result<Provider, Diagnostic>>;

/// Sets up a [`Sandbox`].
#[must_use]
pub struct Builder {
    options: HostOptions,
}

/// What guests hold at one moment. Every count is zero when no operation is running.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The number of instances, each with its memory and handles.
    pub instances: usize,
    /// The number of locks that are held or waited for.
    pub locks: usize,
    /// The number of TCP connections, not counting those that were handed back for reuse.
    pub sockets: usize,
}

impl Builder {
    /// Adds providers that are built into the program.
    pub fn bundled(mut self, bundled: &'static [Bundled]) -> Self {
        self.options.bundled = bundled;
        self
    }

    /// Lets `interrupt` end every operation.
    pub fn interrupt(mut self, interrupt: Interrupt) -> Self {
        self.options.interrupt = interrupt;
        self
    }

    /// Keeps native code in `folder` between runs. Without this, each run compiles its providers again.
    pub fn cache_dir(mut self, folder: PathBuf) -> Self {
        self.options.cache_dir = Some(folder);
        self
    }

    /// Compiles each provider that is not bundled in a process of `program`, which can be capped in memory
    /// and ended at its deadline. The program must call [`serve_compiler`](crate::serve_compiler) first of all.
    pub fn compiler(mut self, program: PathBuf) -> Self {
        self.options.compiler = Some(program);
        self
    }

    /// Uses these environment variables instead of the process's, for `allow.env` and for proxies.
    pub fn env(mut self, variables: impl IntoIterator<Item = (String, String)>) -> Self {
        self.options.env = variables.into_iter().collect();
        self
    }

    /// Resolves names with `resolver` instead of the system's.
    pub fn resolver(mut self, resolver: Arc<dyn Resolver>) -> Self {
        self.options.resolver = resolver;
        self
    }

    /// Tells `meter` about each operation as it ends. `meter` is called from any thread, and blocks the operation.
    pub fn meter(mut self, meter: impl Fn(&Measurement<'_>) + Send + Sync + 'static) -> Self {
        self.options.meter = Some(Box::new(meter));
        self
    }

    /// Asks `tap` for a verdict on each host call that may wait, before the call is carried out and again after.
    ///
    /// `tap` also sees the calls that use the cache or reveal a secret, but its verdict on those is ignored. It is
    /// called from any thread, and blocks the operation.
    pub fn tap(mut self, tap: impl Fn(&HostCall<'_>) -> Verdict + Send + Sync + 'static) -> Self {
        self.options.tap = Some(Box::new(tap));
        self
    }

    /// Records in `log` all that providers do outside the sandbox, and all that they are denied.
    #[doc(hidden)]
    pub fn audit_log(mut self, log: Option<Arc<AuditLog>>) -> Self {
        self.options.audit_log = log;
        self
    }

    /// Records in each object's private bytes where it lives, and refuses to touch it through a
    /// configuration that points elsewhere. A program that keeps objects between runs should turn this on.
    pub fn track_locations(mut self) -> Self {
        self.options.tracks_locations = true;
        self
    }

    /// Makes each attribute that may repeat an input sensitive. This is for a caller that is not told which inputs
    /// are sensitive.
    #[doc(hidden)]
    pub fn hide_echoes(mut self, hides_echoes: bool) -> Self {
        self.options.hides_echoes = hides_echoes;
        self
    }

    /// Builds the sandbox. No provider is loaded yet.
    pub fn build(self) -> Result<Sandbox, Diagnostic> {
        let host = Host::new(self.options);
        let runtime = Runtime::get()?;
        host.interrupt().wake_guests_with(runtime::increment_epoch);
        Ok(Sandbox { runtime, host: Arc::new(host), providers: Arc::default() })
    }
}

impl Sandbox {
    /// Starts to set up a sandbox for `policy`.
    pub fn builder(policy: Policy) -> Builder {
        let options = HostOptions {
            policy,
            bundled: &[],
            interrupt: Interrupt::default(),
            cache_dir: None,
            compiler: None,
            env: process_env(),
            resolver: Arc::new(SystemResolver),
            meter: None,
            tap: None,
            audit_log: None,
            tracks_locations: false,
            hides_echoes: false,
        };
        Builder { options }
    }

    /// Returns the usual folder for [`Builder::cache_dir`], under `XDG_CACHE_HOME` or `~/.cache`.
    pub fn user_cache_dir() -> Option<PathBuf> {
        Some(bulkhead_sys::folders::user_cache()?.join("compiled"))
    }

    /// Returns the provider with this type name. It is compiled and asked for its schema once, on first use.
    pub async fn provider(&self, type_name: &str) -> Result<Provider, Diagnostic> {
        let cell = self.providers.lock().entry(type_name.to_owned()).or_default().clone();
        cell.get_or_init(|| self.compile_and_describe(type_name)).await.clone()
    }

    async fn compile_and_describe(&self, name: &str) -> Result<Provider, Diagnostic> {
        let grants = Arc::new(self.host.policy().grants(name, self.host.bundled())?);
        let with_subject = |error: Diagnostic| grants.with_provider_subject(error);
        let (compiled, sha256) = self.compile(&grants).await.map_err(with_subject)?;
        self.host.audit(|| {
            let source = match &grants.origin {
                ComponentOrigin::Bundled(_) => None,
                ComponentOrigin::File { path, .. } => Some(path.to_string_lossy().into_owned()),
                ComponentOrigin::Downloaded(download) => Some(download.location.to_string()),
            };
            Entry::allowed(name, "", "load", Access::Provider { source, sha256: sha256.clone() })
        })?;
        Provider::describe(self.host.clone(), grants.clone(), compiled, sha256).await.map_err(with_subject)
    }

    /// Compiles a provider on another thread, and waits until that ends, times out or is interrupted.
    async fn compile(&self, grants: &Arc<Grants>) -> Result<(Compiled, String), Diagnostic> {
        let interrupt = self.host.interrupt();
        if interrupt.is_stopped() {
            return Err(Diagnostic::interrupted());
        }

        let (sender, receiver) = oneshot::channel();
        let compile = {
            let runtime = self.runtime;
            let host = self.host.clone();
            let grants = grants.clone();
            move || {
                let _ = sender.send(runtime::compile(runtime, &grants, host.cache_dir(), host.compiler()));
            }
        };
        let crashed = || Diagnostic::error("the compiler failed on this component").code(codes::COMPONENT);
        // Nobody joins this thread. The compiler cannot be stopped, so an interrupt or the deadline leaves it running.
        std::thread::Builder::new().name("compile".into()).spawn(compile).map_err(|_| crashed())?;
        tokio::select! {
            biased;
            () = interrupt.stopped() => Err(Diagnostic::interrupted()),
            received = receiver => received.unwrap_or_else(|_| Err(crashed())),
            () = tokio::time::sleep(grants.limits.compile_timeout) => Err(runtime::compile_timeout_error(grants)),
        }
    }

    /// Returns the policy that the sandbox enforces.
    #[doc(hidden)]
    pub fn policy(&self) -> &Policy {
        self.host.policy()
    }

    /// Keeps every provider from writing this file, or below this folder, whatever it was granted.
    pub fn protect(&self, path: &Path) {
        self.host.protected_paths().forbid_writing(&self.host.policy().project().join(path));
    }

    /// Keeps every provider from reading this file as well as from writing it, since it holds secrets.
    pub fn hide(&self, path: &Path) {
        self.host.protected_paths().forbid_reading_and_writing(&self.host.policy().project().join(path));
    }

    /// Lists the operations that are under way, oldest first.
    pub fn running(&self) -> Vec<Running> {
        self.host.activities().snapshot()
    }

    /// Returns what guests hold at this moment.
    pub fn usage(&self) -> Usage {
        Usage {
            instances: self.host.activities().len(),
            locks: self.host.lock_gauge().get(),
            sockets: self.host.socket_gauge().get(),
        }
    }
}

#[doc(hidden)]
#[async_trait]
impl Loader for Sandbox {
    async fn load(&self, source: &ProviderSource) -> Result<Arc<dyn bulkhead_provider::Provider>, Diagnostic> {
        // A policy has one table for each type name, which covers every source address that ends in that name.
        match self.provider(&source.type_name).await {
            Ok(provider) => Ok(Arc::new(provider)),
            Err(error) if error.code == Some(codes::UNKNOWN_PROVIDER) => {
                Err(self.policy().unknown_provider_error(&source.type_name, Some(source), self.host.bundled()))
            }
            Err(error) => Err(error),
        }
    }

    fn protect(&self, path: &Path) {
        Self::protect(self, path);
    }

    fn hide(&self, path: &Path) {
        Self::hide(self, path);
    }

    fn running(&self) -> Vec<Running> {
        Self::running(self)
    }
}
