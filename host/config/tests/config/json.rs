//! Tests that configuration in JSON means what the native syntax does, and that its errors have a location.

use bulkhead_config::{Evaluator, Module, Reference, Scope};
use bulkhead_model::{Diagnostic, Value};

use crate::support::{LocalsScope, assert_contains, eval, location, only_error};

fn load(text: &str) -> Module {
    Module::parse("main.tf.json", text).unwrap_or_else(|errors| panic!("{errors}"))
}

fn load_error(text: &str) -> Diagnostic {
    only_error(Module::parse("main.tf.json", text).expect_err(text))
}

#[test]
fn strings_are_templates_keywords_or_text_by_their_place() {
    let module = load(
        r#"{
          "//": "${ a comment",
          "terraform": { "required_providers": { "a": { "source": "x/a", "configuration_aliases": ["a.east"] } } },
          "provider": { "a": [{}, { "alias": "west" }] },
          "variable": { "v": { "type": "list(string)", "default": ["${ kept", 1], "description": "%{ kept" } },
          "locals": [
            { "n": -1.5e1, "//": "a comment" },
            { "all": ["${local.n}", "n=${local.n}", "$${a}", "\"${upper(\"\u00e9\")}\\n", { "${1 + 1}": null }] }
          ],
          "resource": { "a_b": {
            "one": { "//": "${nope.nope}", "provider": "a.west", "inner": { "//": "${nope.nope}" } },
            "two": {
              "count": "${length(var.v)}",
              "depends_on": ["a_b.one", "module.m"],
              "lifecycle": { "ignore_changes": ["tags[\"a.b\"]"], "replace_triggered_by": ["a_b.one.id"] }
            },
            "three": { "lifecycle": { "ignore_changes": "all" } }
          } },
          "module": { "m": { "source": "./m", "providers": { "a.east": "a.west" } } },
          "moved": [{ "from": "a_b.old[\"k\"]", "to": "a_b.two[0]" }],
          "removed": { "from": "a_b.gone", "lifecycle": { "destroy": true } },
          "import": { "to": "a_b.one", "id": "${local.n}" }
        }"#,
    );
    assert_eq!(module.variables["v"].default, eval(r#"tolist(["$${ kept", "1"])"#).ok());
    let scope = LocalsScope { module: &module, evaluator: &Evaluator::new(".") };
    let all = scope.resolve(&Reference::Local("all".into()));
    assert_eq!(all, eval(r#"[-15, "n=-15", "$${a}", "\"É\\n", { "2" = null }]"#));
    assert_eq!(module.locals.len(), 2);
    assert_eq!(module.required_providers["a"].aliases[0].to_string(), "a.east");

    let [one, three, two] = module.resources.values().collect::<Vec<_>>()[..] else { panic!("three resources") };
    assert_eq!(one.provider.to_string(), "a.west");
    let references: Vec<_> =
        two.references().iter().map(|mention| format!("{} at {}", mention.reference, mention.span.line())).collect();
    assert_eq!(references, ["var.v at 13", "a_b.one at 14", "module.m at 14", "a_b.one at 15"]);
    assert_eq!(two.lifecycle.ignore_changes[0].to_string(), "tags[\"a.b\"]");
    assert!(three.lifecycle.ignore_changes[0].steps().is_empty());
    assert_eq!([module.moved[0].from.to_string(), module.moved[0].to.to_string()], ["a_b.old[\"k\"]", "a_b.two[0]"]);
    assert!(module.removed[0].destroy && module.imports[0].references().len() == 1);
}

#[test]
fn a_mistake_has_its_line_and_its_cause() {
    let cases = [
        ("{\"locals\": {\n\"a\": 1,}}", "}", "a comma after the last item"),
        ("{\"locals\": {\"a\": [1,\n]}}", "]", "a comma after the last item"),
        ("{\n// note\n}", "/", "comments are not allowed"),
        ("{\n'locals': {}}", "'", "straight double quotes"),
        ("{\n\u{a0}}", "\u{a0}", "U+00A0"),
        ("{\"locals\": {\n\"a\": \"C:\\dir\"}}", "d", "for a backslash"),
        ("{\"locals\": {\n\"a\": \"\\ud800\"}}", "\"\\ud800\"", "half of a surrogate pair"),
        ("{\"locals\": {\n\"a\": 1}", "}", "ends too soon"),
        ("{}\n{}", "{", "unexpected text after the top-level value"),
        ("\nnull", "null", "the file must hold a JSON object"),
        ("\n```json\n{}\n```", "`", "Markdown fence"),
        ("{\"locals\": {\n\"a\": NaN}}", "N", "the only bare words are"),
        ("{\"locals\": {\n\"a\": 1e99999}}", "1e99999", "out of range"),
        ("{\"locals\": {\n\"a\": \"\\n\\n${1 +}\"}}", "\"\\n\\n${1 +}\"", "expected an expression"),
        ("{\"locals\": {\n\"a\": \"${local.b}\"}}", "\"${local.b}\"", "`local.b` is not declared"),
        ("{\"locals\": {\"a\": 1,\n\"a\": 2}}", "\"a\"", "`a` is set twice"),
        ("{\"locals\": {\"a\": {\"b\": 1,\n\"b\": 2}}}", "\"b\"", "this key is set twice"),
        ("{\n\"resorce\": {}}", "\"resorce\"", "did you mean `resource`?"),
        ("{\"resource\": {\"a\":\n{}}}", "{}", "needs a label"),
        ("{\"resource\": {\"a\": {\"b\":\n\"c\"}}}", "\"c\"", "a JSON object is required"),
        ("{\"output\": {\n\"a\": {}}}", "\"a\"", "`value` is required"),
        ("{\"check\": {\n\"a\": {}}}", "\"a\"", "the `check` block is not supported"),
        ("{\"resource\": {\"a\": {\"b\": {\"provisioner\": {\n\"c\": {}}}}}}", "\"c\"", "`provisioner` block is not"),
    ];
    for (text, offending_text, message) in cases {
        let error = load_error(text);
        assert_contains(&error, message);
        assert_eq!(location(&error), (2, offending_text), "{text}: {error}");
    }
    assert_contains(&load_error(" \n"), "main.tf.json:1: invalid JSON: the file is empty");
}

#[test]
fn a_file_means_the_same_however_it_is_saved() {
    let clean = "{\n  \"variable\": {\n    \"a\": { \"default\": \"é/\" }\n  }\n}\n";
    let forms = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.replace([' ', '\n'], ""),
        clean.replace("é/", "\\u00e9\\/"),
        clean.replace('é', "e\u{301}"),
        format!("[{clean}]"),
    ];
    for form in forms {
        assert_eq!(load(&form).variables["a"].default, Some(Value::from("é/")), "{form:?}");
    }
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let local = |value: String| format!("{{\"locals\": {{\"a\": {value}}}}}");
    let nested = |open: &str, close: &str, depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
    assert_contains(&load_error(&local(nested("[", "]", 100_000))), "deeper than the limit of 64");
    assert_contains(&load_error(&local(nested("{\"a\":", "}", 100_000))), "deeper than the limit of 64");
    assert_contains(&load_error(&"[".repeat(1_000_000)), "deeper than the limit of 64");
    assert_contains(
        &load_error(&local(format!("\"${{{}}}\"", nested("(", ")", 100_000)))),
        "deeper than the limit of 64",
    );
    assert_contains(
        &load_error(&local(format!("[{}0]", "0,".repeat(4_000_000)))),
        "more than the limit of 4000000 tokens",
    );
    assert_contains(&load_error(&" ".repeat(33 << 20)), "larger than the limit of 32 MiB");
    assert_eq!(load(&local(nested("[", "]", 62))).locals.len(), 1);
}
