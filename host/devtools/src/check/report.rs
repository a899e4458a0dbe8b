//! Prints the progress of a check, with one line for each step, and its conclusion.

use anstyle::Style;
use bulkhead_model::Diagnostics;
use bulkhead_views::render::style::{DIM, GREEN, RED, YELLOW, paint};
use bulkhead_views::render::text::{counted, one_line};
use bulkhead_views::render::{self, Secrets};
use tempfile::TempDir;

use super::Check;
use crate::Conclusion;

/// The result of a step: the value that later steps need together with the step's status, or else its findings.
pub(super) type StepResult<T> = Result<(T, StepStatus), Diagnostics>;

/// The status of a step that did not fail.
pub(super) enum StepStatus {
    /// The step passed. The text, which may be empty, says what it did.
    Passed(String),
    /// The step was skipped. The text says why.
    Skipped(String),
}

impl Check<'_> {
    /// Runs a step, prints its line, and keeps its findings. Returns `None` if it failed or the user has interrupted.
    pub(super) async fn step<T>(&self, name: &str, step: impl Future<Output = StepResult<T>>) -> Option<T> {
        if self.author.interrupt.is_stopped() {
            return None;
        }
        let result = step.await;
        // If an interrupt has cut the step short, its errors are not the provider's fault.
        if self.author.interrupt.is_stopped() {
            return None;
        }
        match result {
            Ok((value, StepStatus::Passed(summary))) => {
                self.print_step_line(GREEN, "ok", name, &summary);
                Some(value)
            }
            Ok((value, StepStatus::Skipped(reason))) => {
                self.print_step_line(DIM, "skip", name, &reason);
                Some(value)
            }
            Err(findings) => {
                let subject = findings.iter().find_map(|finding| finding.subject.as_deref()).unwrap_or_default();
                self.print_step_line(RED.bold(), "FAIL", name, &one_line(subject));
                self.add_findings(findings);
                None
            }
        }
    }

    fn print_step_line(&self, style: Style, status: &str, name: &str, summary: &str) {
        let line = format!("{}  {name:<13}  {summary}", paint(style, format_args!("{status:<4}")));
        self.author.console.print(&format!("{}\n", line.trim_end()));
    }

    /// Prints the findings and the last line. `temp_dir`, which holds the states, is deleted unless objects are left.
    pub(super) fn print_conclusion(self, temp_dir: TempDir, secrets: &Secrets) -> Conclusion {
        let console = &self.author.console;
        let mut findings = self.findings.lock().clone();
        if let Some(error) = self.leftovers_error() {
            let kept_dir = temp_dir.keep();
            let hint = format!("delete them by hand; the states in {} have their attributes", kept_dir.display());
            findings.push(error.hint(hint));
        }
        if !findings.is_empty() {
            console.new_paragraph();
            console.print_stderr(&render::diagnostics(&findings, secrets));
        }

        let error_count = findings.iter().filter(|finding| finding.is_error()).count();
        let (style, verdict) = if self.author.interrupt.is_stopped() {
            (YELLOW, "Interrupted.".to_owned())
        } else if error_count > 0 {
            (RED, format!("Failed, with {}.", counted(error_count, "error")))
        } else if !findings.is_empty() {
            (GREEN, format!("Passed, with {}.", counted(findings.len(), "warning")))
        } else {
            (GREEN, "Passed.".to_owned())
        };
        let cleanup_note = if self.leftovers.lock().is_empty() { " Nothing is left behind." } else { "" };
        console.new_paragraph();
        console.print(&format!("{}{cleanup_note}\n", paint(style.bold(), verdict)));
        if error_count == 0 { Conclusion::Passed } else { Conclusion::Failed }
    }
}
