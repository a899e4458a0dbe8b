//! Tests of what a module's blocks declare, and of the blocks that are refused.

use bulkhead_config::{Evaluator, Module, NoScope, ReferenceUse, Repetition};

use crate::support::{assert_contains, load, load_error, location, only_error, project};

/// Returns the text at each mention's span, and checks that it spells the mention's reference.
fn source_texts(mentions: Vec<ReferenceUse<'_>>) -> Vec<String> {
    let mut texts = Vec::new();
    for mention in mentions {
        let text = &mention.span.source.text[mention.span.range.clone()];
        assert_eq!(mention.reference.to_string(), text);
        texts.push(text.to_owned());
    }
    texts
}

#[test]
fn a_module_declares_its_blocks() {
    let module = load(
        r#"
        terraform {
          required_version = ">= 1.5"
          required_providers {
            files = { source = "Example.com/acme/local", version = "~> 2.0" }
            old   = "1.0"
          }
          backend "local" { path = "other.tfstate" }
        }
        provider "local" { alias = "west" }
        variable "names" {}
        locals { size = 2 }
        data "local_file" "in" { provider = files }
        resource "local_file" "out" {
          provider   = local.west
          for_each   = var.names
          depends_on = [data.local_file.in]
          content    = [for local in [each.key] : local.size]
          nested { path = "${path.module}/${local.size}" }
        }
        output "all" {
          value      = local_file.out["a"].id
          sensitive  = true
          depends_on = [local_file.out["a"]]
        }
        "#,
    );
    let [input, output] = module.resources.values().collect::<Vec<_>>()[..] else { panic!("two resources") };
    assert_eq!([input.provider.to_string(), output.provider.to_string()], ["files", "local.west"]);
    assert!(matches!(output.repetition, Repetition::ForEach(_)));
    assert_eq!(
        source_texts(output.references()),
        ["var.names", "data.local_file.in", "each.key", "path.module", "local.size"]
    );
    assert_eq!(source_texts(module.outputs["all"].references()), ["local_file.out", "local_file.out"]);
    assert!(module.outputs["all"].sensitive);
    assert_eq!(module.required_providers["old"].version.as_deref(), Some("1.0"));
    assert_eq!(Evaluator::new(".").evaluate(&module.locals["size"].value, &NoScope), Ok(2.into()));

    let named = module.provider_source("files");
    let implied = module.provider_source("local");
    assert_eq!(implied.to_string(), "registry.opentofu.org/hashicorp/local");
    assert!(
        implied.matches("registry.terraform.io/hashicorp/local") && !implied.matches("example.com/hashicorp/local")
    );
    assert!(named.matches("example.com/acme/local") && !named.matches("registry.terraform.io/acme/local"));
    assert_eq!(&*module.backend.unwrap().kind, "local");
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let cases = [
        ("\ncheck \"c\" {}", "the `check` block"),
        ("\nephemeral \"a\" \"b\" {}", "the `ephemeral` block"),
        ("\naction \"a\" \"b\" {}", "the `action` block"),
        ("terraform {\n cloud {}\n}", "the `cloud` block"),
        ("terraform {\n encryption {}\n}", "the `encryption` block"),
        ("terraform {\n backend \"local\" { path = var.a }\n}", "a reference in a `backend` block"),
        ("provider \"a\" {\n for_each = {}\n}", "the `for_each` argument"),
        ("resource \"a\" \"b\" {\n lifecycle { enabled = true }\n}", "the `enabled` argument"),
        ("resource \"a\" \"b\" {\n provisioner \"file\" {}\n}", "the `provisioner` block"),
        ("resource \"a\" \"b\" {\n connection {}\n}", "the `connection` block"),
        ("removed {\n provisioner \"file\" {}\n from = a.b\n}", "the `provisioner` block"),
        ("\nmoved {\n from = a.b\n to = c.b\n}", "a move to another resource type"),
        ("module \"m\" {\n source = var.a\n}", "a reference in a module's `source` or `version`"),
        ("variable \"a\" {\n ephemeral = true\n}", "the `ephemeral` argument"),
        ("output \"a\" {\n ephemeral = true\n value = 1\n}", "the `ephemeral` argument"),
    ];
    for (text, feature) in cases {
        let error = load_error(text);
        assert_eq!(error.summary, format!("{feature} is not supported"));
        assert_eq!(location(&error).0, 2);
        assert_contains(&error, "bulkhead mirror");
    }
    let error = load_error("locals {\n a = try(provider::aws::arn_parse(\"\"), 1)\n}");
    assert_contains(&error, "main.tf:2: the function `provider::aws::arn_parse` is not supported");
}

#[test]
fn forms_from_old_versions_still_work() {
    let module = load("provider \"a\" { version = \"~> 1\" }\nresource \"a\" \"b\" { depends_on = [\"a.b[0]\"] }");
    assert_eq!(module.resources.values().next().unwrap().references()[0].reference.to_string(), "a.b");
}

#[test]
fn a_second_declaration_names_the_first() {
    let blocks = [
        "resource \"a\" \"b\" {}",
        "data \"a\" \"b\" {}",
        "variable \"a\" {}",
        "output \"a\" { value = 1 }",
        "locals { a = 1 }",
        "provider \"a\" { alias = \"b\" }",
        "terraform {\n backend \"local\" {}\n}",
        "terraform {\n required_providers { a = {} }\n}",
    ];
    for block in blocks {
        let error = only_error(Module::load(project(&[("a.tf", block), ("b.tf", block)]).path()).unwrap_err());
        assert!(error.to_string().starts_with("b.tf:"), "{error}");
        assert_contains(&error, "is declared twice\nhint: the first is at a.tf:");
    }
}

#[test]
fn a_mistake_in_a_declaration_is_explained() {
    let cases = [
        ("resorce \"a\" \"b\" {}", "resorce \"a\" \"b\"", "did you mean `resource`?"),
        ("a = 1", "a", "there is no argument `a` at the top level"),
        ("locals = {}", "locals", "it is a block"),
        ("resource \"a\" {}", "resource \"a\"", "takes two labels"),
        ("resource \"a\" \"b c\" {}", "resource \"a\" \"b c\"", "\"b c\" is not a valid name"),
        ("resource \"a\" \"\" {}", "resource \"a\" \"\"", "\"\" is not a valid name"),
        ("resource \"a\" \"b\" {\n count = 1\n for_each = {}\n}", "{}", "cannot both be set"),
        ("resource \"a\" \"b\" { depends_on = [a.b.id] }", "a.b.id", "references to whole objects"),
        ("resource \"a\" \"b\" { count = count.index }", "count.index", "only in the body of a block with `count`"),
        ("resource \"a\" \"b\" { c = each.key }", "each.key", "with `for_each`"),
        ("output \"a\" {}", "output \"a\"", "`value` is required"),
        ("variable \"a\" { defualt = 1 }", "defualt", "did you mean `default`?"),
        ("variable \"a\" { default = var.b }", "var.b", "must be a constant"),
        ("variable \"a\" { default = upper(\"b\") }", "upper", "functions cannot be called here"),
        ("variable \"a\" { type = \"string\" }", "\"string\"", "without quotes"),
        ("variable \"count\" {}", "variable \"count\"", "reserved"),
        ("resource \"module\" \"a\" {}", "resource \"module\" \"a\"", "cannot be a resource type"),
        ("locals { name = false ? local.nmae : 1 }", "local.nmae", "did you mean `name`?"),
        ("data \"a\" \"b\" { c = a.b.id }", "a.b", "did you mean `data.a.b`?"),
        ("locals { a = can(lenght([])) }", "lenght", "did you mean `length`?"),
        ("locals { a = hello }", "hello", "put text in double quotes"),
        ("locals { a = module.b.c }", "module.b", "`module.b` is not declared"),
        ("resource \"a\" \"b\" {\n dynamic \"c\" { for_each = c.value }\n}", "c.value", "is not declared"),
        ("resource \"a\" \"b\" {\n dynamic \"c\" { iterator = \"d\" }\n}", "\"d\"", "a single name"),
        ("terraform {\n required_providers { a = { source = \"a//b\" } }\n}", "\"a//b\"", "source address"),
    ];
    for (text, offending_text, message) in cases {
        let error = load_error(text);
        assert_contains(&error, message);
        assert_eq!(location(&error).1, offending_text, "{error}");
    }
}
