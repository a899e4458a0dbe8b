//! Errors and warnings as data: what went wrong, where, and what to do about it.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use crate::Path;
use crate::codes::CANCELLED;

/// Whether a diagnostic stops the work that it is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// The user should know about the problem, but the work goes on.
    Warning,
    /// The work has failed.
    Error,
}

/// A file that diagnostics can point into.
#[derive(PartialEq, Eq)]
pub struct Source {
    /// The name under which the file is shown, usually its path relative to the project.
    pub name: String,
    /// The contents of the file.
    pub text: String,
}

/// Formats only the file's name, since its text may hold secrets.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A range of text in a [`Source`] file.
#[derive(Clone, PartialEq, Eq)]
pub struct Span {
    /// The file that contains the range.
    pub source: Arc<Source>,
    /// The start and the end of the range, as byte offsets into the file's text.
    pub range: Range<usize>,
}

impl Span {
    /// Returns the number of the line on which the span starts. The first line is 1.
    pub fn line(&self) -> usize {
        let preceding_bytes = self.source.text.bytes().take(self.range.start);
        preceding_bytes.filter(|byte| *byte == b'\n').count() + 1
    }
}

/// Formats the span as its file and line, such as `main.tf:12`.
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

/// An error or a warning for the user.
///
/// Create one with [`Diagnostic::error`] or [`Diagnostic::warning`], and add to it with the builder methods.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Whether the diagnostic is an error or a warning.
    pub severity: Severity,
    /// What went wrong, in one line that starts in lower case and has no full stop.
    pub summary: String,
    /// Further lines of explanation, such as a server's response or a backtrace.
    pub detail: Option<String>,
    /// What the user can do about the problem.
    pub hint: Option<String>,
    /// A stable name for the kind of failure, such as `denied`, which a program can compare.
    /// Only the host sets it, never a provider.
    pub code: Option<&'static str>,
    /// The address of the resource or provider that the diagnostic is about.
    pub subject: Option<String>,
    /// The path of the attribute that the diagnostic is about.
    pub path: Option<Path>,
    /// The place in the user's files that the diagnostic is about.
    pub span: Option<Span>,
    /// For a denial, the lines that the policy would need in order to allow what was denied.
    #[doc(hidden)]
    pub missing_grants: Vec<MissingGrant>,
}

/// One line that a policy lacks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MissingGrant {
    /// The table that the line belongs in, such as `["providers", "nomad"]`.
    pub table: [String; 2],
    /// The line, in TOML, such as `allow.env = ["NOMAD_TOKEN"]`. It is empty if the table itself is all that is needed.
    pub line: String,
}

impl Diagnostic {
    /// Creates an error with the given summary.
    pub fn error(summary: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            summary: summary.into(),
            detail: None,
            hint: None,
            code: None,
            subject: None,
            path: None,
            span: None,
            missing_grants: Vec::new(),
        }
    }

    /// Creates a warning with the given summary.
    pub fn warning(summary: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(summary) }
    }

    /// Creates the error that any work returns when an interrupt has ended it.
    pub fn interrupted() -> Self {
        Self::error("interrupted").code(CANCELLED)
    }

    /// Sets the detail, which explains the summary in further lines.
    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }

    /// Sets the hint, which tells the user what to do about the problem.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Sets the hint to "did you mean …?" if `typed` is probably a misspelling of one of the `candidates`.
    pub fn suggest<'a>(self, typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match did_you_mean(typed, candidates) {
            Some(name) => self.hint(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    /// Sets the code, which names the kind of failure for programs.
    pub fn code(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }

    /// Sets the address of the resource or provider that the diagnostic is about.
    pub fn subject(self, subject: impl fmt::Display) -> Self {
        Self { subject: Some(subject.to_string()), ..self }
    }

    /// Sets the path of the attribute that the diagnostic is about. An empty path means no attribute.
    pub fn path(self, path: Path) -> Self {
        let path = if path.is_empty() { None } else { Some(path) };
        Self { path, ..self }
    }

    /// Sets the place in the user's files that the diagnostic is about.
    pub fn at(self, span: &Span) -> Self {
        Self { span: Some(span.clone()), ..self }
    }

    /// Adds a line that the policy would need in order to allow what was denied.
    #[doc(hidden)]
    pub fn missing_grant(mut self, table: [&str; 2], line: impl Into<String>) -> Self {
        self.missing_grants.push(MissingGrant { table: table.map(str::to_owned), line: line.into() });
        self
    }

    /// Returns whether this diagnostic is an error.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Returns whether this diagnostic only says that the work was interrupted.
    pub fn is_interrupt(&self) -> bool {
        self.code == Some(CANCELLED)
    }
}

/// Formats the diagnostic as plain text, for logs and for programs that embed Bulkhead.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(span) = &self.span {
            write!(f, "{span}: ")?;
        }
        if let Some(subject) = &self.subject {
            write!(f, "{subject}: ")?;
        }
        if let Some(path) = &self.path {
            write!(f, "{path}: ")?;
        }
        f.write_str(&self.summary)?;
        if let Some(detail) = &self.detail {
            write!(f, "\n{detail}")?;
        }
        if let Some(hint) = &self.hint {
            write!(f, "\nhint: {hint}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostic {}

/// A list of diagnostics, in the order in which they arose. It dereferences to a slice.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    /// Adds a diagnostic to the end of the list.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    /// Returns whether the list holds at least one error.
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
        let texts: Vec<String> = self.iter().map(ToString::to_string).collect();
        f.write_str(&texts.join("\n"))
    }
}

impl std::error::Error for Diagnostics {}

/// Returns the candidate that `typed` is most likely a misspelling of, if any is close enough.
fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    /// Longer names are not compared, because the cost of a comparison is quadratic.
    const MAX_NAME_LENGTH: usize = 255;
    let max_distance = (typed.len() / 3).clamp(1, 3);
    let mut closest = None;
    for name in candidates {
        if name.len().abs_diff(typed.len()) > max_distance || name.len() > MAX_NAME_LENGTH {
            continue;
        }
        let distance = strsim::osa_distance(typed, name);
        // Of two equally close names, the first in alphabetical order wins.
        if distance <= max_distance && closest.is_none_or(|closest| (distance, name) < closest) {
            closest = Some((distance, name));
        }
    }
    closest.map(|(_, name)| name)
}
