//! Questions to the user. An interrupt ends each of them at once, even while stdin stays open.

use std::io::{self, BufRead, Read};

use bulkhead_config::Variable;
use bulkhead_model::{Diagnostic, printable};
use bulkhead_sandbox::Interrupt;
use bulkhead_sys::terminal::NoEcho;
use bulkhead_views::Output;
use bulkhead_views::render::style::{BOLD, DIM, paint};

use crate::console::Console;

/// More than a terminal lets anyone type, so that only an endless stdin is cut short.
const LONGEST_ANSWER: u64 = 1 << 20;

/// Succeeds only if the answer to `question` is `yes`.
pub(crate) async fn approval(console: &Console, interrupt: &Interrupt, question: &str) -> Result<(), Diagnostic> {
    match confirm(console, interrupt, question).await? {
        Some(true) => Ok(()),
        Some(false) => Err(Diagnostic::error("the plan was not approved, so nothing was changed")),
        None => Err(Diagnostic::error("stdin ended with no answer, so nothing was changed")
            .hint("pass `-auto-approve` to go ahead without being asked")),
    }
}

/// Whether the answer to `question` is `yes`, if there is one before stdin ends.
pub(crate) async fn confirm(
    console: &Console,
    interrupt: &Interrupt,
    question: &str,
) -> Result<Option<bool>, Diagnostic> {
    console.new_paragraph();
    console.say(&format!("{} Only `yes` approves: ", paint(BOLD, question)));
    Ok(answer(console, interrupt).await?.map(|answer| answer.trim() == "yes"))
}

/// Asks on the terminal for the value of a variable. Gives nothing if the user ends the input.
pub(crate) async fn variable(
    console: &Console,
    interrupt: &Interrupt,
    variable: &Variable,
) -> Result<Option<String>, Diagnostic> {
    let _hidden = variable.sensitive.then(NoEcho::start).transpose().map_err(|error| {
        Diagnostic::error(format!("cannot hide what is typed for `var.{}`: {error}", variable.name))
    })?;
    if let Some(description) = &variable.description {
        console.say(&format!("{}\n", paint(DIM, printable(description.trim_end()))));
    }
    let note = if variable.sensitive { " (not shown)" } else { "" };
    console.say(&format!("{}{note}: ", paint(BOLD, format_args!("var.{}", printable(&variable.name)))));
    answer(console, interrupt).await
}

async fn answer(console: &Console, interrupt: &Interrupt) -> Result<Option<String>, Diagnostic> {
    let line = interrupt.run_blocking(|| {
        let mut line = String::new();
        io::stdin().lock().take(LONGEST_ANSWER).read_line(&mut line).map(|_| line)
    });
    let line = line.await;
    console.say("\n");
    let line = line?.map_err(|error| Diagnostic::error(format!("cannot read the answer from stdin: {error}")))?;
    Ok((!line.is_empty()).then(|| line.trim_end_matches(['\r', '\n']).to_owned()))
}
