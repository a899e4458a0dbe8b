//! The syntax of Terraform's command line: Go-style flags, and the `TF_CLI_ARGS` variables.
//!
//! Both `bulkhead exec`, for the tool's arguments, and Bulkhead's own commands read their arguments with this module.

use std::ffi::OsString;

use bulkhead_model::{Diagnostic, printable};

/// One flag, written as `-name`, `-name=value`, or either of those with two dashes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Flag<'a> {
    /// The flag's name, without dashes.
    pub name: &'a str,
    /// The text after the first `=`, if there is one. Otherwise the next argument may be the flag's value.
    pub value: Option<&'a str>,
}

impl<'a> Flag<'a> {
    /// Splits an argument into a flag's name and value. Returns `None` for any other argument, and for `-` and `--`.
    pub fn parse(argument: &'a str) -> Option<Self> {
        let text = argument.strip_prefix("--").or(argument.strip_prefix('-'))?;
        if text.is_empty() {
            return None;
        }
        match text.split_once('=') {
            Some((name, value)) => Some(Self { name, value: Some(value) }),
            None => Some(Self { name: text, value: None }),
        }
    }
}

/// Returns the arguments in the variable `TF_CLI_ARGS`, or in `TF_CLI_ARGS_command` if there is a `command`.
/// The variable is split as a shell would split it. `env` looks up an environment variable.
pub fn arguments_from_env(
    command: Option<&str>,
    env: impl Fn(&str) -> Option<OsString>,
) -> Result<Vec<OsString>, Diagnostic> {
    let variable = match command {
        Some(command) => format!("TF_CLI_ARGS_{command}"),
        None => "TF_CLI_ARGS".to_owned(),
    };
    let Some(value) = env(&variable) else { return Ok(Vec::new()) };
    match value.to_str().and_then(shlex::split) {
        Some(words) => Ok(words.into_iter().map(OsString::from).collect()),
        None => Err(Diagnostic::error(printable(&format!("{variable} has an unclosed quote, or is not UTF-8")))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_has_one_dash_or_two_and_ends_at_the_first_equals_sign() {
        assert_eq!(Flag::parse("-json"), Some(Flag { name: "json", value: None }));
        assert_eq!(Flag::parse("--var=a=1"), Some(Flag { name: "var", value: Some("a=1") }));
        assert_eq!(["plan", "-", "--", ""].map(Flag::parse), [None; 4]);
    }
}
