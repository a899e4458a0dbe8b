//! What a command line of Terraform's or OpenTofu's says about the state and its lock. It is read as they read it.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use bulkhead_engine::{ForeignState, SavedPlan};
use bulkhead_model::{Diagnostic, printable, shell_word};

/// The commands that lock the selected state and no other, and what each tells those who find it locked.
const LOCKING: &[(&str, &str)] = &[
    ("plan", "OperationTypePlan"),
    ("apply", "OperationTypeApply"),
    ("destroy", "OperationTypeApply"),
    ("refresh", "OperationTypeRefresh"),
    ("import", "import"),
    ("taint", "taint"),
    ("untaint", "untaint"),
    ("state mv", "state-mv"),
    ("state rm", "state-rm"),
    // OpenTofu's other names for those two.
    ("state move", "state-mv"),
    ("state remove", "state-rm"),
    ("state push", "state-push"),
    ("state replace-provider", "state-replace-provider"),
];

/// The flags whose value may be the next word.
const VALUED: &str = "backend-config backup backup-out config deprecation exclude exclude-file from-module \
    generate-config-out invoke json-into lock-timeout lockfile out parallelism plugin-dir provider replace state \
    state-out target target-file test-directory var var-file";

/// Whether a program's name is that of one of the two tools, perhaps with a version.
pub(crate) fn is_tool(program: &OsStr) -> bool {
    let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    let version = ["tofu", "opentofu", "terraform"].into_iter().find_map(|tool| name.strip_prefix(tool));
    version.is_some_and(|version| !version.trim_start_matches(['-', '_', '.', 'v']).starts_with(char::is_alphabetic))
}

/// The arguments of one run, with those from `TF_CLI_ARGS`.
#[derive(Debug, Default, Clone)]
pub(crate) struct Line {
    pub(crate) chdir: PathBuf,
    /// Such as `apply` or `state mv`.
    command: String,
    flags: Vec<(String, Option<String>)>,
    operands: Vec<OsString>,
    /// Where the flags end among the typed arguments, unless they end before those begin.
    end_of_flags: Option<usize>,
    only_informs: bool,
    /// A last flag that lacks its value, and would take `-lock=false` for it.
    unfinished: Option<String>,
}

impl Line {
    /// Reads the arguments that follow the program's name. `env` looks up an environment variable.
    pub(crate) fn parse(arguments: &[OsString], env: impl Fn(&str) -> Option<OsString>) -> Result<Self, Diagnostic> {
        let text = |index: usize| arguments.get(index).map(|word| word.to_string_lossy());
        let (mut line, mut next) = (Self::default(), 0);
        while let Some(global) = text(next).filter(|word| word.starts_with('-') || word.is_empty()) {
            line.chdir = global.strip_prefix("-chdir=").map_or(line.chdir, PathBuf::from);
            next += 1;
        }
        let length = if text(next).is_some_and(|word| word == "state") { 2 } else { 1 };
        line.command = (next..next + length).filter_map(text).collect::<Vec<_>>().join(" ");
        let typed = arguments.get(next + length..).unwrap_or_default();

        let mut words: Vec<OsString> = Vec::new();
        for name in [format!("TF_CLI_ARGS_{}", line.command.replace([' ', '-'], "_")), "TF_CLI_ARGS".into()] {
            let split = env(&name).map_or(Some(Vec::new()), |text| shlex::split(text.to_str()?));
            let malformed = || Diagnostic::error(printable(&format!("{name} has an unclosed quote, or is not UTF-8")));
            words.extend(split.ok_or_else(malformed)?.into_iter().map(OsString::from));
        }
        words.extend_from_slice(typed);
        let informs = |word: &OsString| {
            matches!(word.to_str(), Some("-h" | "-help" | "--help" | "-v" | "-version" | "--version"))
        };
        line.only_informs = arguments.iter().chain(&words).any(informs);
        let rest = line.read_flags(&words);
        line.end_of_flags = (rest.len() <= typed.len()).then(|| arguments.len() - rest.len());
        line.operands = rest.iter().skip(usize::from(rest.first().is_some_and(|word| word == "--"))).cloned().collect();
        Ok(line)
    }

    /// Gives back the words that follow the flags.
    fn read_flags<'a>(&mut self, mut words: &'a [OsString]) -> &'a [OsString] {
        while let Some((name, mut value)) = words.first().and_then(|word| flag(word)) {
            words = &words[1..];
            if value.is_none() && VALUED.split(' ').any(|valued| valued == name) {
                value = words.split_off_first().map(|word| word.to_string_lossy().into_owned());
                self.unfinished = value.is_none().then(|| name.clone());
            }
            self.flags.push((name, value));
        }
        words
    }

    /// The last value of a flag. A switch that has none is `true`.
    fn value(&self, name: &str) -> Option<&str> {
        let (_, value) = self.flags.iter().rfind(|(own, _)| own == name)?;
        Some(value.as_deref().unwrap_or("true")).filter(|value| !value.is_empty())
    }

    fn switch(&self, name: &str) -> Option<bool> {
        self.value(name).map(|value| matches!(value, "1" | "t" | "T" | "true" | "TRUE" | "True"))
    }

    /// Why Bulkhead has to lock the state for this command, if it does.
    pub(crate) fn operation(&self) -> Option<&'static str> {
        let locking = LOCKING.iter().find(|(command, _)| *command == self.command).map(|(_, operation)| *operation);
        locking.or(self.migrates().then_some("migration source state")).filter(|_| !self.only_informs)
    }

    /// Whether it copies the state to another backend, under locks of its own on both.
    pub(crate) fn migrates(&self) -> bool {
        self.command == "init" && ["migrate-state", "force-copy"].iter().any(|name| self.switch(name) == Some(true))
    }

    pub(crate) fn may_create(&self) -> bool {
        self.command == "apply" && ["destroy", "refresh-only"].iter().all(|name| self.switch(name) != Some(true))
    }

    pub(crate) fn may_write(&self) -> bool {
        self.command != "plan"
    }

    pub(crate) fn overwrites(&self) -> bool {
        self.command == "state push"
    }

    /// Whether the tool came to this end by itself, and so has cleared up. A Go program that crashes exits with 2.
    pub(crate) fn is_orderly(&self, status: ExitStatus) -> bool {
        let highest = if self.switch("detailed-exitcode") == Some(true) { 2 } else { 1 };
        status.code().is_some_and(|code| code <= highest)
    }

    pub(crate) fn lock_timeout(&self) -> Result<Duration, Diagnostic> {
        self.value("lock-timeout").map_or(Ok(Duration::ZERO), |text| {
            humantime::parse_duration(text).map_err(|_| {
                Diagnostic::error(format!("{text:?} is not a time for `-lock-timeout`")).hint("write it like 30s or 5m")
            })
        })
    }

    /// Refuses a command that one lock cannot cover, or that asks for none.
    pub(crate) fn check(&self) -> Result<(), Diagnostic> {
        let is_misplaced = |(name, _): &(String, _)| matches!(&**name, "state" | "state-out" | "lock" | "lock-timeout");
        if self.switch("lock") == Some(false) {
            Err(Diagnostic::error("`-lock=false` is not supported under `bulkhead exec`")
                .hint("remove it, from TF_CLI_ARGS too; `-lock-timeout=5m` waits for a lock"))
        } else if self.value("state-out").is_some_and(|out| Some(out) != self.value("state")) {
            Err(Diagnostic::error("`-state-out` is not supported under `bulkhead exec`, which locks one state")
                .hint("run this command without `bulkhead exec`"))
        } else if let Some((name, _)) = self.operands.iter().filter_map(|word| flag(word)).find(is_misplaced) {
            Err(Diagnostic::error(format!("`-{name}` comes after an argument that is not a flag"))
                .hint("put the flags first, and write each as `-flag=value`"))
        } else if let Some(name) = &self.unfinished {
            Err(Diagnostic::error(format!("`-{name}` needs a value")).hint(format!("write `-{name}=VALUE`")))
        } else if self.end_of_flags.is_none() {
            Err(Diagnostic::error("TF_CLI_ARGS has an argument that is not a flag").hint("put it on the command line"))
        } else {
            Ok(())
        }
    }

    /// The state that it uses when it works in `dir`, which is after any `-chdir`.
    pub(crate) fn state(&self, dir: &Path, env: impl Fn(&str) -> Option<OsString>) -> Result<ForeignState, Diagnostic> {
        let plan = self.operands.first().filter(|_| self.command == "apply").map(Path::new);
        let selected = || {
            ForeignState::find(dir, &env, plan).map_err(|error| plan.and_then(|it| our_plan(dir, it)).unwrap_or(error))
        };
        let Some(path) = self.value("state") else { return selected() };
        // The `state` commands take the file whatever the backend is. The others would ignore it.
        if self.command.starts_with("state ") || selected()?.kind() == "local" {
            return Ok(ForeignState::file(dir, path));
        }
        Err(Diagnostic::error("`-state` has no effect with a remote backend").hint("remove it"))
    }

    /// The typed `arguments`, with `-lock=false` as the last flag, where it wins.
    ///
    /// In `TF_CLI_ARGS_<command>` it would reach any run that a provisioner starts, on a state that nobody has locked.
    pub(crate) fn without_locking(&self, arguments: &[OsString]) -> Vec<OsString> {
        let (flags, rest) = arguments.split_at(self.end_of_flags.unwrap_or(arguments.len()));
        [flags, &["-lock=false".into()], rest].concat()
    }
}

/// The error for a saved plan that only Bulkhead's engine can apply, if this is one.
fn our_plan(dir: &Path, plan: &Path) -> Option<Diagnostic> {
    let name = plan.to_string_lossy();
    SavedPlan::read(&name, &fs::read(dir.join(plan)).ok()?).ok()?;
    let error = Diagnostic::error(printable(&format!("{name} is a plan of Bulkhead's, which the tool cannot read")));
    Some(error.hint(printable(&format!("`bulkhead apply {}` carries it out", shell_word(&name)))))
}

/// The name and the value in `-name=value` or `--name`.
fn flag(word: &OsStr) -> Option<(String, Option<String>)> {
    let word = word.to_string_lossy();
    let flag = word.strip_prefix("--").or(word.strip_prefix('-')).filter(|flag| !flag.is_empty())?;
    Some(flag.split_once('=').map_or((flag.into(), None), |(name, value)| (name.into(), Some(value.into()))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(Into::into).collect()
    }

    fn parse(line: &str, env: &[(&str, &str)]) -> Line {
        let lookup = |name: &str| env.iter().find(|(own, _)| *own == name).map(|(_, value)| value.into());
        Line::parse(&words(line), lookup).expect("a line that can be read")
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
            assert_eq!(parse(typed, &[("TF_CLI_ARGS", "-no-color")]).without_locking(&words(typed)), words(run));
        }
    }

    #[test]
    fn typed_flags_win_and_then_the_general_variable() {
        let env = [("TF_CLI_ARGS", "-state=b"), ("TF_CLI_ARGS_state_replace_provider", "-state=a -lock-timeout 1m30s")];
        let line = parse("state replace-provider x y", &env);
        assert_eq!((line.value("state"), line.lock_timeout().ok()), (Some("b"), Some(Duration::from_secs(90))));
        assert_eq!(parse("state replace-provider --state c x y", &env).value("state"), Some("c"));
    }

    #[test]
    fn only_commands_on_the_selected_state_are_locked_for() {
        for line in ["init", "state", "state list", "workspace new apply", "apply -help", "-version plan", "fmt plan"] {
            assert_eq!(parse(line, &[]).operation(), None, "{line}");
        }
        assert!(
            ["-chdir=x plan", "state rm a.b", "init -migrate-state"]
                .iter()
                .all(|it| parse(it, &[]).operation().is_some())
        );
    }

    #[test]
    fn the_tools_are_known_by_name() {
        assert!(["tofu", "/opt/terraform", "terraform_1.15", "tofu-v1.11"].iter().all(|name| is_tool(name.as_ref())));
        assert!(!["terragrunt", "terraform-provider-aws", "tofuenv", "sh"].iter().any(|name| is_tool(name.as_ref())));
    }
}
