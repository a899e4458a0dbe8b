//! One project's task: gives its controller turns, and between them any change to its files.

use std::mem;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bulkhead_controller::monitoring::{Loaded, ProjectView};
use bulkhead_controller::{Controller, ProjectReader, Reading, Stamps};
use bulkhead_engine::Engine;
use bulkhead_model::{Diagnostic, Diagnostics, codes};
use bulkhead_sandbox::Sandbox;
use bulkhead_state::Backend;
use tokio::time::{Instant, sleep};

use super::Replica;
use super::log::{Entry, Level};
use crate::{Exit, bundled};

/// The longest time between two looks at the files.
const LOOK: Duration = Duration::from_secs(2);
/// How long changed files must stay the same, so that a half-saved change is not taken for the whole.
const SETTLE: Duration = Duration::from_millis(500);

pub(super) struct ProjectWorker {
    replica: Arc<Replica>,
    pub(super) view: Arc<ProjectView>,
    reader: ProjectReader,
    controller: Controller,
    /// The files as they were when last read.
    stamps: Stamps,
    /// When to read them again if they were broken. What is missing may not be among those watched.
    retry: Option<Instant>,
}

impl ProjectWorker {
    pub(super) fn new(
        replica: Arc<Replica>,
        view: Arc<ProjectView>,
        reader: ProjectReader,
        controller: Controller,
    ) -> Self {
        Self { replica, view, stamps: reader.unread(), reader, controller, retry: None }
    }

    /// Runs until it is interrupted. It fails if the state then lacks some of its changes.
    pub(super) async fn run(mut self) -> Exit {
        while let Some(rest) = self.turn().await
            && self.rest(rest).await.is_ok()
        {}
        if !self.controller.has_unsaved() {
            return Exit::Success;
        }
        let message = "some changes are still not in the state: import the objects that were listed as not recorded";
        self.log(Entry::new(Level::Error, "unsaved", message));
        Exit::Failure
    }

    /// Says how long to rest, unless it is interrupted.
    async fn turn(&mut self) -> Option<Duration> {
        let Replica { turns, interrupt, options, .. } = &*self.replica;
        let permit = interrupt.token().run_until_cancelled_owned(turns.clone().acquire_owned()).await?;
        // A slow turn gives its place to another project. A slow expression blocks this task, so another keeps the time.
        let patience = options.patience();
        let timer = tokio::spawn(async move {
            sleep(patience).await;
            drop(permit);
        });
        let rest = self.controller.turn().await;
        timer.abort();
        Some(rest)
    }

    /// Waits for `rest`, or until a change has been put in force. Only an interrupt makes this fail.
    async fn rest(&mut self, rest: Duration) -> Result<(), Diagnostic> {
        let end = Instant::now() + rest;
        loop {
            self.pause(LOOK.min(end.saturating_duration_since(Instant::now()))).await?;
            let is_due = self.is_reload_due().await?;
            if (is_due && self.reload().await.is_ok()) || end <= Instant::now() {
                return Ok(());
            }
        }
    }

    /// Whether the files have changed and then stayed the same for a moment, or are to be tried again as they are.
    async fn is_reload_due(&self) -> Result<bool, Diagnostic> {
        let changed = self.look().await?;
        if changed == self.stamps {
            return Ok(self.retry.is_some_and(|retry| retry <= Instant::now()));
        }
        self.pause(SETTLE).await?;
        Ok(self.look().await? == changed)
    }

    async fn look(&self) -> Result<Stamps, Diagnostic> {
        let stamps = self.stamps.clone();
        self.replica.interrupt.run_blocking(move || stamps.again()).await
    }

    async fn pause(&self, time: Duration) -> Result<(), Diagnostic> {
        self.replica.interrupt.token().run_until_cancelled_owned(sleep(time)).await.ok_or_else(Diagnostic::interrupted)
    }

    /// Reads the files, and puts them in force if they are sound. Says which it was, unless that is no news.
    pub(super) async fn reload(&mut self) -> Result<(), Diagnostics> {
        let (reader, stamps) = (self.reader.clone(), self.stamps.clone());
        let (stamps, reading) = self.replica.interrupt.run_blocking(move || reader.read(stamps)).await?;
        self.stamps = stamps;
        let outcome = async { self.revise(reading?).await }.await;
        if self.replica.interrupt.is_stopped() {
            return Err(Diagnostic::interrupted().into());
        }
        self.retry = outcome.is_err().then(|| Instant::now() + self.replica.options.interval.max(LOOK));
        outcome.map(|(sandbox, warnings)| self.accepted(sandbox, &warnings)).inspect_err(|errors| self.refused(errors))
    }

    async fn revise(&mut self, reading: Reading) -> Result<(Sandbox, Diagnostics), Diagnostics> {
        let Reading { project, policy, variables, mut warnings } = reading;
        if self.view.loaded.lock().providers.is_none() {
            self.claim(identity(project.backend()))?;
        }
        let (metrics, interrupt) = (self.replica.metrics.clone(), &self.replica.interrupt);
        let sandbox =
            bundled::builder(policy, interrupt).track_locations().meter(move |it| metrics.measure(it)).build()?;
        self.reader.variable_files().for_each(|file| sandbox.hide(&file));
        let engine = Engine::new(project, sandbox.clone(), interrupt.clone());
        let engine = self.replica.parallelism.into_iter().fold(engine, Engine::parallelism);
        warnings.extend(self.controller.revise(engine, variables).await?);
        Ok((sandbox, warnings))
    }

    /// Each of two projects with one state would take the other's objects for ones to delete.
    fn claim(&self, state: String) -> Result<(), Diagnostic> {
        let (name, mut states) = (&self.view.name, self.replica.states.lock());
        states.retain(|_, owner| owner != name);
        let owner = states.entry(state.clone()).or_insert_with(|| name.clone());
        if owner == name {
            return Ok(());
        }
        let error = Diagnostic::error(format!("`{owner}` and `{name}` both keep their state in {state}"));
        Err(error.hint("give each project a state of its own in its `backend` block").code(codes::SHARED_STATE))
    }

    fn accepted(&self, sandbox: Sandbox, warnings: &Diagnostics) {
        let loaded = Loaded { providers: Some(Arc::new(sandbox)), errors: Vec::new() };
        let before = mem::replace(&mut *self.view.loaded.lock(), loaded);
        self.replica.metrics.loaded(&self.view.name, true);
        warnings.iter().for_each(|warning| self.log(Entry::about(warning)));
        let message = if before.providers.is_some() { "the changed files are in force" } else { "loaded" };
        self.log(Entry::new(Level::Info, "loaded", message));
    }

    fn refused(&self, diagnostics: &Diagnostics) {
        let errors: Vec<_> = diagnostics.iter().filter(|it| it.is_error()).map(ToString::to_string).collect();
        let loaded = &mut *self.view.loaded.lock();
        if errors != loaded.errors {
            let heading = match loaded.providers {
                Some(_) => "the changed files are broken, so the last good ones stay in force",
                None => "cannot be loaded",
            };
            self.replica.metrics.loaded(&self.view.name, false);
            self.log(Entry::new(Level::Error, "load_failed", format!("{heading}\n{}", errors.join("\n"))));
            loaded.errors = errors;
        }
    }

    fn log(&self, entry: Entry) {
        self.replica.log.write(entry.of(&self.view.name));
    }
}

/// Where a state is, in the same words by whichever path a project reaches it.
fn identity(backend: &Backend) -> String {
    let resolve = |file: &PathBuf| {
        file.canonicalize().ok().or_else(|| Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?)))
    };
    backend.files().first().and_then(resolve).map_or_else(|| backend.location(), |file| file.display().to_string())
}
