//! The wasmtime engines of the process, and the clock that makes running guests yield.
//!
//! The clock is a thread that increments wasmtime's *epoch*. A guest that is computing checks the epoch in every loop
//! and function, and yields once it has changed.

use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use bulkhead_model::Diagnostic;
use bulkhead_sys::process::is_address_space_capped;
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime::{Config, Engine, InstanceAllocationStrategy, WasmFeatures, format_err};

use super::pool::Pool;
use crate::bindings::{Provider, ProviderPre, go};
use crate::capability;
use crate::store::StoreData;

/// The time for which a guest may compute before other tasks get a turn.
const TIME_SLICE: Duration = Duration::from_millis(2);

static RUNTIME: OnceLock<Result<Runtime, String>> = OnceLock::new();
/// The number of guests that are running in this process. The clock sleeps while it is zero.
static RUNNING_GUESTS: AtomicUsize = AtomicUsize::new(0);

/// The engines and the clock, which all sandboxes of the process share.
pub(crate) struct Runtime {
    on_demand: LinkedEngine,
    pool: Option<Pool>,
    clock: Thread,
}

/// A wasmtime engine, with the linker that supplies a guest's imports in it.
///
/// The engines differ only in where an instance gets its memory, so native code from one runs in the other.
pub(super) struct LinkedEngine {
    engine: Engine,
    /// The linker, which is built on first use, since many runs need only one of the engines.
    linker: OnceLock<Result<Linker<StoreData>, String>>,
}

/// Keeps the clock running for one guest, until it is dropped.
pub(super) struct ClockGuard(());

impl LinkedEngine {
    pub(super) fn new(allocation: InstanceAllocationStrategy) -> wasmtime::Result<Self> {
        // Listing the features that are on keeps the new proposals of a later wasmtime off.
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

    pub(super) fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Resolves the imports of a `component` of this engine.
    pub(super) fn link(&self, component: &Component) -> wasmtime::Result<InstancePre<StoreData>> {
        let linker = self.linker.get_or_init(|| self.build_linker().map_err(|error| format!("{error:#}")));
        let linker = linker.as_ref().map_err(|error| format_err!("{error}"))?;
        linker.instantiate_pre(component)
    }

    /// Copies a `component` of the other engine into this engine, without compiling it again, and links the copy.
    pub(super) fn link_from_other_engine(&self, component: &Component) -> wasmtime::Result<ProviderPre<StoreData>> {
        let code = component.serialize()?;
        // SAFETY: these bytes come straight from `serialize`.
        #[allow(unsafe_code)]
        let copy = unsafe { Component::deserialize(&self.engine, code) }?;
        ProviderPre::new(self.link(&copy)?)
    }

    fn build_linker(&self) -> wasmtime::Result<Linker<StoreData>> {
        let mut linker = Linker::new(&self.engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        capability::add_wasi_http_to_linker(&mut linker)?;
        Provider::add_to_linker::<_, HasSelf<_>>(&mut linker, |data| data)?;
        go::host::add_to_linker::<_, HasSelf<_>>(&mut linker, |data| data)?;
        Ok(linker)
    }
}

impl Runtime {
    /// Returns the runtime of this process, and starts it on first use.
    pub(crate) fn get() -> Result<&'static Self, Diagnostic> {
        let runtime = RUNTIME.get_or_init(|| Self::start().map_err(|error| format!("{error:#}")));
        runtime.as_ref().map_err(|error| Diagnostic::error(format!("cannot start the sandbox: {error}")))
    }

    fn start() -> wasmtime::Result<Self> {
        let on_demand = LinkedEngine::new(InstanceAllocationStrategy::OnDemand)?;
        let pool = if is_address_space_capped() { None } else { Pool::reserve() };
        // The clock has a thread of its own, because spinning guests could starve a Tokio task.
        let clock = thread::Builder::new().name("epoch".into()).spawn(run_clock)?;
        Ok(Self { on_demand, pool, clock: clock.thread().clone() })
    }

    /// Returns the engine that allocates each instance's memory on demand. Components are compiled for this engine.
    pub(super) fn on_demand(&self) -> &LinkedEngine {
        &self.on_demand
    }

    pub(super) fn pool(&self) -> Option<&Pool> {
        self.pool.as_ref()
    }

    pub(super) fn keep_clock_running(&self) -> ClockGuard {
        if RUNNING_GUESTS.fetch_add(1, Ordering::SeqCst) == 0 {
            self.clock.unpark();
        }
        ClockGuard(())
    }
}

impl Drop for ClockGuard {
    fn drop(&mut self) {
        RUNNING_GUESTS.fetch_sub(1, Ordering::SeqCst);
    }
}

fn run_clock() {
    loop {
        while RUNNING_GUESTS.load(Ordering::SeqCst) == 0 {
            thread::park();
        }
        thread::sleep(TIME_SLICE);
        increment_epoch();
    }
}

/// Makes every guest that is computing yield.
pub(crate) fn increment_epoch() {
    let Some(Ok(runtime)) = RUNTIME.get() else { return };
    runtime.on_demand.engine.increment_epoch();
    if let Some(pool) = &runtime.pool {
        pool.linked_engine().engine.increment_epoch();
    }
}
