//! Tests of where the root variables get their values, and of how those are converted and validated.

use std::collections::BTreeMap;

use bulkhead_config::{Evaluator, Inputs, Reference, VariableArg};
use bulkhead_model::{Diagnostics, Str, Value};

use crate::support::{assert_contains, eval, load, location, only_error, project};

type Pairs<'a> = &'a [(&'a str, &'a str)];

/// Returns the values of the variables in `config`. An argument with `=` is a `-var`, and any other is a `-var-file`.
fn values(config: &str, files: Pairs, env: Pairs, args: &[&str]) -> Result<BTreeMap<Str, Value>, Diagnostics> {
    let arg =
        |arg: &&str| if arg.contains('=') { VariableArg::Var((*arg).into()) } else { VariableArg::File(arg.into()) };
    let module = load(config);
    let args: Vec<_> = args.iter().map(arg).collect();
    let env = env.iter().map(|(name, text)| (name.into(), text.into()));
    Inputs::gather(&module, project(files).path(), env, &args)?.values(&module)
}

#[test]
fn later_sources_override_earlier_ones() {
    let config = "variable \"a\" { default = \"default\" }";
    let env = [("TF_VAR_a", "env"), ("TF_VAR_undeclared", "x")];
    let files = [
        ("terraform.tfvars", "a = \"terraform.tfvars\""),
        ("terraform.tfvars.json", "\u{feff}{\"//\": \"note\", \"a\": \"terraform.tfvars.json\"}"),
        ("a.auto.tfvars.json", "{\"a\": \"a.auto.tfvars.json\"}"),
        ("b.auto.tfvars", "a = \"b.auto.tfvars\"\r\n"),
        ("other.tfvars", "a = \"other\""),
    ];
    let winner = |files, env, args| values(config, files, env, args).unwrap()["a"].clone();
    assert_eq!(winner(&files[4..], &[], &[]), "default".into());
    assert_eq!(winner(&[], &env, &[]), "env".into());
    for count in 1..=4 {
        assert_eq!(winner(&files[..count], &env, &[]), files[count - 1].0.into());
    }
    assert_eq!(winner(&files, &env, &["a=x=y", "other.tfvars"]), "other".into());
    assert_eq!(winner(&files, &env, &["other.tfvars", "a=x=y"]), "x=y".into());
}

#[test]
fn text_is_read_and_converted_as_the_type_says() {
    let cases = [
        ("", "[1]", "\"[1]\""),
        ("type = string", "\"a\"", "\"\\\"a\\\"\""),
        ("type = number", "1.50", "1.5"),
        ("type = bool", "true", "true"),
        ("type = any", "[1]", "[1]"),
        ("type = list", " [1,\n \"a\"]\n", "tolist([\"1\", \"a\"])"),
        ("type = set(number)", "[2, \"1\", 2]", "toset([1, 2])"),
        ("type = map(string)", "{\"a\": 1}", "tomap({ a = \"1\" })"),
        ("type = tuple([string, bool])", "[1, \"true\"]", "[\"1\", true]"),
        (
            "type = object({ a = optional(string), b = optional(number, 2) })",
            "{ b = null, c = 3 }",
            "{ a = tostring(null), b = 2 }",
        ),
        (
            "type = list(object({ a = optional(object({ b = optional(bool, true) }), {}) }))",
            "[{}]",
            "tolist([{ a = { b = true } }])",
        ),
        ("type = any\n default = 1", "null", "null"),
        ("type = any\n default = 1\n nullable = false", "null", "1"),
        ("type = list(number)\n sensitive = true", "[\"1\"]", "sensitive(tolist([1]))"),
    ];
    for (declaration, text, expected) in cases {
        let found = values(&format!("variable \"a\" {{\n{declaration}\n}}"), &[], &[], &[&format!("a={text}")]);
        assert_eq!(found.unwrap()["a"], eval(expected).unwrap(), "{declaration}");
    }
}

#[test]
fn a_bad_value_names_where_it_came_from() {
    let config = "variable \"size\" { type = list(number) }";
    let error = |files, env, args| only_error(values(config, files, env, args).unwrap_err());
    assert_contains(&error(&[], &[], &[]), "`var.size` has no value");
    assert_contains(&error(&[], &[("TF_VAR_size", "[1")], &[]), "from TF_VAR_size: syntax error");
    assert_contains(&error(&[], &[], &["size="]), "from `-var`: syntax error");
    assert_contains(&error(&[], &[], &["szie=1"]), "did you mean `size`?");
    assert_contains(&error(&[], &[], &["absent.tfvars"]), "cannot read absent.tfvars");
    assert_contains(&error(&[("a.json", "{\n,")], &[], &["a.json"]), "a.json:2: invalid JSON");
    assert_contains(&error(&[("a", "variable \"size\" {}")], &[], &["a"]), "cannot hold blocks");
    let wrong = error(&[("a", "\nsize = [true]")], &[], &["a"]);
    assert_contains(&wrong, "from a:2: `[0]`: number required");
    assert_eq!(location(&wrong), (2, "[true]"));
    assert!(values(config, &[], &[("TF_VAR_size", "[1")], &["size=[1]"]).is_ok());
}

#[test]
fn an_error_never_shows_a_sensitive_variables_value() {
    let config = "variable \"key\" {\n type = map(number)\n sensitive = true\n}";
    for text in ["{ canary = \"canary\" }", "\"canary", "canary", "canary()", "{}[\"canary\"]", "canary.canary"] {
        let assignment = format!("key={text}");
        let in_file = values(config, &[("terraform.tfvars", &assignment)], &[], &[]);
        for error in [in_file, values(config, &[], &[], &[&assignment])].map(|found| only_error(found.unwrap_err())) {
            assert!(!error.to_string().contains("canary"), "{error}");
            assert!(error.span.iter().all(|span| !span.source.text.contains("canary")), "{error}");
        }
    }
}

#[test]
fn missing_variables_can_be_asked_for() {
    let module = load("variable \"a\" { type = number }\nvariable \"b\" { default = null }");
    let mut inputs = Inputs::gather(&module, project(&[("terraform.tfvars", "c = 1")]).path(), [], &[]).unwrap();
    assert_contains(inputs.warnings(), "terraform.tfvars sets \"c\", which is not a declared variable");
    let [missing] = inputs.missing(&module)[..] else { panic!("one is missing") };
    assert_contains(&inputs.answer(missing, "many").unwrap_err(), "a number is required");
    assert_eq!(inputs.missing(&module).len(), 1);
    inputs.answer(missing, "3").unwrap();
    assert_eq!(inputs.values(&module).unwrap()["a"], 3.into());
}

#[test]
fn validations_report_their_message() {
    let module = load(
        r#"locals { most = 3 }
        variable "size" {
          validation {
            condition     = var.size <= local.most
            error_message = "${var.size} is too many."
          }
        }"#,
    );
    let variable = &module.variables["size"];
    let validate = |size: Value| {
        let scope = |name: &Reference| Ok(if matches!(name, Reference::Local(_)) { 3.into() } else { size.clone() });
        Evaluator::new(".").validate_variable(variable, &scope).map_err(only_error)
    };
    assert_eq!(
        variable.references().iter().map(|mention| mention.reference.to_string()).collect::<Vec<_>>(),
        ["local.most"]
    );
    assert_eq!(validate(3.into()), Ok(()));
    assert_eq!(validate(variable.unknown()), Ok(()));
    assert_contains(&validate(4.into()).unwrap_err(), "main.tf:4: invalid value for `var.size`\n4 is too many.");
    assert_contains(&validate(Value::from(4).into_sensitive()).unwrap_err(), "The error message is not shown");
}

#[test]
fn a_null_or_unknown_argument_may_lack_optional_attributes() {
    let variable = |ty: &str| load(&format!("variable \"a\" {{ type = {ty} }}")).variables["a"].clone();
    let with_optional = "object({ a = string, b = optional(list(string), []) })";
    let cases = [
        ("object({ a = number })", "_"),
        ("map(string)", "_"),
        ("set(object({ a = string }))", "list(_)"),
        ("tuple([object({ a = string })])", "set(_)"),
        ("object({ k = object({ a = string }) })", "map(_)"),
        ("map(tuple([object({ a = string })]))", "map(tuple([_]))"),
    ];
    for (given, wanted) in cases {
        let given = variable(given).unknown().ty();
        let wanted = variable(&wanted.replace('_', with_optional));
        for null_or_unknown in [Value::Unknown, Value::Null] {
            assert_eq!(
                wanted.accept(Some((&null_or_unknown(given.clone()), &wanted.span))),
                Ok(null_or_unknown(wanted.unknown().ty()))
            );
        }
    }
    let lacking = variable("object({ b = list(string) })").unknown();
    let wanted = variable(with_optional);
    assert_contains(&wanted.accept(Some((&lacking, &wanted.span))).unwrap_err(), "invalid value for `var.a`");
}
