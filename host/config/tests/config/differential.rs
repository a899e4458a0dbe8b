//! Tests that evaluate tables of expressions both with Bulkhead and with real OpenTofu, and compare the results.

use std::path::Path;
use std::process::Command;

use bulkhead_config::{Evaluator, Phase, Reference, Scope};
use bulkhead_model::{Diagnostic, Number, Type, Value};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use crate::random::RandomExpressions;
use crate::support::{eval_in_phase, load, project, write};

const VALUES: &str = include_str!("tables/values.txt");
const LIBRARY: &str = include_str!("tables/library.txt");
const MARKS: &str = include_str!("tables/marks.txt");

fn rows(table: &str) -> Vec<String> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned).collect()
}

fn fixture() -> TempDir {
    let template = "Hi ${name}\n%{ for item in items ~}\n  - \"${upper(item)}\" \\n\n%{ endfor ~}\n$${done}";
    let dir = project(
        &[
            ("hello.txt", "he\u{301}llo\r\n"),
            ("list.tftpl", template),
            ("value.tftpl", "${value}"),
            ("dir/tofurc", ""),
            ("dir/a.txt", ""),
            ("dir/.hidden", ""),
            ("dir/deep/b.txt", ""),
            // One throwaway key from `openssl genrsa`, in three forms, and "héllo" encrypted to it.
            ("ciphertext", include_str!("keys/ciphertext")),
            ("openssh.pem", include_str!("keys/openssh.pem")),
            ("pkcs1.pem", include_str!("keys/pkcs1.pem")),
            ("pkcs8.pem", include_str!("keys/pkcs8.pem")),
        ][..],
    );
    write(dir.path(), "binary", [0xff, 0, 0xfe]);
    dir
}

fn tofu(dir: &Path, args: &[&str]) -> Vec<u8> {
    let binary = std::env::var_os("BULKHEAD_TEST_TOFU").expect("BULKHEAD_TEST_TOFU must be set, as tests/run does");
    let mut command = Command::new(binary);
    command.current_dir(dir).env("CHECKPOINT_DISABLE", "1").env("TF_CLI_CONFIG_FILE", dir.join("dir/tofurc"));
    let output = command.args(args).env("TF_CLI_ARGS", "-no-color").output().expect("OpenTofu starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Fails with every difference that `compare` describes, given the index and the text of a row.
fn assert_no_differences(rows: &[String], compare: impl Fn(usize, &str) -> Option<String>) {
    let mut differences = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        if let Some(difference) = compare(index, row) {
            differences.push(format!("{row}\n{difference}"));
        }
    }
    assert!(differences.is_empty(), "{} of {} differ:\n{}", differences.len(), rows.len(), differences.join("\n"));
}

#[test]
fn values_types_and_errors_are_opentofus() {
    let mut rows = [rows(VALUES), rows(LIBRARY)].concat();
    for layout in include_str!("tables/layouts.txt").trim_end().split("\n---\n") {
        rows.extend([format!("{layout}\n"), format!("{layout}\n").replace('\n', "\r\n")]);
    }
    assert_same_values(&rows);
}

#[test]
fn random_expressions_agree() {
    let seed = std::env::var("BULKHEAD_TEST_SEED").map_or(1, |seed| seed.parse().expect("a seed is a number"));
    let rows: Vec<String> = RandomExpressions { seed }.take(2000).collect();
    let failing = assert_same_values(&rows);
    assert!((100..1000).contains(&failing), "{failing} fail, which leaves too few of one kind");
}

#[test]
fn the_tables_call_every_function_of_opentofu() {
    let listing: Json = serde_json::from_slice(&tofu(fixture().path(), &["metadata", "functions", "-json"])).unwrap();
    let tables = [VALUES, LIBRARY, MARKS].concat();
    let words = tables.split_inclusive(|c: char| !c.is_ascii_alphanumeric());
    let called: Vec<&str> = words.filter_map(|word| word.strip_suffix('(')).collect();
    let names = listing["function_signatures"].as_object().unwrap().keys().filter(|name| !name.starts_with("core::"));
    let missing: Vec<_> = names.filter(|name| !called.contains(&name.as_str())).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

/// Compares all rows in one apply, and returns how many are errors.
fn assert_same_values(rows: &[String]) -> usize {
    let dir = fixture();
    // OpenTofu keeps a file's line endings in a heredoc. Here, they give the same result as clean ones.
    let attempts: String =
        rows.iter().map(|row| format!("try([{}], \"error\"),\n", row.replace("\r\n", "\n"))).collect();
    write(dir.path(), "main.tf", format!("output \"all\" {{\n value = [\n{attempts}]\n}}\n"));
    tofu(dir.path(), &["apply", "-auto-approve"]);
    let state = std::fs::read(dir.path().join("terraform.tfstate")).expect("a state file");
    let output = &serde_json::from_slice::<Json>(&state).expect("JSON")["outputs"]["all"];
    let ty: Type = serde_json::from_value(output["type"].clone()).expect("a type");
    let all = Value::from_json(&output["value"], &ty).expect("a value of that type");
    let all = all.elements().expect("a tuple");

    let evaluator = Evaluator::new(dir.path());
    let phase = Phase::planning().applying();
    assert_no_differences(rows, |index, row| {
        let theirs = &all[index];
        let ty = theirs.ty();
        match (eval_in_phase(&evaluator, phase, &format!("[{row}]")), theirs.as_str()) {
            (Err(error), Some("error")) if !is_load_error(&error) => None,
            (Ok(ours), _) if as_stored(&ours) == *theirs => None,
            (Ok(ours), _) => Some(format!("  ours:   {ours} {}\n  theirs: {theirs} {}", json!(ours.ty()), json!(ty))),
            (Err(error), _) => Some(format!("  ours:   {error}\n  theirs: {theirs}")),
        }
    });
    all.iter().filter(|value| value.as_str().is_some()).count()
}

/// Returns `value` as OpenTofu stores it. On its way to the state, a fraction that a 64-bit float holds exactly becomes
/// such a float, which is written with fewer digits.
fn as_stored(value: &Value) -> Value {
    let Some(number) = value.as_number() else { return value.map_children(|_, part| as_stored(part)) };
    let is_exact = |float: &Number| !number.is_whole() && float.to_exact_decimal() == number.to_exact_decimal();
    match Number::from_f64(number.to_f64()) {
        Some(float) if is_exact(&float) => float.into(),
        _ => value.clone(),
    }
}

/// Returns whether Bulkhead rejected a row before evaluating it. OpenTofu parsed every row and has its functions, so
/// such an error is always a difference.
fn is_load_error(error: &Diagnostic) -> bool {
    let in_row = error.span.as_ref().is_some_and(|span| span.source.name == "main.tf");
    in_row && ["syntax error", "there is no function"].iter().any(|start| error.summary.starts_with(start))
}

/// A scope that gives the locals of [`MARKS`] the unknown values which they have during a plan.
struct UnknownLocals;

impl Scope for UnknownLocals {
    fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic> {
        Ok(Value::Unknown(match reference.to_string().as_str() {
            "local.text" => Type::String,
            "local.flag" => Type::Bool,
            _ => Type::list(Type::String),
        }))
    }

    fn phase(&self) -> Phase {
        Phase::planning()
    }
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
    let rows = rows(MARKS);
    let dir = fixture();
    let blocks = rows
        .iter()
        .enumerate()
        .map(|(index, row)| format!("\nresource \"terraform_data\" \"e{index}\" {{ input = {row} }}"));
    write(dir.path(), "main.tf", UNKNOWNS.to_owned() + &blocks.collect::<String>());
    tofu(dir.path(), &["plan", "-out=plan"]);
    let plan: Json = serde_json::from_slice(&tofu(dir.path(), &["show", "-json", "-plan=plan"])).unwrap();

    assert_no_differences(&rows, |index, row| {
        let changes = plan["resource_changes"].as_array().unwrap();
        let change = &changes.iter().find(|change| change["name"] == format!("e{index}")).unwrap()["change"];
        let theirs =
            planned_with_placeholders(["after", "after_unknown", "after_sensitive"].map(|part| &change[part]["input"]));
        let module = load(&format!("locals {{\n text = 0\n flag = 0\n list = 0\n result = {row}\n}}"));
        let ours = match Evaluator::new(dir.path()).evaluate(&module.locals["result"].value, &UnknownLocals) {
            Ok(value) => with_placeholders(&value),
            Err(error) => error.to_string().into(),
        };
        if ours == theirs { None } else { Some(format!("  ours:   {ours}\n  theirs: {theirs}")) }
    });
}

/// Returns a value as JSON, with a word in place of each part that is sensitive or unknown.
fn with_placeholders(value: &Value) -> Json {
    match (value, value.elements(), value.fields()) {
        (Value::Sensitive(_), ..) => json!("SENSITIVE"),
        (Value::Unknown(_), ..) => json!("UNKNOWN"),
        (_, Some(elements), _) => elements.iter().map(with_placeholders).collect(),
        (_, _, Some(fields)) => {
            fields.iter().map(|(name, value)| (name.to_string(), with_placeholders(value))).collect()
        }
        _ => value.to_json(&value.ty()),
    }
}

/// Returns what [`with_placeholders`] does, from the three parallel trees that describe a value in a JSON plan.
fn planned_with_placeholders(trees @ [value, unknown, sensitive]: [&Json; 3]) -> Json {
    match value {
        _ if *sensitive == true => json!("SENSITIVE"),
        _ if *unknown == true => json!("UNKNOWN"),
        Json::Array(items) => {
            (0..items.len()).map(|index| planned_with_placeholders(trees.map(|tree| &tree[index]))).collect()
        }
        Json::Object(known) => {
            let names = known.keys().chain(unknown.as_object().into_iter().flat_map(|names| names.keys()));
            names.map(|name| (name.clone(), planned_with_placeholders(trees.map(|tree| &tree[name])))).collect()
        }
        _ => value.clone(),
    }
}
