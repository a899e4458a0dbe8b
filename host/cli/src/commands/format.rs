//! The form in which a command tells of its progress and its errors.

use bulkhead_model::Diagnostic;
use bulkhead_views::Output;
use bulkhead_views::json::{self, events};
use bulkhead_views::render::{self, Secrets};

use crate::args::Command;
use crate::console::Console;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    /// For people, on stderr.
    Text { compact_warnings: bool },
    /// One JSON object a line, on stdout.
    Events,
    /// The one JSON document of `validate`, on stdout.
    Validation,
}

impl Format {
    pub(super) fn of(command: &Command, compact_warnings: bool) -> Self {
        match command {
            Command::Plan(args) if args.planning.json => Self::Events,
            Command::Apply(args) if args.rest.planning.json => Self::Events,
            Command::Destroy(args) if args.planning.json => Self::Events,
            Command::Validate(args) if args.json => Self::Validation,
            _ => Self::Text { compact_warnings },
        }
    }

    pub(super) fn report(self, console: &Console, diagnostics: &[Diagnostic], secrets: &Secrets) {
        match self {
            Self::Validation => console.print_data(&format!("{:#}\n", json::validation(diagnostics, secrets))),
            _ if diagnostics.is_empty() => {}
            Self::Events => console.print_data(&events::diagnostics(diagnostics, secrets)),
            Self::Text { compact_warnings } => {
                let is_compact = compact_warnings && !diagnostics.iter().any(Diagnostic::is_error);
                let summaries: Option<Vec<_>> = is_compact.then(|| diagnostics.iter().cloned().map(summary).collect());
                console.new_paragraph();
                console.say(&render::diagnostics(summaries.as_deref().unwrap_or(diagnostics), secrets));
            }
        }
    }
}

fn summary(mut warning: Diagnostic) -> Diagnostic {
    (warning.detail, warning.hint, warning.span) = (None, None, None);
    warning
}
