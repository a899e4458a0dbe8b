//! Errors and warnings as JSON, for events and for the result of `validate`.

use bulkhead_model::{Diagnostic, Span};
use serde_json::{Value as Json, json};

use crate::render::{self, Secrets};

/// Returns the document that `validate -json` prints.
pub fn validation(diagnostics: &[Diagnostic], secrets: &Secrets) -> Json {
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
    json!({
        "format_version": "1.0",
        "valid": errors == 0,
        "error_count": errors,
        "warning_count": diagnostics.len() - errors,
        "diagnostics": convert_all(diagnostics, secrets).collect::<Json>(),
    })
}

/// Converts each of `diagnostics`.
///
/// Only the first [`render::MAX_SNIPPETS`] quote their source, because `secrets` has the schemas for no more than
/// those.
pub(super) fn convert_all(diagnostics: &[Diagnostic], secrets: &Secrets) -> impl Iterator<Item = Json> {
    diagnostics.iter().enumerate().map(move |(position, diagnostic)| {
        let mut json = without_snippet(diagnostic);
        if position < render::MAX_SNIPPETS
            && let Some(span) = &diagnostic.span
        {
            json["snippet"] = snippet(span, secrets);
        }
        json
    })
}

fn without_snippet(diagnostic: &Diagnostic) -> Json {
    let summary = match render::path_prefix(diagnostic) {
        Some(path) => format!("{path}: {}", diagnostic.summary),
        None => diagnostic.summary.clone(),
    };
    let mut paragraphs = Vec::new();
    if let Some(detail) = &diagnostic.detail {
        paragraphs.push(detail.clone());
    }
    if let Some(hint) = &diagnostic.hint {
        paragraphs.push(format!("Hint: {hint}"));
    }

    let mut json = json!({
        "severity": if diagnostic.is_error() { "error" } else { "warning" },
        "summary": summary,
        "detail": paragraphs.join("\n\n"),
    });
    if let Some(subject) = &diagnostic.subject {
        json["address"] = json!(subject);
    }
    if let Some(span) = &diagnostic.span {
        json["range"] = range(span);
    }
    json
}

fn range(span: &Span) -> Json {
    json!({
        "filename": span.source.name,
        "start": position(&span.source.text, span.range.start),
        "end": position(&span.source.text, span.range.end),
    })
}

/// Returns the line and the column of the offset `byte` in `text`.
fn position(text: &str, byte: usize) -> Json {
    let before = &text[..text.floor_char_boundary(byte)];
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
    json!({ "line": line, "column": column, "byte": byte })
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
