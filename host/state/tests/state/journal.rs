//! Tests the journal, in every condition that a crash or another tool can leave it in.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bulkhead_model::{Diagnostic, InstanceAddr, ProviderAddr, Value};
use bulkhead_state::{Entry, Record, RecoveryKey, State, StateError, Unsettled};
use sha2::{Digest, Sha256};
use tempfile::{TempDir, tempdir};
use tokio_util::sync::CancellationToken;

use crate::{backend, lock, request, save, with_note};

const STATE: &str = "terraform.tfstate";
const JOURNAL: &str = "terraform.tfstate.journal";

fn addr(name: &str) -> InstanceAddr {
    format!("t_x.{name}").parse().unwrap()
}

fn provider() -> ProviderAddr {
    r#"provider["example.test/a/t"]"#.parse().unwrap()
}

fn record(id: &str) -> Arc<Record> {
    let value = Value::object([("id", Value::from(id))]);
    let mut record = Record::default();
    record.set_value(&value, &value.ty());
    Arc::new(record)
}

fn creating(name: &str) -> Entry {
    Entry::Unsettled(addr(name), provider(), Unsettled { recovery_key: RecoveryKey::Name, record: record(name) })
}

fn created(name: &str) -> Entry {
    Entry::Object(addr(name), provider(), record(name))
}

/// Describes a state as, for example, `a b? c!`. Here `a` has an object, `b` has an unsettled create that the next run
/// can look up, and `c` has one that only a person can settle.
fn summary(state: &State) -> String {
    let mut words: Vec<_> = state.addresses().map(|addr| addr.resource.name.to_string()).collect();
    for (addr, _, unsettled) in state.unsettled() {
        let mark = if unsettled.recovery_key == RecoveryKey::Overtaken { "!" } else { "?" };
        words.push(format!("{}{mark}", addr.resource.name));
    }
    words.join(" ")
}

fn on_disk(dir: &Path) -> State {
    State::from_json(&fs::read(dir.join(STATE)).unwrap()).unwrap()
}

/// Returns the directory of a run that created `a`, started to create `b`, and was killed.
async fn crashed_run() -> TempDir {
    let dir = tempdir().unwrap();
    let mut held = lock(dir.path()).await.unwrap();
    for entries in [vec![creating("a")], vec![created("a"), creating("b")]] {
        held.record(entries).await.unwrap();
    }
    dir
}

/// Applies `entries` to the state file and raises its serial, as a tool that cannot see the journal would.
fn write_as_another_tool(dir: &Path, entries: &[Entry]) {
    let mut state = on_disk(dir);
    for entry in entries {
        state.apply(entry);
    }
    let mut json: serde_json::Value = serde_json::from_slice(&state.to_json()).unwrap();
    json["serial"] = (state.serial() + 1).into();
    fs::write(dir.join(STATE), json.to_string()).unwrap();
}

#[tokio::test]
async fn the_serial_is_raised_before_the_first_entry_and_the_next_holder_folds() {
    let dir = crashed_run().await;
    let stored = on_disk(dir.path());
    assert_eq!((stored.serial(), &*summary(&stored)), (1, ""));
    assert_eq!(summary(&backend(dir.path()).read().await.unwrap()), "a b?");

    let held = lock(dir.path()).await.unwrap();
    assert!(held.warnings().to_string().contains("recovered 2 resources from the journal"));
    assert_eq!([summary(held.state()), summary(&on_disk(dir.path()))], ["a b?", "a"]);
    drop(held);

    // The unsettled create stays in the journal, and causes no further write.
    let mut held = lock(dir.path()).await.unwrap();
    assert_eq!((&*summary(held.state()), held.state().serial(), held.warnings().len()), ("a b?", 2, 0));
    let mut state = State::clone(held.state());
    state.remove(&addr("b"));
    held.write(state).await.unwrap();
    assert!(!dir.path().join(JOURNAL).exists());
}

#[tokio::test]
async fn a_journal_cut_anywhere_gives_the_commits_that_are_whole() {
    let dir = crashed_run().await;
    let [state, journal] = [STATE, JOURNAL].map(|name| fs::read(dir.path().join(name)).unwrap());
    let first = journal.iter().position(|byte| *byte == b'\n').unwrap() + 1;
    for length in (0..journal.len()).step_by(23).chain([first - 1, first, journal.len() - 1]) {
        fs::write(dir.path().join(STATE), &state).unwrap();
        fs::write(dir.path().join(JOURNAL), &journal[..length]).unwrap();
        lock(dir.path()).await.unwrap().record(vec![created("c")]).await.unwrap();
        let expected = if length < first { "c" } else { "c a?" };
        assert_eq!(summary(lock(dir.path()).await.unwrap().state()), expected, "{length}");
    }
}

#[tokio::test]
async fn a_fold_cut_short_at_any_step_loses_nothing() {
    let dir = crashed_run().await;
    let read = || [STATE, JOURNAL].map(|name| fs::read(dir.path().join(name)).unwrap());
    let [old_state, old_lines] = read();
    drop(lock(dir.path()).await.unwrap());
    let [new_state, fold] = read();
    let last_line = old_lines.split_inclusive(|byte| *byte == b'\n').next_back().unwrap();
    let announced = [&old_lines[..], &fold].concat();
    let half_trimmed = [last_line, &fold].concat();
    for (state, journal) in [(&old_state, &announced), (&new_state, &announced), (&new_state, &half_trimmed)] {
        fs::write(dir.path().join(STATE), state).unwrap();
        fs::write(dir.path().join(JOURNAL), journal).unwrap();
        assert_eq!(summary(lock(dir.path()).await.unwrap().state()), "a b?");
    }

    // Another tool wrote the very serial that the fold had announced.
    fs::write(dir.path().join(STATE), old_state).unwrap();
    fs::write(dir.path().join(JOURNAL), announced).unwrap();
    write_as_another_tool(dir.path(), &[]);
    assert_eq!(summary(lock(dir.path()).await.unwrap().state()), "a! b!");
}

#[tokio::test]
async fn once_another_tool_has_written_nothing_is_replayed_and_nothing_forgotten() {
    let dir = crashed_run().await;
    write_as_another_tool(dir.path(), &[created("z")]);
    assert_eq!(summary(lock(dir.path()).await.unwrap().state()), "z a! b!");

    let dir = crashed_run().await;
    write_as_another_tool(dir.path(), &[Entry::Object(addr("a"), provider(), record("second")), created("b")]);
    let held = lock(dir.path()).await.unwrap();
    assert_eq!(held.state().get(&addr("a")).unwrap().id().unwrap(), "second");
    assert_eq!(held.warnings()[0].detail.as_deref(), Some(r#"t_x.a: its id is "a""#));
    let displaced = State::from_json(&fs::read(dir.path().join("overtaken.tfstate")).unwrap()).unwrap();
    assert_eq!([summary(held.state()), summary(&displaced)], ["a b", "a"]);
}

#[tokio::test]
async fn damage_is_refused_and_left_as_it_is() {
    let dir = crashed_run().await;
    let whole = fs::read_to_string(dir.path().join(JOURNAL)).unwrap();
    let newer = r#"{"version":2,"later":[]}"#;
    for (journal, expected_error) in [
        (format!("{whole}{} {newer}\n", &hex::encode(Sha256::digest(newer))[..16]), "it has version 2"),
        (whole.replacen("t_x.a", "t_x.q", 1), "line 1 is damaged"),
        (whole.replacen("t_x.b", "t_x.q", 1), "line 2 is damaged"),
        (whole.replace('\n', "\r\n"), "line 1 is damaged"),
        (whole.replacen("t_x.b", "t_x.q", 1) + "torn", "line 2 is damaged"),
    ] {
        fs::write(dir.path().join(JOURNAL), &journal).unwrap();
        assert!(lock(dir.path()).await.unwrap_err().to_string().contains(expected_error), "{journal}");
        assert_eq!(fs::read_to_string(dir.path().join(JOURNAL)).unwrap(), journal);
    }
    push(dir.path(), State::default(), true).await.unwrap();
    assert_eq!(on_disk(dir.path()).serial(), 2);

    // A power cut can keep the end of a line and not its middle.
    let dir = crashed_run().await;
    let with_zeros = fs::read_to_string(dir.path().join(JOURNAL)).unwrap().replacen("t_x.b", "\0\0\0\0\0", 1);
    fs::write(dir.path().join(JOURNAL), with_zeros).unwrap();
    assert_eq!(summary(lock(dir.path()).await.unwrap().state()), "a?");

    let dir = crashed_run().await;
    fs::remove_file(dir.path().join(STATE)).unwrap();
    assert!(matches!(lock(dir.path()).await, Err(StateError::Missing { .. })));
    push(dir.path(), State::default(), true).await.unwrap();
    assert!(lock(dir.path()).await.unwrap().state().is_empty());
}

async fn push(dir: &Path, state: State, force: bool) -> Result<(), StateError> {
    backend(dir)
        .push(state, force, request(Duration::ZERO), &CancellationToken::new(), std::future::pending(), |_| ())
        .await
}

#[tokio::test]
async fn a_recovery_copy_stops_every_run_until_it_is_pushed() {
    let dir = tempdir().unwrap();
    let mut held = lock(dir.path()).await.unwrap();
    held.record(vec![creating("a")]).await.unwrap();
    let mut results = State::clone(held.state());
    results.apply(&created("a"));
    results.apply(&creating("b"));
    let copy = held.write_recovery_copy(results).await.unwrap();
    drop(held);

    let refusal = Diagnostic::from(lock(dir.path()).await.unwrap_err());
    assert!(refusal.hint.unwrap().contains("`bulkhead state push errored.tfstate`"));
    push(dir.path(), State::from_json(&fs::read(copy).unwrap()).unwrap(), false).await.unwrap();
    let held = lock(dir.path()).await.unwrap();
    assert_eq!(summary(held.state()), "a b?");
    assert!(held.warnings().to_string().contains("delete that copy"));
}

#[tokio::test]
async fn a_push_that_would_fork_the_state_needs_force() {
    let dir = tempdir().unwrap();
    let other = tempdir().unwrap();
    save(other.path(), "other").await;
    save(dir.path(), "old").await;
    let old = on_disk(dir.path());
    save(dir.path(), "new").await;
    let new = on_disk(dir.path());
    for state in [on_disk(other.path()), old.clone(), with_note(&new, "edited")] {
        assert!(matches!(push(dir.path(), state, false).await, Err(StateError::Fork { .. })));
    }
    push(dir.path(), old.clone(), true).await.unwrap();
    assert_eq!((on_disk(dir.path()).serial(), on_disk(dir.path()).outputs), (3, old.outputs));
}
