//! Works out what a Terraform or OpenTofu command line says about the state and its lock.
//!
//! The arguments are read in the same way as those tools read them.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use bulkhead_engine::{ForeignState, SavedPlan};
use bulkhead_model::{Diagnostic, printable, shell_word};

use crate::flags::{Flag, arguments_from_env};

/// The commands that lock the selected state and no other, each with the operation that its lock records.
const LOCKING_COMMANDS: &[(&str, &str)] = &[
    ("plan", "OperationTypePlan"),
    ("apply", "OperationTypeApply"),
    ("destroy", "OperationTypeApply"),
    ("refresh", "OperationTypeRefresh"),
    ("import", "import"),
    ("taint", "taint"),
    ("untaint", "untaint"),
    ("state mv", "state-mv"),
    ("state rm", "state-rm"),
    // OpenTofu has second names for those two.
    ("state move", "state-mv"),
    ("state remove", "state-rm"),
    ("state push", "state-push"),
    ("state replace-provider", "state-replace-provider"),
];

/// The flags whose value may be the next argument.
const FLAGS_WITH_VALUES: &[&str] = &[
    "backend-config",
    "backup",
    "backup-out",
    "config",
    "deprecation",
    "exclude",
    "exclude-file",
    "from-module",
    "generate-config-out",
    "invoke",
    "json-into",
    "lock-timeout",
    "lockfile",
    "out",
    "parallelism",
    "plugin-dir",
    "provider",
    "replace",
    "state",
    "state-out",
    "target",
    "target-file",
    "test-directory",
    "var",
    "var-file",
];

/// Returns whether `program` is named like Terraform or OpenTofu. The name may end with a version.
pub(crate) fn is_tool(program: &OsStr) -> bool {
    let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    let Some(suffix) = ["tofu", "opentofu", "terraform"].into_iter().find_map(|tool| name.strip_prefix(tool)) else {
        return false;
    };
    let version = suffix.trim_start_matches(['-', '_', '.', 'v']);
    !version.starts_with(char::is_alphabetic)
}

/// The arguments of one run of the tool, including those from `TF_CLI_ARGS`.
#[derive(Debug, Default, Clone)]
pub(crate) struct CommandLine {
    pub(crate) chdir: PathBuf,
    /// The command, such as `apply` or `state mv`.
    command: String,
    /// The name and the value of each flag, in order.
    flags: Vec<(String, Option<String>)>,
    /// The arguments that follow the flags.
    operands: Vec<OsString>,
    /// The index of the typed argument at which the flags end. This is `None` if they end within `TF_CLI_ARGS`.
    end_of_flags: Option<usize>,
    asks_for_help_or_version: bool,
    /// The name of a last flag that lacks its value. That flag would take an added `-lock=false` as its value.
    flag_without_value: Option<String>,
}

impl CommandLine {
    /// Reads the arguments that follow the program's name. `env` looks up an environment variable.
    pub(crate) fn parse(arguments: &[OsString], env: impl Fn(&str) -> Option<OsString>) -> Result<Self, Diagnostic> {
        let mut line = Self::default();
        let after_global_flags = line.read_global_flags(arguments);
        let typed = line.read_command(after_global_flags);

        // The last value of a flag wins. So typed flags override `TF_CLI_ARGS`, which overrides the command's variable.
        let mut words = arguments_from_env(Some(&line.command.replace([' ', '-'], "_")), &env)?;
        words.extend(arguments_from_env(None, &env)?);
        words.extend_from_slice(typed);
        line.asks_for_help_or_version = arguments.iter().chain(&words).any(|word| is_help_or_version(word));

        let after_flags = line.read_flags(&words);
        if after_flags.len() <= typed.len() {
            line.end_of_flags = Some(arguments.len() - after_flags.len());
        }
        line.operands = match after_flags {
            [first, rest @ ..] if first == "--" => rest.to_vec(),
            _ => after_flags.to_vec(),
        };
        Ok(line)
    }

    /// Reads the flags that come before the command, and returns the remaining arguments.
    fn read_global_flags<'a>(&mut self, mut words: &'a [OsString]) -> &'a [OsString] {
        while let [word, rest @ ..] = words {
            let word = word.to_string_lossy();
            if !word.is_empty() && !word.starts_with('-') {
                break;
            }
            if let Some(dir) = word.strip_prefix("-chdir=") {
                self.chdir = dir.into();
            }
            words = rest;
        }
        words
    }

    /// Reads the one or two words of the command, and returns the remaining arguments.
    fn read_command<'a>(&mut self, words: &'a [OsString]) -> &'a [OsString] {
        let length = if words.first().is_some_and(|word| word == "state") { 2 } else { 1 };
        let (command, rest) = words.split_at(length.min(words.len()));
        let command: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
        self.command = command.join(" ");
        rest
    }

    /// Reads the command's flags, and returns the remaining arguments.
    fn read_flags<'a>(&mut self, mut words: &'a [OsString]) -> &'a [OsString] {
        while let [word, rest @ ..] = words {
            let word = word.to_string_lossy();
            let Some(flag) = Flag::parse(&word) else { break };
            words = rest;
            let mut value = flag.value.map(str::to_owned);
            if value.is_none() && FLAGS_WITH_VALUES.contains(&flag.name) {
                match words.split_off_first() {
                    Some(next) => value = Some(next.to_string_lossy().into_owned()),
                    None => self.flag_without_value = Some(flag.name.to_owned()),
                }
            }
            self.flags.push((flag.name.to_owned(), value));
        }
        words
    }

    /// Returns the last value of a flag. A flag without a value is `true`, and an empty value counts as no flag.
    fn value(&self, name: &str) -> Option<&str> {
        let (_, value) = self.flags.iter().rfind(|(flag, _)| flag == name)?;
        match value.as_deref() {
            None => Some("true"),
            Some("") => None,
            Some(value) => Some(value),
        }
    }

    /// Returns whether a boolean flag is given and true.
    fn is_enabled(&self, name: &str) -> bool {
        matches!(self.value(name), Some("1" | "t" | "T" | "true" | "TRUE" | "True"))
    }

    /// Returns the operation to record in the lock, or `None` if Bulkhead need not lock the state for this command.
    pub(crate) fn lock_operation(&self) -> Option<&'static str> {
        if self.asks_for_help_or_version {
            return None;
        }
        if self.migrates_state() {
            return Some("migration source state");
        }
        let (_, operation) = LOCKING_COMMANDS.iter().find(|(command, _)| *command == self.command)?;
        Some(operation)
    }

    /// Returns whether the command copies the state to another backend. The tool then locks both backends itself.
    pub(crate) fn migrates_state(&self) -> bool {
        self.command == "init" && (self.is_enabled("migrate-state") || self.is_enabled("force-copy"))
    }

    pub(crate) fn may_create_objects(&self) -> bool {
        self.command == "apply" && !self.is_enabled("destroy") && !self.is_enabled("refresh-only")
    }

    pub(crate) fn may_write_state(&self) -> bool {
        self.command != "plan"
    }

    pub(crate) fn overwrites_state(&self) -> bool {
        self.command == "state push"
    }

    /// Returns whether the tool ended by itself, and so has cleaned up. A Go program that crashes exits with 2.
    pub(crate) fn is_normal_exit(&self, status: ExitStatus) -> bool {
        let highest_normal_code = if self.is_enabled("detailed-exitcode") { 2 } else { 1 };
        status.code().is_some_and(|code| code <= highest_normal_code)
    }

    pub(crate) fn lock_timeout(&self) -> Result<Duration, Diagnostic> {
        let Some(text) = self.value("lock-timeout") else { return Ok(Duration::ZERO) };
        humantime::parse_duration(text).map_err(|_| {
            Diagnostic::error(format!("{text:?} is not a duration for `-lock-timeout`")).hint("write it like 30s or 5m")
        })
    }

    /// Fails if one lock cannot cover the command, or if the command asks for no lock.
    pub(crate) fn check_can_be_locked(&self) -> Result<(), Diagnostic> {
        if self.value("lock").is_some() && !self.is_enabled("lock") {
            return Err(Diagnostic::error("`-lock=false` is not supported under `bulkhead exec`")
                .hint("remove it, from TF_CLI_ARGS too; `-lock-timeout=5m` waits for a lock"));
        }
        if let Some(state_out) = self.value("state-out")
            && Some(state_out) != self.value("state")
        {
            return Err(Diagnostic::error(
                "`-state-out` is not supported under `bulkhead exec`, which locks one state",
            )
            .hint("run this command without `bulkhead exec`"));
        }
        for operand in &self.operands {
            if let Some(Flag { name, .. }) = Flag::parse(&operand.to_string_lossy())
                && matches!(name, "state" | "state-out" | "lock" | "lock-timeout")
            {
                return Err(Diagnostic::error(format!("`-{name}` comes after an argument that is not a flag"))
                    .hint("put the flags first, and write each as `-flag=value`"));
            }
        }
        if let Some(name) = &self.flag_without_value {
            return Err(Diagnostic::error(format!("`-{name}` needs a value")).hint(format!("write `-{name}=VALUE`")));
        }
        if self.end_of_flags.is_none() {
            let error = Diagnostic::error("TF_CLI_ARGS has an argument that is not a flag");
            return Err(error.hint("put it on the command line"));
        }
        Ok(())
    }

    /// Returns the state that the command uses. `dir` is the tool's working directory after any `-chdir`.
    pub(crate) fn find_state(
        &self,
        dir: &Path,
        env: impl Fn(&str) -> Option<OsString>,
    ) -> Result<ForeignState, Diagnostic> {
        let Some(path) = self.value("state") else { return self.find_backend_state(dir, env) };
        // The `state` commands use the file whatever the backend is. The others ignore it unless the backend is local.
        if self.command.starts_with("state ") || self.find_backend_state(dir, env)?.kind() == "local" {
            return Ok(ForeignState::file(dir, path));
        }
        Err(Diagnostic::error("`-state` has no effect with a remote backend").hint("remove it"))
    }

    /// Returns the state of the selected backend and workspace, or the state that the saved plan of an `apply` records.
    fn find_backend_state(
        &self,
        dir: &Path,
        env: impl Fn(&str) -> Option<OsString>,
    ) -> Result<ForeignState, Diagnostic> {
        let plan = if self.command == "apply" { self.operands.first().map(Path::new) } else { None };
        let result = ForeignState::find(dir, env, plan);
        if result.is_err()
            && let Some(plan) = plan
        {
            check_not_bulkhead_plan(dir, plan)?;
        }
        result
    }

    /// Returns the typed `arguments` with `-lock=false` added as the last flag, where it overrides any other.
    ///
    /// In `TF_CLI_ARGS_<command>`, the flag would also reach any run that a provisioner starts, on a state that nobody
    /// has locked.
    pub(crate) fn with_locking_disabled(&self, arguments: &[OsString]) -> Vec<OsString> {
        let mut arguments = arguments.to_vec();
        arguments.insert(self.end_of_flags.unwrap_or(arguments.len()), "-lock=false".into());
        arguments
    }
}

fn is_help_or_version(word: &OsStr) -> bool {
    matches!(word.to_str(), Some("-h" | "-help" | "--help" | "-v" | "-version" | "--version"))
}

/// Fails if the file `plan` was saved by `bulkhead plan`, since only Bulkhead can apply such a plan.
fn check_not_bulkhead_plan(dir: &Path, plan: &Path) -> Result<(), Diagnostic> {
    let name = plan.to_string_lossy();
    let is_bulkhead_plan = fs::read(dir.join(plan)).is_ok_and(|contents| SavedPlan::read(&name, &contents).is_ok());
    if !is_bulkhead_plan {
        return Ok(());
    }
    let summary = format!("{name} is a Bulkhead plan, which Terraform and OpenTofu cannot read");
    let hint = format!("`bulkhead apply {}` carries it out", shell_word(&name));
    Err(Diagnostic::error(printable(&summary)).hint(printable(&hint)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(Into::into).collect()
    }

    fn parse(line: &str, env: &[(&str, &str)]) -> CommandLine {
        let lookup = |name: &str| env.iter().find(|(variable, _)| *variable == name).map(|(_, value)| value.into());
        CommandLine::parse(&words(line), lookup).expect("a line that can be read")
    }

    #[test]
    fn locking_is_switched_off_after_the_last_flag() {
        for (typed, run) in [
            ("-chdir=x apply -var a=1 -lock=true saved", "-chdir=x apply -var a=1 -lock=true -lock=false saved"),
            ("state mv -- a b", "state mv -lock=false -- a b"),
            ("import a.b -1", "import -lock=false a.b -1"),
            ("apply -invoke action.a.b", "apply -invoke action.a.b -lock=false"),
            ("state push -", "state push -lock=false -"),
        ] {
            assert_eq!(parse(typed, &[("TF_CLI_ARGS", "-no-color")]).with_locking_disabled(&words(typed)), words(run));
        }
    }

    #[test]
    fn typed_flags_win_and_then_the_general_variable() {
        let env = [("TF_CLI_ARGS", "-state=b"), ("TF_CLI_ARGS_state_replace_provider", "-state=a -lock-timeout 1m30s")];
        let line = parse("state replace-provider x y", &env);
        assert_eq!(line.value("state"), Some("b"));
        assert_eq!(line.lock_timeout().ok(), Some(Duration::from_secs(90)));
        assert_eq!(parse("state replace-provider --state c x y", &env).value("state"), Some("c"));
    }

    #[test]
    fn only_commands_on_the_selected_state_need_the_lock() {
        for line in ["init", "state", "state list", "workspace new apply", "apply -help", "-version plan", "fmt plan"] {
            assert_eq!(parse(line, &[]).lock_operation(), None, "{line}");
        }
        for line in ["-chdir=x plan", "state rm a.b", "init -migrate-state"] {
            assert!(parse(line, &[]).lock_operation().is_some(), "{line}");
        }
    }

    #[test]
    fn the_tools_are_known_by_name() {
        assert!(["tofu", "/opt/terraform", "terraform_1.15", "tofu-v1.11"].iter().all(|name| is_tool(name.as_ref())));
        assert!(!["terragrunt", "terraform-provider-aws", "tofuenv", "sh"].iter().any(|name| is_tool(name.as_ref())));
    }
}
