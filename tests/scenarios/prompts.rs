//! The questions that Bulkhead asks.

use bulkhead_tests::{Process, Signal};

use crate::support::*;

const ASKING: &str = r#"
variable "name" {
  description = "Who is greeted"
}

variable "pin" {
  type      = number
  sensitive = true
}

resource "local_file" "motd" {
  filename = "motd.txt"
  content  = "${var.name} ${var.pin}"
}
"#;

#[test]
fn only_yes_approves() {
    let project = project(ONE_FILE);
    let answering = |arguments, answer| {
        let mut process = project.start(arguments);
        process.wait_for("Only `yes` approves");
        process.send(answer);
        process.finish()
    };
    for answer in ["y\n", "YES\n", "\n", "no\n"] {
        answering("apply", answer).exits(1).reports("not approved");
    }
    project.run("apply").exits(1).reports("stdin ended with no answer").reports("-auto-approve");
    project.start("apply -input=false").finish().exits(1).reports("input is turned off");
    project.run_with_env("apply", &[("TF_INPUT", "0")]).exits(1).reports("input is turned off");
    project.run_with_env("apply", &[("TF_INPUT", "")]).exits(1).reports("stdin ended");
    assert_eq!(project.list(""), ["main.tf"]);

    answering("apply", "yes\r\n").exits(0);
    answering("destroy", "no\n").exits(1);
    assert_eq!(project.read("motd.txt"), "hello");
    answering("destroy", "yes\n").exits(0);
    assert!(!project.path("motd.txt").exists());
}

#[test]
fn a_terminal_is_asked_for_missing_variables_and_does_not_show_sensitive_ones() {
    let project = project(ASKING);
    let mut apply = Process::start_on_terminal(project.command("apply -auto-approve -no-color"));
    apply.wait_for("Who is greeted\r\nvar.name: ");
    apply.send("Ada\n");
    apply.wait_for("var.pin (not shown): ");
    apply.send("90210417\n");
    apply.finish().exits(0).prints("var.name: Ada").never_shows("90210417");
    assert_eq!(project.read("motd.txt"), "Ada 90210417");
}

#[test]
fn an_interrupt_at_a_hidden_prompt_gives_the_terminal_its_echo_back() {
    let project = project(ASKING);
    let mut plan = Process::start_on_terminal(project.command("plan -var name=Ada"));
    plan.wait_for("(not shown)");
    assert!(!plan.terminal_echoes());
    plan.signal(Signal::SIGINT);
    plan.finish().exits(1);
    assert!(plan.terminal_echoes());
}

#[test]
fn nothing_is_asked_of_a_pipe_or_when_input_is_off() {
    let project = project(ASKING);
    snapshot("error_missing_variables", &project.start("plan").finish().exits(1));
    Process::start_on_terminal(project.command("plan -input=false")).finish().exits(1).never_shows("(not shown)");
}
