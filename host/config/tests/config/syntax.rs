//! Tests of syntax errors, and of files as different systems save them.

use bulkhead_config::Module;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{assert_contains, eval, load, load_error, location, only_error, project, write};

#[test]
fn a_syntax_error_points_at_its_place() {
    let cases = [
        ("locals {\n  a = \"open\n  b = \"x\"\n}", (2, "\""), "string is never closed"),
        ("locals {\n  a = 1\n", (1, "{"), "block is never closed"),
        ("locals {\n  a = [1,\n}", (3, "}"), "first close the bracket from line 2 with `]`"),
        ("locals {\n  a = <<EOT\ntext\n}", (2, "<"), "`EOT` alone on a line"),
        ("locals {\n  a = <<EOT text\nEOT\n}", (2, "<"), "and then a new line"),
        ("/* a\nlocals {}", (1, "/"), "comment is never closed"),
        ("locals {}\n}", (2, "}"), "nothing to close"),
        ("locals {\n  a = 'x'\n}", (2, "'"), "straight double quotes"),
        ("locals {\n  a = “x”\n}", (2, "“"), "straight double quotes"),
        ("locals {\n  a =\u{a0}1\n}", (2, "\u{a0}"), "U+00A0"),
        ("locals {\r  a = 1\r}", (1, "\r"), "carriage return"),
        ("locals {\n  a = 1;\n}", (2, ";"), "a line of its own"),
        ("locals {\n  a = 1,\n}", (2, ","), "expected the end of the line"),
        ("locals {\n  a =\n}", (2, "\n"), "where an expression should follow"),
        ("locals {\n  a = max(1)\n    + 2\n}", (3, "+"), "only inside parentheses"),
        ("locals {\n  a = [1 2]\n}", (2, "2"), "expected a comma"),
        ("locals {\n  a = max(1 2)\n}", (2, "2"), "expected a comma"),
        ("locals {\n  a = { b }\n}", (2, "}"), "expected `=` and a value"),
        ("locals {\n  a = { b = }\n}", (2, "}"), "expected a value"),
        ("locals {\n  a = { b = 1 c = 2 }\n}", (2, "c"), "expected a comma"),
        ("locals {\n  a = true ? 1\n}", (2, "\n"), "expected `:`"),
        ("locals {\n  a\n}", (2, "\n"), "expected `=`"),
        ("locals {\n  a = \"C:\\dir\"\n}", (2, "\\d"), "not an escape sequence"),
        ("locals {\n  a = \"%{ if true }\"\n}", (2, "%"), "`%{ endif }`"),
        ("locals {\n  a = \"%{ endfor }\"\n}", (2, "%"), "nothing to match it"),
        ("locals {\n  a = \"${}\"\n}", (2, "}"), "expected an expression"),
        ("locals {\n  a = 1\n  a = 2\n}", (3, "a"), "`a` is set twice"),
        ("locals {\n  a = 1e99999\n}", (2, "1e99999"), "out of range"),
    ];
    for (text, expected, message) in cases {
        let error = load_error(text);
        assert_contains(&error, message);
        assert_eq!(location(&error), expected, "{text:?}: {error}");
    }
}

#[test]
fn locations_are_right_far_into_a_file() {
    let filler: String = (0..2000).map(|n| format!("locals {{\n  a{n} = \"é\" # ü\n}}\n")).collect();
    assert_eq!(load(&filler).locals.len(), 2000);
    assert_eq!(location(&load_error(&format!("{filler}locals {{ b = [1 2] }}"))), (6001, "2"));
    assert_eq!(location(&load_error(&format!("{filler}locals {{ b = var.c }}"))), (6001, "var.c"));
}

#[test]
fn files_mean_the_same_however_they_are_saved() {
    let clean = "# café\nvariable \"a\" {\n  default = {\n    b = [1, \"é\"] // c\n    d = 2\n  }\n}\n";
    let expected = eval("{ b = [1, \"é\"], d = 2 }").unwrap();
    let forms = [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{}", clean.replace('\n', " \t\r\n\r\n")),
        clean.trim_end().to_owned(),
        format!("{clean}# no final line break"),
        clean.replace("  ", "\t"),
        clean.replace('é', "e\u{301}"),
    ];
    for form in forms {
        assert_eq!(load(&form).variables["a"].default.as_ref(), Some(&expected), "{form:?}");
    }
    assert!(load("").files == ["main.tf"] && load("\u{feff}").variables.is_empty());
}

#[test]
fn another_encoding_is_named() {
    let units = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let cases = [
        (units("\u{feff}locals {}", u16::to_le_bytes), "main.tf is encoded as UTF-16"),
        (units("locals {}", u16::to_be_bytes), "main.tf is encoded as UTF-16"),
        (b"# caf\xe9\nlocals { a = \"caf\xe9\" }".to_vec(), "main.tf:2 is not valid UTF-8"),
        (b"locals {\n a = <<E\n# caf\xe9\nE\n}".to_vec(), "main.tf:3 is not valid UTF-8"),
    ];
    for (bytes, message) in cases {
        let dir = project(&[]);
        write(dir.path(), "main.tf", bytes);
        assert_eq!(only_error(Module::load(dir.path()).unwrap_err()).summary, message);
    }
}

#[test]
fn a_comment_may_be_in_an_old_code_page() {
    let dir = project(&[]);
    write(dir.path(), "main.tf", b"# caf\xe9\nlocals { a = /* \x93x\x94 */ 1 } // \xfc");
    assert_eq!(Module::load(dir.path()).unwrap().locals.len(), 1);
}

#[test]
fn rare_spellings_mean_what_they_do_in_opentofu() {
    assert_eq!(eval("1.e3"), Ok(1000.into()));
    assert_eq!(eval("\"%{ /* c */ if true }a%{ # c\n endif }\""), Ok("a".into()));
    assert_contains(&eval("\"a\rb\"").unwrap_err(), "string is never closed");
    assert_eq!(load("variable \"e\u{301}\" {}\nlocals { a = [var.e\u{301}, var.é] }").locals.len(), 1);
}

#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "{", "}", "[", "]", "(", ")", "\"", "${", "%{", "~", "\\", "\n", "\r\n", " ", ",", "=", ":", "?", "=>", "...", ".",
    "*", "-", "!", "<<E\n", "<<-E\n", "\nE\n", "for x in ", "if ", "else", "endif", "endfor", "x", "1", "e", "é", "#",
    "/*", "*/", "null", "true", "max(", "::", "$", "%", "\"a\"", "[1]", "{a=1}", "\u{a0}", "\u{2028}",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_a_value_or_an_error_with_a_place(tokens in prop::collection::vec(prop::sample::select(TOKENS), 1..9)) {
        let text = tokens.concat();
        for expr in [text.clone(), format!("\"{text}\""), format!("<<-E\n{text}\nE"), format!("{{ a = {text} }}")] {
            if let Err(error) = eval(&expr) {
                prop_assert!(location(&error).0 >= 1);
            }
        }
    }
}
