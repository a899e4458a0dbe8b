//! Errors and warnings, alone or as the verdict of `validate`.

use bulkhead_model::{Diagnostic, Span};
use serde_json::{Value as Json, json};

use super::with;
use crate::render::{self, Secrets};

/// What `validate -json` prints.
pub fn validation(diagnostics: &[Diagnostic], secrets: &Secrets) -> Json {
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
    json!({
        "format_version": "1.0",
        "valid": errors == 0,
        "error_count": errors,
        "warning_count": diagnostics.len() - errors,
        "diagnostics": all(diagnostics, secrets).collect::<Json>(),
    })
}

/// Each of `diagnostics`. Only the first quote their source, since `secrets` knows the schemas of no more.
pub(super) fn all(diagnostics: &[Diagnostic], secrets: &Secrets) -> impl Iterator<Item = Json> {
    let quoting = move |position| (position < render::MAX_SNIPPETS).then_some(secrets);
    diagnostics.iter().enumerate().map(move |(position, diagnostic)| one(diagnostic, quoting(position)))
}

fn one(diagnostic: &Diagnostic, secrets: Option<&Secrets>) -> Json {
    let Diagnostic { summary, detail, hint, path, subject, span, .. } = diagnostic;
    let path = path.as_ref().map(|path| format!("`{path}`")).filter(|path| !summary.contains(path));
    let detail: Vec<_> = detail.iter().cloned().chain(hint.iter().map(|hint| format!("Hint: {hint}"))).collect();
    let required = json!({
        "severity": if diagnostic.is_error() { "error" } else { "warning" },
        "summary": path.map_or_else(|| summary.clone(), |path| format!("{path}: {summary}")),
        "detail": detail.join("\n\n"),
    });
    let optional = [
        ("address", subject.clone().map(Json::from)),
        ("range", span.as_ref().map(range)),
        ("snippet", span.as_ref().zip(secrets).map(|(span, secrets)| snippet(span, secrets))),
    ];
    with(required, optional)
}

fn range(Span { source, range }: &Span) -> Json {
    let position = |byte: usize| {
        let before = &source.text[..source.text.floor_char_boundary(byte)];
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        json!({ "line": before.matches('\n').count() + 1, "column": column, "byte": byte })
    };
    json!({ "filename": source.name, "start": position(range.start), "end": position(range.end) })
}

fn snippet(span: &Span, secrets: &Secrets) -> Json {
    let (code, highlight) = render::excerpt(span, secrets);
    json!({
        "context": null,
        "code": code,
        "start_line": span.line(),
        "highlight_start_offset": highlight.start,
        "highlight_end_offset": highlight.end,
        "values": [],
    })
}
