//! Turns the bytes of a provider into a component that is ready to instantiate, or says why they are not one.

use std::path::Path;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, codes};
use bulkhead_provider::policy::{ComponentBytes, ComponentOrigin, Grants, read_component};
use wasmtime::Engine;
use wasmtime::component::Component;

use super::compile_cache::CacheEntry;
use super::compiler::{
    CompileError, check_complexity, compile_in_child_process, compile_in_process, format_error_chain,
};
use super::engine::Runtime;
use super::interfaces::{Contract, check_interfaces, component_error};
use super::pool::{Pool, PoolPermit};
use crate::bindings::ProviderPre;
use crate::bindings::go::GoProviderPre;
use crate::store::StoreData;

/// A provider's component, compiled and linked.
pub(crate) enum Compiled {
    Wit(Arc<CompiledProvider>),
    Go(Arc<CompiledGoProvider>),
}

/// The component of a Terraform provider in Go, which exports Terraform's plugin protocol.
pub(crate) struct CompiledGoProvider {
    pub(super) runtime: &'static Runtime,
    pub(super) linked: GoProviderPre<StoreData>,
}

impl CompiledGoProvider {
    pub(crate) fn component(&self) -> &Component {
        self.linked.instance_pre().component()
    }
}

/// The component of a provider that is built on Bulkhead's own contract.
pub(crate) struct CompiledProvider {
    runtime: &'static Runtime,
    /// The component in the engine that allocates memory on demand.
    on_demand: ProviderPre<StoreData>,
    /// The copy of this component in the pool's engine, if there is a pool and the component fits into its slots.
    pooled: Option<(&'static Pool, ProviderPre<StoreData>)>,
}

impl CompiledProvider {
    pub(crate) fn component(&self) -> &Component {
        self.on_demand.instance_pre().component()
    }

    pub(super) fn runtime(&self) -> &'static Runtime {
        self.runtime
    }

    /// Returns the linked component from which to make one more instance. If the pool has a free slot, the result is
    /// the pooled component and a permit for that slot. Otherwise the instance gets its memory on demand.
    pub(super) fn choose_engine(&self) -> (&ProviderPre<StoreData>, Option<PoolPermit>) {
        if let Some((pool, pooled)) = &self.pooled
            && let Some(permit) = pool.try_acquire()
        {
            return (pooled, Some(permit));
        }
        (&self.on_demand, None)
    }
}

/// Reads, checks, compiles and links a provider, and also returns its SHA-256 in hex.
///
/// This blocks, for seconds if the component is large.
pub(crate) fn compile(
    runtime: &'static Runtime,
    grants: &Grants,
    cache_dir: Option<&Path>,
    compiler: Option<&Path>,
) -> Result<(Compiled, String), Diagnostic> {
    let ComponentBytes { label, bytes, sha256 } = read_component(grants)?;
    check_header(&label, &bytes)?;

    let engine = runtime.on_demand().engine();
    let mut cache_entry = cache_dir.and_then(|folder| CacheEntry::new(folder, engine, &sha256));
    let component = match cache_entry.as_mut().and_then(|entry| entry.load_or_claim(engine)) {
        Some(cached) => cached,
        None => {
            let _span = tracing::info_span!("compile", provider = grants.name).entered();
            let compiled = compile_bytes(engine, &bytes, grants, compiler);
            let component = compiled.map_err(|error| describe_compile_error(error, &label, grants))?;
            if let Some(entry) = &cache_entry {
                entry.store(&component);
            }
            component
        }
    };

    let contract = check_interfaces(engine, &component, &label)?;
    let does_not_fit =
        |error| component_error(&label, "does not fit the provider contract").detail(format_error_chain(&error));
    let linked = runtime.on_demand().link(&component).map_err(does_not_fit)?;
    if contract == Contract::Go {
        let linked = GoProviderPre::new(linked).map_err(does_not_fit)?;
        return Ok((Compiled::Go(Arc::new(CompiledGoProvider { runtime, linked })), sha256));
    }
    let on_demand = ProviderPre::new(linked).map_err(does_not_fit)?;
    let mut pooled = None;
    if let Some(pool) = runtime.pool()
        && Pool::can_hold(&bytes)
        && let Ok(linked) = pool.linked_engine().link_from_other_engine(&component)
    {
        pooled = Some((pool, linked));
    }
    tracing::debug!(provider = grants.name, pooled = pooled.is_some(), "loaded");
    Ok((Compiled::Wit(Arc::new(CompiledProvider { runtime, on_demand, pooled })), sha256))
}

/// Checks that `bytes` start as a component does, and gives a hint if they are a core module instead.
fn check_header(label: &str, bytes: &[u8]) -> Result<(), Diagnostic> {
    match bytes.get(..8) {
        Some([0, b'a', b's', b'm', _, _, 1, 0]) => Ok(()),
        Some([0, b'a', b's', b'm', ..]) => {
            let hint = "link it with `-C linker=wasm-component-ld`, or build it for wasm32-wasip2";
            Err(component_error(label, "is a core WebAssembly module, not a component").hint(hint))
        }
        _ => Err(component_error(label, "is not a WebAssembly component")),
    }
}

/// Compiles a component. A component that is not bundled could use too much time or memory, so its complexity is
/// checked first.
fn compile_bytes(
    engine: &Engine,
    bytes: &[u8],
    grants: &Grants,
    compiler: Option<&Path>,
) -> Result<Component, CompileError> {
    if matches!(grants.origin, ComponentOrigin::Bundled(_)) {
        return compile_in_process(engine, bytes);
    }
    check_complexity(bytes)?;
    match compiler {
        Some(program) => compile_in_child_process(program, engine, bytes, &grants.limits),
        None => compile_in_process(engine, bytes),
    }
}

fn describe_compile_error(error: CompileError, label: &str, grants: &Grants) -> Diagnostic {
    match error {
        CompileError::Invalid(causes) => component_error(label, "is not a valid component").detail(causes),
        CompileError::TooComplex(excess) => component_error(label, &format!("has a function with {excess}")),
        CompileError::TimedOut => compile_timeout_error(grants),
        CompileError::Crashed(status) => {
            component_error(label, &format!("could not be compiled: the compiler ended with {status}"))
                .hint("it may have run out of memory, which `limits.compile_memory` in the policy bounds")
        }
    }
}

/// Returns the error for a component that was not compiled in time.
pub(crate) fn compile_timeout_error(grants: &Grants) -> Diagnostic {
    let limit = humantime::format_duration(grants.limits.compile_timeout);
    Diagnostic::error(format!("compiling it takes longer than the limit of {limit}"))
        .hint("raise `limits.compile_timeout` in the policy")
        .code(codes::LIMIT)
}
