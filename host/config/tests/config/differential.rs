//! Tables of expressions, evaluated here and by real OpenTofu.

use std::path::Path;
use std::process::Command;

use bulkhead_config::{Evaluator, Phase, Reference, Scope};
use bulkhead_model::{Diagnostic, Number, Type, Value};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use crate::random::Expressions;
use crate::support::{eval_in, load, project, write};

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

fn assert_agree(rows: &[String], compare: impl Fn(usize, &str) -> Option<String>) {
    let differences = rows.iter().enumerate().filter_map(|(n, row)| Some(format!("{row}\n{}", compare(n, row)?)));
    let differences: Vec<String> = differences.collect();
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
    let rows: Vec<String> = Expressions { seed }.take(2000).collect();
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

    let (evaluator, phase) = (Evaluator::new(dir.path()), Phase::planning().applying());
    assert_agree(rows, |n, row| {
        let (theirs, ty) = (&all[n], all[n].ty());
        match (eval_in(&evaluator, phase, &format!("[{row}]")), theirs.as_str()) {
            (Err(error), Some("error")) if !is_ours_alone(&error) => None,
            (Ok(ours), _) if as_stored(&ours) == *theirs => None,
            (Ok(ours), _) => Some(format!("  ours:   {ours} {}\n  theirs: {theirs} {}", json!(ours.ty()), json!(ty))),
            (Err(error), _) => Some(format!("  ours:   {error}\n  theirs: {theirs}")),
        }
    });
    all.iter().filter(|value| value.as_str().is_some()).count()
}

/// On its way to the state, a fraction that a 64-bit float holds exactly becomes one, with fewer digits.
fn as_stored(value: &Value) -> Value {
    let Some(number) = value.as_number() else { return value.map_children(|_, part| as_stored(part)) };
    let is_exact = |float: &Number| !number.is_whole() && float.to_exact_decimal() == number.to_exact_decimal();
    Number::from_f64(number.to_f64()).filter(is_exact).map_or(value.clone(), Value::from)
}

/// OpenTofu parsed every row and has its functions, so only an error of evaluation will do.
fn is_ours_alone(error: &Diagnostic) -> bool {
    let in_row = error.span.as_ref().is_some_and(|span| span.source.name == "main.tf");
    in_row && ["syntax error", "there is no function"].iter().any(|start| error.summary.starts_with(start))
}

/// The locals of [`MARKS`], while planning.
struct Unknowns;

impl Scope for Unknowns {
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
    let blocks =
        rows.iter().enumerate().map(|(n, row)| format!("\nresource \"terraform_data\" \"e{n}\" {{ input = {row} }}"));
    write(dir.path(), "main.tf", UNKNOWNS.to_owned() + &blocks.collect::<String>());
    tofu(dir.path(), &["plan", "-out=plan"]);
    let plan: Json = serde_json::from_slice(&tofu(dir.path(), &["show", "-json", "-plan=plan"])).unwrap();

    assert_agree(&rows, |n, row| {
        let changes = plan["resource_changes"].as_array().unwrap();
        let change = &changes.iter().find(|change| change["name"] == format!("e{n}")).unwrap()["change"];
        let theirs = sketch_plan(["after", "after_unknown", "after_sensitive"].map(|part| &change[part]["input"]));
        let module = load(&format!("locals {{\n text = 0\n flag = 0\n list = 0\n it = {row}\n}}"));
        let ours =
            Evaluator::new(dir.path()).evaluate(&module.locals["it"].value, &Unknowns).map(|value| sketch(&value));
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
