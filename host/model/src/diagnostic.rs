//! Errors and warnings as data: what went wrong, where, and what to do about it.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use crate::Path;
use crate::codes::CANCELLED;

/// Whether a diagnostic stops the work that it is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// It does not.
    Warning,
    /// It does.
    Error,
}

/// The text of a file that diagnostics can point into.
#[derive(PartialEq, Eq)]
pub struct Source {
    /// The name to show, usually a path relative to the project.
    pub name: String,
    /// The whole text.
    pub text: String,
}

/// Only the name, since the text may hold secrets.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A stretch of a [`Source`].
#[derive(Clone, PartialEq, Eq)]
pub struct Span {
    /// The file.
    pub source: Arc<Source>,
    /// Byte offsets into its text.
    pub range: Range<usize>,
}

impl Span {
    /// The line on which the span starts, from 1.
    pub fn line(&self) -> usize {
        self.source.text.bytes().take(self.range.start).filter(|byte| *byte == b'\n').count() + 1
    }
}

/// `main.tf:12`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.source.name, self.line())
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// One error or warning.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Whether it is an error.
    pub severity: Severity,
    /// What went wrong, in one line that starts in lower case and has no full stop.
    pub summary: String,
    /// Any further lines, such as a server's answer or a backtrace.
    pub detail: Option<String>,
    /// What to do about it.
    pub hint: Option<String>,
    /// The kind of failure, for programs. Only the host sets it, never a provider.
    pub code: Option<&'static str>,
    /// The address of the resource or provider that it is about.
    pub subject: Option<String>,
    /// The attribute that it is about.
    pub path: Option<Path>,
    /// Where that stands in the user's files.
    pub span: Option<Span>,
}

impl Diagnostic {
    /// An error.
    pub fn error(summary: impl Into<String>) -> Self {
        let (severity, summary) = (Severity::Error, summary.into());
        Self { severity, summary, detail: None, hint: None, code: None, subject: None, path: None, span: None }
    }

    /// A warning.
    pub fn warning(summary: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(summary) }
    }

    /// The error of anything that an interrupt has ended.
    pub fn interrupted() -> Self {
        Self::error("interrupted").code(CANCELLED)
    }

    /// Adds further lines.
    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }

    /// Adds what to do about it.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Suggests the candidate that `typed` is probably a misspelling of, if there is one.
    pub fn suggest<'a>(self, typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match did_you_mean(typed, candidates) {
            Some(name) => self.hint(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    /// Adds the kind of failure.
    pub fn code(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }

    /// Names the resource or provider.
    pub fn subject(self, subject: impl fmt::Display) -> Self {
        Self { subject: Some(subject.to_string()), ..self }
    }

    /// Names the attribute.
    pub fn path(self, path: Path) -> Self {
        Self { path: (!path.steps().is_empty()).then_some(path), ..self }
    }

    /// Points into a file.
    pub fn at(self, span: &Span) -> Self {
        Self { span: Some(span.clone()), ..self }
    }

    /// Whether this is an error.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Whether this only says that the work was interrupted.
    pub fn is_interrupt(&self) -> bool {
        self.code == Some(CANCELLED)
    }
}

/// Plain text, for logs and for programs that embed Bulkhead.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.span.iter().try_for_each(|span| write!(f, "{span}: "))?;
        self.subject.iter().try_for_each(|subject| write!(f, "{subject}: "))?;
        self.path.iter().try_for_each(|path| write!(f, "{path}: "))?;
        f.write_str(&self.summary)?;
        self.detail.iter().try_for_each(|detail| write!(f, "\n{detail}"))?;
        self.hint.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for Diagnostic {}

/// Diagnostics in the order they arose.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    /// Adds one.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    /// Whether any of them is an error.
    pub fn has_errors(&self) -> bool {
        self.0.iter().any(Diagnostic::is_error)
    }
}

impl Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, diagnostics: I) {
        self.0.extend(diagnostics);
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(diagnostics: I) -> Self {
        Self(diagnostics.into_iter().collect())
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Diagnostics {}

/// The candidate that `typed` is most likely a misspelling of.
fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let tolerance = (typed.len() / 3).clamp(1, 3);
    let near = candidates.into_iter().filter(|name| name.len().abs_diff(typed.len()) <= tolerance && name.len() < 256);
    let scored = near.map(|name| (strsim::osa_distance(typed, name), name));
    scored.filter(|(distance, _)| *distance <= tolerance).min().map(|(_, name)| name)
}

/// `text` without what could steer a terminal: control characters other than newline and tab, and
/// the overrides of writing direction. Each becomes `�`, and a carriage return is dropped.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |c: char| {
        (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if text.contains(steers) { text.replace('\r', "").replace(steers, "\u{fffd}").into() } else { text.into() }
}

/// `text` as one word for a shell, for a hint that is there to be pasted.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")).into() }
}
