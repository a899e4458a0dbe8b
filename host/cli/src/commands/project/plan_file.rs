//! Plan files: writing one for `plan -out`, printing one for `show`, and loading one for `apply`.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use bulkhead_config::Inputs;
use bulkhead_engine::{Engine, LockedPlan, PlanMode, SavedPlan};
use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_state::State;
use bulkhead_sys::permissions::create_private_file;
use bulkhead_views::{json, render};

use super::{CommandResult, Session};
use crate::Exit;
use crate::args::PlanFlags;

const MAX_FILE_BYTES: u64 = 4 << 30;
/// How much of a file is enough to tell whether it is a plan.
const HEADER_BYTES: u64 = 64;

impl Session {
    /// Checks that a plan can be saved as `name`. An earlier plan there is removed at once, so that it cannot be
    /// mistaken for the result of a run that fails.
    pub(super) fn prepare_plan_file(&self, engine: &Engine, name: &Path) -> Result<(), Diagnostic> {
        let path = self.resolve_and_hide(engine, name)?;
        let Ok(existing) = path.symlink_metadata() else {
            if !path.parent().is_some_and(Path::is_dir) {
                return Err(cannot_save(name, "its directory does not exist"));
            }
            return Ok(());
        };
        let hint = "give `-out` another name, such as `main.tfplan`";
        if !existing.is_file() {
            return Err(cannot_save(name, "it is not a regular file").hint(hint));
        }
        let header = read_up_to(&path, HEADER_BYTES).map_err(|error| cannot_save(name, error))?;
        if !header.is_empty() && !SavedPlan::is_plan(&header) {
            return Err(cannot_save(name, "it holds something other than a plan").hint(hint));
        }
        fs::remove_file(&path).map_err(|error| cannot_save(name, error))
    }

    pub(super) fn write_plan_file(&self, name: &Path, contents: &[u8]) -> Result<(), Diagnostic> {
        let path = self.dir.join(name);
        let mut file = create_private_file(&path).map_err(|error| cannot_save(name, error))?;
        if let Err(error) = file.write_all(contents).and_then(|()| file.sync_all()) {
            fs::remove_file(&path).ok();
            return Err(cannot_save(name, error));
        }
        Ok(())
    }

    /// Reads a saved plan, checks that the flags agree with it, and locks the state for applying it.
    pub(super) async fn load_plan_file(
        &self,
        engine: Engine,
        name: &Path,
        flags: &PlanFlags,
        destroy: bool,
    ) -> Result<LockedPlan, Diagnostics> {
        let bytes = self.read_file(&engine, name).await?;
        let saved = SavedPlan::read(&name.display().to_string(), &bytes)?;
        drop(bytes);
        check_flags_match(&saved, flags, destroy)?;

        let engine = self.configure_engine(engine, &flags.run);
        let gather = {
            let engine = engine.clone();
            let dir = self.dir.clone();
            let arguments = flags.run.variables.in_order.clone();
            move || Inputs::values_from_arguments(engine.project().module(), &dir, &arguments)
        };
        let given_variables = self.interrupt.run_blocking(gather).await??;
        let planned_variables = saved.variables();
        for (name, value) in &given_variables {
            if !planned_variables.get(name).is_some_and(|planned| planned.same(value)) {
                return Err(differs_from_plan(&format!("`var.{name}`")).into());
            }
        }
        self.progress.during("Preparing", engine.resume(saved)).await
    }

    /// Runs `show FILE`, where the file is a saved plan or a state.
    pub(super) async fn show_file(&self, engine: &Engine, name: &Path, as_json: bool) -> CommandResult {
        let bytes = self.read_file(engine, name).await?;
        if bytes.trim_ascii_start().starts_with(b"{") {
            let state = State::from_json(&bytes)
                .map_err(|error| Diagnostic::error(format!("{} is not a plan or a state: {error}", name.display())))?;
            return self.show_state(engine, state, as_json).await;
        }
        let saved = SavedPlan::read(&name.display().to_string(), &bytes)?;
        let plan = self.progress.during("Reading", engine.read_saved_plan(&saved)).await?;
        if as_json {
            let prior = saved.prior_state()?;
            let objects = self.progress.during("Reading", engine.show(&prior, None)).await?;
            let configuration = engine.saved_configuration(&saved).await.ok();
            if configuration.is_none() {
                let warning =
                    Diagnostic::warning("the JSON has no `configuration`, so rules about that would check nothing")
                        .hint("this plan does not hold its configuration: show it where it was made, or plan again");
                self.report(&[warning]).await;
            }
            let document =
                json::plan(&saved, &plan, &prior, &objects, configuration, engine.project().secret_variables());
            self.print_data(format!("{document}\n")).await;
        } else {
            self.print(render::plan::plan(&plan) + &render::plan::warnings(&plan)).await;
        }
        if saved.is_incomplete() {
            self.report(&[Diagnostic::warning("planning had errors, so this plan cannot be applied")]).await;
        }
        Ok(Exit::Success)
    }

    /// Returns the path of the file `name`, if the policy allows it, and hides that file from the providers.
    fn resolve_and_hide(&self, engine: &Engine, name: &Path) -> Result<PathBuf, Diagnostic> {
        let path = self.dir.join(name);
        // For a file that does not exist yet, the policy is checked against the nearest directory that does.
        let existing = path.ancestors().find(|path| path.symlink_metadata().is_ok()).unwrap_or(&path);
        engine.project().rules().check(&self.dir, existing)?;
        engine.hide(&path);
        Ok(path)
    }

    async fn read_file(&self, engine: &Engine, name: &Path) -> Result<Vec<u8>, Diagnostic> {
        let path = self.resolve_and_hide(engine, name)?;
        let bytes = self.interrupt.run_blocking(move || read_regular_file(&path)).await?;
        bytes.map_err(|error| Diagnostic::error(format!("cannot read {}: {error}", name.display())))
    }
}

/// Fails if a flag would change a saved plan. A pipeline may pass the same flags to `plan` and to `apply`.
fn check_flags_match(saved: &SavedPlan, flags: &PlanFlags, destroy: bool) -> Result<(), Diagnostic> {
    let planned = saved.options();
    let differences = [
        ("`-destroy`", destroy && planned.mode != PlanMode::Destroy),
        ("`-refresh-only`", flags.refresh_only && planned.mode != PlanMode::RefreshOnly),
        ("`-refresh`", flags.refresh == Some(planned.skip_refresh)),
        ("`-target`", !flags.target.is_empty() && !is_same_set(&flags.target, &planned.targets)),
        ("`-replace`", !flags.replace.is_empty() && !is_same_set(&flags.replace, &planned.replace)),
    ];
    for (flag, differs) in differences {
        if differs {
            return Err(differs_from_plan(flag));
        }
    }
    Ok(())
}

fn is_same_set<T: PartialEq>(left: &[T], right: &[T]) -> bool {
    left.iter().all(|item| right.contains(item)) && right.iter().all(|item| left.contains(item))
}

fn differs_from_plan(setting: &str) -> Diagnostic {
    Diagnostic::error(format!("{setting} is not as it was when the plan was saved"))
        .hint("leave it out to apply the plan as it is, or plan again")
}

fn cannot_save(name: &Path, reason: impl Display) -> Diagnostic {
    Diagnostic::error(format!("cannot save the plan in {}: {reason}", name.display()))
}

fn read_regular_file(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than the limit of 4 GiB"));
    }
    read_up_to(path, MAX_FILE_BYTES)
}

fn read_up_to(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(max_bytes).read_to_end(&mut bytes)?;
    Ok(bytes)
}
