//! Turns the bytes of a provider into a component that is ready to instantiate, or says why they are not one.

use std::path::Path;

use bulkhead_model::{Diagnostic, codes, printable};
use bulkhead_provider::policy::{ComponentBytes, ComponentOrigin, Grants, read_component};
use wasmtime::Engine;
use wasmtime::component::Component;

use super::compile_cache::CacheEntry;
use super::compiler::{
    CompileError, check_complexity, compile_in_child_process, compile_in_process, format_error_chain,
};
use super::engine::Runtime;
use super::pool::{Pool, PoolPermit};
use crate::CONTRACT_VERSION;
use crate::bindings::ProviderPre;
use crate::store::StoreData;

/// The prefixes of the names of all interfaces that a provider may import.
const OFFERED_IMPORTS: [&str; 9] = [
    "bulkhead:provider/",
    "wasi:cli/",
    "wasi:clocks/",
    "wasi:filesystem/",
    "wasi:http/outgoing-handler@",
    "wasi:http/types@",
    "wasi:io/",
    "wasi:random/",
    "wasi:sockets/",
];

/// A provider's component, compiled and linked.
pub(crate) struct CompiledProvider {
    runtime: &'static Runtime,
    /// The component in the engine that allocates memory on demand.
    on_demand: ProviderPre<StoreData>,
    /// The copy of this component in the pool's engine, if there is a pool and the component fits into its slots.
    pooled: Option<(&'static Pool, ProviderPre<StoreData>)>,
    sha256: String,
}

impl CompiledProvider {
    /// Returns the SHA-256 of the component, in hex.
    pub(crate) fn sha256(&self) -> &str {
        &self.sha256
    }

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

/// Reads, checks, compiles and links a provider. This blocks, for seconds if the component is large.
pub(crate) fn compile(
    runtime: &'static Runtime,
    grants: &Grants,
    cache_dir: Option<&Path>,
    compiler: Option<&Path>,
) -> Result<CompiledProvider, Diagnostic> {
    let ComponentBytes { label, bytes, sha256 } = read_component(grants)?;
    check_header(&label, &bytes)?;

    let engine = runtime.on_demand().engine();
    let cache_entry = cache_dir.and_then(|folder| CacheEntry::new(folder, engine, &sha256));
    let component = match cache_entry.as_ref().and_then(|entry| entry.load(engine)) {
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

    check_interfaces(engine, &component, &label)?;
    let on_demand = runtime.on_demand().link(&component).map_err(|error| {
        component_error(&label, "does not fit the provider contract").detail(format_error_chain(&error))
    })?;
    let mut pooled = None;
    if let Some(pool) = runtime.pool()
        && Pool::can_hold(&bytes)
        && let Ok(linked) = pool.linked_engine().link_from_other_engine(&component)
    {
        pooled = Some((pool, linked));
    }
    tracing::debug!(provider = grants.name, pooled = pooled.is_some(), "loaded");
    Ok(CompiledProvider { runtime, on_demand, pooled, sha256 })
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

fn component_error(label: &str, problem: &str) -> Diagnostic {
    Diagnostic::error(format!("{label} {problem}")).code(codes::COMPONENT)
}

/// Checks the names of a component's imports and exports. This gives clearer errors than the linker, which would only
/// report a missing import or export.
fn check_interfaces(engine: &Engine, component: &Component, label: &str) -> Result<(), Diagnostic> {
    let component_type = component.component_type();
    let imports: Vec<&str> = component_type.imports(engine).map(|(name, _)| name).collect();
    let exports: Vec<&str> = component_type.exports(engine).map(|(name, _)| name).collect();

    for name in imports.iter().chain(&exports) {
        if let Some(version) = contract_version_in(name)
            && major_and_minor(version) > major_and_minor(CONTRACT_VERSION)
        {
            let problem =
                format!("needs version {version} of the provider contract, and this Bulkhead has {CONTRACT_VERSION}");
            return Err(
                component_error(label, &problem).hint("upgrade Bulkhead, or use an older build of the provider")
            );
        }
    }
    if !exports.iter().any(|name| name.starts_with("bulkhead:provider/resources@")) {
        let problem = "is a component, but not a provider: it does not export `bulkhead:provider/resources`";
        return Err(component_error(label, problem));
    }
    for name in imports {
        if !OFFERED_IMPORTS.iter().any(|prefix| name.starts_with(prefix)) {
            return Err(component_error(
                label,
                &format!("imports `{}`, which Bulkhead does not offer", printable(name)),
            ));
        }
    }
    Ok(())
}

/// Returns the version in the name of an interface of the provider contract, such as `bulkhead:provider/http@1.1.0`.
fn contract_version_in(interface: &str) -> Option<&str> {
    let (_, version) = interface.strip_prefix("bulkhead:provider/")?.split_once('@')?;
    Some(version)
}

fn major_and_minor(version: &str) -> Vec<u64> {
    version.split('.').take(2).filter_map(|number| number.parse().ok()).collect()
}
