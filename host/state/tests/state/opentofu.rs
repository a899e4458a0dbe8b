//! Tests that share a state and its lock with the real OpenTofu. `terraform_data` is built in, so they need no
//! provider.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use bulkhead_state::{StateError, Workspace};
use tempfile::{TempDir, tempdir};
use tokio_util::sync::CancellationToken;

use crate::{backend, lock, note, request, save, with_note};

fn project() -> TempDir {
    let dir = tempdir().unwrap();
    let config = r#"
        resource "terraform_data" "a" { input = { secret = sensitive("s") } }
        resource "terraform_data" "b" {
          count = 2
          input = terraform_data.a.id
        }
        output "note" { value = "from tofu" }
    "#;
    fs::write(dir.path().join("main.tf"), config).unwrap();
    dir
}

fn tofu(dir: &Path, args: &[&str]) -> Command {
    let binary = std::env::var_os("BULKHEAD_TEST_TOFU").expect("BULKHEAD_TEST_TOFU is not set: use tests/run");
    let mut command = Command::new(binary);
    command.args(args).current_dir(dir).env("CHECKPOINT_DISABLE", "1").env("TF_CLI_ARGS", "-no-color");
    command.env("TF_CLI_CONFIG_FILE", "/dev/null");
    command
}

/// Runs OpenTofu, asserts that it succeeds, and returns its output.
fn run_tofu(dir: &Path, args: &[&str]) -> String {
    let output = tofu(dir, args).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn our_lock_keeps_opentofu_out() {
    let dir = project();
    let held = lock(dir.path()).await.unwrap();
    let refusal = String::from_utf8(tofu(dir.path(), &["plan"]).output().unwrap().stderr).unwrap();
    assert!(refusal.contains("Error acquiring the state lock") && refusal.contains("bulkhead"), "{refusal}");
    held.release().await.unwrap();
    run_tofu(dir.path(), &["plan"]);
}

#[tokio::test]
async fn opentofus_lock_keeps_us_out_until_it_is_done() {
    let dir = project();
    let mut child = tofu(dir.path(), &["apply"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("Only 'yes' will be accepted")));

    let Err(StateError::Locked { holder: Some(holder), .. }) = lock(dir.path()).await else { panic!("not refused") };
    assert_eq!(holder.operation, "OperationTypeApply");

    let approve = |_: Option<&_>| child.stdin.take().unwrap().write_all(b"yes\n").unwrap();
    let held = backend(dir.path()).lock(request(Duration::from_secs(60)), &CancellationToken::new(), approve).await;
    assert_eq!(note(held.unwrap().state()), "from tofu");
    assert!(child.wait().unwrap().success());
}

#[tokio::test]
async fn each_continues_from_the_others_state() {
    let dir = project();
    save(dir.path(), "from us").await;
    assert_eq!(run_tofu(dir.path(), &["output", "-raw", "note"]), "from us");
    run_tofu(dir.path(), &["apply", "-auto-approve"]);

    let path = dir.path().join("terraform.tfstate");
    let theirs = fs::read(&path).unwrap();
    let mut held = lock(dir.path()).await.unwrap();
    held.write(with_note(held.state(), "from tofu")).await.unwrap();
    assert_eq!(fs::read(&path).unwrap(), theirs);
    for text in ["changed", "from tofu"] {
        held.write(with_note(held.state(), text)).await.unwrap();
    }
    held.release().await.unwrap();
    assert_ne!(fs::read(&path).unwrap(), theirs);
    run_tofu(dir.path(), &["plan", "-detailed-exitcode"]);
}

#[test]
fn the_workspace_that_opentofu_selected_is_ours_too() {
    let dir = project();
    assert_eq!(Workspace::selected(dir.path()).unwrap(), Workspace::default());
    run_tofu(dir.path(), &["workspace", "new", "staging"]);
    assert_eq!(Workspace::selected(dir.path()).unwrap().as_str(), "staging");
}
