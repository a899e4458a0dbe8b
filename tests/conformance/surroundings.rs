//! A guest gets nothing from the process that it runs in, and cannot steer the user's terminal.

use bulkhead_model::{Value, printable};
use bulkhead_sandbox::Call;
use serde_json::json;

use bulkhead_tests::harness::{Case, Export, Ran, detail};

#[test]
fn variables() {
    let setup = Case::of("variables").policy(r#"allow.env = ["CASE_REGION"]"#);
    let case = setup.env("CASE_REGION", "west").env("CLOUD_PASSWORD", "canary").start();
    assert_eq!(case.run(Export::Read, "").succeeds(), r#"Some("west") None"#);

    let provider = case.provider("guest");
    let ran = Ran::of(
        case.block_on(provider.configure(&Call::new("guest"), &provider.schema().provider.empty())).diagnostics,
    );
    assert_eq!(ran.warnings(), [("denied", "CLOUD_PASSWORD is set, but the policy does not grant it")]);
    assert!(ran.diagnostics[0].hint.as_ref().unwrap().ends_with(r#"allow.env = ["CLOUD_PASSWORD"]"#));
}

#[test]
fn ambient_wasi() {
    // Grants are for the contract's own interfaces. WASI gets none of them.
    let grants = r#"allow = { env = ["PATH"], dirs = { "." = "write" }, net = ["tcp://127.0.0.1:9"] }"#;
    let case = Case::of("ambient_wasi").policy(grants).env("PATH", "canary").start();
    let answers = [
        ("variables", "0"),
        ("arguments", "0"),
        ("directories", "0"),
        ("stdin", "Err(StreamError::Closed)"),
        ("tcp", "access-denied"),
        ("udp", "access-denied"),
        ("lookup", "permanent-resolver-failure"),
    ];
    for (wanted, answer) in answers {
        assert_eq!(case.run(Export::Create, wanted).succeeds(), answer, "{wanted}");
    }
}

mod terminal_escapes {
    use super::*;

    const INERT: &str = "a�[2J�]0;title���b";

    #[test]
    fn in_errors_panics_progress_and_logs() {
        let case = Case::of("terminal_escapes").policy(r#"limits.read_timeout = "500ms""#).logged().start();
        let ran = case.run(Export::Create, "fail");
        let error = ran.fails("", &format!("{INERT} forged"));
        assert_eq!([detail(error), error.hint.as_ref().unwrap()], [&format!("{INERT}\nforged"); 2]);

        let ran = case.run(Export::Create, "panic");
        let error = ran.fails("panic", &format!("the provider panicked during create: {INERT}"));
        assert!(detail(error).contains(&format!("It printed:\n{INERT}")), "{error:?}");

        let ran = case.run(Export::Read, "sleep");
        let error = ran.fails("deadline", "the read did not finish in 500ms");
        assert!(detail(error).ends_with(&format!("last progress message: {INERT} forged")), "{error:?}");

        let log = case.log();
        assert_eq!(log.matches(&format!("{INERT}\n  | forged")).count(), 6, "{log}");
        assert_eq!(printable(&log), log);
    }

    #[test]
    fn in_the_schema() {
        let case = Case::of("terminal_escapes").start();
        let provider = case.provider("guest");
        let block = Value::from_json(&json!({ "old": "", "code": "" }), provider.schema().provider.ty()).unwrap();
        let ran = case.watch(|| Ran::of(case.block_on(provider.configure(&Call::new("guest"), &block)).diagnostics));
        ran.fails("", "`code` must match the pattern ^�$");
        assert_eq!(ran.diagnostics[1].hint.as_deref(), Some("a�[2Jb"));
    }
}
