//! Tables of expressions, evaluated here and by real OpenTofu.

use std::path::Path;
use std::process::Command;

use bulkhead_config::{Evaluator, Reference};
use bulkhead_model::{Type, Value};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use crate::support::{eval_with, load, project, write};

fn rows(table: &str) -> Vec<String> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned).collect()
}

fn fixture() -> TempDir {
    let template = "Hi ${name}\n%{ for item in items ~}\n  - \"${upper(item)}\" \\n\n%{ endfor ~}\n$${done}";
    let dir = project(
        &[
            ("hello.txt", "\u{feff}he\u{301}llo\r\n"),
            ("list.tftpl", template),
            ("value.tftpl", "${value}"),
            ("dir/tofurc", ""),
        ][..],
    );
    write(dir.path(), "binary", [0xff, 0, 0xfe]);
    dir
}

fn tofu(dir: &Path, args: &[&str]) -> Vec<u8> {
    let binary = std::env::var_os("BULKHEAD_TEST_TOFU").expect("BULKHEAD_TEST_TOFU must be set, as tests/run does");
    let mut command = Command::new(binary);
    command.current_dir(dir).env("CHECKPOINT_DISABLE", "1").env("TF_CLI_CONFIG_FILE", dir.join("dir/tofurc"));
    let output = command.args(args).arg("-no-color").output().expect("OpenTofu starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn assert_agree(rows: &[String], compare: impl Fn(usize, &str) -> Option<String>) {
    let differences = rows.iter().enumerate().filter_map(|(n, row)| Some(format!("{row}\n{}", compare(n, row)?)));
    let differences: Vec<String> = differences.collect();
    assert!(differences.is_empty(), "{} of {} differ:\n{}", differences.len(), rows.len(), differences.join("\n"));
}

#[test]
fn values_types_and_errors_are_opentofus() {
    let mut rows = rows(include_str!("tables/values.txt"));
    for layout in include_str!("tables/layouts.txt").trim_end().split("\n---\n") {
        rows.extend([format!("{layout}\n"), format!("{layout}\n").replace('\n', "\r\n")]);
    }
    let dir = fixture();
    let outputs =
        rows.iter().enumerate().map(|(n, row)| format!("output \"e{n}\" {{\n value = try([{row}], \"error\")\n}}\n"));
    write(dir.path(), "main.tf", outputs.collect::<String>());
    tofu(dir.path(), &["apply", "-auto-approve"]);
    let state: Json = serde_json::from_slice(&std::fs::read(dir.path().join("terraform.tfstate")).unwrap()).unwrap();

    let evaluator = Evaluator::new(dir.path());
    assert_agree(&rows, |n, row| {
        let output = &state["outputs"][format!("e{n}")];
        let ty: Type = serde_json::from_value(output["type"].clone()).unwrap();
        let theirs = Value::from_json(&output["value"], &ty).unwrap();
        match (eval_with(&evaluator, &format!("[{row}]")), theirs.as_str()) {
            // OpenTofu parsed every row, so only an error of evaluation will do.
            (Err(error), Some("error")) if !error.summary.starts_with("syntax error") => None,
            (Ok(ours), _) if ours == theirs => None,
            (Ok(ours), _) => Some(format!("  ours:   {ours} {}\n  theirs: {theirs} {}", json!(ours.ty()), json!(ty))),
            (Err(error), _) => Some(format!("  ours:   {error}\n  theirs: {theirs}")),
        }
    });
}

#[test]
fn unknown_and_sensitive_parts_are_opentofus() {
    const UNKNOWNS: &str = r#"
        resource "terraform_data" "later" {}
        locals {
          text = terraform_data.later.id
          flag = terraform_data.later.id == "x"
          list = split(",", terraform_data.later.id)
        }
    "#;
    let rows = rows(include_str!("tables/marks.txt"));
    let dir = fixture();
    let blocks =
        rows.iter().enumerate().map(|(n, row)| format!("\nresource \"terraform_data\" \"e{n}\" {{ input = {row} }}"));
    write(dir.path(), "main.tf", UNKNOWNS.to_owned() + &blocks.collect::<String>());
    tofu(dir.path(), &["plan", "-out=plan"]);
    let plan: Json = serde_json::from_slice(&tofu(dir.path(), &["show", "-json", "-plan=plan"])).unwrap();

    let scope = |reference: &Reference| {
        Ok(Value::Unknown(match reference.to_string().as_str() {
            "local.text" => Type::String,
            "local.flag" => Type::Bool,
            _ => Type::list(Type::String),
        }))
    };
    assert_agree(&rows, |n, row| {
        let changes = plan["resource_changes"].as_array().unwrap();
        let change = &changes.iter().find(|change| change["name"] == format!("e{n}")).unwrap()["change"];
        let theirs = sketch_plan(["after", "after_unknown", "after_sensitive"].map(|part| &change[part]["input"]));
        let module = load(&format!("locals {{\n text = 0\n flag = 0\n list = 0\n it = {row}\n}}"));
        let ours = Evaluator::new(dir.path()).evaluate(&module.locals["it"].value, &scope).map(|value| sketch(&value));
        let ours = ours.unwrap_or_else(|error| error.to_string().into());
        (ours != theirs).then(|| format!("  ours:   {ours}\n  theirs: {theirs}"))
    });
}

/// A value as JSON, with a word in place of each part that is sensitive or unknown.
fn sketch(value: &Value) -> Json {
    match (value, value.elements(), value.fields()) {
        (Value::Sensitive(_), ..) => json!("SENSITIVE"),
        (Value::Unknown(_), ..) => json!("UNKNOWN"),
        (_, Some(elements), _) => elements.iter().map(sketch).collect(),
        (_, _, Some(fields)) => fields.iter().map(|(name, value)| (name.to_string(), sketch(value))).collect(),
        _ => value.to_json(&value.ty()),
    }
}

/// The same, from the three parallel trees of a JSON plan.
fn sketch_plan(trees @ [value, unknown, sensitive]: [&Json; 3]) -> Json {
    match value {
        _ if *sensitive == true => json!("SENSITIVE"),
        _ if *unknown == true => json!("UNKNOWN"),
        Json::Array(items) => (0..items.len()).map(|index| sketch_plan(trees.map(|tree| &tree[index]))).collect(),
        Json::Object(known) => {
            let names = known.keys().chain(unknown.as_object().into_iter().flat_map(|names| names.keys()));
            names.map(|name| (name.clone(), sketch_plan(trees.map(|tree| &tree[name])))).collect()
        }
        _ => value.clone(),
    }
}
