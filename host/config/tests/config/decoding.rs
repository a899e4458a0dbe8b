//! Bodies, decoded against a schema.

use bulkhead_config::{Body, Evaluator, NoScope};
use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostics, Path, Value};
use serde_json::json;

use crate::support::{assert_says, load, only, place};

fn schema() -> Block {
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
    let (value, port) = (value.unwrap(), |port: u8| json!({ "port": port, "note": null }));
    assert_eq!(&value.ty(), schema().ty());
    assert_eq!(value.sensitive_paths().iter().map(Path::to_string).collect::<Vec<_>>(), ["routes[0].port"]);
    let expected = json!({
        "name": "1", "tags": null, "main": port(80), "rule": [port(2), port(1)], "peer": [port(3)],
        "zone": { "eu": port(4) }, "routes": [port(5), port(6)], "named": { "x": { "port": 7, "note": "n" } },
    });
    assert_eq!(value.to_json(schema().ty()), expected);
}

#[test]
fn a_mistake_has_its_path_and_its_place() {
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
    for (text, path, culprit, words) in cases {
        let error = only(decode(text).expect_err(text));
        assert_says(&error, words);
        assert_eq!((error.path.as_ref().unwrap().to_string().as_str(), place(&error).1), (path, culprit));
    }
    assert_eq!(decode("a = 1\nb {}\nname = []").unwrap_err().len(), 3);
}

#[test]
fn a_path_leads_to_the_nearest_thing_written() {
    let text = "rule { port = 1 }\nrule {}\nzone \"eu\" {}\nroutes = [\n{ port = 1 },\n{},\n]";
    let (body, missing) = (body(text), schema().validate(&decode(text).unwrap()));
    let lines = missing
        .iter()
        .filter_map(|error| error.path.as_ref())
        .map(|path| (path.to_string(), body.span_of(path).line()));
    let expected = [("routes[1].port", 7), ("rule[1].port", 3), ("zone[\"eu\"].port", 4)];
    assert_eq!(lines.collect::<Vec<_>>(), expected.map(|(path, line)| (path.to_owned(), line)));
    assert_eq!(body.span_of(&Path::attribute("name")), body.span());
}
