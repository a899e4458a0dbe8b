//! Compiles each file in `mistakes/`, and compares the errors with its comments.
//!
//! `//~ CODE ~ TEXT` expects an error on the line above that underlines `CODE` and whose message has
//! `TEXT`. Any other error fails the test. This runs rustc on the SDK that Cargo has just built, where
//! trybuild would build a second one and compare the compiler's own wording too.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use bulkhead_sdk::serde_json::{self, Value as Json};

/// The line, the code that is underlined, and the message.
type Error = (u64, String, String);

fn expected(source: &str) -> Vec<Error> {
    let (mut errors, mut above) = (Vec::new(), 0);
    for (line, number) in source.lines().zip(1..) {
        match line.trim().strip_prefix("//~ ").and_then(|comment| comment.split_once(" ~ ")) {
            Some((code, text)) => errors.push((above, code.to_owned(), text.to_owned())),
            None => above = number,
        }
    }
    errors
}

fn newest_sdk(directory: &Path) -> PathBuf {
    let is_sdk = |name: &str| name.starts_with("libbulkhead_sdk-") && name.ends_with(".rlib");
    let entries = directory.read_dir().expect("Cargo's directory").flatten();
    let built = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_sdk));
    built.max_by_key(|entry| entry.metadata().and_then(|file| file.modified()).ok()).expect("a built SDK").path()
}

fn compile(file: &Path) -> Vec<Error> {
    let dependencies = env::current_exe().expect("the test's own path").with_file_name("");
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "--error-format=json"])
        .args(["--out-dir", env!("CARGO_TARGET_TMPDIR")])
        .arg(format!("--extern=bulkhead_sdk={}", newest_sdk(&dependencies).display()))
        .arg(format!("-Ldependency={}", dependencies.display()))
        .arg(file)
        .output()
        .expect("rustc");
    let messages = serde_json::Deserializer::from_slice(&output.stderr).into_iter::<Json>();
    let errors =
        messages.map(|message| message.expect("JSON from rustc")).filter(|message| message["level"] == "error");
    errors.map(|error| locate(&error)).filter(|(.., text)| !text.starts_with("aborting due to")).collect()
}

fn locate(error: &Json) -> Error {
    let mut spans = error["spans"].as_array().into_iter().flatten();
    let mut span = spans.find(|span| span["is_primary"] == true).unwrap_or(&Json::Null);
    // The compiler shows a macro of another crate where it was called.
    while span["expansion"].is_object() {
        span = &span["expansion"]["span"];
    }
    let (line, column) = (&span["text"][0], |key| span["text"][0][key].as_u64().unwrap_or(1) as usize - 1);
    let code = line["text"].as_str().unwrap_or_default().chars().take(column("highlight_end"));
    let text = error["message"].as_str().unwrap_or_default();
    (span["line_start"].as_u64().unwrap_or(0), code.skip(column("highlight_start")).collect(), text.to_owned())
}

fn check(name: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/mistakes").join(name);
    let (mut missing, mut unexpected) = (expected(&fs::read_to_string(&file).expect("a case")), compile(&file));
    assert!(!missing.is_empty(), "{name} expects nothing");
    missing.retain(|(line, code, text)| {
        let found = unexpected.iter().position(|got| (&got.0, &got.1) == (line, code) && got.2.contains(text));
        found.map(|position| unexpected.remove(position)).is_none()
    });
    let list = |errors: &[Error]| errors.iter().map(|error| format!("  {error:?}\n")).collect::<String>();
    assert!(
        missing.is_empty() && unexpected.is_empty(),
        "missing:\n{}unexpected:\n{}",
        list(&missing),
        list(&unexpected)
    );
}

#[test]
fn a_wrong_key_is_underlined() {
    check("keys.rs");
}

#[test]
fn a_wrong_type_is_underlined() {
    check("types.rs");
}

#[test]
fn a_schema_that_the_host_would_refuse_does_not_compile() {
    check("providers.rs");
}

#[test]
fn an_option_that_would_do_nothing_does_not_compile() {
    check("options.rs");
}
