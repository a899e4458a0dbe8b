//! Tests of which files make up a module, and of how override files change the others.

use bulkhead_config::{Evaluator, Module, NoScope};
use bulkhead_model::Value;
use serde_json::json;

use crate::decoding::schema;
use crate::support::{assert_contains, location, only_error, project};

const BASE: &str = r#"
terraform {
  cloud {}
  required_providers {
    a = { source = "x/a", version = "1" }
    b = { source = "x/b" }
  }
}
provider "a" { alias = "west" }
variable "v" {
  default     = 1
  description = "kept"
}
locals {
  kept    = 1
  changed = 1
}
resource "a" "b" {
  name = "base"
  tags = { a = "base" }
  main { port = 1 }
  rule { port = 1 }
  rule { port = 2 }
  dynamic "peer" {
    for_each = [1]
    content { port = 1 }
  }
  lifecycle {
    prevent_destroy = true
    ignore_changes  = [name]
  }
}
"#;

#[test]
fn a_tofu_file_replaces_the_tf_file_of_the_same_name() {
    let files = [
        ("a.tf", "!"),
        ("a.tofu", ""),
        ("a.tf.json", "{}"),
        ("b.tf", ""),
        ("b.tf.json", "!"),
        ("b.tofu.json", "{}"),
        ("override.tf", "!"),
        ("override.tofu", ""),
    ];
    let ignored = [(".#a.tf", "!"), ("a.tf~", "!"), ("sub.tf/c.tf", "!"), ("c.json", "!")];
    let module = Module::load(project(&[&files[..], &ignored].concat()).path()).unwrap();
    assert_eq!(module.files, ["a.tf.json", "a.tofu", "b.tf", "b.tofu.json", "override.tofu"]);
}

#[test]
fn overrides_merge_in_the_order_of_their_names() {
    let first = r#"
        terraform {
          backend "local" {}
          required_providers { a = { source = "y/a" } }
        }
        provider "b" {}
        variable "v" { type = string }
        locals { changed = 2 }
        resource "a" "b" {
          name = "first"
          tags = { b = "first" }
          dynamic "rule" {
            for_each = [3]
            content { port = rule.value }
          }
          lifecycle {
            create_before_destroy = true
            ignore_changes        = []
          }
        }"#;
    let second = r#"{ "resource": { "a": { "b": { "name": "second", "peer": { "port": 4 } } } } }"#;
    let dir = project(&[("a_override.tf", first), ("override.tf.json", second), ("z.tf", BASE)]);
    let module = Module::load(dir.path()).unwrap();
    let evaluator = Evaluator::new(".");

    assert_eq!(&*module.backend.unwrap().kind, "local");
    let providers: Vec<_> =
        module.required_providers.values().map(|entry| (&*entry.source.namespace, &entry.version)).collect();
    assert_eq!(providers, [("y", &None), ("x", &None)]);
    assert_eq!(module.providers.len(), 2);
    assert_eq!(module.variables["v"].default, Some(Value::from("1")));
    assert_eq!(module.variables["v"].description.as_deref(), Some("kept"));
    let locals = ["kept", "changed"].map(|name| evaluator.evaluate(&module.locals[name].value, &NoScope).unwrap());
    assert_eq!(locals, [1.into(), 2.into()]);

    let resource = module.resources.values().next().unwrap();
    let lifecycle = &resource.lifecycle;
    assert!(lifecycle.prevent_destroy && lifecycle.create_before_destroy && lifecycle.ignore_changes.len() == 1);
    let value = evaluator.decode(&resource.body, &schema(), &NoScope).unwrap().to_json(schema().ty());
    let port = |port: u8| json!({ "port": port, "note": null });
    let merged = ["name", "tags", "main", "rule", "peer"].map(|name| value[name].clone());
    assert_eq!(merged, [json!("second"), json!({ "b": "first" }), port(1), json!([port(3)]), json!([port(4)])]);
}

#[test]
fn what_cannot_be_overridden_is_refused() {
    let cases = [
        ("\nresource \"a\" \"c\" {}", "there is no resource `a.c` to override"),
        ("\ndata \"a\" \"b\" {}", "there is no data `a.b` to override"),
        ("\nprovider \"a\" { alias = \"east\" }", "there is no provider `a.east` to override"),
        ("locals {\n other = 1\n}", "there is no `local.other` to override"),
        ("resource \"a\" \"b\" {\n depends_on = [var.v]\n}", "`depends_on` is not allowed in an override file"),
        ("variable \"v\" {\n validation {}\n}", "a `validation` block is not allowed in an override file"),
        ("\ncheck \"c\" {}", "the `check` block is not supported"),
        ("\nmoved {}", "a `moved` block is not allowed in an override file"),
        ("variable \"v\" {\n defualt = 1\n}", "did you mean `default`?"),
    ];
    for (text, message) in cases {
        let dir = project(&[("main.tf", &BASE.replace("cloud {}", "")), ("override.tf", text)]);
        let error = only_error(Module::load(dir.path()).expect_err(text));
        assert_contains(&error, message);
        assert!(error.to_string().starts_with("override.tf:") && location(&error).0 == 2, "{error}");
    }
}
