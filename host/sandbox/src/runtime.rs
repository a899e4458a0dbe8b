//! The one wasmtime engine of the process, and the clock that makes running guests yield.

use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use bulkhead_model::Diagnostic;
use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Config, Engine, WasmFeatures};

use crate::bindings::Provider;
use crate::operation::Guest;

/// How long a guest may compute before other tasks get a turn.
const SLICE: Duration = Duration::from_millis(2);

static RUNTIME: OnceLock<Result<Runtime, String>> = OnceLock::new();
static GUESTS: AtomicUsize = AtomicUsize::new(0);

pub(crate) struct Runtime {
    pub(crate) engine: Engine,
    pub(crate) linker: Linker<Guest>,
    clock: Thread,
}

/// Keeps the clock running for one guest.
pub(crate) struct Ticking(());

impl Runtime {
    pub(crate) fn get() -> Result<&'static Self, Diagnostic> {
        let runtime = RUNTIME.get_or_init(|| Self::start().map_err(|error| format!("{error:#}")));
        runtime.as_ref().map_err(|error| Diagnostic::error(format!("cannot start the sandbox: {error}")))
    }

    fn start() -> wasmtime::Result<Self> {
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
            .wasm_backtrace_max_frames(NonZeroUsize::new(32));
        let engine = Engine::new(&config)?;

        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        crate::capability::http::wasi::add_to_linker(&mut linker)?;
        Provider::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;

        // A thread of its own, because spinning guests could starve a task.
        let ticked = engine.clone();
        let clock = thread::Builder::new().name("epoch".into()).spawn(move || {
            loop {
                while GUESTS.load(Ordering::SeqCst) == 0 {
                    thread::park();
                }
                thread::sleep(SLICE);
                ticked.increment_epoch();
            }
        })?;
        Ok(Self { engine, linker, clock: clock.thread().clone() })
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
        runtime.engine.increment_epoch();
    }
}
