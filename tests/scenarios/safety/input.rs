//! Input means what it says.

use super::*;

/// What `expression` gives in a project whose file `input` has this `content`.
fn evaluate(expression: &str, content: &str) -> Finished {
    project(&format!("output \"it\" {{ value = jsonencode({expression}) }}\n")).write("input", content).run(APPLY)
}

#[test]
fn a_byte_order_mark_and_line_endings_do_not_change_a_file() {
    for (function, clean) in [("csvdecode", "name\nAda\n"), ("jsondecode", "[{\"name\":\n\"Ada\"}]\n")] {
        let as_saved = [format!("\u{feff}{clean}"), clean.replace('\n', "\r\n"), clean.replace('\n', "\r")];
        for content in as_saved {
            evaluate(&format!("{function}(file(\"input\"))[0].name"), &content).exits(0).prints(r#"\"Ada\""#);
        }
    }
}

#[test]
fn yaml_keys_that_collide_are_an_error() {
    let decode = |content| evaluate("length(yamldecode(file(\"input\")))", content);
    for content in ["no: Norway\noff: Offenbach\n", "a: 1\na: 2\n"] {
        decode(content).exits(1).reports("two keys of one mapping are the same");
    }
    decode("\"no\": Norway\n\"off\": Offenbach\n").exits(0).prints("it = \"2\"");
}

#[test]
fn surplus_slashes_in_a_path_name_the_same_collection() {
    let (project, server) = rest_project(&UNNAMED.replace("/things", "//things/"));
    converge(&project, "1 added");
    converge(project.write("main.tf", UNNAMED), "0 added");
    project.run(DESTROY).exits(0);
    assert!(ids(&server).is_empty());
}

#[test]
fn a_misspelt_trigger_is_an_error() {
    let main = |trigger: &str| {
        let lifecycle = format!("lifecycle {{ replace_triggered_by = [terraform_data.source{trigger}] }}");
        format!(
            "resource \"terraform_data\" \"source\" {{ count = 1 }}\nresource \"terraform_data\" \"it\" {{\n{lifecycle}\n}}\n"
        )
    };
    let project = applied(&main("[0].output"));
    project.write("main.tf", main("[0].outptu")).run(PLAN).exits(1).reports("outptu");
    project.write("main.tf", main("[1]")).run(PLAN).exits(1).reports("terraform_data.source[1], which does not exist");
}

#[test]
fn a_bundled_provider_does_not_stand_in_for_one_from_another_namespace() {
    let project = project(ONE_FILE);
    let with_source = |source: &str| {
        let requirement =
            format!("terraform {{\n  required_providers {{\n    local = {{ source = \"{source}\" }}\n  }}\n}}\n");
        project.write("versions.tf", requirement).run("plan")
    };
    for source in ["acme/local", "registry.acme.example/hashicorp/local"] {
        with_source(source).exits(1).reports("is not the provider that the bundled `local` stands in for");
    }
    for source in ["hashicorp/local", "registry.opentofu.org/HashiCorp/local", "bulkhead.local/wasm/local"] {
        with_source(source).exits(0);
    }
}
