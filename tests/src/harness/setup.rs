//! Puts a case together: the project, the policy and the sandbox.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::required_path;
use bulkhead_provider::audit::AuditLog;
use bulkhead_sandbox::{Call, Interrupt, Policy, Resolver, Sandbox};
use serde_json::{Value as Json, json};

use super::log::Log;
use super::{Case, Ran, project_in};

/// Threads that run operations, whatever the machine has.
pub const WORKERS: usize = 2;

#[must_use]
pub struct Setup {
    component: Vec<u8>,
    policy: String,
    is_operators: bool,
    block: Json,
    env: Vec<(String, String)>,
    resolver: Option<Arc<dyn Resolver>>,
    cache_dir: PathBuf,
    audit_log: Option<PathBuf>,
}

/// The component that was built from `tests/guests/src/bin/NAME.rs`.
pub fn built(name: &str) -> PathBuf {
    required_path("BULKHEAD_TEST_GUESTS").join(name).with_extension("wasm")
}

/// The compile cache that all cases share, from one run to the next.
pub fn shared_cache() -> PathBuf {
    required_path("BULKHEAD_TEST_GUESTS").join("compiled")
}

impl Case {
    /// A case about the Rust guest `name`.
    pub fn of(name: &str) -> Setup {
        Self::of_component(fs::read(built(name)).unwrap_or_else(|error| panic!("{name}.wasm: {error}")))
    }

    /// A case about these bytes, which the project holds as `guest.wasm`.
    pub fn of_component(component: Vec<u8>) -> Setup {
        let cache_dir = shared_cache();
        let (policy, is_operators, env, resolver) = Default::default();
        Setup { component, policy, is_operators, block: json!({}), env, resolver, cache_dir, audit_log: None }
    }
}

impl Setup {
    /// Adds lines to the policy, which so far ends inside `[providers.guest]`.
    pub fn policy(mut self, lines: &str) -> Self {
        self.policy += &format!("{lines}\n");
        self
    }

    /// Adds the Rust guest `guest` as the provider `name`. Later lines of policy are about that one.
    pub fn with_provider(self, name: &str, guest: &str) -> Self {
        self.policy(&format!("[providers.{name}]\nsource = {:?}", built(guest)))
    }

    /// Makes the policy an operator's, kept above the project as `policy.toml`.
    pub fn under_operator(self) -> Self {
        Self { is_operators: true, ..self }
    }

    /// Sets the guest's `provider` block.
    pub fn block(self, block: Json) -> Self {
        Self { block, ..self }
    }

    /// Sets a variable. The sandbox sees no others.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn resolver(self, resolver: Arc<dyn Resolver>) -> Self {
        Self { resolver: Some(resolver), ..self }
    }

    /// Keeps the log for [`Case::log`].
    pub fn logged(self) -> Self {
        Log::enable();
        self
    }

    /// Appends the audit log to this file.
    pub fn audited(self, file: &Path) -> Self {
        Self { audit_log: Some(file.to_owned()), ..self }
    }

    /// Uses a compile cache other than the one that all cases share.
    pub fn cache_dir(self, folder: &Path) -> Self {
        Self { cache_dir: folder.to_owned(), ..self }
    }

    /// Loads and configures the guest.
    pub fn start(self) -> Case {
        let block = self.block.clone();
        let mut case = self.unloaded();
        case.guest = Some(case.configure("guest", &block));
        case
    }

    /// Tries to load the guest, watched.
    pub fn load(self) -> Ran {
        self.unloaded().load()
    }

    /// Builds the sandbox, and leaves the guest alone.
    pub fn unloaded(self) -> Case {
        let folder = tempfile::tempdir().unwrap();
        let project = project_in(folder.path());
        fs::create_dir(&project).unwrap();
        fs::write(project.join("guest.wasm"), &self.component).unwrap();
        let (file, source) = match self.is_operators {
            true => (project.with_file_name("policy.toml"), "project/guest.wasm"),
            false => (project.join("bulkhead.toml"), "guest.wasm"),
        };
        let healthy = format!("[providers.healthy]\nsource = {:?}", built("healthy"));
        fs::write(&file, format!("{healthy}\n[providers.guest]\nsource = {source:?}\n{}", self.policy)).unwrap();
        let policy =
            if self.is_operators { Policy::from_operator(&file, &project) } else { Policy::for_project(&project) };

        let interrupt = Interrupt::default();
        let builder = Sandbox::builder(policy.unwrap_or_else(|error| panic!("{error}")));
        let builder = builder.interrupt(interrupt.clone()).cache_dir(self.cache_dir).env(self.env);
        let builder = builder.audit_log(self.audit_log.map(|file| AuditLog::open(&file, None).unwrap().into()));
        let sandbox = self.resolver.into_iter().fold(builder, |builder, fake| builder.resolver(fake)).build().unwrap();

        let log = Log::default();
        log.collect_this_thread();
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let shared = log.clone();
        runtime.worker_threads(WORKERS).enable_all().on_thread_start(move || shared.collect_this_thread());
        let runtime = runtime.build().unwrap();
        let healthy = runtime.block_on(async {
            let provider = sandbox.provider("healthy").await.unwrap_or_else(|error| panic!("{error}"));
            provider.configure(&Call::new("healthy"), &provider.schema().provider.empty()).await.into_result().unwrap()
        });
        Case { sandbox, interrupt, runtime: Some(runtime), healthy, guest: None, log, folder }
    }
}
