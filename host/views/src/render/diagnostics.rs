//! Errors and warnings with their source lines and hints. Those that differ only in where they
//! arose are told once, so a dead server is one short error and not three hundred.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use bulkhead_model::{Diagnostic, Span, printable};

use super::Secrets;
use super::text::{first_few, one_line};

/// How many diagnostics are shown with their source line.
///
/// Finding a source line takes a pass over its file, and nobody reads this many.
pub const MAX_SNIPPETS: usize = 100;

const HIDDEN: &str = "(value hidden)";

/// All of `diagnostics`, in the order in which each kind first arose.
pub fn diagnostics(diagnostics: &[Diagnostic], secrets: &Secrets) -> String {
    let groups = group(diagnostics);
    let rendered = groups
        .iter()
        .enumerate()
        .map(|(position, alike)| format!("{}\n", render(alike, (position < MAX_SNIPPETS).then_some(secrets))));
    rendered.collect::<Vec<_>>().join("\n")
}

/// The places whose source lines [`diagnostics`] quotes.
pub fn quoted_spans(diagnostics: &[Diagnostic]) -> impl Iterator<Item = &Span> {
    group(diagnostics).into_iter().take(MAX_SNIPPETS).filter_map(|alike| alike.first.span.as_ref())
}

/// Diagnostics that say the same thing, each about a place of its own.
struct Alike<'a> {
    first: &'a Diagnostic,
    all: Vec<&'a Diagnostic>,
}

fn group(diagnostics: &[Diagnostic]) -> Vec<Alike<'_>> {
    let (mut groups, mut positions, mut seen) = (Vec::new(), HashMap::new(), HashSet::new());
    for diagnostic in diagnostics {
        let Diagnostic { severity, summary, detail, hint, code, path, subject, span, .. } = diagnostic;
        let place = span.as_ref().filter(|_| subject.is_none()).map(|span| (&span.source.name, span.range.start));
        let kind = (severity, summary, detail, hint, code, path, subject.is_some(), place.is_some());
        let position = *positions.entry(kind).or_insert(groups.len());
        if position == groups.len() {
            groups.push(Alike { first: diagnostic, all: Vec::new() });
        }
        if seen.insert((position, subject, place)) {
            groups[position].all.push(diagnostic);
        }
    }
    groups
}

/// Quotes the source only if `secrets` is there to say what of it may be shown.
fn render(Alike { first, all }: &Alike, secrets: Option<&Secrets>) -> String {
    let subject = match &first.subject {
        Some(subject) if all.len() > 1 => Some(format!("{subject} and {} more", all.len() - 1)),
        subject => subject.clone(),
    };
    let path = first.path.as_ref().map(|path| format!("`{path}`")).filter(|path| !first.summary.contains(path));
    let parts = subject.into_iter().chain(path);
    let title: Vec<_> = parts.chain([first.summary.clone()]).map(one_line).collect();
    let level = if first.is_error() { Level::ERROR } else { Level::WARNING };
    let mut report = Group::with_title(level.primary_title(title.join(": ")));

    if let Some((span, secrets)) = first.span.as_ref().zip(secrets) {
        let (line, range) = excerpt(span, secrets);
        let snippet = Snippet::source(line).path(one_line(&span.source.name)).line_start(span.line());
        report = report.element(snippet.annotation(AnnotationKind::Primary.span(range)));
    }
    let places = (all.len() > 1).then(|| first_few(all.iter().map(|diagnostic| Place(diagnostic))));
    let notes = [("in", places.as_deref()), ("detail", first.detail.as_deref()), ("hint", first.hint.as_deref())];
    let notes = notes
        .into_iter()
        .filter_map(|(name, text)| Some(Level::NOTE.with_name(name).message(printable(text?.trim_end()).into_owned())));
    Renderer::styled().render(&[report.elements(notes)])
}

/// The resource that a diagnostic is about, or else its line.
struct Place<'a>(&'a Diagnostic);

impl std::fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.0.subject, &self.0.span) {
            (Some(subject), _) => subject.fmt(f),
            (None, span) => span.iter().try_for_each(|span| span.fmt(f)),
        }
    }
}

/// The first line of a span as it may be shown, and the part of that to underline.
pub(crate) fn excerpt(span: &Span, secrets: &Secrets) -> (String, Range<usize>) {
    let text = &span.source.text;
    let start = text[..text.floor_char_boundary(span.range.start)].rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    let safe = &secrets.safe_part(&span.source, start, line);
    let shown = format!("{}{}", printable(safe), if safe.len() < line.len() { HIDDEN } else { "" });

    let position = |offset: usize| printable(&safe[..safe.floor_char_boundary(offset.saturating_sub(start))]).len();
    let from = position(span.range.start);
    let to =
        if span.range.start.max(span.range.end) > start + safe.len() { shown.len() } else { position(span.range.end) };
    (shown, from..to.max(from))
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
    fn alike_errors_are_told_once() {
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
