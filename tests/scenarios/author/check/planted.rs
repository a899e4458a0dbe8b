//! Providers with one fault each.

use super::*;

const TICKET: &str = r#"resource "planted_ticket" "it" { text = "one" }"#;
const LABEL: &str = r#"resource "planted_label" "it" { name = "one" }"#;

/// Checks that the fault is found and told with these texts, and that its objects are removed all the same.
#[track_caller]
fn finds(fault: &str, main: &str, step: &str, texts: &[&str]) {
    let (project, server) = planted(fault, main);
    let failed = check(&project).exits(1).prints(&format!("FAIL  {step}"));
    texts
        .iter()
        .fold(failed, |failed, text| failed.reports(text))
        .prints("Failed, with 1 error. Nothing is left behind.");
    assert_eq!(server.objects("/things").len(), 0);
}

#[test]
fn a_sound_provider_passes() {
    let (project, server) = planted("none", &[THING, TICKET, LABEL].join("\n"));
    let passed = check(&project).exits(0);
    let scratch = project.path("../tmp").join("bulkhead-check-").display().to_string();
    let random = passed.stderr.split_once(&scratch).expect("the place of the state").1.split('.').next().unwrap();
    let stderr = passed.stderr.replace(&format!("{scratch}{random}"), "[SCRATCH]");
    crate::support::snapshot("plugin_check", &Finished { stderr, ..passed });
    assert_eq!(server.objects("/things").len(), 0);
    assert!(project.list("../tmp").is_empty());
}

#[test]
fn a_perpetual_diff() {
    let texts =
        ["planted_thing.it: perpetual diff", "For `text`, read returns a different value", "keep the stored value"];
    finds("perpetual diff", THING, "empty plan", &texts);
}

#[test]
fn an_orphan_on_interrupt() {
    let texts = ["planted_thing.it: orphan on interrupt", "it calls `http.send GET", "with an `exists` checkpoint"];
    finds("no checkpoint", THING, "failed writes", &texts);
}

#[test]
fn a_plan_that_always_changes_something() {
    finds("restless plan", THING, "empty plan", &["perpetual diff", "the plan changes `id`", "have plan keep"]);
}

#[test]
fn a_read_that_finds_nothing() {
    finds("blind read", THING, "read", &["read says that the object is gone, straight after its create"]);
}

#[test]
fn a_checkpoint_without_the_id() {
    finds("wrong checkpoint", THING, "failed writes", &["from its first checkpoint", "put the id"]);
}

#[test]
fn an_update_that_cannot_be_repeated() {
    finds("busy flag", THING, "failed writes", &["does not finish the update", "another update is under way"]);
}

#[test]
fn a_create_that_is_not_announced_as_declared() {
    let texts = ["orphan on interrupt", "this name is taken", "make an `intended` checkpoint"];
    finds("no checkpoint", LABEL, "failed writes", &texts);
}

#[test]
fn a_token_that_is_not_sent() {
    finds("no token", TICKET, "failed writes", &["created a second object", "send the idempotency token"]);
}

#[test]
fn a_lost_answer_that_is_called_a_refusal() {
    let texts = ["left no record of it in the state", "the answer to host call", "only if the server has refused"];
    finds("false rejection", LABEL, "failed writes", &texts);

    let (project, server) = planted("false rejection", TICKET);
    check(&project).exits(1).reports(texts[0]).reports("planted_ticket.it, whose id was never learned");
    assert_eq!(server.objects("/things").len(), 1);
}

#[test]
fn a_delete_that_fails_the_second_time() {
    let texts = ["planted_thing.it: deleting an object that is already gone fails", "404", "have delete succeed when"];
    finds("second delete", THING, "second delete", &texts);
}

#[test]
fn a_failure_that_is_swallowed() {
    finds("careless delete", THING, "failed writes", &["orphan: delete reports success", "`http.send DELETE"]);
    finds("careless update", THING, "failed writes", &["update reports success", "return the error"]);
}

#[test]
fn a_read_that_takes_doubt_for_absence() {
    finds("doubt is gone", THING, "failed reads", &["read takes a failure to mean", "any doubt is an error"]);
}

#[test]
fn a_panic_on_a_failed_call() {
    finds("panic", THING, "failed reads", &["read does not survive", "panicked during read", "as a diagnostic"]);
}

#[test]
fn an_import_that_finds_nothing() {
    finds("wrong import", THING, "import", &["import does not find the object", r#"output "import_ids""#]);
}

#[test]
fn a_delete_that_does_nothing_is_found_and_its_object_named() {
    let (project, server) = planted("no delete", THING);
    let failed = check(&project).exits(1).reports("delete succeeded, but read still finds the object");
    failed.reports(r#"planted_thing.it with the id "1""#).never_shows("Nothing is left behind");
    assert_eq!(server.objects("/things").len(), 1);
}
