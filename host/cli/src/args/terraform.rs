//! Reads a command line written for Terraform: flags with one dash, `-flag=true`, `TF_CLI_ARGS`, and
//! the flags and commands that Bulkhead must refuse by name.

use std::ffi::OsString;

use bulkhead_model::Diagnostic;
use clap::builder::StyledStr;
use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, Parser};

use super::Cli;

const UNSUPPORTED_COMMANDS: &[&str] = &[
    "console",
    "env",
    "fmt",
    "get",
    "graph",
    "login",
    "logout",
    "metadata",
    "modules",
    "providers",
    "query",
    "refresh",
    "stacks",
    "state identities",
    "state replace-provider",
    "taint",
    "test",
    "untaint",
    "workspace",
];

const UNSUPPORTED_FLAGS: &[&str] = &[
    "backup",
    "backup-out",
    "concise",
    "config",
    "consolidate-errors",
    "consolidate-warnings",
    "exclude",
    "exclude-file",
    "from-module",
    "generate-config-out",
    "get",
    "id",
    "ignore-remote-version",
    "json",
    "lock",
    "no-tests",
    "plugin-dir",
    "show-sensitive",
    "state",
    "state-out",
    "target-file",
    "test-directory",
];

/// What a command line asks for.
#[derive(Debug)]
pub(crate) enum Parsed {
    Command(Box<Cli>),
    /// The help or the version.
    Text(StyledStr),
}

/// Reads the arguments that follow the program's name. `env` looks up an environment variable.
pub(crate) fn parse(arguments: Vec<OsString>, env: impl Fn(&str) -> Option<OsString>) -> Result<Parsed, Diagnostic> {
    let mut grammar = Cli::command();
    grammar.build();
    let mut line = Line { command: &grammar, path: Vec::new(), words: vec!["bulkhead".into()], next: Next::Anything };
    for argument in arguments {
        let depth = line.path.len();
        line.push(argument)?;
        // The environment's arguments come straight after the command, so that typed ones win. Under
        // `exec` they are the child's, and `plugin` has none of Terraform's flags.
        if line.path.len() > depth && !line.command.has_subcommands() && !matches!(line.path[0], "exec" | "plugin") {
            for name in ["TF_CLI_ARGS".to_owned(), format!("TF_CLI_ARGS_{}", line.path.join("_"))] {
                let words = env(&name).map_or(Some(Vec::new()), |text| shlex::split(text.to_str()?));
                let malformed = || Diagnostic::error(format!("{name} has an unclosed quote, or is not UTF-8"));
                words.ok_or_else(malformed)?.into_iter().try_for_each(|word| line.push(word.into()))?;
            }
        }
    }
    match Cli::try_parse_from(&line.words) {
        Ok(cli) => Ok(Parsed::Command(Box::new(cli))),
        Err(error) if !error.use_stderr() => Ok(Parsed::Text(error.render())),
        Err(error) => Err(line.explain(&error)),
    }
}

/// A command line on its way to the form that clap reads.
struct Line<'a> {
    /// The innermost command so far, and the names that lead to it.
    command: &'a clap::Command,
    path: Vec<&'a str>,
    words: Vec<OsString>,
    next: Next,
}

/// What the next argument can be.
#[derive(PartialEq)]
enum Next {
    Anything,
    /// The value of the flag before it.
    Value,
    /// Only a positional argument, since `--` has been seen.
    Positional,
}

impl Line<'_> {
    fn push(&mut self, argument: OsString) -> Result<(), Diagnostic> {
        let text = argument.to_str().unwrap_or_default();
        let flag = text.strip_prefix("--").or(text.strip_prefix('-'));
        match (&self.next, flag) {
            (Next::Value, _) => self.next = Next::Anything,
            (Next::Positional, _) => {}
            _ if text == "--" => self.next = Next::Positional,
            _ if self.path.is_empty() && matches!(text, "version" | "-v") => return self.push_flag("version"),
            (_, Some(flag)) if flag.len() > 1 && flag.starts_with(char::is_alphabetic) => return self.push_flag(flag),
            (_, Some(_)) => {}
            (_, None) if self.path == ["exec"] => self.next = Next::Positional,
            (_, None) => self.enter(text)?,
        }
        self.words.push(argument);
        Ok(())
    }

    fn enter(&mut self, word: &str) -> Result<(), Diagnostic> {
        if let Some(command) = self.command.find_subcommand(word) {
            self.path.push(command.get_name());
            self.command = command;
            return Ok(());
        }
        let name = [&self.path[..], &[word]].concat().join(" ");
        if UNSUPPORTED_COMMANDS.contains(&&*name) {
            Err(self.unsupported(&format!("`bulkhead {name}`")))
        } else {
            Ok(())
        }
    }

    fn push_flag(&mut self, flag: &str) -> Result<(), Diagnostic> {
        let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
        let known = self.command.get_arguments().find(|argument| argument.get_long() == Some(name));
        let is_switch = known.is_some_and(|argument| !argument.get_action().takes_values());
        match (name, value) {
            // The state is always locked.
            ("lock", None | Some("true")) => {}
            ("lock", _) => {
                return Err(Diagnostic::error("`-lock=false` is not supported")
                    .detail("Only the holder of the lock can write the state and its journal.")
                    .hint("`-lock-timeout=5m` waits for a lock, and `bulkhead force-unlock` ends one that is stuck"));
            }
            ("migrate-state" | "force-copy", _) => {
                return Err(Diagnostic::error(format!("`-{name}` is not supported")).hint(
                    "with the old backend, `bulkhead state pull > moved.tfstate`; with the new, \
                     `bulkhead init -reconfigure` and `bulkhead state push moved.tfstate`",
                ));
            }
            _ if known.is_none() && UNSUPPORTED_FLAGS.contains(&name) => {
                return Err(self.unsupported(&format!("`-{name}`")));
            }
            (_, Some(setting @ ("true" | "false"))) if is_switch => {
                let switch = OsString::from(format!("--{name}"));
                self.words.retain(|word| *word != switch);
                self.words.extend((setting == "true").then_some(switch));
            }
            _ => {
                if value.is_none() && known.is_some_and(|argument| !is_switch && !argument.is_require_equals_set()) {
                    self.next = Next::Value;
                }
                self.words.push(format!("--{flag}").into());
            }
        }
        Ok(())
    }

    fn unsupported(&self, what: &str) -> Diagnostic {
        Diagnostic::error(format!("{what} is not supported")).hint(format!("`{}` lists what is", self.help()))
    }

    fn help(&self) -> String {
        [&["bulkhead"], &self.path[..], &["-help"]].concat().join(" ")
    }

    /// One of clap's errors in the shape of all the others.
    fn explain(&self, error: &clap::Error) -> Diagnostic {
        let suggestion = [ContextKind::SuggestedArg, ContextKind::SuggestedSubcommand].map(|kind| error.get(kind));
        let hint = match suggestion.into_iter().flatten().next() {
            Some(name) => format!("did you mean `{}`?", name.to_string().replace("--", "-").replace(", ", "` or `")),
            None => format!("see `{}`", self.help()),
        };
        if matches!(error.kind(), ErrorKind::MissingSubcommand | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand) {
            let names: Vec<_> = self.command.get_subcommands().map(clap::Command::get_name).collect();
            return Diagnostic::error(format!("a command is needed: {}", names.join(", "))).hint(hint);
        }
        let text = error.render().to_string();
        let problem = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        Diagnostic::error(problem.split_whitespace().collect::<Vec<_>>().join(" ").replace("'--", "'-")).hint(hint)
    }
}

#[cfg(test)]
mod tests {
    use bulkhead_config::VariableArg;

    use super::super::{Apply, Command};
    use super::*;

    fn parse_with(line: &str, env: &[(&str, &str)]) -> Result<Parsed, Diagnostic> {
        let lookup = |name: &str| env.iter().find(|(own, _)| *own == name).map(|(_, value)| value.into());
        parse(line.split_whitespace().map(Into::into).collect(), lookup)
    }

    fn apply(line: &str, env: &[(&str, &str)]) -> Apply {
        let Ok(Parsed::Command(cli)) = parse_with(line, env) else { panic!("`{line}` is not a command") };
        let Command::Apply(apply) = cli.command else { panic!("`{line}` is not an apply") };
        apply
    }

    fn variables(apply: &Apply) -> Vec<String> {
        let text = |argument: &VariableArg| match argument {
            VariableArg::Var(text) => text.clone(),
            VariableArg::File(path) => format!("@{}", path.display()),
        };
        apply.rest.planning.run.variables.0.iter().map(text).collect()
    }

    #[test]
    fn flags_take_one_dash_or_two_and_keep_their_order() {
        let apply = apply("-chdir x apply -var a=1 --var-file=f -var=b=-c --var a=2 -var-file g -refresh=false", &[]);
        assert_eq!(variables(&apply), ["a=1", "@f", "b=-c", "a=2", "@g"]);
        assert_eq!(apply.rest.planning.refresh, Some(false));
    }

    #[test]
    fn a_switch_can_be_given_a_value_and_the_last_wins() {
        assert!(apply("apply -auto-approve=true -lock=true", &[]).rest.auto_approve);
        assert!(apply("apply -auto-approve -auto-approve", &[]).rest.auto_approve);
        assert!(!apply("apply -auto-approve -auto-approve=false", &[]).rest.auto_approve);
    }

    #[test]
    fn typed_flags_win_over_those_of_the_environment() {
        let env = [("TF_CLI_ARGS", "-parallelism=3 -var 'a=x y'"), ("TF_CLI_ARGS_apply", "-var b=2")];
        let apply = apply("apply -parallelism=5 -var c=3", &env);
        assert_eq!(variables(&apply), ["a=x y", "b=2", "c=3"]);
        assert_eq!(apply.rest.planning.run.parallelism.map(usize::from), Some(5));
    }

    #[test]
    fn what_terraform_has_and_bulkhead_lacks_is_refused_by_name() {
        let refusal = |line, env| parse_with(line, env).unwrap_err().summary;
        assert_eq!(refusal("plan -target-file a", &[]), "`-target-file` is not supported");
        assert_eq!(refusal("plan", &[("TF_CLI_ARGS_plan", "-state=x")]), "`-state` is not supported");
        assert_eq!(refusal("init -json", &[]), "`-json` is not supported");
        assert_eq!(refusal("apply -lock=false", &[]), "`-lock=false` is not supported");
        assert_eq!(refusal("state identities", &[]), "`bulkhead state identities` is not supported");
        assert!(parse_with("output -json test", &[]).is_ok());
    }
}
