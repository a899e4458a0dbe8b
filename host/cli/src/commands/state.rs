//! `force-unlock`, and the `state` commands that move a state or change it by hand.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use bulkhead_engine::{Edited, Engine, Moved};
use bulkhead_model::Diagnostic;
use bulkhead_state::State;
use bulkhead_views::Output;
use bulkhead_views::render::style::{GREEN, paint};
use bulkhead_views::render::text::one_line;

use super::{Outcome, Session};
use crate::{Exit, args, prompt};

impl Session {
    pub(super) async fn state_pull(&self, engine: &Engine) -> Outcome {
        let state = self.progress.during("Reading", engine.read_state()).await?;
        if state.serial() == 0 && state.is_empty() {
            let location = one_line(engine.project().backend().location());
            self.report(&[Diagnostic::warning(format!("there is no state in {location} yet"))]).await;
        } else {
            self.print_data(String::from_utf8_lossy(&state.to_json()).into_owned()).await;
        }
        Ok(Exit::Success)
    }

    pub(super) async fn state_push(&self, engine: Engine, args: &args::Push) -> Outcome {
        let (dir, file) = (self.dir.clone(), args.file.clone());
        let state = self.interrupt.run_blocking(move || read_state(&dir, &file)).await??;
        let engine = engine.lock_timeout(args.locking.lock_timeout);
        self.progress.during("Pushing", engine.push(state, args.force)).await?;
        self.announce(&format!("Pushed the state to {}.", one_line(engine.project().backend().location())));
        Ok(Exit::Success)
    }

    pub(super) async fn state_rm(&self, engine: Engine, args: &args::Remove) -> Outcome {
        let engine = engine.lock_timeout(args.locking.lock_timeout);
        let edited = self.progress.during("Removing", engine.forget(&args.addresses, args.dry_run)).await?;
        self.conclude_edit(edited, if args.dry_run { "Would remove" } else { "Removed" }, ToString::to_string).await
    }

    pub(super) async fn state_mv(&self, engine: Engine, args: &args::Move) -> Outcome {
        let engine = engine.lock_timeout(args.locking.lock_timeout);
        let edited = self.progress.during("Moving", engine.rename(&args.from, &args.to, args.dry_run)).await?;
        let describe = |Moved { from, to }: &Moved| format!("{from} to {to}");
        self.conclude_edit(edited, if args.dry_run { "Would move" } else { "Moved" }, describe).await
    }

    pub(super) async fn force_unlock(&self, engine: &Engine, args: &args::ForceUnlock) -> Outcome {
        let location = one_line(engine.project().backend().location());
        if !args.force {
            let question = format!("If its holder is still running, it may be changing objects. Unlock {location}?");
            if prompt::confirm(&self.console, &self.interrupt, &question).await? != Some(true) {
                let refusal = Diagnostic::error("that was not approved, so the lock stays");
                return Err(refusal.hint("pass `-force` to go ahead without being asked").into());
            }
        }
        self.progress.during("Unlocking", engine.force_unlock(&args.id)).await?;
        self.announce(&format!("Unlocked {location}."));
        Ok(Exit::Success)
    }

    async fn conclude_edit<T>(&self, edited: Edited<T>, verb: &str, describe: impl Fn(&T) -> String) -> Outcome {
        let lines: String = edited.items.iter().map(|item| format!("{verb} {}\n", one_line(describe(item)))).collect();
        if self.interrupt.is_stopped() {
            // `print` gives way to an interrupt, and this must be known.
            self.console.say(&format!("{verb} {} before the interrupt.\n", edited.items.len()));
        }
        self.print(lines).await;
        self.check(edited.diagnostics).await?;
        Ok(Exit::Success)
    }

    fn announce(&self, news: &str) {
        self.console.print(&format!("{}\n", paint(GREEN.bold(), news)));
    }
}

fn read_state(dir: &Path, file: &Path) -> Result<State, Diagnostic> {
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
