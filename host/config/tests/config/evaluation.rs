//! Tests of evaluation errors, of keeping secrets out of them, and of expanding `count` and `for_each`.

use bulkhead_config::{Evaluator, Expansion, NoScope, Reference};
use bulkhead_model::{Diagnostic, InstanceKey, Type, Value};

use crate::support::{assert_contains, eval, load, location};

#[test]
fn an_error_points_at_the_part_at_fault() {
    let cases = [
        ("1 + true", "true", "must be a number, but is a bool"),
        ("1 / (1 - 1)", "1 / (1 - 1)", "cannot divide by zero"),
        ("\"a${[1]}\"", "[1]", "must be a string, but is a tuple"),
        ("[1, 2][5]", "5", "index 5 is out of range: the length is 2"),
        ("{ name = 1 }.nmae", ".nmae", "did you mean `name`?"),
        ("[{ id = 1 }].id", ".id", "`[*].id`"),
        ("{ a = { id = 1 } }.id", ".id", "pick an entry first"),
        ("true ? 1 : []", "true ? 1 : []", "no type in common"),
        ("{ for x in [1, 1] : \"k\" => x }", "\"k\"", "the same key, \"k\""),
        ("substr(\"a\", [], 1)", "[]", "`substr`: number required, but have tuple"),
        ("upper()", "upper()", "it takes 1 argument, but has 0"),
        ("tonumber(\"ten\")", "\"ten\"", "a number is required: \"ten\""),
        ("try({}.a, [][0])", "try({}.a, [][0])", "no attribute `a`\nindex 0"),
    ];
    for (expr, offending_text, message) in cases {
        let error = eval(expr).unwrap_err();
        assert_contains(&error, message);
        assert_eq!(location(&error).1, offending_text, "{error}");
    }
}

#[test]
fn no_error_quotes_a_sensitive_value() {
    let failing = [
        "S + 1",
        "{}[S]",
        "[][length(S) * 1111]",
        "{ (S) = 1 }.canarx",
        "{ (S) = 1 }[\"canarx\"]",
        "[{ (S) = 1 }][*].canarx",
        "{ for x in [S, S] : x => 1 }",
        "{ for x in split(\",\", \"${S},${S}\") : x => 1 }",
        "[for x in split(\",\", S) : {}[x]]",
        "[for x in split(\",\", S) : tonumber(x)]",
        "[for x in split(\",\", S) : templatefile(x, {})]",
        "tonumber(S)",
        "tonumber(split(\",\", S)...)",
        "parseint(S, 2)",
        "lookup({}, S)",
        "index([], [S])",
        "transpose({ (S) = 1 })",
        "regex(\"(${S}\", \"\")",
        "format(\"%${S}\")",
        "jsondecode(S)",
        "file(S)",
        "templatefile(S, {})",
        "try(tobool(S))",
    ];
    for expr in failing {
        let error = eval(&expr.replace('S', "sensitive(\"canary\")")).expect_err(expr).to_string();
        assert!(!error.contains("canary") && !error.contains("6666"), "{expr}: {error}");
    }
}

#[test]
fn an_uncreated_resource_stays_unknown_and_sensitive() {
    let module = load(
        r#"
        resource "vault_key" "a" {}
        output "plain" { value = upper("id-${vault_key.a.id}") == "X" ? "yes" : "no" }
        output "leaky" { value = [upper("key-${vault_key.a.key}") == "X" ? "yes" : "no"] }
        output "declared_sensitive" {
          value     = upper("key-${vault_key.a.key}") == "X" ? "yes" : "no"
          sensitive = true
        }
        "#,
    );
    let unknown = Value::Unknown(Type::String);
    let scope = |_: &Reference| Ok(Value::object([("id", unknown.clone()), ("key", unknown.clone().into_sensitive())]));
    let output = |name: &str| Evaluator::new(".").output(&module.outputs[name], &scope);
    assert_eq!(output("plain"), Ok(unknown.clone()));
    assert_eq!(output("declared_sensitive"), Ok(unknown.clone().into_sensitive()));
    assert_contains(&output("leaky").unwrap_err(), "add `sensitive = true`");
}

#[test]
fn try_does_not_hide_a_scopes_error() {
    let module = load("locals {\n a = 1\n b = try(local.a, 2)\n}");
    let error = Evaluator::new(".").evaluate(&module.locals["b"].value, &NoScope).unwrap_err();
    assert_eq!(location(&error), (3, "local.a"));
}

fn expand(argument: &str) -> Result<Expansion, Diagnostic> {
    let module = load(&format!("variable \"later\" {{}}\nresource \"a\" \"b\" {{ {argument} }}"));
    let repetition = &module.resources.values().next().expect("one resource").repetition;
    Evaluator::new(".").expand(repetition, &|_: &Reference| Ok(Value::UNKNOWN))
}

#[test]
fn count_and_for_each_give_keys() {
    let key = |name: &str| InstanceKey::Key(name.into());
    assert_eq!(expand("").unwrap().keys(), [InstanceKey::Single]);
    assert_eq!(expand("count = \"2\"").unwrap().keys(), [InstanceKey::Index(0), InstanceKey::Index(1)]);
    assert_eq!(expand("count = 1000000"), Ok(Expansion::Count(1_000_000)));
    assert_eq!(expand("for_each = toset([])").unwrap().keys(), []);
    assert_eq!(expand("for_each = toset([\"b\", \"a\"])").unwrap().keys(), [key("a"), key("b")]);
    let map = expand("for_each = { a = var.later, b = sensitive(1) }").unwrap();
    assert_eq!(map.each_value(&key("a")), Some(&Value::UNKNOWN));
    assert_eq!(map.each_value(&key("b")), Some(&Value::from(1).into_sensitive()));
    for argument in ["count = var.later", "for_each = var.later", "for_each = toset([var.later])"] {
        let Ok(Expansion::Unknown(error)) = expand(argument) else { panic!("{argument} is known") };
        assert_contains(&error, "main.tf:2: ");
    }
}

#[test]
fn count_and_for_each_refuse_what_gives_no_keys() {
    let cases = [
        ("count = null", "it is null"),
        ("count = -1", "zero or more"),
        ("count = 1.5", "whole number"),
        ("count = true", "number required"),
        ("count = 1000001", "limit of 1000000 instances"),
        ("count = 1e30", "limit of 1000000 instances"),
        ("for_each = null", "it is null"),
        ("for_each = [\"a\"]", "toset"),
        ("for_each = toset([1])", "but have set of number"),
        ("for_each = toset([\"a\", null])", "holds null"),
        ("for_each = toset([sensitive(\"a\")])", "it is sensitive"),
    ];
    for (argument, message) in cases {
        let error = expand(argument).unwrap_err();
        assert_contains(&error, message);
        assert_eq!(Some(location(&error).1), argument.split(" = ").nth(1));
    }
}
