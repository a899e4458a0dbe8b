//! Renders errors and warnings with their source lines and hints.
//!
//! Diagnostics that differ only in where they arose are shown once, so a dead server gives one short error and not
//! three hundred.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use bulkhead_model::{Diagnostic, Span, printable};

use super::secrets::Secrets;
use super::text::{first_few, one_line};

/// The number of diagnostics that are shown with their source line.
///
/// Finding a source line takes a pass over its file, and nobody reads this many.
pub const MAX_SNIPPETS: usize = 100;

/// The text that takes the place of the end of a line, if that may hold a secret.
const HIDDEN_VALUE: &str = "(value hidden)";

/// Renders `diagnostics`. Diagnostics that say the same thing are shown together, in the position of the first of them.
pub fn diagnostics(diagnostics: &[Diagnostic], secrets: &Secrets) -> String {
    let mut reports = Vec::new();
    for (position, group) in group_similar(diagnostics).iter().enumerate() {
        let quotes_source = position < MAX_SNIPPETS;
        reports.push(format!("{}\n", group.render(quotes_source, secrets)));
    }
    reports.join("\n")
}

/// Returns the spans whose source lines [`diagnostics`] quotes.
pub fn quoted_spans(diagnostics: &[Diagnostic]) -> impl Iterator<Item = &Span> {
    group_similar(diagnostics).into_iter().take(MAX_SNIPPETS).filter_map(|group| group.first.span.as_ref())
}

/// Diagnostics that say the same thing, each about a different resource or a different place in the source.
struct SimilarDiagnostics<'a> {
    first: &'a Diagnostic,
    /// Every diagnostic of the group, including the first.
    members: Vec<&'a Diagnostic>,
}

/// Groups the diagnostics that say the same thing, and drops any diagnostic that also has the same location as an
/// earlier diagnostic.
fn group_similar(diagnostics: &[Diagnostic]) -> Vec<SimilarDiagnostics<'_>> {
    let mut groups = Vec::new();
    let mut group_indexes = HashMap::new();
    let mut seen_locations = HashSet::new();
    for diagnostic in diagnostics {
        let Diagnostic { severity, summary, detail, hint, code, path, subject, span, .. } = diagnostic;
        // The subject is the address of the resource, if any. A diagnostic that has a subject is located by the subject
        // alone.
        let source_position = match span {
            Some(span) if subject.is_none() => Some((&span.source.name, span.range.start)),
            _ => None,
        };
        let group_key = (severity, summary, detail, hint, code, path, subject.is_some(), source_position.is_some());
        let index = *group_indexes.entry(group_key).or_insert(groups.len());
        if index == groups.len() {
            groups.push(SimilarDiagnostics { first: diagnostic, members: Vec::new() });
        }
        if seen_locations.insert((index, subject, source_position)) {
            groups[index].members.push(diagnostic);
        }
    }
    groups
}

impl SimilarDiagnostics<'_> {
    fn render(&self, quotes_source: bool, secrets: &Secrets) -> String {
        let level = if self.first.is_error() { Level::ERROR } else { Level::WARNING };
        let mut report = Group::with_title(level.primary_title(self.title()));
        if quotes_source && let Some(span) = &self.first.span {
            let (line, underlined) = excerpt(span, secrets);
            let snippet = Snippet::source(line).path(one_line(&span.source.name)).line_start(span.line());
            report = report.element(snippet.annotation(AnnotationKind::Primary.span(underlined)));
        }

        let note = |name: &'static str, text: &str| {
            Level::NOTE.with_name(name).message(printable(text.trim_end()).into_owned())
        };
        if self.members.len() > 1 {
            let locations = first_few(self.members.iter().map(|diagnostic| Location(diagnostic)));
            report = report.element(note("in", &locations));
        }
        if let Some(detail) = &self.first.detail {
            report = report.element(note("detail", detail));
        }
        if let Some(hint) = &self.first.hint {
            report = report.element(note("hint", hint));
        }
        Renderer::styled().render(&[report])
    }

    /// Returns the first line of the report: the resource, the attribute and the summary.
    fn title(&self) -> String {
        let mut parts = Vec::new();
        match &self.first.subject {
            Some(subject) if self.members.len() > 1 => {
                parts.push(one_line(format_args!("{subject} and {} more", self.members.len() - 1)));
            }
            Some(subject) => parts.push(one_line(subject)),
            None => {}
        }
        if let Some(path) = path_prefix(self.first) {
            parts.push(one_line(path));
        }
        parts.push(one_line(&self.first.summary));
        parts.join(": ")
    }
}

/// Returns the attribute path to show before the summary of `diagnostic`, unless that would only repeat the summary.
pub(crate) fn path_prefix(diagnostic: &Diagnostic) -> Option<String> {
    let path = format!("`{}`", diagnostic.path.as_ref()?);
    if diagnostic.summary.contains(&path) { None } else { Some(path) }
}

/// Displays the resource that a diagnostic is about, or else its file and line.
struct Location<'a>(&'a Diagnostic);

impl fmt::Display for Location<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.0.subject, &self.0.span) {
            (Some(subject), _) => subject.fmt(f),
            (None, Some(span)) => span.fmt(f),
            (None, None) => Ok(()),
        }
    }
}

/// Returns the first line of `span` with any secrets hidden, and the range of that text to underline.
pub(crate) fn excerpt(span: &Span, secrets: &Secrets) -> (String, Range<usize>) {
    let text = &span.source.text;
    let before_span = &text[..text.floor_char_boundary(span.range.start)];
    let line_start = before_span.rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[line_start..].lines().next().unwrap_or_default();

    let redacted = secrets.redact_line(&span.source, line_start, line);
    let mut shown = printable(&redacted).into_owned();
    if redacted.len() < line.len() {
        shown += HIDDEN_VALUE;
    }

    // Making the line printable can change its length, so an offset in the source has to be converted.
    let offset_in_shown = |offset_in_source: usize| {
        let offset_in_line = redacted.floor_char_boundary(offset_in_source.saturating_sub(line_start));
        printable(&redacted[..offset_in_line]).len()
    };
    let start = offset_in_shown(span.range.start);
    let reaches_past_redacted = span.range.start.max(span.range.end) > line_start + redacted.len();
    let end = if reaches_past_redacted { shown.len() } else { offset_in_shown(span.range.end) };
    (shown, start..end.max(start))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use anstream::adapter::strip_str;
    use bulkhead_model::{Path, Source};

    use super::*;

    fn span(text: &str, range: Range<usize>) -> Span {
        Span { source: Arc::new(Source { name: "main.tf".into(), text: text.into() }), range }
    }

    fn plain(all: &[Diagnostic]) -> String {
        strip_str(&diagnostics(all, &Secrets::default())).to_string()
    }

    #[test]
    fn similar_errors_are_shown_once() {
        let text = "resource \"a\" \"b\" {\n  size = -1\n}\n";
        let silent = Diagnostic::error("the server is silent").detail("One.\nTwo.").hint("wait").at(&span(text, 0..16));
        let mut all: Vec<_> = (0..300).map(|n| silent.clone().subject(format!("a.b[{n}]"))).collect();
        let odd =
            Diagnostic::warning("this is odd").subject("a.b").path(Path::attribute("size")).at(&span(text, 28..30));
        all.extend([odd.clone(), odd]);
        all.extend([0..1, 21..25].map(|range| Diagnostic::error("no subject").at(&span(text, range))));
        insta::assert_snapshot!(plain(&all), @r#"
        error: a.b[0] and 299 more: the server is silent
         --> main.tf:1:1
          |
        1 | resource "a" "b" {
          | ^^^^^^^^^^^^^^^^
          |
          = in: a.b[0], a.b[1], a.b[2] and 297 more
          = detail: One.
                    Two.
          = hint: wait

        warning: a.b: `size`: this is odd
         --> main.tf:2:10
          |
        2 |   size = -1
          |          ^^

        error: no subject
         --> main.tf:1:1
          |
        1 | resource "a" "b" {
          | ^
          |
          = in: main.tf:1 and main.tf:2
        "#);
    }

    #[test]
    fn any_span_of_any_text_is_rendered_harmlessly() {
        let text = "é\u{7}\t漢\r\n\ntoken = \"é\u{202e}canary\"\n";
        for (start, end) in (0..text.len() + 2).flat_map(|start| (0..text.len() + 2).map(move |end| (start, end))) {
            let hostile = Diagnostic::error("\u{7}").detail("\u{7}").hint("\u{7}").subject("\u{7}");
            let shown = diagnostics(&[hostile.at(&span(text, start..end))], &Secrets::default());
            assert!(!shown.contains(['\u{7}', '\u{202e}', '\r']) && !shown.contains("canary"), "{shown:?}");
        }
    }
}
