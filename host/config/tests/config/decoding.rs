//! Tests of decoding bodies against a schema.

use bulkhead_config::{Body, Evaluator, Module, NoScope, Reference};
use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostics, Path, Value};
use serde_json::json;

use crate::support::{assert_contains, load, location, only_error};

pub(crate) fn schema() -> Block {
    let inner =
        json!({ "attributes": { "port": { "type": "number", "presence": "required" }, "note": { "type": "string" } } });
    let nested = |nesting, is_block| json!({ "nested": { "nesting": nesting, "is_block": is_block, "block": inner } });
    let attributes = json!({
        "name": { "type": "string" },
        "tags": { "type": ["map", "string"] },
        "main": nested("single", true),
        "rule": nested("list", true),
        "peer": nested("set", true),
        "zone": nested("map", true),
        "routes": nested("list", false),
        "named": nested("map", false),
    });
    serde_json::from_str(&json!({ "attributes": attributes }).to_string()).expect("a valid schema")
}

fn body(text: &str) -> Body {
    load(&format!("resource \"a\" \"b\" {{\n{text}\n}}")).resources.into_values().next().expect("one resource").body
}

fn decode(text: &str) -> Result<Value, Diagnostics> {
    Evaluator::new(".").decode(&body(text), &schema(), &NoScope)
}

#[test]
fn a_body_becomes_an_object_of_the_schemas_type() {
    assert_eq!(decode(""), Ok(schema().empty()));
    let value = decode(
        r#"name = 1
        main { port = "80" }
        rule { port = 2 }
        rule { port = 1 }
        peer { port = 3 }
        peer { port = 3 }
        zone "eu" { port = 4 }
        routes = [{ port = sensitive(5) }, merge({ port = 6 }, { extra = true })]
        named  = { x = { port = 7, note = "n" } }"#,
    );
    let value = value.unwrap();
    let port = |port: u8| json!({ "port": port, "note": null });
    assert_eq!(&value.ty(), schema().ty());
    assert_eq!(value.sensitive_paths().iter().map(Path::to_string).collect::<Vec<_>>(), ["routes[0].port"]);
    let expected = json!({
        "name": "1", "tags": null, "main": port(80), "rule": [port(2), port(1)], "peer": [port(3)],
        "zone": { "eu": port(4) }, "routes": [port(5), port(6)], "named": { "x": { "port": 7, "note": "n" } },
    });
    assert_eq!(value.to_json(schema().ty()), expected);
}

#[test]
fn an_error_has_its_path_and_its_location() {
    let cases = [
        ("nmae = 1", "nmae", "nmae", "did you mean `name`?"),
        ("rules {}", "rules", "rules", "did you mean `rule`?"),
        ("rule = {}", "rule", "rule", "is a block, not an argument"),
        ("tags {}", "tags", "tags", "is an argument, not a block"),
        ("name = []", "name", "[]", "string required, but have tuple"),
        ("name = 1 + true", "name", "true", "must be a number"),
        ("tags = { a = \"x\", b = [1] }", "tags.b", "[1]", "string required"),
        ("rule {}\nrule { port = \"x\" }", "rule[1].port", "\"x\"", "a number is required"),
        ("main {}\nmain {}", "main", "main", "only one `main` block"),
        ("zone {}", "zone", "zone", "takes one label"),
        ("zone \"a\" {}\nzone a {}", "zone", "zone a", "two `zone` blocks"),
        ("routes = [{ port = 1, noet = 2 }]", "routes[0].noet", "noet", "did you mean `note`?"),
        ("routes = [1]", "routes[0]", "1", "object required"),
    ];
    for (text, path, offending_text, message) in cases {
        let error = only_error(decode(text).expect_err(text));
        assert_contains(&error, message);
        assert_eq!(error.path.as_ref().unwrap().to_string(), path);
        assert_eq!(location(&error).1, offending_text);
    }
    assert_eq!(decode("a = 1\nb {}\nname = []").unwrap_err().len(), 3);
}

#[test]
fn a_path_leads_to_the_nearest_thing_written() {
    let text = "rule { port = 1 }\nrule {}\nzone \"eu\" {}\nroutes = [\n{ port = 1 },\n{},\n]";
    let body = body(text);
    let errors = schema().validate(&decode(text).unwrap());
    let lines =
        errors.iter().filter_map(|error| error.path.as_ref()).map(|path| (path.to_string(), body.span_of(path).line()));
    let expected = [("routes[1].port", 7), ("rule[1].port", 3), ("zone[\"eu\"].port", 4)];
    assert_eq!(lines.collect::<Vec<_>>(), expected.map(|(path, line)| (path.to_owned(), line)));
    assert_eq!(body.span_of(&Path::attribute("name")), body.span());
}

#[test]
fn dynamic_blocks_keep_their_order_among_the_others() {
    let dynamic = r#"
        rule { port = 1 }
        dynamic "rule" {
          for_each = { b = 3, a = 2 }
          content {
            port = rule.value
            note = [for rule in [rule.key] : upper(rule)][0]
          }
        }
        rule { port = 4 }
        dynamic "zone" {
          for_each = toset(["eu"])
          iterator = each
          labels   = [each.key]
          content { port = length(each.value) }
        }
        dynamic "main" {
          for_each = []
          content { port = 5 }
        }"#;
    let plain = "rule { port = 1 }\nrule {\nport = 2\nnote = \"A\"\n}\nrule {\nport = 3\nnote = \"B\"\n}\n\
                 rule { port = 4 }\nzone \"eu\" { port = 2 }";
    assert_eq!(decode(dynamic).unwrap(), decode(plain).unwrap());

    let json = r#"{ "resource": { "a": { "b": {
        "rule": { "port": 1, "//": "first" },
        "dynamic": [
          { "rule": { "for_each": { "b": 3, "a": 2 }, "content": { "port": "${rule.value}", "note": "${upper(rule.key)}" } } },
          { "zone": { "for_each": ["eu"], "iterator": "it", "labels": ["${it.value}"], "content": { "port": 2 } } }
        ],
        "rule": [{ "port": 4 }],
        "main": null
    } } } }"#;
    assert_eq!(decode_file("main.tf.json", json, &schema()).unwrap(), decode(plain).unwrap());
}

fn decode_file(name: &str, text: &str, schema: &Block) -> Result<Value, Diagnostics> {
    let body = Module::parse(name, text)?.resources.into_values().next().expect("one resource").body;
    Evaluator::new(".").decode(&body, schema, &|_: &Reference| Ok(Value::UNKNOWN))
}

#[test]
fn an_inner_dynamic_block_sees_the_iterators_around_it() {
    let list = |block| json!({ "nested": { "nesting": "list", "is_block": true, "block": { "attributes": block } } });
    let attributes =
        json!({ "a": list(json!({ "b": list(json!({ "c": list(json!({ "n": { "type": "string" } })) })) })) });
    let schema: Block = serde_json::from_str(&json!({ "attributes": attributes }).to_string()).unwrap();
    let native = r#"resource "a" "b" {
          dynamic "a" {
            for_each = [["x", "y"]]
            content {
              b {
                dynamic "c" {
                  for_each = a.value
                  content { n = "${a.key}${c.value}" }
                }
              }
            }
          }
        }"#;
    let json = r#"{ "resource": { "a": { "b": { "dynamic": { "a": { "for_each": [["x", "y"]], "content": {
        "b": { "dynamic": { "c": { "for_each": "${a.value}", "content": { "n": "${a.key}${c.value}" } } } }
    } } } } } } }"#;
    for (name, text) in [("main.tf", native), ("main.tf.json", json)] {
        let value = decode_file(name, text, &schema).unwrap().to_json(schema.ty());
        assert_eq!(value, json!({ "a": [{ "b": [{ "c": [{ "n": "0x" }, { "n": "0y" }] }] }] }));
    }
}

#[test]
fn dynamic_blocks_are_as_unknown_and_sensitive_as_their_collection() {
    let rules = |for_each: &str, content: &str| {
        let dynamic = format!("dynamic \"rule\" {{\nfor_each = {for_each}\ncontent {{ {content} }}\n}}");
        decode_file("main.tf", &format!("resource \"a\" \"b\" {{\nrule {{}}\n{dynamic}\n}}"), &schema())
    };
    let unknown = rules("a.b.list", "port = rule.value.port").unwrap();
    assert_eq!(unknown.field("rule"), &Value::Unknown(schema().attributes()["rule"].ty.clone()));
    assert_contains(&rules("a.b.list", "prot = 1").unwrap_err(), "did you mean `port`?");
    assert_eq!(rules("[a.b.port]", "port = rule.value").unwrap().field("rule").elements().unwrap().len(), 2);

    let sensitive_paths = |value: Value| value.sensitive_paths().iter().map(Path::to_string).collect::<Vec<_>>();
    assert_eq!(sensitive_paths(rules("sensitive([1])", "port = 2").unwrap()), ["rule[1]"]);
    assert_eq!(sensitive_paths(rules("[sensitive(1)]", "port = rule.value").unwrap()), ["rule[1].port"]);
    let error = rules("sensitive([\"hunter2\"])", "port = { a = 1 }[rule.value]").unwrap_err();
    assert!(!error.to_string().contains("hunter2"), "{error}");
}

#[test]
fn a_mistake_in_a_dynamic_block_is_reported_once() {
    let cases = [
        ("rule", "content {}", "`for_each` is required"),
        ("rule", "for_each = [1]", "one `content` block"),
        ("rule", "for_each = [1]\nport = 1\ncontent {}", "it belongs in `content"),
        ("rule", "for_each = null\ncontent {}", "it is null"),
        ("rule", "for_each = 2\ncontent {}", "a collection is required, but have number"),
        ("rule", "for_each = [1, 2]\ncontent { port = \"x\" }", "a number is required"),
        ("rule", "for_each = [1]\nlabels = [\"a\"]\ncontent {}", "takes no labels"),
        ("zone", "for_each = [1]\ncontent {}", "takes one label"),
        ("zone", "for_each = [1, 2]\nlabels = [\"a\"]\ncontent {}", "two `zone` blocks"),
        ("zone", "for_each = sensitive([1])\nlabels = [zone.value]\ncontent {}", "a label cannot be sensitive"),
        ("main", "for_each = [1, 2]\ncontent {}", "only one `main` block"),
        ("tags", "for_each = []\ncontent {}", "is an argument, not a block"),
        ("rules", "for_each = []\ncontent {}", "did you mean `rule`?"),
    ];
    for (name, inside, message) in cases {
        assert_contains(
            &only_error(decode(&format!("dynamic \"{name}\" {{\n{inside}\n}}")).expect_err(inside)),
            message,
        );
    }
}
