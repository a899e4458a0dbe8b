//! The format in which a command reports its progress and its diagnostics.

use bulkhead_model::Diagnostic;
use bulkhead_views::Output;
use bulkhead_views::json::{self, events};
use bulkhead_views::render::{self, Secrets};

use crate::args::{Command, ProjectCommand};
use crate::console::Console;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    /// Text for people, on stderr.
    Text { compact_warnings: bool },
    /// One JSON object per line, on stdout.
    JsonEvents,
    /// The single JSON document of `validate`, on stdout.
    JsonValidation,
}

impl Format {
    pub(super) fn of(command: &Command, compact_warnings: bool) -> Self {
        match command {
            Command::Project(ProjectCommand::Plan(args)) if args.planning.json => Self::JsonEvents,
            Command::Project(ProjectCommand::Apply(args)) if args.applying.planning.json => Self::JsonEvents,
            Command::Project(ProjectCommand::Destroy(args)) if args.planning.json => Self::JsonEvents,
            Command::Project(ProjectCommand::Refresh(args)) if args.json => Self::JsonEvents,
            Command::Project(ProjectCommand::Validate(args)) if args.json => Self::JsonValidation,
            _ => Self::Text { compact_warnings },
        }
    }

    /// Prints `diagnostics`. `secrets` says which values to hide in the source lines that they quote.
    pub(super) fn report(self, console: &Console, diagnostics: &[Diagnostic], secrets: &Secrets) {
        match self {
            Self::JsonValidation => console.print_data(&format!("{:#}\n", json::validation(diagnostics, secrets))),
            _ if diagnostics.is_empty() => {}
            Self::JsonEvents => console.print_data(&events::diagnostics(diagnostics, secrets)),
            Self::Text { compact_warnings } => {
                console.new_paragraph();
                if compact_warnings && !diagnostics.iter().any(Diagnostic::is_error) {
                    let summaries: Vec<_> = diagnostics.iter().cloned().map(only_summary).collect();
                    console.print_stderr(&render::diagnostics(&summaries, secrets));
                } else {
                    console.print_stderr(&render::diagnostics(diagnostics, secrets));
                }
            }
        }
    }
}

fn only_summary(mut warning: Diagnostic) -> Diagnostic {
    warning.detail = None;
    warning.hint = None;
    warning.span = None;
    warning
}
