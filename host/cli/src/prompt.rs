//! Asks the user questions. An interrupt ends each question at once, even while stdin stays open.

use std::io::{self, BufRead, Read};

use bulkhead_config::Variable;
use bulkhead_model::{Diagnostic, printable};
use bulkhead_sandbox::Interrupt;
use bulkhead_sys::terminal::NoEcho;
use bulkhead_views::Output;
use bulkhead_views::render::style::{BOLD, DIM, paint};

use crate::console::Console;

/// The limit is more than a terminal lets anyone type, so only an endless stdin is cut short.
const MAX_ANSWER_BYTES: u64 = 1 << 20;

/// Succeeds only if the answer to `question` is `yes`.
pub(crate) async fn require_approval(
    console: &Console,
    interrupt: &Interrupt,
    question: &str,
) -> Result<(), Diagnostic> {
    match confirm(console, interrupt, question).await? {
        Some(true) => Ok(()),
        Some(false) => Err(Diagnostic::error("the plan was not approved, so nothing was changed")),
        None => Err(Diagnostic::error("stdin ended with no answer, so nothing was changed")
            .hint("pass `-auto-approve` to go ahead without being asked")),
    }
}

/// Returns whether the answer to `question` is `yes`, or `None` if stdin ends first.
pub(crate) async fn confirm(
    console: &Console,
    interrupt: &Interrupt,
    question: &str,
) -> Result<Option<bool>, Diagnostic> {
    console.new_paragraph();
    console.print_stderr(&format!("{} Only `yes` approves: ", paint(BOLD, question)));
    let answer = read_answer(console, interrupt).await?;
    Ok(answer.map(|answer| answer.trim() == "yes"))
}

/// Asks on the terminal for the value of a variable. Returns `None` if the user ends the input.
pub(crate) async fn ask_for_variable(
    console: &Console,
    interrupt: &Interrupt,
    variable: &Variable,
) -> Result<Option<String>, Diagnostic> {
    let cannot_hide =
        |error| Diagnostic::error(format!("cannot hide what is typed for `var.{}`: {error}", variable.name));
    let _no_echo = if variable.sensitive { Some(NoEcho::start().map_err(cannot_hide)?) } else { None };
    if let Some(description) = &variable.description {
        console.print_stderr(&format!("{}\n", paint(DIM, printable(description.trim_end()))));
    }
    let note = if variable.sensitive { " (not shown)" } else { "" };
    console.print_stderr(&format!("{}{note}: ", paint(BOLD, format_args!("var.{}", printable(&variable.name)))));
    read_answer(console, interrupt).await
}

/// Reads one line from stdin, or returns `None` if stdin has ended.
async fn read_answer(console: &Console, interrupt: &Interrupt) -> Result<Option<String>, Diagnostic> {
    let read_line = || {
        let mut line = String::new();
        io::stdin().lock().take(MAX_ANSWER_BYTES).read_line(&mut line).map(|_| line)
    };
    let result = interrupt.run_blocking(read_line).await;
    console.print_stderr("\n");
    let line = result?.map_err(|error| Diagnostic::error(format!("cannot read the answer from stdin: {error}")))?;
    if line.is_empty() {
        return Ok(None);
    }
    Ok(Some(line.trim_end_matches(['\r', '\n']).to_owned()))
}
