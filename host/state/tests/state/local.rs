//! Tests the local backend: its files, its lock, and what it does after a crash.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;
use std::time::Duration;

use bulkhead_model::{Diagnostic, Value};
use bulkhead_state::{State, StateError, Workspace};
use tempfile::{TempDir, tempdir};
use tokio_util::sync::CancellationToken;

use crate::{backend, backend_with, lock, note, request, save, with_note};

const STATE: &str = "terraform.tfstate";
const SNAPSHOT: &str = "terraform.tfstate.snapshot";
const NO_TIMEOUT: Duration = Duration::MAX;

fn file_names(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn read_state(path: &Path) -> State {
    State::from_json(&fs::read(path).unwrap()).unwrap()
}

/// Returns a directory whose state has the note "new", and the bytes of the previous state and of that one.
async fn two_versions() -> (TempDir, Vec<u8>, Vec<u8>) {
    let dir = tempdir().unwrap();
    save(dir.path(), "old").await;
    let old = fs::read(dir.path().join(STATE)).unwrap();
    save(dir.path(), "new").await;
    let new = fs::read(dir.path().join(STATE)).unwrap();
    (dir, old, new)
}

#[tokio::test]
async fn a_run_that_writes_nothing_leaves_nothing() {
    let dir = tempdir().unwrap();
    let mut held = lock(dir.path()).await.unwrap();
    assert_eq!(file_names(dir.path()), [".terraform.tfstate.lock.info", STATE]);
    held.write(State::default()).await.unwrap();
    drop(held);
    assert!(backend(dir.path()).read().await.unwrap().is_empty());
    assert_eq!(file_names(dir.path()), [""; 0]);
}

#[tokio::test]
async fn writes_keep_the_inode_and_lineage_and_back_up_once_per_run() {
    let dir = tempdir().unwrap();
    let path = dir.path().join(STATE);
    let backup = dir.path().join("terraform.tfstate.backup");
    save(dir.path(), "a first note, longer than the others").await;
    let first = read_state(&path);
    let inode = path.metadata().unwrap().ino();

    let mut held = lock(dir.path()).await.unwrap();
    for text in ["second", "second", "third"] {
        held.write(with_note(&first, text)).await.unwrap();
    }
    held.release().await.unwrap();

    let last = read_state(&path);
    assert_eq!((note(&last), last.serial(), last.lineage()), ("third", 3, first.lineage()));
    assert_eq!(read_state(&backup), first);
    assert_eq!(path.metadata().unwrap().ino(), inode);
    assert_eq!([&path, &backup].map(|path| path.metadata().unwrap().mode() & 0o777), [0o600; 2]);
    assert_eq!(file_names(dir.path()), [STATE, "terraform.tfstate.backup"]);
}

#[tokio::test]
async fn a_held_lock_names_its_holder_and_survives_a_read() {
    let dir = tempdir().unwrap();
    let _held = lock(dir.path()).await.unwrap();
    backend(dir.path()).read().await.unwrap();
    let refusal = Diagnostic::from(lock(dir.path()).await.unwrap_err());
    let detail = refusal.detail.unwrap();
    assert_eq!(refusal.code, Some("locked"));
    assert!(["@", " since 2", "for apply"].iter().all(|part| detail.contains(part)), "{detail}");
    assert_eq!(file_names(dir.path()), [".terraform.tfstate.lock.info", STATE]);
}

#[tokio::test]
async fn a_wait_ends_with_the_holder_the_timeout_or_the_interrupt() {
    let dir = tempdir().unwrap();
    let backend = backend(dir.path());
    let cancel = CancellationToken::new();
    let first = lock(dir.path()).await.unwrap();
    let second = backend.lock(request(NO_TIMEOUT), &cancel, |_| drop(first)).await.unwrap();

    let late = backend.lock(request(Duration::from_millis(30)), &cancel, |_| ()).await;
    assert!(matches!(late, Err(StateError::Locked { holder: Some(_), .. })));
    let interrupted = backend.lock(request(NO_TIMEOUT), &cancel, |_| cancel.cancel()).await;
    assert!(matches!(interrupted, Err(StateError::Cancelled)));

    drop(second);
    assert!(matches!(backend.lock(request(NO_TIMEOUT), &cancel, |_| ()).await, Err(StateError::Cancelled)));
    assert_eq!(file_names(dir.path()), [""; 0]);
}

#[tokio::test]
async fn a_holder_whose_file_was_replaced_cannot_write() {
    let dir = tempdir().unwrap();
    let mut stale = lock(dir.path()).await.unwrap();
    fs::remove_file(dir.path().join(STATE)).unwrap();
    save(dir.path(), "theirs").await;
    let ours = with_note(stale.state(), "ours");
    assert!(matches!(stale.write(ours.clone()).await, Err(StateError::LockLost { .. })));

    for name in ["errored.tfstate", "errored-2.tfstate"] {
        let copy = stale.write_recovery_copy(ours.clone()).await.unwrap();
        assert_eq!((note(&read_state(&copy)), &copy), ("ours", &dir.path().join(name)));
    }
    drop(stale);
    assert_eq!(note(&read_state(&dir.path().join(STATE))), "theirs");
}

#[tokio::test]
async fn a_corrupt_state_is_left_as_it_is() {
    let (dir, _, new) = two_versions().await;
    let half = &new[..new.len() / 2];
    fs::write(dir.path().join(STATE), half).unwrap();
    assert!(matches!(lock(dir.path()).await, Err(StateError::Format { .. })));
    assert!(matches!(backend(dir.path()).read().await, Err(StateError::Format { .. })));
    assert_eq!(fs::read(dir.path().join(STATE)).unwrap(), half);
    assert_eq!(file_names(dir.path()), [STATE, "terraform.tfstate.backup"]);
}

#[tokio::test]
async fn a_write_cut_short_at_any_stage_is_finished_from_its_snapshot() {
    let (dir, old, new) = two_versions().await;
    // During a rewrite, the first byte is invalid, and the new text has replaced the old up to `middle`.
    let half_written = |middle: usize| [b"!", &new[1..middle], &old[middle..]].concat();
    for after_crash in
        [old.clone(), half_written(1), half_written(new.len() / 2), half_written(new.len()), new.clone(), Vec::new()]
    {
        fs::write(dir.path().join(STATE), &after_crash).unwrap();
        fs::write(dir.path().join(SNAPSHOT), &new).unwrap();
        assert_eq!(note(&backend(dir.path()).read().await.unwrap()), "new");

        let held = lock(dir.path()).await.unwrap();
        assert_eq!((note(held.state()), held.warnings().is_empty()), ("new", after_crash == new));
        assert_eq!(fs::read(dir.path().join(STATE)).unwrap(), new);
        assert!(!dir.path().join(SNAPSHOT).exists());
    }
}

#[tokio::test]
async fn an_incomplete_snapshot_is_discarded() {
    let (dir, old, new) = two_versions().await;
    fs::write(dir.path().join(STATE), old).unwrap();
    fs::write(dir.path().join(SNAPSHOT), &new[..new.len() / 2]).unwrap();
    assert_eq!(note(lock(dir.path()).await.unwrap().state()), "old");
    assert!(!dir.path().join(SNAPSHOT).exists());
}

#[tokio::test]
async fn a_snapshot_is_kept_as_a_copy_if_another_tool_has_written_since() {
    let (dir, _, new) = two_versions().await;
    let theirs = with_note(&State::from_json(&new).unwrap(), "theirs");
    fs::write(dir.path().join(STATE), theirs.to_json()).unwrap();
    fs::write(dir.path().join(SNAPSHOT), &new).unwrap();

    let held = lock(dir.path()).await.unwrap();
    assert_eq!(note(held.state()), "theirs");
    assert!(held.warnings().to_string().contains("overtaken.tfstate"));
    assert_eq!(fs::read(dir.path().join("overtaken.tfstate")).unwrap(), new);
}

#[tokio::test]
async fn a_companion_that_is_a_symbolic_link_is_not_followed() {
    for name in ["terraform.tfstate.backup", SNAPSHOT, ".terraform.tfstate.lock.info"] {
        let dir = tempdir().unwrap();
        save(dir.path(), "old").await;
        fs::write(dir.path().join("other"), "precious").unwrap();
        symlink("other", dir.path().join(name)).unwrap();
        let run = async {
            let mut held = lock(dir.path()).await?;
            held.write(with_note(held.state(), "new")).await
        };
        assert!(run.await.unwrap_err().to_string().contains(name));
        assert_eq!(fs::read(dir.path().join("other")).unwrap(), b"precious");
    }
}

#[tokio::test]
async fn settings_and_workspaces_choose_the_file() {
    let dir = tempdir().unwrap();
    let cases = [
        (Some("a/b.json"), None, "default", "a/b.json"),
        (Some("a/b.json"), None, "staging", "terraform.tfstate.d/staging/terraform.tfstate"),
        (None, Some("spaces"), "staging", "spaces/staging/terraform.tfstate"),
    ];
    for (path, workspace_dir, workspace, expected) in cases {
        let settings = [("path", path), ("workspace_dir", workspace_dir)];
        let settings = Value::object(settings.map(|(name, text)| (name, text.map_or(Value::NULL, Value::from))));
        let backend = backend_with(dir.path(), &settings, &workspace.parse().unwrap());
        let mut held = backend.lock(request(Duration::ZERO), &CancellationToken::new(), |_| ()).await.unwrap();
        held.write(with_note(held.state(), expected)).await.unwrap();
        assert_eq!(note(&read_state(&dir.path().join(expected))), expected);
    }
    for name in ["", "..", "a/b", "a b"] {
        assert!(name.parse::<Workspace>().is_err(), "{name:?}");
    }
}
