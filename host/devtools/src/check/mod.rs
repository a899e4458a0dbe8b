//! `plugin check`: takes an example through its life on the real engine, first in peace and then with
//! faults, and says what its providers get wrong.
//!
//! It works on two states of its own. The main one is what a user would have. The side one is a copy
//! from another moment, which can look for an object that the main one has lost.

mod cleanup;
mod example;
mod fault_injector;
mod faults;
mod findings;
mod harness;
mod lifecycle;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anstyle::Style;
use bulkhead_config::VariableArg;
use bulkhead_engine::{Engine, Variables, project_dir};
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr};
use bulkhead_provider::Policy;
use bulkhead_sandbox::Interrupt;
use bulkhead_sys::permissions::private_folder;
use bulkhead_views::render::style::{DIM, GREEN, RED, YELLOW, paint};
use bulkhead_views::render::text::{counted, one_line};
use bulkhead_views::render::{self, Secrets};
use parking_lot::Mutex;
use tempfile::TempDir;

use self::example::{Example, UPDATE_FILE};
use self::fault_injector::FaultInjector;
use self::harness::{Goal, Harness};
use crate::folder::{Folder, cannot};
use crate::{Author, Conclusion};

/// What a step gives the later ones and how it went, or else its findings.
type Step<T> = Result<(T, Went), Diagnostics>;

/// Each comes with a few words, or none.
enum Went {
    Passed(String),
    Skipped(String),
}

struct Check<'a> {
    author: &'a Author,
    main: Harness,
    side: Harness,
    fault_injector: Arc<FaultInjector>,
    base: &'a Variables,
    update: Option<&'a Variables>,
    /// The instance of which the side state may have an object that the main one lacks.
    aside: Mutex<Option<InstanceAddr>>,
    findings: Mutex<Diagnostics>,
    /// The objects that could not be removed.
    left: Mutex<Vec<String>>,
}

impl Author {
    /// `plugin check`: tests a provider on the objects of an `example`, with a fault at each host call.
    pub async fn check(&self, example: Option<&Path>, variables: Vec<VariableArg>) -> Result<Conclusion, Diagnostics> {
        let (dir, provider) = match example {
            Some(dir) => (self.dir.join(dir), None),
            None => {
                let folder = Folder::find(&self.dir).map_err(|it| it.hint("name an example: `plugin check DIR`"))?;
                folder.built()?;
                (folder.example(), Some(folder.name))
            }
        };
        let dir = project_dir(&dir)?;
        let (scratch, states) = scratch()?;
        let policy = Policy::choose(self.policy.as_deref(), &dir)?;
        let load = move || Example::load(&dir, policy, states, variables);
        let Example { policy, projects, base, update } = self.interrupt.run_blocking(load).await??;
        self.console.say(&format!(
            "{} It creates, changes and deletes the example's resources many times.\n\
             The example's own state is not used. The check's is in {}.\n",
            paint(YELLOW.bold(), "This check makes real objects."),
            one_line(scratch.path().display()),
        ));

        self.console.new_paragraph();

        // One sandbox serves the whole check, so each provider is loaded once.
        let (fault_injector, abort) = (Arc::new(FaultInjector::new(self.interrupt.clone())), Interrupt::default());
        let tapping = fault_injector.clone();
        let sandbox = (self.sandbox_builder)(policy, &abort).tap(move |call| tapping.tap(call)).build()?;
        sandbox.protect(scratch.path());
        let [main, side] = projects.map(|project| Harness {
            engine: Engine::new(project, sandbox.clone(), abort.clone()),
            fault_injector: fault_injector.clone(),
        });
        let (aside, findings, left) = Default::default();
        let (base, update) = (&base, update.as_ref());
        let check = Check { author: self, main, side, fault_injector, base, update, aside, findings, left };

        let mut secrets = Secrets::default();
        tokio::select! {
            biased;
            () = self.relay_interrupts(&abort) => {}
            () = check.conduct(provider.as_deref(), &mut secrets) => {}
        }
        Ok(check.conclude(scratch, &secrets))
    }

    /// Passes only the second interrupt on to the sandbox, which is needed after the first. It never returns.
    async fn relay_interrupts(&self, abort: &Interrupt) {
        self.interrupt.stopped().await;
        self.console.say("Stopping, and deleting what the check has made. Interrupt again to leave it.\n");
        self.interrupt.aborted().await;
        abort.abort();
        std::future::pending().await
    }
}

/// A directory that only the user can read, since a state holds secrets, and the two in it for the states.
fn scratch() -> Result<(TempDir, [PathBuf; 2]), Diagnostic> {
    let made = tempfile::Builder::new().prefix("bulkhead-check-").permissions(private_folder()).tempdir();
    let scratch = made.map_err(|error| cannot("write in", &std::env::temp_dir(), &error))?;
    let side = scratch.path().join("side");
    fs::create_dir(&side).map_err(|error| cannot("create", &side, &error))?;
    let main = scratch.path().to_owned();
    Ok((scratch, [main, side]))
}

impl Check<'_> {
    async fn conduct(&self, provider: Option<&str>, secrets: &mut Secrets) {
        let prepare = async {
            let providers = self.main.engine.init().await?;
            providers.iter().for_each(|provider| secrets.learn(provider.name(), provider.schema()));
            let objects = self.main.preview(Goal::new(self.base)).await?.changes;
            example::admit(&objects, provider)?;
            let own = providers.iter().filter(|it| provider == Some(it.name()));
            self.note(own.filter_map(|it| example::untried(it.as_ref(), &objects)).collect());
            Ok(objects)
        };
        // Nothing has been made yet, so there is nothing to wait for.
        match self.author.interrupt.token().run_until_cancelled_owned(prepare).await {
            None => {}
            Some(Err(errors)) => self.note(errors),
            Some(Ok(objects)) => {
                self.run(&objects).await;
                self.clean_up().await;
            }
        }
    }

    /// Runs a step and prints how it went.
    async fn step<T>(&self, name: &str, step: impl Future<Output = Step<T>>) -> Option<T> {
        let interrupt = &self.author.interrupt;
        let result = if interrupt.is_stopped() { return None } else { step.await };
        let print = |style: Style, verdict: &str, summary: &str| {
            let line = format!("{}  {name:<13}  {summary}", paint(style, format_args!("{verdict:<4}")));
            self.author.console.print(&format!("{}\n", line.trim_end()));
        };
        match result {
            // What an interrupt has cut short is not the provider's fault.
            _ if interrupt.is_stopped() => None,
            Ok((value, went)) => {
                match went {
                    Went::Passed(summary) => print(GREEN, "ok", &summary),
                    Went::Skipped(why) => print(DIM, "skip", &why),
                }
                Some(value)
            }
            Err(findings) => {
                print(
                    RED.bold(),
                    "FAIL",
                    &findings.iter().find_map(|it| it.subject.as_ref()).map(one_line).unwrap_or_default(),
                );
                self.note(findings);
                None
            }
        }
    }

    fn note(&self, findings: Diagnostics) {
        self.findings.lock().extend(findings);
    }

    fn has_failed(&self) -> bool {
        self.findings.lock().has_errors()
    }

    fn conclude(self, scratch: TempDir, secrets: &Secrets) -> Conclusion {
        let Author { console, interrupt, .. } = self.author;
        let mut findings = self.findings.lock().clone();
        if let Some(leftovers) = self.leftovers() {
            let kept = scratch.keep();
            findings.push(
                leftovers.hint(format!("delete them by hand; the states in {} have their attributes", kept.display())),
            );
        }
        if !findings.is_empty() {
            console.new_paragraph();
            console.say(&render::diagnostics(&findings, secrets));
        }
        let errors = findings.iter().filter(|finding| finding.is_error()).count();
        let (style, verdict) = match (errors, findings.len()) {
            _ if interrupt.is_stopped() => (YELLOW, "Interrupted.".to_owned()),
            (0, 0) => (GREEN, "Passed.".to_owned()),
            (0, warnings) => (GREEN, format!("Passed, with {}.", counted(warnings, "warning"))),
            _ => (RED, format!("Failed, with {}.", counted(errors, "error"))),
        };
        let tidy = if self.left.lock().is_empty() { " Nothing is left behind." } else { "" };
        console.new_paragraph();
        console.print(&format!("{}{tidy}\n", paint(style.bold(), verdict)));
        if errors == 0 { Conclusion::Passed } else { Conclusion::Failed }
    }
}
