//! Tests the layout of diffs, and that they show no secret and no control character.

use anstream::adapter::strip_str;
use bulkhead_model::Type;
use insta::assert_snapshot;
use serde_json::{Value as Json, json};

use super::*;

fn value(json: Json) -> Value {
    Value::from_untyped_json(&json).unwrap()
}

fn diff(before: &Value, after: &Value, replace: &[&str]) -> String {
    let replace: Vec<_> = replace.iter().map(|pointer| Path::from_pointer(pointer, after)).collect();
    strip_str(&object_change(Sign::Update, "thing", None, Some(before), Some(after), &replace)).to_string()
}

#[test]
fn nested_changes_are_shown_and_the_rest_is_hidden() {
    let before = value(json!({
        "id": "7", "size": 1, "gone": true, "unset": null, "shape": "flat",
        "tags": { "env": "test", "team": "core", "a b": "c" },
        "rules": [{ "port": 80, "open": true }],
        "zones": ["a", "b", "c", "d", "e", "f"],
    }));
    let after = value(json!({
        "id": "7", "size": 1, "gone": null, "unset": null, "shape": ["deep"],
        "tags": { "env": "prod", "team": "core", "new": "yes" },
        "rules": [{ "port": 443, "open": true }],
        "zones": ["a", "b", "c", "d", "x", "f"],
    }));
    assert_snapshot!(diff(&before, &after, &["/tags/env", "/rules/0/port"]), @r#"
    ~ thing {
        - gone  = true
          id    = "7"
        ~ rules = [ # forces replacement
            ~ {
                ~ port = 80 -> 443
                  # (1 unchanged attribute hidden)
              },
          ]
        - shape = "flat"
        + shape = [
            + "deep",
          ]
        ~ tags  = {
            - "a b" = "c"
            ~ env   = "test" -> "prod" # forces replacement
            + new   = "yes"
              # (1 unchanged attribute hidden)
          }
        ~ zones = [
              # (3 unchanged elements hidden)
              "d",
            - "e",
            + "x",
              "f",
          ]
          # (1 unchanged attribute hidden)
      }
    "#);
}

#[test]
fn text_is_compared_by_line_and_json_by_key() {
    let text = |seventh: &str, end: &str| format!("1\n2\n3\n4\n5\n6\n{seventh}\n8{end}");
    let before = value(json!({ "text": text("seven", "\n"), "json": r#"{"a":1,"b":[null],"c":0}"#, "spaced": "[1]" }));
    let after = value(json!({ "text": text("seven\r", ""), "json": r#"{"a":2,"b":[null]}"#, "spaced": "[ 1 ]" }));
    assert_snapshot!(diff(&before, &after, &["/json"]), @r#"
    ~ thing {
        ~ json   = jsonencode({ # forces replacement
            ~ a = 1 -> 2
            - c = 0
              # (1 unchanged key hidden)
          })
        ~ spaced = "[1]" -> "[ 1 ]"
        ~ text   = <<-EOT
              # (3 unchanged lines hidden)
              4
              5
              6
            - seven
            - 8
            + seven\r
            + 8 # (no newline)
          EOT
      }
    "#);
}

#[test]
fn unknown_values_and_sets() {
    let set = |items: [&str; 3]| Value::set(Type::String, items.map(Value::from));
    let before = Value::object([("id", "7".into()), ("list", value(json!([1, 2]))), ("set", set(["a", "b", "c"]))]);
    let after = Value::object([("id", Value::UNKNOWN), ("list", Value::UNKNOWN), ("set", set(["a", "b", "d"]))]);
    assert_snapshot!(diff(&before, &after, &[]), @r#"
    ~ thing {
        ~ id   = "7" -> (known after apply)
        ~ list = [...] -> (known after apply)
        ~ set  = [
              # (2 unchanged elements hidden)
            - "c",
            + "d",
          ]
      }
    "#);
}

#[test]
fn what_either_side_marks_is_hidden_on_both() {
    let unmarked =
        value(json!({ "a": "canary", "b": { "c": "canary\ncanary" }, "d": ["canary"], "e": r#"["canary"]"# }));
    let other =
        value(json!({ "a": "canary 2", "b": { "c": "canary\n2" }, "d": ["canary", 1], "e": r#"["canary",2]"# }));
    let paths = ["/a", "/b/c", "/d/0", "/e"].map(|pointer| Path::from_pointer(pointer, &unmarked));
    for marked in [other.with_sensitive_paths(&paths), other.clone().into_sensitive()] {
        for text in [diff(&unmarked, &marked, &[]), diff(&marked, &unmarked, &[]), object("thing", None, &marked)] {
            assert!(text.contains("(sensitive value)") && !text.contains("canary"), "{text}");
        }
    }
}

#[test]
fn no_text_can_steer_the_terminal() {
    let hostile = value(json!({ "\u{7}": "\u{7}", "lines": "\u{7}\n\u{9b}", "json": r#"{"\u0007":"\u202e"}"# }));
    let text = object("thing", None, &hostile)
        + &object_change(Sign::Update, "", None, Some(&value(json!({ "lines": "" }))), Some(&hostile), &[]);
    assert!(!text.contains(['\u{7}', '\u{9b}', '\u{202e}']), "{text:?}");
}

#[test]
fn nested_blocks_are_shown_as_blocks() {
    let rule = json!({ "attributes": { "port": { "type": "number" }, "note": { "type": "string" } } });
    let nested = |nesting| json!({ "nested": { "nesting": nesting, "is_block": true, "block": rule } });
    let attributes =
        json!({ "list": nested("list"), "map": nested("map"), "set": nested("set"), "one": nested("single") });
    let schema: Block = serde_json::from_str(&json!({ "attributes": attributes }).to_string()).unwrap();
    let before = json!({ "list": [{ "port": 1 }, { "port": 2 }], "map": {}, "set": [{ "port": 1 }, { "port": 2 }] });
    let after = json!({
        "list": [{ "port": 1 }, { "port": 3 }], "map": { "a": { "port": 1 } },
        "set": [{ "port": 2 }, { "port": 3 }], "one": { "note": "canary" },
    });
    let before = Value::from_json(&before, schema.ty()).unwrap();
    let after = Value::from_json(&after, schema.ty()).unwrap();
    let after = after.with_sensitive_paths(&[Path::from_pointer("/one/note", &after)]);
    let replace = [Path::from_pointer("/list/1/port", &after)];
    let text = object_change(Sign::Update, "thing", Some(&schema), Some(&before), Some(&after), &replace);
    assert_snapshot!(strip_str(&text), @r#"
    ~ thing {
        ~ list {
            ~ port = 2 -> 3 # forces replacement
          }
        + map "a" {
            + port = 1
          }
        + one {
            + note = (sensitive value)
          }
        - set {
            - port = 1
          }
        + set {
            + port = 3
          }
          # (2 unchanged blocks hidden)
      }
    "#);
}
