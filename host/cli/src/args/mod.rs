//! The command line: what can be said, and what `-help` says about it.

mod check;
mod plugin;
mod reconcile;
mod state;
mod terraform;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::LazyLock;

use bulkhead_config::VariableArg;
use bulkhead_model::{InstanceAddr, Target};
use bulkhead_sandbox::CONTRACT_VERSION;
use clap::{Arg, ArgAction, ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;

pub(crate) use self::check::Check;
pub(crate) use self::plugin::Plugin;
pub(crate) use self::reconcile::Reconcile;
pub(crate) use self::state::{ForceUnlock, Locking, Move, Push, Remove, State};
pub(crate) use self::terraform::{Parsed, parse};

static VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{} (provider contract {CONTRACT_VERSION})", env!("CARGO_PKG_VERSION")));

/// Runs Terraform configurations through sandboxed WebAssembly providers.
#[derive(Debug, Parser)]
#[command(name = "bulkhead", bin_name = "bulkhead", version = VERSION.as_str(), args_override_self = true)]
#[command(after_help = "Flags take one dash or two. To begin, run `bulkhead plan` in a directory of .tf files.")]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,

    /// Work in this directory
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    pub(crate) chdir: Option<PathBuf>,

    /// Take providers and grants only from this file, not from the project's bulkhead.toml
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    #[arg(env = "BULKHEAD_POLICY", hide_env_values = true)]
    pub(crate) policy: Option<PathBuf>,

    /// Print no colours, as NO_COLOR does
    #[arg(long, global = true, help_heading = "Global options")]
    pub(crate) no_color: bool,

    /// Print only the summaries of warnings that come without errors
    #[arg(long, global = true, help_heading = "Global options")]
    pub(crate) compact_warnings: bool,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Remember the backend's settings, and compile the providers (optional)
    #[command(after_help = "Example:\n  bulkhead init -backend-config=prod.tfbackend")]
    Init(Init),
    /// Check the configuration, without reading state or servers
    #[command(after_help = "Example:\n  bulkhead -chdir=prod validate")]
    Validate(Validate),
    /// Show the changes that apply would make
    #[command(after_help = "Example:\n  bulkhead plan -var-file=prod.tfvars -detailed-exitcode")]
    Plan(Plan),
    /// Create, update and delete objects to match the configuration
    #[command(after_help = "Example:\n  bulkhead apply -var region=west -auto-approve")]
    Apply(Apply),
    /// Delete every object in the state
    #[command(after_help = "Example:\n  bulkhead destroy -var-file=test.tfvars")]
    #[command(mut_arg("refresh_only", |flag| flag.hide(true)), mut_arg("replace", |flag| flag.hide(true)))]
    Destroy(Destroy),
    /// Record an existing object in the state
    #[command(after_help = "Example:\n  bulkhead import 'restapi_object.user[\"ada\"]' /users/42")]
    Import(Import),
    /// Print output values from the state
    #[command(after_help = "Example:\n  bulkhead output -raw url")]
    Output(Output),
    /// Print everything in the state, or a saved plan
    #[command(after_help = "Example:\n  bulkhead show -json main.tfplan")]
    Show(Show),
    /// Look at the state, or change it by hand
    #[command(subcommand, after_help = "Example:\n  bulkhead state list")]
    State(State),
    /// End a state lock that its holder has left behind
    #[command(after_help = "Example:\n  bulkhead force-unlock 7f3c9a1e-52d4-4b8e-9c60-0d1f2a3b4c5d")]
    ForceUnlock(ForceUnlock),
    /// Keep running, and keep the objects equal to the configuration
    #[command(after_help = "Example:\n  bulkhead reconcile prod staging -interval=1m -listen=127.0.0.1:9090")]
    Reconcile(Reconcile),
    /// Run Terraform or OpenTofu under Bulkhead's state lock
    #[command(after_help = "Example:\n  bulkhead exec -- tofu apply -lock-timeout=5m")]
    Exec(Exec),
    /// Package the providers for OpenTofu and Terraform
    #[command(after_help = "Example:\n  bulkhead mirror ~/.local/share/bulkhead/mirror")]
    Mirror {
        /// The filesystem mirror to create or bring up to date
        dir: PathBuf,
    },
    /// Write, build and check a provider
    #[command(subcommand, after_help = "Example:\n  bulkhead plugin new acme")]
    Plugin(Plugin),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = "Example:\n  source <(bulkhead completions bash)")]
    Completions {
        /// The shell
        shell: Shell,
    },
}

/// The script that completes this command line in `shell`.
pub(crate) fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "bulkhead", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

#[derive(Debug, Args)]
pub(crate) struct Exec {
    /// `tofu` or `terraform`, and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub(crate) command: Vec<std::ffi::OsString>,
}

#[derive(Debug, Args)]
pub(crate) struct Init {
    /// Add to the backend block: one setting, or a file of them
    #[arg(long, value_name = "NAME=VALUE|FILE")]
    pub(crate) backend_config: Vec<String>,

    /// Disregard the remembered backend settings; no state is moved
    #[arg(long)]
    pub(crate) reconfigure: bool,

    /// With false, leave the backend alone
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, action = ArgAction::Set)]
    #[arg(default_value = "true", default_missing_value = "true", value_parser = on_unless_false)]
    #[arg(hide_default_value = true)]
    pub(crate) backend: bool,

    /// Accepted for scripts that pass it: init takes no lock
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    lock_timeout: Option<std::time::Duration>,

    /// Accepted for scripts that pass it: init asks nothing
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    input: Option<bool>,

    /// Accepted for scripts that pass it: the policy says which providers run
    #[arg(long)]
    upgrade: bool,

    /// Accepted for scripts that pass it: init writes no dependency lock file
    #[arg(long, value_name = "MODE", value_parser = ["readonly"], hide_possible_values = true)]
    lockfile: Option<String>,
}

#[derive(Debug, Args)]
pub(crate) struct Validate {
    /// Print the verdict and its errors and warnings as JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Debug, Args)]
pub(crate) struct Show {
    /// A saved plan or a state file, in place of the current state
    pub(crate) file: Option<PathBuf>,

    /// Print JSON, sensitive values included
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Debug, Args)]
pub(crate) struct Plan {
    /// Plan to delete every object in the state
    #[arg(long)]
    pub(crate) destroy: bool,

    /// Exit with 2 if there are changes, 0 if there are none, and 1 on an error
    #[arg(long)]
    pub(crate) detailed_exitcode: bool,

    /// Save the plan in this file, for `apply` and `show`
    #[arg(long, value_name = "FILE")]
    pub(crate) out: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) planning: Planning,
}

#[derive(Debug, Args)]
pub(crate) struct Apply {
    /// A plan that `plan -out` saved, to apply as it is and without asking
    pub(crate) plan: Option<PathBuf>,

    /// Delete every object in the state
    #[arg(long)]
    pub(crate) destroy: bool,

    #[command(flatten)]
    pub(crate) rest: Destroy,
}

#[derive(Debug, Args)]
pub(crate) struct Destroy {
    /// Do not ask before making the changes
    #[arg(long)]
    pub(crate) auto_approve: bool,

    #[command(flatten)]
    pub(crate) planning: Planning,
}

#[derive(Debug, Args)]
pub(crate) struct Import {
    /// The resource instance that is to own the object
    pub(crate) address: InstanceAddr,

    /// The object's id, in the form that its provider documents
    #[arg(allow_negative_numbers = true)]
    pub(crate) id: String,

    #[command(flatten)]
    pub(crate) run: Run,
}

#[derive(Debug, Args)]
pub(crate) struct Output {
    /// Print only this output, even if it is sensitive
    pub(crate) name: Option<String>,

    /// Print JSON, sensitive values included
    #[arg(long)]
    pub(crate) json: bool,

    /// Print one string, number or bool with no quotes and no newline
    #[arg(long, requires = "name", conflicts_with = "json")]
    pub(crate) raw: bool,
}

/// The flags of every command that makes a plan.
#[derive(Debug, Args)]
pub(crate) struct Planning {
    /// With false, trust the state and do not read the objects again
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, action = ArgAction::Set)]
    #[arg(default_missing_value = "true", value_parser = on_unless_false)]
    pub(crate) refresh: Option<bool>,

    /// Change no object, and only bring the state and the outputs up to date
    #[arg(long, conflicts_with = "replace")]
    pub(crate) refresh_only: bool,

    /// Plan only this resource, instance or module, and what it needs (repeatable)
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) target: Vec<Target>,

    /// Replace this instance, though nothing else calls for it (repeatable)
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) replace: Vec<InstanceAddr>,

    /// Print one JSON event a line, and ask nothing
    #[arg(long)]
    pub(crate) json: bool,

    #[command(flatten)]
    pub(crate) run: Run,
}

/// The flags of every command that evaluates the configuration under the state lock.
#[derive(Debug, Args)]
pub(crate) struct Run {
    #[command(flatten)]
    pub(crate) variables: Variables,

    /// With false, fail rather than ask
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, action = ArgAction::Set)]
    #[arg(default_value = "true", default_missing_value = "true", value_parser = on_unless_false)]
    #[arg(env = "TF_INPUT", hide_env_values = true, hide_default_value = true)]
    pub(crate) input: bool,

    #[command(flatten)]
    pub(crate) locking: Locking,

    /// Run at most this many operations at once [default: 64 reads, 10 writes]
    #[arg(long, value_name = "N")]
    pub(crate) parallelism: Option<NonZeroUsize>,
}

/// A setting that is on by default, which an empty environment variable leaves it.
fn on_unless_false(text: &str) -> Result<bool, &'static str> {
    match text.to_lowercase().as_str() {
        "" | "1" | "t" | "true" => Ok(true),
        "0" | "f" | "false" => Ok(false),
        _ => Err("write `true` or `false`"),
    }
}

/// Every `-var` and `-var-file` in the order given, since the last one wins.
#[derive(Debug)]
pub(crate) struct Variables(pub(crate) Vec<VariableArg>);

impl Args for Variables {
    fn augment_args(command: clap::Command) -> clap::Command {
        let repeated = |name: &'static str| Arg::new(name).long(name).action(ArgAction::Append);
        let file = repeated("var-file").value_name("FILE").value_parser(clap::value_parser!(PathBuf));
        command
            .arg(repeated("var").value_name("NAME=VALUE").help("Set a variable, as TF_VAR_NAME does"))
            .arg(file.help("Set variables from a file"))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Variables {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let positions = |name| matches.indices_of(name).into_iter().flatten();
        let values = matches.get_many("var").into_iter().flatten().cloned().map(VariableArg::Var);
        let files = matches.get_many("var-file").into_iter().flatten().cloned().map(VariableArg::File);
        let mut all: Vec<_> = positions("var").zip(values).chain(positions("var-file").zip(files)).collect();
        all.sort_by_key(|(position, _)| *position);
        Ok(Self(all.into_iter().map(|(_, argument)| argument).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|more| self.0.extend(more.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example_that_runs_it() {
        let mut waiting = vec![(Vec::new(), Cli::command())];
        while let Some((path, command)) = waiting.pop() {
            let name = |inner: &clap::Command| [&path[..], &[inner.get_name().to_owned()]].concat();
            waiting.extend(command.get_subcommands().map(|inner| (name(inner), inner.clone())));
            if path.is_empty() {
                continue;
            }
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let (_, example) = help.split_once("bulkhead ").unwrap_or_else(|| panic!("{path:?} has no example"));
            let words = shlex::split(example.split([')', '>', '\n']).next().unwrap()).unwrap();
            assert!(words.windows(path.len()).any(|window| window == path), "{example}");
            parse(words.into_iter().map(Into::into).collect(), |_| None).expect(example);
        }
    }
}
