//! `force-unlock`, `taint`, `untaint`, and the `state` commands that copy a whole state or edit it.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use bulkhead_engine::{Edited, Engine, Moved};
use bulkhead_model::Diagnostic;
use bulkhead_state::State;
use bulkhead_views::Output;
use bulkhead_views::render::style::{GREEN, paint};
use bulkhead_views::render::text::{counted, one_line};

use super::{CommandResult, Session};
use crate::{Exit, args, prompt};

impl Session {
    pub(super) async fn state_pull(&self, engine: &Engine) -> CommandResult {
        let state = self.progress.during("Reading", engine.read_state()).await?;
        if state.serial() == 0 && state.is_empty() {
            let location = one_line(engine.project().backend().location());
            self.report(&[Diagnostic::warning(format!("there is no state in {location} yet"))]).await;
        } else {
            self.print_data(String::from_utf8_lossy(&state.to_json()).into_owned()).await;
        }
        Ok(Exit::Success)
    }

    pub(super) async fn state_push(&self, engine: Engine, args: &args::Push) -> CommandResult {
        let dir = self.dir.clone();
        let file = args.file.clone();
        let state = self.interrupt.run_blocking(move || read_state_file(&dir, &file)).await??;
        let engine = engine.lock_timeout(args.locking.lock_timeout);
        self.progress.during("Pushing", engine.push(state, args.force)).await?;
        self.print_success(&format!("Pushed the state to {}.", one_line(engine.project().backend().location())));
        Ok(Exit::Success)
    }

    pub(super) async fn state_rm(&self, engine: Engine, args: &args::Remove) -> CommandResult {
        let engine = engine.lock_timeout(args.locking.lock_timeout);
        let edited = self.progress.during("Removing", engine.forget(&args.addresses, args.dry_run)).await?;
        let verb = if args.dry_run { "Would remove" } else { "Removed" };
        self.print_edit(edited, verb, ToString::to_string).await
    }

    pub(super) async fn state_mv(&self, engine: Engine, args: &args::Move) -> CommandResult {
        let engine = engine.lock_timeout(args.locking.lock_timeout);
        let edited = self.progress.during("Moving", engine.rename(&args.from, &args.to, args.dry_run)).await?;
        let verb = if args.dry_run { "Would move" } else { "Moved" };
        self.print_edit(edited, verb, |Moved { from, to }| format!("{from} to {to}")).await
    }

    pub(super) async fn set_tainted(&self, engine: Engine, args: &args::Taint, is_tainted: bool) -> CommandResult {
        let engine = engine.lock_timeout(args.locking.lock_timeout);
        let edited =
            self.progress.during("Marking", engine.set_tainted(&args.address, is_tainted, args.allow_missing)).await?;
        self.print_edit(edited, if is_tainted { "Tainted" } else { "Untainted" }, ToString::to_string).await
    }

    pub(super) async fn replace_provider(&self, engine: Engine, args: &args::ReplaceProvider) -> CommandResult {
        let args::ReplaceProvider { from, to, auto_approve, locking } = args;
        let engine = engine.lock_timeout(locking.lock_timeout);
        if !auto_approve {
            let preview = self.progress.during("Reading", engine.replace_provider(from, to, true)).await?;
            let count = preview.items.len();
            self.print_edit(preview, "Would replace the provider of", ToString::to_string).await?;
            if count == 0 {
                return Ok(Exit::Success);
            }
            let question = format!("Replace the provider of {}?", counted(count, "object"));
            prompt::require_approval(&self.console, &self.interrupt, &question).await?;
        }
        let edited = self.progress.during("Replacing", engine.replace_provider(from, to, false)).await?;
        self.print_edit(edited, "Replaced the provider of", ToString::to_string).await
    }

    pub(super) async fn force_unlock(&self, engine: &Engine, args: &args::ForceUnlock) -> CommandResult {
        let location = one_line(engine.project().backend().location());
        if !args.force {
            let question = format!("If its holder is still running, it may be changing objects. Unlock {location}?");
            if prompt::confirm(&self.console, &self.interrupt, &question).await? != Some(true) {
                let error = Diagnostic::error("the unlock was not approved, so the state is still locked");
                return Err(error.hint("pass `-force` to go ahead without being asked").into());
            }
        }
        self.progress.during("Unlocking", engine.force_unlock(&args.id)).await?;
        self.print_success(&format!("Unlocked {location}."));
        Ok(Exit::Success)
    }

    /// Prints a line for each item that an edit of the state has touched, and then the edit's diagnostics.
    async fn print_edit<T>(&self, edited: Edited<T>, verb: &str, describe: impl Fn(&T) -> String) -> CommandResult {
        let lines: String = edited.items.iter().map(|item| format!("{verb} {}\n", one_line(describe(item)))).collect();
        if self.interrupt.is_stopped() {
            // After an interrupt `self.print` prints nothing, but the user must learn that the edit was made.
            self.console.print_stderr(&format!("{verb} {} before the interrupt.\n", edited.items.len()));
        }
        self.print(lines).await;
        self.fail_or_warn(edited.diagnostics).await?;
        Ok(Exit::Success)
    }

    pub(super) fn print_success(&self, message: &str) {
        self.console.print(&format!("{}\n", paint(GREEN.bold(), message)));
    }
}

/// Reads the state in `file`, or on stdin if the name is `-`.
fn read_state_file(dir: &Path, file: &Path) -> Result<State, Diagnostic> {
    let (name, json) = if file == Path::new("-") {
        let mut json = Vec::new();
        ("stdin".into(), io::stdin().read_to_end(&mut json).map(|_| json))
    } else {
        (one_line(file.display()), fs::read(dir.join(file)))
    };
    let json = json.map_err(|error| Diagnostic::error(format!("cannot read {name}: {error}")))?;
    State::from_json(&json).map_err(|problem| {
        Diagnostic::error(format!("the state in {name} cannot be used: {}", one_line(problem)))
            .hint("nothing has been pushed")
    })
}
