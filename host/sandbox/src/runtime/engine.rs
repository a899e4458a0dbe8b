//! The wasmtime engines of the process, and the clock that makes running guests yield.

use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use bulkhead_model::Diagnostic;
use bulkhead_sys::process::is_address_space_capped;
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Engine, InstanceAllocationStrategy, WasmFeatures, format_err};

use super::pool::Pool;
use crate::bindings::{Provider, ProviderPre};
use crate::store::StoreData;

/// How long a guest may compute before other tasks get a turn.
const SLICE: Duration = Duration::from_millis(2);

static RUNTIME: OnceLock<Result<Runtime, String>> = OnceLock::new();
static GUESTS: AtomicUsize = AtomicUsize::new(0);

pub(crate) struct Runtime {
    pub(crate) on_demand: Backend,
    pub(crate) pool: Option<Pool>,
    clock: Thread,
}

/// An engine and what guests can import in it. Backends differ only in where an instance gets its
/// memory, so native code from one runs in the other.
pub(crate) struct Backend {
    pub(crate) engine: Engine,
    /// Made on first use, since many runs need only one backend.
    linker: OnceLock<Result<Linker<StoreData>, String>>,
}

/// Keeps the clock running for one guest.
pub(crate) struct Ticking(());

impl Backend {
    pub(crate) fn new(allocation: InstanceAllocationStrategy) -> wasmtime::Result<Self> {
        // Naming what is on keeps a later wasmtime's new proposals off.
        let features = WasmFeatures::WASM2.difference(WasmFeatures::GC_TYPES)
            | WasmFeatures::COMPONENT_MODEL
            | WasmFeatures::EXTENDED_CONST
            | WasmFeatures::MULTI_MEMORY
            | WasmFeatures::TAIL_CALL;
        let mut config = Config::new();
        config
            .wasm_features(WasmFeatures::all(), false)
            .wasm_features(features, true)
            .consume_fuel(true)
            .epoch_interruption(true)
            .allocation_strategy(allocation)
            .wasm_backtrace_max_frames(NonZeroUsize::new(32));
        if is_address_space_capped() {
            // Otherwise each memory reserves 4 GiB, to spare its code the bounds checks.
            config.memory_reservation(0).memory_reservation_for_growth(8 << 20).memory_guard_size(64 << 10);
        }
        Ok(Self { engine: Engine::new(&config)?, linker: OnceLock::new() })
    }

    /// Resolves the imports and exports of a `component` of this engine.
    pub(crate) fn link(&self, component: &Component) -> wasmtime::Result<ProviderPre<StoreData>> {
        let linker = self.linker.get_or_init(|| self.linker().map_err(|error| format!("{error:#}")));
        ProviderPre::new(linker.as_ref().map_err(|error| format_err!("{error}"))?.instantiate_pre(component)?)
    }

    /// The same for a `component` of the other engine, without compiling it again.
    pub(crate) fn adopt(&self, component: &Component) -> wasmtime::Result<ProviderPre<StoreData>> {
        let code = component.serialize()?;
        // SAFETY: these bytes come straight from `serialize`.
        #[allow(unsafe_code)]
        self.link(&unsafe { Component::deserialize(&self.engine, code) }?)
    }

    fn linker(&self) -> wasmtime::Result<Linker<StoreData>> {
        let mut linker = Linker::new(&self.engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        crate::capability::http::wasi::add_to_linker(&mut linker)?;
        Provider::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
        Ok(linker)
    }
}

impl Runtime {
    pub(crate) fn get() -> Result<&'static Self, Diagnostic> {
        let runtime = RUNTIME.get_or_init(|| Self::start().map_err(|error| format!("{error:#}")));
        runtime.as_ref().map_err(|error| Diagnostic::error(format!("cannot start the sandbox: {error}")))
    }

    fn start() -> wasmtime::Result<Self> {
        let on_demand = Backend::new(InstanceAllocationStrategy::OnDemand)?;
        let pool = if is_address_space_capped() { None } else { Pool::reserve() };
        // A thread of its own, because spinning guests could starve a task.
        let clock = thread::Builder::new().name("epoch".into()).spawn(|| {
            loop {
                while GUESTS.load(Ordering::SeqCst) == 0 {
                    thread::park();
                }
                thread::sleep(SLICE);
                tick();
            }
        })?;
        Ok(Self { on_demand, pool, clock: clock.thread().clone() })
    }

    pub(crate) fn ticking(&self) -> Ticking {
        if GUESTS.fetch_add(1, Ordering::SeqCst) == 0 {
            self.clock.unpark();
        }
        Ticking(())
    }
}

impl Drop for Ticking {
    fn drop(&mut self) {
        GUESTS.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Makes every running guest yield now.
pub(crate) fn tick() {
    if let Some(Ok(runtime)) = RUNTIME.get() {
        runtime.on_demand.engine.increment_epoch();
        runtime.pool.iter().for_each(|pool| pool.backend.engine.increment_epoch());
    }
}
