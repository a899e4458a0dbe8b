//! Tests the state crate through its public API.
#![allow(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod format;
mod journal;
mod local;
mod opentofu;

use std::path::Path;
use std::time::Duration;

use bulkhead_model::Value;
use bulkhead_state::{Backend, BackendKind, BackendSetup, Lock, LockRequest, State, StateError, Workspace};
use tokio_util::sync::CancellationToken;

fn backend(dir: &Path) -> Backend {
    backend_with(dir, &Value::NULL, &Workspace::default())
}

fn backend_with(project: &Path, settings: &Value, workspace: &Workspace) -> Backend {
    let setup = BackendSetup { settings, project, workspace, env: &[].into() };
    BackendKind::named("local").unwrap().open(setup).unwrap()
}

fn request(timeout: Duration) -> LockRequest {
    LockRequest { operation: "OperationTypeApply", timeout }
}

async fn lock(dir: &Path) -> Result<Lock, StateError> {
    backend(dir).lock(request(Duration::ZERO), &CancellationToken::new(), |_| panic!("waited with no timeout")).await
}

/// Returns a copy of `state` with the output `note` set.
fn with_note(state: &State, note: &str) -> State {
    let mut state = state.clone();
    state.set_output("note".into(), &Value::from(note));
    state
}

fn note(state: &State) -> &str {
    state.outputs["note"].value.as_str().unwrap()
}

/// Locks the state in `dir`, sets its output `note`, and releases the lock.
async fn save(dir: &Path, note: &str) {
    let mut lock = lock(dir).await.unwrap();
    lock.write(with_note(lock.state(), note)).await.unwrap();
    lock.release().await.unwrap();
}
