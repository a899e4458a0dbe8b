//! Rewrites a command line in Terraform's style into the form that clap reads.
//!
//! That covers flags with one dash, `-flag=true` and `TF_CLI_ARGS`. The flags and commands of Terraform that Bulkhead
//! lacks get an error that names them.

use std::ffi::OsString;

use bulkhead_exec::flags::{Flag, arguments_from_env};
use bulkhead_model::Diagnostic;
use clap::builder::StyledStr;
use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, Parser};

use super::Cli;

const UNSUPPORTED_COMMANDS: &[&str] = &[
    "console",
    "env",
    "fmt",
    "graph",
    "login",
    "logout",
    "metadata",
    "modules",
    "providers lock",
    "providers mirror",
    "query",
    "stacks",
    "state identities",
    "test",
];

const UNSUPPORTED_FLAGS: &[&str] = &[
    "backup",
    "backup-out",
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
    HelpOrVersion(StyledStr),
}

/// Reads the arguments that follow the program's name. `env` looks up an environment variable.
pub(crate) fn parse(arguments: Vec<OsString>, env: impl Fn(&str) -> Option<OsString>) -> Result<Parsed, Diagnostic> {
    let mut grammar = Cli::command();
    grammar.build();
    let mut rewriter =
        Rewriter { command: &grammar, path: Vec::new(), words: vec!["bulkhead".into()], expected: Expected::Anything };
    for argument in arguments {
        let previous_depth = rewriter.path.len();
        rewriter.push(argument)?;
        // The environment's arguments go straight after the command, so that typed ones override them.
        if rewriter.path.len() > previous_depth && rewriter.takes_arguments_from_env() {
            let command = rewriter.path.join("_");
            for variable_suffix in [None, Some(command.as_str())] {
                for word in arguments_from_env(variable_suffix, &env)? {
                    rewriter.push(word)?;
                }
            }
        }
    }
    match Cli::try_parse_from(&rewriter.words) {
        Ok(cli) => Ok(Parsed::Command(Box::new(cli))),
        Err(error) if !error.use_stderr() => Ok(Parsed::HelpOrVersion(error.render())),
        Err(error) => Err(rewriter.to_diagnostic(&error)),
    }
}

/// Builds the command line for clap, one argument at a time.
struct Rewriter<'a> {
    /// The innermost command so far.
    command: &'a clap::Command,
    /// The names that lead to that command, such as `state` and `mv`.
    path: Vec<&'a str>,
    words: Vec<OsString>,
    expected: Expected,
}

/// What the next argument can be.
enum Expected {
    Anything,
    /// The next argument is the value of the flag before it.
    FlagValue,
    /// Every further argument is positional, because `--` or the program of `exec` has been seen.
    Positional,
}

impl Rewriter<'_> {
    /// Returns whether the command so far is complete and reads `TF_CLI_ARGS`.
    /// Under `exec` the variable is meant for Terraform itself, and `plugin` has none of Terraform's flags.
    fn takes_arguments_from_env(&self) -> bool {
        !self.command.has_subcommands() && !matches!(self.path[0], "exec" | "plugin" | "version")
    }

    fn push(&mut self, argument: OsString) -> Result<(), Diagnostic> {
        let text = argument.to_str().unwrap_or_default();
        match self.expected {
            Expected::FlagValue => self.expected = Expected::Anything,
            Expected::Positional => {}
            Expected::Anything => {
                if self.path.is_empty() && text == "-v" {
                    return self.push_flag(Flag { name: "version", value: None });
                }
                if let Some(flag) = Flag::parse(text)
                    && is_long_flag(flag)
                {
                    return self.push_flag(flag);
                }
                let is_word = !text.starts_with('-');
                if text == "--" || (is_word && self.path == ["exec"]) {
                    self.expected = Expected::Positional;
                } else if is_word {
                    self.enter_if_subcommand(text)?;
                }
            }
        }
        self.words.push(argument);
        Ok(())
    }

    fn enter_if_subcommand(&mut self, word: &str) -> Result<(), Diagnostic> {
        if let Some(command) = self.command.find_subcommand(word) {
            self.path.push(command.get_name());
            self.command = command;
            return Ok(());
        }
        let name = [&self.path[..], &[word]].concat().join(" ");
        if !UNSUPPORTED_COMMANDS.contains(&name.as_str()) {
            return Ok(());
        }
        Err(self.unsupported(&format!("`bulkhead {name}`")))
    }

    fn push_flag(&mut self, Flag { name, value }: Flag<'_>) -> Result<(), Diagnostic> {
        let definition = self.command.get_arguments().find(|argument| argument.get_long() == Some(name));
        let is_switch = definition.is_some_and(|argument| !argument.get_action().takes_values());
        match (name, value) {
            // Only `plan` has this flag. The other commands always lock.
            ("lock", None | Some("true")) if definition.is_none() => {}
            ("lock", _) if definition.is_none() => {
                return Err(Diagnostic::error("`-lock=false` is supported only by `plan`")
                    .detail("Only the holder of the lock can write the state and its journal.")
                    .hint("`-lock-timeout=5m` waits for a lock, and `bulkhead force-unlock` ends one that is stuck"));
            }
            _ if definition.is_none() && UNSUPPORTED_FLAGS.contains(&name) => {
                return Err(self.unsupported(&format!("`-{name}`")));
            }
            // clap gives a switch no value, so the last `-switch=BOOL` decides whether clap sees the switch at all.
            (_, Some(setting @ ("true" | "false"))) if is_switch => {
                let switch = OsString::from(format!("--{name}"));
                self.words.retain(|word| *word != switch);
                if setting == "true" {
                    self.words.push(switch);
                }
            }
            (_, Some(value)) => self.words.push(format!("--{name}={value}").into()),
            (_, None) => {
                if !is_switch && definition.is_some_and(|argument| !argument.is_require_equals_set()) {
                    self.expected = Expected::FlagValue;
                }
                self.words.push(format!("--{name}").into());
            }
        }
        Ok(())
    }

    fn unsupported(&self, what: &str) -> Diagnostic {
        let hint = format!("run `{}` to see what is supported", self.help_command());
        Diagnostic::error(format!("{what} is not supported")).hint(hint)
    }

    fn help_command(&self) -> String {
        [&["bulkhead"], &self.path[..], &["-help"]].concat().join(" ")
    }

    /// Converts an error of clap, so that it looks like every other error and shows flags with one dash.
    fn to_diagnostic(&self, error: &clap::Error) -> Diagnostic {
        let suggestion = error.get(ContextKind::SuggestedArg).or(error.get(ContextKind::SuggestedSubcommand));
        let hint = match suggestion {
            // Clap lists the most similar name last.
            Some(names) => {
                let names = names.to_string().replace("--", "-");
                format!("did you mean `{}`?", names.rsplit(", ").next().unwrap_or_default())
            }
            None => format!("see `{}`", self.help_command()),
        };
        if matches!(error.kind(), ErrorKind::MissingSubcommand | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand) {
            let names: Vec<_> = self.command.get_subcommands().map(clap::Command::get_name).collect();
            return Diagnostic::error(format!("a command is needed: {}", names.join(", "))).hint(hint);
        }
        let text = error.render().to_string();
        let first_paragraph = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        let words: Vec<_> = first_paragraph.split_whitespace().collect();
        Diagnostic::error(words.join(" ").replace("'--", "'-")).hint(hint)
    }
}

/// Returns whether `flag` is neither a short flag such as `-h` nor a negative number, which clap reads as they are.
fn is_long_flag(flag: Flag<'_>) -> bool {
    flag.name.starts_with(char::is_alphabetic) && (flag.name.len() > 1 || flag.value.is_some())
}

#[cfg(test)]
mod tests {
    use bulkhead_config::VariableArg;

    use super::super::{Apply, Command, ProjectCommand};
    use super::*;

    fn parse_with(line: &str, env: &[(&str, &str)]) -> Result<Parsed, Diagnostic> {
        let lookup = |name: &str| env.iter().find(|(variable, _)| *variable == name).map(|(_, value)| value.into());
        parse(line.split_whitespace().map(Into::into).collect(), lookup)
    }

    fn apply(line: &str, env: &[(&str, &str)]) -> Apply {
        let Ok(Parsed::Command(cli)) = parse_with(line, env) else { panic!("`{line}` is not a command") };
        let Command::Project(ProjectCommand::Apply(apply)) = cli.command else { panic!("`{line}` is not an apply") };
        apply
    }

    fn variables(apply: &Apply) -> Vec<String> {
        let text = |argument: &VariableArg| match argument {
            VariableArg::Var(text) => text.clone(),
            VariableArg::File(path) => format!("@{}", path.display()),
        };
        apply.applying.planning.run.variables.in_order.iter().map(text).collect()
    }

    #[test]
    fn flags_take_one_dash_or_two_and_keep_their_order() {
        let apply = apply("-chdir x apply -var a=1 --var-file=f -var=b=-c --var a=2 -var-file g -refresh=false", &[]);
        assert_eq!(variables(&apply), ["a=1", "@f", "b=-c", "a=2", "@g"]);
        assert_eq!(apply.applying.planning.refresh, Some(false));
    }

    #[test]
    fn a_switch_can_be_given_a_value_and_the_last_wins() {
        assert!(apply("apply -auto-approve=true -lock=true", &[]).applying.auto_approve);
        assert!(apply("apply -auto-approve -auto-approve", &[]).applying.auto_approve);
        assert!(!apply("apply -auto-approve -auto-approve=false", &[]).applying.auto_approve);
    }

    #[test]
    fn typed_flags_win_over_those_of_the_environment() {
        let env = [("TF_CLI_ARGS", "-parallelism=3 -var 'a=x y'"), ("TF_CLI_ARGS_apply", "-var b=2")];
        let apply = apply("apply -parallelism=5 -var c=3", &env);
        assert_eq!(variables(&apply), ["a=x y", "b=2", "c=3"]);
        assert_eq!(apply.applying.planning.run.parallelism.map(usize::from), Some(5));
    }

    #[test]
    fn what_terraform_has_and_bulkhead_lacks_is_refused_by_name() {
        let refusal = |line, env| parse_with(line, env).unwrap_err().summary;
        assert_eq!(refusal("plan -target-file a", &[]), "`-target-file` is not supported");
        assert_eq!(refusal("plan", &[("TF_CLI_ARGS_plan", "-state=x")]), "`-state` is not supported");
        assert_eq!(refusal("init -json", &[]), "`-json` is not supported");
        assert_eq!(refusal("apply -lock=false", &[]), "`-lock=false` is supported only by `plan`");
        assert_eq!(refusal("state identities", &[]), "`bulkhead state identities` is not supported");
        assert!(parse_with("output -json test", &[]).is_ok());
    }
}
