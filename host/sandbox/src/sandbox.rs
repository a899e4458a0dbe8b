//! The sandbox: what all providers of one run share, and where they are loaded.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bulkhead_model::{Diagnostic, ProviderSource, codes};
use bulkhead_provider::{Bundled, Interrupt, Loader, Measurement, Policy, Running};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, oneshot};

use crate::Provider;
use crate::filesystem::Protected;
use crate::host::{Host, Meter};
use crate::net::{Resolver, SystemResolver};
use crate::runtime::{self, Runtime};
use crate::tap::{HostCall, Tap, Verdict};

/// Loads providers under one policy. Clones share everything.
#[derive(Clone)]
pub struct Sandbox {
    runtime: &'static Runtime,
    host: Arc<Host>,
    providers: Arc<Mutex<HashMap<String, Arc<Loading>>>>,
}

type Loading = OnceCell<Result<Provider, Diagnostic>>;

/// Sets up a [`Sandbox`].
#[must_use]
pub struct Builder {
    policy: Policy,
    bundled: &'static [Bundled],
    interrupt: Interrupt,
    cache_dir: Option<PathBuf>,
    compiler: Option<PathBuf>,
    env: BTreeMap<String, String>,
    resolver: Arc<dyn Resolver>,
    meter: Option<Box<Meter>>,
    tap: Option<Box<Tap>>,
    tracks_locations: bool,
    hides_echoes: bool,
}

/// What guests hold at one moment. All of it is zero when no operation is running.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Instances, each with its memory and handles.
    pub instances: usize,
    /// Locks held or waited for.
    pub locks: usize,
    /// TCP connections, not counting those that were handed back.
    pub sockets: usize,
}

impl Builder {
    /// Adds providers that are part of the program.
    pub fn bundled(self, bundled: &'static [Bundled]) -> Self {
        Self { bundled, ..self }
    }

    /// Lets `interrupt` end every operation.
    pub fn interrupt(self, interrupt: Interrupt) -> Self {
        Self { interrupt, ..self }
    }

    /// Keeps native code in `folder` between runs. Without this, each run compiles.
    pub fn cache_dir(self, folder: PathBuf) -> Self {
        Self { cache_dir: Some(folder), ..self }
    }

    /// Compiles each provider that is not bundled in a process of `program`, which can be capped in memory
    /// and ended at its deadline. The program must call [`serve_compiler`](crate::serve_compiler) first of all.
    pub fn compiler(self, program: PathBuf) -> Self {
        Self { compiler: Some(program), ..self }
    }

    /// Uses these variables instead of the process's, for `allow.env` and for proxies.
    pub fn env(self, variables: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { env: variables.into_iter().collect(), ..self }
    }

    /// Resolves names with `resolver` instead of the system's.
    pub fn resolver(self, resolver: Arc<dyn Resolver>) -> Self {
        Self { resolver, ..self }
    }

    /// Tells `meter` about each operation as it ends. It is called from any thread, and holds up the work.
    pub fn meter(self, meter: impl Fn(&Measurement<'_>) + Send + Sync + 'static) -> Self {
        Self { meter: Some(Box::new(meter)), ..self }
    }

    /// Asks `tap` about each host call that may wait, before it is carried out and again after. Of calls
    /// to the cache and for secrets it is only told. It is called from any thread, and holds up the work.
    pub fn tap(self, tap: impl Fn(&HostCall<'_>) -> Verdict + Send + Sync + 'static) -> Self {
        Self { tap: Some(Box::new(tap)), ..self }
    }

    /// Notes in each object's private bytes where it lives, and refuses to touch it through a
    /// configuration that points elsewhere. Whoever keeps objects between runs should turn this on.
    pub fn track_locations(self) -> Self {
        Self { tracks_locations: true, ..self }
    }

    /// Makes each attribute that may repeat an input sensitive, for a caller that is not told which inputs are.
    #[doc(hidden)]
    pub fn hide_echoes(self, hides_echoes: bool) -> Self {
        Self { hides_echoes, ..self }
    }

    /// Builds the sandbox. No provider is loaded yet.
    pub fn build(self) -> Result<Sandbox, Diagnostic> {
        let Self {
            policy,
            bundled,
            interrupt,
            cache_dir,
            compiler,
            env,
            resolver,
            meter,
            tap,
            tracks_locations,
            hides_echoes,
        } = self;
        let protected = Protected::default();
        protected.add_links_in(policy.project());
        let program = std::env::current_exe().ok();
        policy.own_files().chain(cache_dir.clone()).chain(program).for_each(|path| protected.add(&path));
        let (activities, locks, sockets, pools) = Default::default();
        let runtime = Runtime::get()?;
        interrupt.wake_guests_with(runtime::tick);
        let host = Host {
            policy,
            interrupt,
            env,
            resolver,
            meter,
            tap,
            tracks_locations,
            hides_echoes,
            protected,
            activities,
            locks,
            sockets,
            pools,
            bundled,
            cache_dir,
            compiler,
        };
        Ok(Sandbox { runtime, host: Arc::new(host), providers: Arc::default() })
    }
}

impl Sandbox {
    /// Starts to set up a sandbox for `policy`.
    pub fn builder(policy: Policy) -> Builder {
        let text =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let (env, resolver) = (text.collect(), Arc::new(SystemResolver));
        let (interrupt, cache_dir, meter, tap) = Default::default();
        Builder {
            policy,
            bundled: &[],
            interrupt,
            cache_dir,
            compiler: None,
            env,
            resolver,
            meter,
            tap,
            tracks_locations: false,
            hides_echoes: false,
        }
    }

    /// The usual folder for [`Builder::cache_dir`], under `XDG_CACHE_HOME` or `~/.cache`.
    pub fn user_cache_dir() -> Option<PathBuf> {
        let configured = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        Some(configured.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("bulkhead/compiled"))
    }

    /// The provider with this type name. It is compiled and described once, on first use.
    pub async fn provider(&self, type_name: &str) -> Result<Provider, Diagnostic> {
        let loading = self.providers.lock().entry(type_name.to_owned()).or_default().clone();
        loading.get_or_init(|| self.compile_and_describe(type_name)).await.clone()
    }

    async fn compile_and_describe(&self, name: &str) -> Result<Provider, Diagnostic> {
        let host = self.host.clone();
        let grants = Arc::new(host.policy.grants(name, host.bundled)?);
        let blame = |error: Diagnostic| grants.blame(error);
        if host.interrupt.is_stopped() {
            return Err(blame(Diagnostic::interrupted()));
        }

        // A thread that nobody joins: the compiler cannot be stopped, so an interrupt or the deadline leaves it behind.
        let (sender, compiled) = oneshot::channel();
        let compile = {
            let (host, grants) = (host.clone(), grants.clone());
            let runtime = self.runtime;
            move || {
                let (cache, compiler) = (host.cache_dir.as_deref(), host.compiler.as_deref());
                sender.send(runtime::compile(runtime, &grants, cache, compiler)).ok();
            }
        };
        let crashed = || Diagnostic::error("the compiler failed on this component").code(codes::COMPONENT);
        std::thread::Builder::new().name("compile".into()).spawn(compile).map_err(|_| blame(crashed()))?;
        let compiled = tokio::select! {
            biased;
            () = host.interrupt.stopped() => Err(Diagnostic::interrupted()),
            compiled = compiled => compiled.unwrap_or_else(|_| Err(crashed())),
            () = tokio::time::sleep(grants.limits.compile_timeout) => Err(runtime::too_slow(&grants)),
        };
        Provider::describe(host, grants.clone(), compiled.map_err(blame)?).await.map_err(blame)
    }

    /// Keeps every provider from writing this file, or below this folder, whatever it was granted.
    pub fn protect(&self, path: &Path) {
        self.host.protected.add(&self.host.policy.project().join(path));
    }

    /// Keeps every provider from reading this file too, since it holds secrets.
    pub fn hide(&self, path: &Path) {
        self.host.protected.hide(&self.host.policy.project().join(path));
    }

    /// The operations under way, oldest first.
    pub fn running(&self) -> Vec<Running> {
        self.host.activities.snapshot()
    }

    /// What guests hold right now.
    pub fn usage(&self) -> Usage {
        Usage { instances: self.host.activities.len(), locks: self.host.locks.get(), sockets: self.host.sockets.get() }
    }
}

#[doc(hidden)]
#[async_trait]
impl Loader for Sandbox {
    async fn load(&self, source: &ProviderSource) -> Result<Arc<dyn bulkhead_provider::Provider>, Diagnostic> {
        // A policy has one table for each type name, which covers every source address that ends in that name.
        Ok(Arc::new(self.provider(&source.type_name).await?))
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
