//! From bytes to a component that is ready to instantiate, or to the reason why it is not one.

use std::path::Path;

use bulkhead_model::{Diagnostic, codes, printable};
use bulkhead_provider::policy::{Fetched, Grants, Origin, fetch};
use wasmtime::Engine;
use wasmtime::component::Component;

use super::compile_cache::Entry;
use super::compiler::{CompileError, causes, check_complexity, compile_apart, compile_here};
use super::engine::Runtime;
use super::pool::{Pool, Turn};
use crate::CONTRACT_VERSION;
use crate::bindings::ProviderPre;
use crate::store::StoreData;

/// A provider's code, compiled and linked.
pub(crate) struct Compiled {
    pub(super) runtime: &'static Runtime,
    pub(crate) linked: ProviderPre<StoreData>,
    pooled: Option<(&'static Pool, ProviderPre<StoreData>)>,
    pub(crate) sha256: String,
}

impl Compiled {
    /// The code for one more instance, with its turn in the pool if it gets one.
    pub(crate) fn place(&self) -> (&ProviderPre<StoreData>, Option<Turn>) {
        let pooled = self.pooled.as_ref().and_then(|(pool, linked)| Some((linked, Some(pool.try_turn()?))));
        pooled.unwrap_or((&self.linked, None))
    }
}

/// Reads, checks, compiles and links a provider. This blocks, for seconds if it is large.
pub(crate) fn compile(
    runtime: &'static Runtime,
    grants: &Grants,
    cache: Option<&Path>,
    compiler: Option<&Path>,
) -> Result<Compiled, Diagnostic> {
    let Fetched { label, bytes, sha256 } = fetch(grants)?;
    let refuse = |problem: &str| Diagnostic::error(format!("{label} {problem}")).code(codes::COMPONENT);
    match bytes.get(..8) {
        Some([0, b'a', b's', b'm', _, _, 1, 0]) => {}
        Some([0, b'a', b's', b'm', ..]) => {
            let hint = "link it with `-C linker=wasm-component-ld`, or build it for wasm32-wasip2";
            return Err(refuse("is a core WebAssembly module, not a component").hint(hint));
        }
        _ => return Err(refuse("is not a WebAssembly component")),
    }

    let engine = &runtime.on_demand.engine;
    let entry = cache.and_then(|folder| Entry::new(folder, engine, &sha256));
    let component = match entry.as_ref().and_then(|entry| entry.load(engine)) {
        Some(component) => component,
        None => {
            let _span = tracing::info_span!("compile", provider = grants.name).entered();
            let compiled = match (&grants.origin, compiler) {
                (Origin::Bundled(_), _) => compile_here(engine, &bytes),
                (_, None) => check_complexity(&bytes).and_then(|()| compile_here(engine, &bytes)),
                (_, Some(program)) => {
                    check_complexity(&bytes).and_then(|()| compile_apart(program, engine, &bytes, &grants.limits))
                }
            };
            let component = compiled.map_err(|error| match error {
                CompileError::Invalid(causes) => refuse("is not a valid component").detail(causes),
                CompileError::TooComplex(what) => refuse(&format!("has a function with {what}")),
                CompileError::TooSlow => too_slow(grants),
                CompileError::Crashed(how) => refuse(&format!("could not be compiled: the compiler ended with {how}"))
                    .hint("it may have run out of memory, which `limits.compile_memory` in the policy bounds"),
            })?;
            entry.inspect(|entry| entry.store(&component));
            component
        }
    };

    check_interfaces(engine, &component, refuse)?;
    let linked = runtime.on_demand.link(&component);
    let linked = linked.map_err(|error| refuse("does not fit the provider contract").detail(causes(&error)))?;
    let pool = runtime.pool.as_ref().filter(|_| Pool::suits(&bytes));
    let pooled = pool.and_then(|pool| Some((pool, pool.backend.adopt(&component).ok()?)));
    tracing::debug!(provider = grants.name, pooled = pooled.is_some(), "loaded");
    Ok(Compiled { runtime, linked, pooled, sha256 })
}

/// The error for a component that was not compiled in time.
pub(crate) fn too_slow(grants: &Grants) -> Diagnostic {
    let limit = humantime::format_duration(grants.limits.compile_timeout);
    let error = Diagnostic::error(format!("compiling it takes longer than the limit of {limit}"));
    error.hint("raise `limits.compile_timeout` in the policy").code(codes::LIMIT)
}

/// Says in the user's terms what the linker would only call a missing import or export.
fn check_interfaces(
    engine: &Engine,
    component: &Component,
    refuse: impl Fn(&str) -> Diagnostic,
) -> Result<(), Diagnostic> {
    let ty = component.component_type();
    let imports: Vec<&str> = ty.imports(engine).map(|(name, _)| name).collect();
    let exports: Vec<&str> = ty.exports(engine).map(|(name, _)| name).collect();

    let feature_level = |version: &str| -> Vec<u64> { version.split('.').take(2).flat_map(str::parse).collect() };
    let contracts = imports.iter().chain(&exports).filter_map(|name| name.strip_prefix("bulkhead:provider/"));
    let mut versions = contracts.filter_map(|name| Some(name.split_once('@')?.1));
    if let Some(newer) = versions.find(|version| feature_level(version) > feature_level(CONTRACT_VERSION)) {
        let problem =
            format!("needs version {newer} of the provider contract, and this Bulkhead has {CONTRACT_VERSION}");
        return Err(refuse(&problem).hint("upgrade Bulkhead, or use an older build of the provider"));
    }
    if !exports.iter().any(|name| name.starts_with("bulkhead:provider/resources@")) {
        return Err(refuse("is a component, but not a provider: it does not export `bulkhead:provider/resources`"));
    }
    let offered = [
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
    match imports.iter().find(|name| !offered.iter().any(|package| name.starts_with(package))) {
        Some(name) => Err(refuse(&format!("imports `{}`, which Bulkhead does not offer", printable(name)))),
        None => Ok(()),
    }
}
