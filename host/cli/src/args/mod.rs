//! The commands and flags of the command line. The doc comments on them are the text of `-help`.

mod plugin;
mod reconcile;
mod state;
mod terraform;
mod variables;
mod workspace;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::LazyLock;

use bulkhead_model::{InstanceAddr, Target};
use bulkhead_sandbox::CONTRACT_VERSION;
use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{ArgAction, Args, CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

pub(crate) use self::plugin::PluginCommand;
pub(crate) use self::reconcile::Reconcile;
pub(crate) use self::state::{ForceUnlock, LockFlags, Move, Push, Remove, ReplaceProvider, StateCommand, Taint};
pub(crate) use self::terraform::{Parsed, parse};
use self::variables::VariableFlags;
pub(crate) use self::workspace::WorkspaceCommand;

pub(crate) static VERSION: LazyLock<String> =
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

    /// Append a line of JSON to this file for all that providers do or are denied
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    #[arg(env = "BULKHEAD_AUDIT", hide_env_values = true, value_parser = OsStringValueParser::new().map(PathBuf::from))]
    pub(crate) audit: Option<PathBuf>,
    /// Print no colours, as NO_COLOR does
    #[arg(long, global = true, help_heading = "Global options")]
    pub(crate) no_color: bool,

    /// Print only the summaries of warnings that come without errors
    #[arg(long, global = true, help_heading = "Global options")]
    pub(crate) compact_warnings: bool,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    #[command(flatten)]
    Project(ProjectCommand),
    /// Plan and apply continuously, to keep the objects as configured
    #[command(after_help = "Example:\n  bulkhead reconcile prod staging -interval=1m -listen=127.0.0.1:9090")]
    Reconcile(Reconcile),
    /// Run Terraform or OpenTofu under Bulkhead's state lock
    #[command(after_help = "Example:\n  bulkhead exec -- tofu apply -lock-timeout=5m")]
    Exec(Exec),
    /// Package the providers for OpenTofu and Terraform
    #[command(after_help = "Example:\n  bulkhead mirror ~/.local/share/bulkhead/mirror")]
    Mirror(Mirror),
    /// See what providers may do, or write a policy from what they did
    #[command(subcommand, after_help = "Example:\n  bulkhead policy show")]
    Policy(PolicyCommand),
    /// Get a provider, or write, check and publish one
    #[command(subcommand, after_help = "Example:\n  bulkhead plugin new acme")]
    Plugin(PluginCommand),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = "Example:\n  source <(bulkhead completions bash)")]
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Print the version of Bulkhead
    #[command(after_help = "Example:\n  bulkhead version -json")]
    Version {
        /// Print JSON, which also has the versions of the project's locked providers
        #[arg(long)]
        json: bool,
    },
}

/// The commands that load one project and work on it through the engine.
#[derive(Debug, Subcommand)]
pub(crate) enum ProjectCommand {
    /// Download the providers and modules, and remember the backend's settings
    #[command(after_help = "Example:\n  bulkhead init -backend-config=prod.tfbackend")]
    Init(Init),
    /// Download the modules, and nothing else
    #[command(after_help = "Example:\n  bulkhead get -update")]
    Get {
        /// Choose the newest versions that fit, and not those in bulkhead.lock
        #[arg(long)]
        update: bool,
    },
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
    Destroy(ApplyFlags),
    /// Bring the state and the outputs up to date, without asking; the same as `apply -refresh-only -auto-approve`
    #[command(after_help = "Example:\n  bulkhead refresh -var-file=prod.tfvars")]
    #[command(mut_arg("refresh_only", |flag| flag.hide(true)), mut_arg("replace", |flag| flag.hide(true)))]
    #[command(mut_arg("refresh", |flag| flag.hide(true)))]
    Refresh(PlanFlags),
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
    State(StateCommand),
    /// Mark an object to be replaced by the next apply
    #[command(after_help = "Example:\n  bulkhead taint local_file.page")]
    Taint(Taint),
    /// Take that mark away from an object
    #[command(after_help = "Example:\n  bulkhead untaint local_file.page")]
    Untaint(Taint),
    /// List, create, select or delete workspaces, which each have a state of their own
    #[command(subcommand, after_help = "Example:\n  bulkhead workspace new staging")]
    Workspace(WorkspaceCommand),
    /// Show which modules, and whether the state, need each provider
    #[command(after_help = "Example:\n  bulkhead providers")]
    Providers {
        #[command(subcommand)]
        command: Option<ProvidersCommand>,
    },
    /// Release a state lock that its holder has left behind
    #[command(after_help = "Example:\n  bulkhead force-unlock 7f3c9a1e-52d4-4b8e-9c60-0d1f2a3b4c5d")]
    ForceUnlock(ForceUnlock),
}

#[derive(Debug, Subcommand)]
pub(crate) enum ProvidersCommand {
    /// Print the schemas of the project's providers
    #[command(after_help = "Example:\n  bulkhead providers schema -json")]
    Schema {
        /// Print JSON, which is the only format
        #[arg(long, required = true)]
        json: bool,
    },
}

#[derive(Debug, Subcommand)]
pub(crate) enum PolicyCommand {
    /// Print what each provider may do in this project, and where each grant comes from
    #[command(after_help = "Example:\n  bulkhead -policy=/etc/bulkhead/policy.toml policy show")]
    Show,
    /// Print the narrowest policy that allows what audit logs show
    #[command(after_help = "Example:\n  bulkhead policy suggest audit.jsonl > policy.toml")]
    Suggest {
        /// The logs that `-audit` wrote
        #[arg(required = true, value_name = "AUDIT")]
        logs: Vec<PathBuf>,
    },
}

/// Returns the script that completes this command line in `shell`.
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
pub(crate) struct Mirror {
    /// The mirror to create or bring up to date: a directory, or oci://HOST/PREFIX for OpenTofu's oci_mirror
    #[arg(value_name = "DIR|oci://HOST/PREFIX")]
    pub(crate) destination: PathBuf,

    /// Write the directory as a network mirror, which you will serve at this HTTPS URL
    #[arg(long, value_name = "URL")]
    pub(crate) network: Option<String>,

    /// Let a network mirror or an OCI mirror get other bytes under a version that it has
    #[arg(long)]
    pub(crate) replace: bool,
}

#[derive(Debug, Args)]
pub(crate) struct Init {
    /// Add to the backend block: one setting, or a file of them
    #[arg(long, value_name = "NAME=VALUE|FILE")]
    pub(crate) backend_config: Vec<String>,

    /// Ignore the remembered backend settings; no state is moved
    #[arg(long)]
    pub(crate) reconfigure: bool,

    /// With false, skip the backend and only validate
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, action = ArgAction::Set)]
    #[arg(default_value = "true", default_missing_value = "true", value_parser = parse_bool)]
    #[arg(hide_default_value = true)]
    pub(crate) backend: bool,

    /// Copy every workspace's state from the backend of the last init to the new one
    #[arg(long, conflicts_with = "reconfigure")]
    pub(crate) migrate_state: bool,

    /// Do the same, without asking
    #[arg(long, conflicts_with = "reconfigure")]
    pub(crate) force_copy: bool,

    #[command(flatten)]
    pub(crate) locking: LockFlags,

    /// With false, fail instead of prompting
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, action = ArgAction::Set)]
    #[arg(default_value = "true", default_missing_value = "true", value_parser = parse_bool)]
    #[arg(env = "TF_INPUT", hide_env_values = true, hide_default_value = true)]
    pub(crate) input: bool,

    /// Choose the newest versions that fit, and not those in bulkhead.lock
    #[arg(long)]
    pub(crate) upgrade: bool,

    /// With readonly, fail unless bulkhead.lock has every provider and module, and never write it
    #[arg(long, value_name = "MODE", value_parser = ["readonly"], hide_possible_values = true)]
    pub(crate) lockfile: Option<String>,
}

#[derive(Debug, Args)]
pub(crate) struct Validate {
    /// Print the result, with its errors and warnings, as JSON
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

    /// With false, read the state without its lock, and write nothing to the backend
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, action = ArgAction::Set)]
    #[arg(default_value = "true", default_missing_value = "true", value_parser = parse_bool)]
    #[arg(hide_default_value = true)]
    pub(crate) lock: bool,

    #[command(flatten)]
    pub(crate) planning: PlanFlags,
}

#[derive(Debug, Args)]
pub(crate) struct Apply {
    /// A plan that `plan -out` saved, to apply as it is and without asking
    pub(crate) plan: Option<PathBuf>,

    /// Delete every object in the state
    #[arg(long)]
    pub(crate) destroy: bool,

    #[command(flatten)]
    pub(crate) applying: ApplyFlags,
}

/// The flags of both `apply` and `destroy`.
#[derive(Debug, Args)]
pub(crate) struct ApplyFlags {
    /// Do not ask before making the changes
    #[arg(long)]
    pub(crate) auto_approve: bool,

    #[command(flatten)]
    pub(crate) planning: PlanFlags,
}

#[derive(Debug, Args)]
pub(crate) struct Import {
    /// The resource instance that is to own the object
    pub(crate) address: InstanceAddr,

    /// The object's id, in the form that its provider documents
    #[arg(allow_negative_numbers = true)]
    pub(crate) id: String,

    #[command(flatten)]
    pub(crate) run: RunFlags,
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
pub(crate) struct PlanFlags {
    /// With false, plan from the state without reading the real objects
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, action = ArgAction::Set)]
    #[arg(default_missing_value = "true", value_parser = parse_bool)]
    pub(crate) refresh: Option<bool>,

    /// Change no object, and only bring the state and the outputs up to date
    #[arg(long, conflicts_with = "replace")]
    pub(crate) refresh_only: bool,

    /// Plan only this resource, instance or module, and what it needs (repeatable)
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) target: Vec<Target>,

    /// Replace this instance even if it has no changes (repeatable)
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) replace: Vec<InstanceAddr>,

    /// Print one JSON event per line, and do not prompt
    #[arg(long)]
    pub(crate) json: bool,

    /// Print no line when an operation starts or succeeds
    #[arg(long)]
    pub(crate) concise: bool,

    #[command(flatten)]
    pub(crate) run: RunFlags,
}

/// The flags of every command that evaluates the configuration under the state lock.
#[derive(Debug, Args)]
pub(crate) struct RunFlags {
    #[command(flatten)]
    pub(crate) variables: VariableFlags,

    /// With false, fail instead of prompting
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, action = ArgAction::Set)]
    #[arg(default_value = "true", default_missing_value = "true", value_parser = parse_bool)]
    #[arg(env = "TF_INPUT", hide_env_values = true, hide_default_value = true)]
    pub(crate) input: bool,

    #[command(flatten)]
    pub(crate) locking: LockFlags,

    /// Run at most this many operations at once [default: 64 reads, 10 writes]
    #[arg(long, value_name = "N")]
    pub(crate) parallelism: Option<NonZeroUsize>,
}

/// Parses a flag that is on by default. An empty value, as from an empty environment variable, leaves it on.
fn parse_bool(text: &str) -> Result<bool, &'static str> {
    match text.to_lowercase().as_str() {
        "" | "1" | "t" | "true" => Ok(true),
        "0" | "f" | "false" => Ok(false),
        _ => Err("write `true` or `false`"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example_that_runs_it() {
        let mut unchecked = vec![(Vec::new(), Cli::command())];
        while let Some((path, command)) = unchecked.pop() {
            for subcommand in command.get_subcommands() {
                let subcommand_path = [&path[..], &[subcommand.get_name().to_owned()]].concat();
                unchecked.push((subcommand_path, subcommand.clone()));
            }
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
