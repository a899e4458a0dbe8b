//! Times the sandbox itself: a fresh instance and a call beside bare wasmtime, and a cancel.
//! `tests/bench/run` builds and runs it.

#![allow(clippy::print_stdout, clippy::unwrap_used)]

use std::path::Path;
use std::time::{Duration, Instant};

use bindings::bulkhead::provider::types;
use bindings::exports::bulkhead::provider::resources::State;
use bulkhead_model::{Encoded, Mode, Value};
use bulkhead_sandbox::{Call, Configured, Interrupt, Object, Policy, Sandbox};
use bulkhead_tests::{Server, required_path};
use serde_json::json;
use wasmtime::component::{Component, Linker};
use wasmtime::{Engine, Store};

const TYPE: &str = "flaky_thing";
const ROUNDS: usize = 21;
const CALLS: u32 = 1000;
const CANCELS: usize = 1000;

fn main() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (project, server) = (tempfile::tempdir().unwrap(), Server::start());
    let component = required_path("BULKHEAD_TEST_GUESTS").join("flaky.wasm");
    let policy = format!("[providers.flaky]\nsource = {component:?}\nallow.net_from = [\"endpoint\"]");
    std::fs::write(project.path().join("bulkhead.toml"), policy).unwrap();
    let open = |interrupt, on_read| runtime.block_on(open(project.path(), server.url(), interrupt, on_read));

    let (_, provider, object) = open(Interrupt::default(), "ok");
    let (bare, call) = (bare_read(&component, &object), Call::new("bench"));
    let read = async || assert!(provider.read(&call, TYPE, &object).await.into_result().unwrap().is_some());
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        theirs.push(timed(|| (0..CALLS).for_each(|_| bare())) / CALLS);
        let all = async {
            for _ in 0..CALLS {
                read().await;
            }
        };
        ours.push(timed(|| runtime.block_on(all)) / CALLS);
    }
    let (ours, theirs) = (percentile(&mut ours, 50), percentile(&mut theirs, 50));
    println!("A fresh instance and one read, median of {ROUNDS} rounds of {CALLS}");
    println!("{:<20} {theirs:>10.1?}\n{:<20} {ours:>10.1?}", "bare wasmtime", "Bulkhead");
    println!("{:<20} {:>9.2}x\n", "ratio", ours.div_duration_f64(theirs));

    println!("From a cancel until the call has returned, {CANCELS} times\n{:<20} {:>10} {:>10}", "", "median", "99th");
    for (label, behaviour, request) in
        [("spinning guest", "spin", "GET /spinning"), ("waiting guest", "wait", "GET /silent")]
    {
        let mut times: Vec<Duration> = (0..CANCELS)
            .map(|round| {
                let interrupt = Interrupt::default();
                let (sandbox, provider, object) = open(interrupt.clone(), behaviour);
                server.take_requests();
                let read = runtime.spawn(async move {
                    let answer = provider.read(&Call::new("bench"), TYPE, &object).await;
                    (Instant::now(), answer.diagnostics[0].code)
                });
                server.wait_for(request);
                while behaviour == "spin" && sandbox.running().iter().any(|running| running.waiting_for.is_some()) {
                    std::thread::yield_now();
                }
                // Lands the cancel at every phase of the clock that makes guests yield.
                std::thread::sleep(Duration::from_micros(1000 + round as u64 * 7 % 2000));
                let cancelled = Instant::now();
                interrupt.stop();
                let (ended, code) = runtime.block_on(read).unwrap();
                assert_eq!(code, Some("cancelled"));
                ended - cancelled
            })
            .collect();
        println!("{label:<20} {:>10.2?} {:>10.2?}", percentile(&mut times, 50), percentile(&mut times, 99));
    }
}

/// A sandbox with the `flaky` guest, and an object whose read behaves as `on_read` says.
async fn open(project: &Path, endpoint: String, interrupt: Interrupt, on_read: &str) -> (Sandbox, Configured, Object) {
    let builder = Sandbox::builder(Policy::for_project(project).unwrap()).cache_dir(project.join("cache"));
    let sandbox = builder.interrupt(interrupt).build().unwrap();
    let provider = sandbox.provider("flaky").await.unwrap();
    let schema = provider.schema();
    let config = Value::from_json(&json!({ "endpoint": endpoint }), schema.provider.ty()).unwrap();
    let thing = json!({ "id": "a", "name": "a", "on_create": "ok", "on_read": on_read });
    let value = Value::from_json(&thing, schema.get(Mode::Managed, TYPE).unwrap().block.ty()).unwrap();
    let configured = provider.configure(&Call::new("bench"), &config).await.into_result().unwrap();
    (sandbox, configured, Object::new(value, Vec::new()))
}

mod bindings {
    wasmtime::component::bindgen!({ path: "../wit", world: "provider" });
}

/// The same read of the same component in wasmtime's default configuration: synchronous, with no
/// fuel, epochs, limits or WASI, and with nothing encoded, decoded or checked.
fn bare_read(component: &Path, object: &Object) -> impl Fn() + use<> {
    let engine = Engine::default();
    let component = Component::from_file(&engine, component).unwrap();
    let mut linker = Linker::<()>::new(&engine);
    linker.allow_shadowing(true).define_unknown_imports_as_traps(&component).unwrap();
    let config = types::Value { json: r#"{"endpoint":"http://127.0.0.1:1"}"#.into(), unknown: Vec::new() };
    let mut operation = linker.instance("bulkhead:provider/operation@1.1.0").unwrap();
    operation.func_wrap("provider-config", move |_, ()| Ok((config.clone(),))).unwrap();
    let linked = bindings::ProviderPre::new(linker.instantiate_pre(&component).unwrap()).unwrap();

    let Encoded { json, unknown } = Encoded::new(&object.value, &object.value.ty());
    let current = types::Object { value: types::Value { json, unknown }, private: Vec::new() };
    move || {
        let mut store = Store::new(&engine, ());
        let instance = linked.instantiate(&mut store).unwrap();
        let outcome = instance.bulkhead_provider_resources().call_read(&mut store, TYPE, &current).unwrap();
        assert!(matches!(outcome.state, State::Present(_)));
    }
}

fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort();
    times[(times.len() * percent).div_ceil(100) - 1]
}
