//! Help, usage errors and logging.

use bulkhead_tests::Process;

use crate::support::*;

#[test]
fn help_and_version_go_to_stdout() {
    let project = project("");
    snapshot("help", &project.run("-help"));
    snapshot("help_apply", &project.run("apply --help"));
    snapshot("help_plugin", &project.run("plugin -help"));
    for arguments in ["--version", "-version", "-v", "version"] {
        let version = concat!("bulkhead ", env!("CARGO_PKG_VERSION"), " (provider contract 1.1.0)\n");
        assert_eq!(project.run(arguments).exits(0).stdout, version);
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = r#"
        source <("$@")
        offer() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _bulkhead bulkhead "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"; }
        offer bulkhead recon; offer bulkhead state pu; offer bulkhead apply --auto
    "#;
    let project = project("");
    let offers =
        Process::start(&mut project.command_under(&["bash", "-c", script, "bash"], "completions bash")).finish();
    assert_eq!(offers.exits(0).stdout, "reconcile\npull push\n--auto-approve\n");
}

/// Exit code 2 would tell a script that there are changes to apply.
#[test]
fn a_usage_error_exits_with_1_and_does_nothing() {
    let project = project(ONE_FILE);
    let mistakes = [
        ("", "a command is needed"),
        ("state", "a command is needed: list, show"),
        ("aply", "did you mean `apply`?"),
        ("apply -auto-aprove", "did you mean `-auto-approve`?"),
        ("plan -detailed-exitcode -parallelism=0", "-parallelism"),
        ("plan -lock-timeout=soon", "-lock-timeout"),
        ("plan -refresh=perhaps", "-refresh"),
        ("import local_file.motd", "<ID>"),
        ("output -raw", "<NAME>"),
        ("-chdir=absent plan", "cannot work in absent"),
        ("apply -auto-approve -exclude=local_file.other", "`-exclude` is not supported"),
        ("login", "`bulkhead login` is not supported"),
    ];
    for (arguments, complaint) in mistakes {
        assert_eq!(project.run(arguments).exits(1).reports(complaint).stdout, "");
    }
    assert_eq!(project.list(""), ["main.tf"]);
}

#[test]
fn tf_log_times_each_operation() {
    let project = project(ONE_FILE);
    let log = project.run_with_env(APPLY, &[("TF_LOG", "TRACE")]).exits(0).stderr;
    assert!(log.lines().any(|line| line.contains("local_file.motd") && line.contains("time.busy")), "{log}");

    let to_file = project.run_with_env("plan", &[("TF_LOG", "trace"), ("TF_LOG_PATH", "log.txt")]).exits(0);
    to_file.never_shows("time.busy");
    assert!(project.read("log.txt").contains("time.busy"));
}
