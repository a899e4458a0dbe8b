//! Plan files: writing one, showing one, and taking one up to apply it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use bulkhead_config::Inputs;
use bulkhead_engine::{Engine, LockedPlan, PlanMode, SavedPlan};
use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_state::State;
use bulkhead_sys::permissions::create_private_file;
use bulkhead_views::{json, render};

use super::{Outcome, Session};
use crate::{Exit, args};

/// The size of the largest file that is read.
const LARGEST: u64 = 4 << 30;

impl Session {
    /// Makes way for a new plan at `name`. An earlier one goes now, so that it cannot be taken for
    /// the result of a run that fails.
    pub(super) fn reserve(&self, engine: &Engine, name: &Path) -> Result<(), Diagnostic> {
        let path = self.locate(engine, name)?;
        let refusal = |why: &str| unwritable(name, why).hint("give `-out` another name, such as `main.tfplan`");
        match path.symlink_metadata() {
            Ok(found) if !found.is_file() => Err(refusal("it is not a regular file")),
            Ok(_) => match read_up_to(&path, 64).map_err(|error| unwritable(name, error))? {
                start if start.is_empty() || SavedPlan::is_plan(&start) => {
                    fs::remove_file(&path).map_err(|error| unwritable(name, error))
                }
                _ => Err(refusal("it holds something other than a plan")),
            },
            Err(_) if !path.parent().is_some_and(Path::is_dir) => Err(unwritable(name, "its directory does not exist")),
            Err(_) => Ok(()),
        }
    }

    pub(super) fn write_plan(&self, name: &Path, contents: &[u8]) -> Result<(), Diagnostic> {
        let path = self.dir.join(name);
        let mut file = create_private_file(&path).map_err(|error| unwritable(name, error))?;
        file.write_all(contents).and_then(|()| file.sync_all()).map_err(|error| {
            fs::remove_file(&path).ok();
            unwritable(name, error)
        })
    }

    /// Locks the state for the plan in a file.
    pub(super) async fn resume(
        &self,
        engine: Engine,
        name: &Path,
        args: &args::Planning,
        destroy: bool,
    ) -> Result<LockedPlan, Diagnostics> {
        let saved = SavedPlan::read(&name.display().to_string(), &self.read(&engine, name).await?)?;
        check_flags(&saved, args, destroy)?;

        let (engine, dir, arguments) = (self.tune(engine, &args.run), self.dir.clone(), args.run.variables.0.clone());
        let gather = move || (Inputs::of_arguments(engine.project().module(), &dir, &arguments), engine);
        let ((given, engine), planned) = (self.interrupt.run_blocking(gather).await?, saved.variables());
        if let Some((name, _)) =
            given?.iter().find(|(name, value)| !planned.get(*name).is_some_and(|it| it.same(value)))
        {
            return Err(differs(&format!("`var.{name}`")).into());
        }
        self.progress.during("Preparing", engine.resume(saved)).await
    }

    /// `show FILE`, for a plan or a state.
    pub(super) async fn show_file(&self, engine: &Engine, name: &Path, as_json: bool) -> Outcome {
        let bytes = self.read(engine, name).await?;
        if bytes.trim_ascii_start().starts_with(b"{") {
            let unreadable = |error| Diagnostic::error(format!("{} is not a plan or a state: {error}", name.display()));
            return self.show_state(engine, &State::from_json(&bytes).map_err(unreadable)?, as_json).await;
        }
        let saved = SavedPlan::read(&name.display().to_string(), &bytes)?;
        let plan = self.progress.during("Reading", engine.examine(&saved)).await?;
        if as_json {
            let prior = saved.prior_state()?;
            let objects = self.progress.during("Reading", engine.show(&prior, None)).await?;
            self.print_data(format!("{}\n", json::plan(&saved, &plan, &prior, &objects))).await;
        } else {
            self.print(render::plan::plan(&plan) + &render::plan::warnings(&plan)).await;
        }
        if saved.is_incomplete() {
            self.report(&[Diagnostic::warning("planning had errors, so this plan cannot be applied")]).await;
        }
        Ok(Exit::Success)
    }

    /// Where a file is that the policy allows, and that providers may not write from now on.
    fn locate(&self, engine: &Engine, name: &Path) -> Result<PathBuf, Diagnostic> {
        let path = self.dir.join(name);
        // A file that is not there yet is where its directory leads.
        let existing = path.ancestors().find(|path| path.symlink_metadata().is_ok()).unwrap_or(&path);
        engine.project().rules().check(&self.dir, existing)?;
        self.sandbox.hide(&path);
        Ok(path)
    }

    async fn read(&self, engine: &Engine, name: &Path) -> Result<Vec<u8>, Diagnostic> {
        let path = self.locate(engine, name)?;
        let read = move || match path.metadata()? {
            found if !found.is_file() => Err(io::Error::other("it is not a regular file")),
            found if found.len() > LARGEST => Err(io::Error::other("it is larger than the limit of 4 GiB")),
            _ => read_up_to(&path, LARGEST),
        };
        let bytes = self.interrupt.run_blocking(read).await?;
        bytes.map_err(|error| Diagnostic::error(format!("cannot read {}: {error}", name.display())))
    }
}

/// A pipeline may pass the same flags to `plan` and to `apply`, but they cannot change the plan.
fn check_flags(saved: &SavedPlan, args: &args::Planning, destroy: bool) -> Result<(), Diagnostic> {
    fn others<T: PartialEq>(given: &[T], planned: &[T]) -> bool {
        let covers = |all: &[T], some: &[T]| some.iter().all(|it| all.contains(it));
        !(given.is_empty() || (covers(given, planned) && covers(planned, given)))
    }
    let planned = saved.options();
    let flags = [
        ("`-destroy`", destroy && planned.mode != PlanMode::Destroy),
        ("`-refresh-only`", args.refresh_only && planned.mode != PlanMode::RefreshOnly),
        ("`-refresh`", args.refresh == Some(planned.skip_refresh)),
        ("`-target`", others(&args.target, &planned.targets)),
        ("`-replace`", others(&args.replace, &planned.replace)),
    ];
    flags.iter().find(|(_, is_other)| *is_other).map_or(Ok(()), |(flag, _)| Err(differs(flag)))
}

fn differs(what: &str) -> Diagnostic {
    Diagnostic::error(format!("{what} is not as it was when the plan was saved"))
        .hint("leave it out to apply the plan as it is, or plan again")
}

fn unwritable(name: &Path, why: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(format!("cannot save the plan in {}: {why}", name.display()))
}

fn read_up_to(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}
