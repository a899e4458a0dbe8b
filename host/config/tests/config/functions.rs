//! Tests of what the comparison with OpenTofu cannot show about the functions: phases, confinement and limits.

use std::os::unix::fs::symlink;
use std::time::{Duration, UNIX_EPOCH};

use bulkhead_config::{Confinement, Evaluator, Phase};
use bulkhead_model::{Type, Value};

use crate::support::{assert_contains, eval, eval_in_phase, eval_with, project};

#[test]
fn time_and_random_functions_wait_for_their_phase() {
    let evaluator = Evaluator::new(".");
    let planned = UNIX_EPOCH + Duration::from_secs(86_400);
    let during = |phase, expr: &str| eval_in_phase(&evaluator, phase, expr).unwrap();
    let unknown = Value::Unknown(Type::String);
    for call in ["timestamp()", "uuid()", "bcrypt(\"a\", 4)", "templatestring(\"$${uuid()}\", {})"] {
        assert_eq!(during(Phase::Validating, call), unknown);
        assert_eq!(during(Phase::Planning(planned), call), unknown);
        assert!(during(Phase::Applying(planned), call).as_str().is_some(), "{call}");
    }
    assert_eq!(during(Phase::Validating, "plantimestamp()"), unknown);
    for phase in [Phase::Planning(planned), Phase::Applying(planned)] {
        assert_eq!(during(phase, "plantimestamp()"), "1970-01-02T00:00:00Z".into());
    }
    let hash = during(Phase::Applying(planned), "bcrypt(\"secret\", 4)");
    assert!(bcrypt::verify("secret", hash.as_str().unwrap()).unwrap());
    assert_contains(
        &eval_in_phase(&evaluator, Phase::Applying(planned), "bcrypt(\"a\", 31)").unwrap_err(),
        "limit of 16",
    );
}

#[test]
fn fileset_stays_inside_a_confined_project() {
    let dir = project(&[("outside/canary", ""), ("project/in/a", "")]);
    let root = dir.path().join("project");
    symlink("../outside", root.join("link")).unwrap();
    let unconfined = Evaluator::new(&root);
    let confined = Evaluator::new(&root).confined(Some(Confinement::new(&root, &root).into()));
    for arguments in
        [r#""..", "*/*""#, r#"".", "../outside/*""#, r#"".", "**""#, r#""link", "*""#, r#"".", "{in,link}/*""#]
    {
        let call = format!("try(fileset({arguments}), [])");
        assert_contains(&eval_with(&unconfined, &call).unwrap(), "canary");
        let error = eval_with(&confined, &call).unwrap_err();
        assert_contains(&error, "the policy keeps file functions inside the project");
        assert!(!error.to_string().contains("canary"), "{error}");
    }
    assert_eq!(eval_with(&confined, r#"fileset(".", "in/**")"#), Ok(Value::set(Type::String, ["in/a".into()])));
}

#[test]
fn a_short_text_cannot_stand_for_a_value_without_bound() {
    let aliases = |body: &str| {
        let anchors = (1..100).map(|n| format!("- &a{n} [{}]\\n", body.replace('_', &format!("*a{}", n - 1))));
        format!("yamldecode(\"- &a0 x\\n{}\")", anchors.collect::<String>())
    };
    let calls = [
        aliases("_"),
        aliases("_, _, _, _, _, _, _, _, _"),
        format!("yamldecode(\"{}\")", "- ".repeat(100_000)),
        format!("fileset(\".\", \"{}\")", "{a,b}".repeat(40)),
        r#"templatestring("$${templatestring(t, { t = t })}", { t = "$${templatestring(t, { t = t })}" })"#.to_owned(),
    ];
    for call in calls {
        assert_contains(&eval(&format!("try({call}, 1)")).unwrap_err(), "the limit of");
    }
}

#[test]
fn no_error_quotes_a_sensitive_argument() {
    let failing = [
        "cidrhost(S, 1)",
        "cidrcontains(\"10.0.0.0/8\", S)",
        "csvdecode(\"${S},${S}\")",
        "fileset(\".\", \"[${S}\")",
        "formatdate(\"D\", S)",
        "rsadecrypt(\"\", S)",
        "templatestring(\"$${${S}}\", {})",
        "templatestring(\"$${tonumber(a)}\", { a = S })",
        "textencodebase64(\"\", S)",
        "timeadd(\"2020-01-01T00:00:00Z\", S)",
        "uuidv5(S, \"\")",
        "yamldecode(\"!${S} 1\")",
    ];
    for expr in failing {
        let error = eval(&expr.replace('S', "sensitive(lower(\"CANARY\"))")).expect_err(expr);
        let shown = error.span.as_ref().map(|span| span.source.text.clone()).unwrap_or_default();
        assert!(!format!("{error}{shown}").contains("canary"), "{expr}: {error}");
    }
}
