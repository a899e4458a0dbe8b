//! `bulkhead plugin check`, which tests providers by running an example configuration on the real engine.
//!
//! The check creates, reads, updates, imports and deletes the example's objects (`lifecycle`). It also repeats those
//! operations with a *fault* in one of the provider's host calls, which are its requests to Bulkhead, such as to send
//! an HTTP request (`failed_reads`, `failed_writes`). A fault either fails that call or interrupts the operation there.
//! Whatever a provider gets wrong is reported as a *finding*. At the end, the check deletes every object that it
//! created (`cleanup`).
//!
//! The check never uses the example's state. It has two of its own:
//!
//! - The *main state* is the one that a user would have.
//! - The *side state* is a copy of the main state from another moment. The check sees objects only through the
//!   provider's `read`, so it needs this copy to look for an object that the main state has lost track of.

mod cleanup;
mod example;
mod failed_reads;
mod failed_writes;
mod fault;
mod fault_injector;
mod findings;
mod harness;
mod lifecycle;
mod report;
mod snapshot;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bulkhead_config::VariableArg;
use bulkhead_engine::{Change, Engine, Variables, project_dir};
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr};
use bulkhead_provider::Policy;
use bulkhead_sandbox::Interrupt;
use bulkhead_state::State;
use bulkhead_sys::permissions::private_folder;
use bulkhead_views::render::Secrets;
use bulkhead_views::render::style::{YELLOW, paint};
use bulkhead_views::render::text::one_line;
use parking_lot::Mutex;
use tempfile::TempDir;

use self::example::{Example, StateDirs};
use self::fault_injector::FaultInjector;
use self::harness::{Goal, Harness};
use crate::files::file_error;
use crate::folder::ProviderFolder;
use crate::{Conclusion, PluginCommands};

/// One run of `plugin check`.
struct Check<'a> {
    author: &'a PluginCommands,
    /// The harness that runs the example on the main state.
    main: Harness,
    /// The harness that runs the example on the side state.
    side: Harness,
    fault_injector: Arc<FaultInjector>,
    /// The values of the example's variables with which its objects are created.
    initial_variables: &'a Variables,
    /// The values with which the objects are updated, if the example has any.
    update_variables: Option<&'a Variables>,
    /// The instance for which the side state may have an object that the main state lacks.
    side_only_instance: Mutex<Option<InstanceAddr>>,
    /// The errors and warnings to show at the end.
    findings: Mutex<Diagnostics>,
    /// A description of each object that could not be deleted.
    leftovers: Mutex<Vec<String>>,
}

impl PluginCommands {
    /// Runs `plugin check`: tests providers on the objects of an `example`, with a fault at each host call.
    ///
    /// Without an `example`, this tests the provider in the current folder on that folder's example.
    pub async fn check(&self, example: Option<&Path>, variables: Vec<VariableArg>) -> Result<Conclusion, Diagnostics> {
        let (example_dir, provider_name) = self.find_example(example)?;
        let example_dir = project_dir(&example_dir)?;
        let (temp_dir, state_dirs) = create_state_dirs()?;
        let policy = Policy::choose(self.policy.as_deref(), &example_dir)?;
        let load = move || Example::load(&example_dir, policy, state_dirs, variables);
        let example = self.interrupt.run_blocking(load).await??;
        self.console.print_stderr(&format!(
            "{} It creates, changes and deletes the example's resources many times.\n\
             The example's own state is not used. The check keeps its state in {}.\n",
            paint(YELLOW.bold(), "This check makes real objects."),
            one_line(temp_dir.path().display()),
        ));
        self.console.new_paragraph();

        // The cleanup needs the sandbox and the engines after the user's first interrupt, so they get their own.
        let sandbox_interrupt = Interrupt::default();
        let fault_injector = Arc::new(FaultInjector::new(self.interrupt.clone()));
        let injector_for_sandbox = fault_injector.clone();
        // One sandbox serves the whole check, so each provider is loaded once.
        let sandbox = (self.sandbox_builder)(example.policy, &sandbox_interrupt)
            .tap(move |call| injector_for_sandbox.intercept(call))
            .build()?;
        sandbox.protect(temp_dir.path());
        let harness_for = |project| Harness {
            engine: Engine::new(project, sandbox.clone(), sandbox_interrupt.clone()),
            fault_injector: fault_injector.clone(),
        };
        let check = Check {
            author: self,
            main: harness_for(example.main_project),
            side: harness_for(example.side_project),
            fault_injector,
            initial_variables: &example.initial_variables,
            update_variables: example.update_variables.as_ref(),
            side_only_instance: Mutex::default(),
            findings: Mutex::default(),
            leftovers: Mutex::default(),
        };

        let mut secrets = Secrets::default();
        tokio::select! {
            biased;
            () = self.forward_second_interrupt(&sandbox_interrupt) => {}
            () = check.run(provider_name.as_deref(), &mut secrets) => {}
        }
        Ok(check.print_conclusion(temp_dir, &secrets))
    }

    /// Returns the example's directory and, if that is the example of a provider's folder, the name of that provider.
    fn find_example(&self, argument: Option<&Path>) -> Result<(PathBuf, Option<String>), Diagnostic> {
        if let Some(dir) = argument {
            return Ok((self.dir.join(dir), None));
        }
        let folder =
            ProviderFolder::find(&self.dir).map_err(|error| error.hint("name an example: `plugin check DIR`"))?;
        folder.require_component()?;
        Ok((folder.example(), Some(folder.name)))
    }

    /// Announces the user's first interrupt, and passes only the second on to the sandbox. This never returns.
    async fn forward_second_interrupt(&self, sandbox_interrupt: &Interrupt) {
        self.interrupt.stopped().await;
        self.console.print_stderr(
            "Stopping, and deleting what the check has made. Interrupt again to stop without deleting it.\n",
        );
        self.interrupt.aborted().await;
        sandbox_interrupt.abort();
        std::future::pending().await
    }
}

/// Creates a temporary directory for the two states. Only the user can read it, since a state holds secrets.
fn create_state_dirs() -> Result<(TempDir, StateDirs), Diagnostic> {
    let created = tempfile::Builder::new().prefix("bulkhead-check-").permissions(private_folder()).tempdir();
    let temp_dir = created.map_err(|error| file_error("write in", &std::env::temp_dir(), &error))?;
    let side = temp_dir.path().join("side");
    fs::create_dir(&side).map_err(|error| file_error("create", &side, &error))?;
    let main = temp_dir.path().to_owned();
    Ok((temp_dir, StateDirs { main, side }))
}

impl Check<'_> {
    /// Runs the whole check, including the cleanup. `provider_name` is the provider under test, if one was singled out.
    async fn run(&self, provider_name: Option<&str>, secrets: &mut Secrets) {
        // Nothing has been created yet, so an interrupt can simply cancel the preparation.
        let preparation = self.prepare(provider_name, secrets);
        match self.author.interrupt.token().run_until_cancelled_owned(preparation).await {
            None => {}
            Some(Err(errors)) => self.add_findings(errors),
            Some(Ok(creates)) => {
                self.run_steps(&creates).await;
                self.clean_up().await;
            }
        }
    }

    /// Loads the providers, plans the example, and checks that it is fit to be tested. Returns the planned creates.
    async fn prepare(&self, provider_name: Option<&str>, secrets: &mut Secrets) -> Result<Vec<Change>, Diagnostics> {
        let providers = self.main.engine.load_providers(&State::default()).await?;
        for provider in &providers {
            secrets.learn(provider.name(), provider.schema());
        }
        let creates = self.main.preview(Goal::new(self.initial_variables)).await?.changes;
        example::check_first_plan(&creates, provider_name)?;
        for provider in &providers {
            if provider_name == Some(provider.name())
                && let Some(warning) = example::unused_types_warning(provider.as_ref(), &creates)
            {
                self.add_findings(warning.into());
            }
        }
        Ok(creates)
    }

    fn add_findings(&self, findings: Diagnostics) {
        self.findings.lock().extend(findings);
    }

    fn has_failed(&self) -> bool {
        self.findings.lock().has_errors()
    }
}
