//! The flags `-var` and `-var-file`. They are parsed by hand, because their order among each other matters.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bulkhead_config::VariableArg;
use clap::{Arg, ArgAction, ArgMatches, Args, FromArgMatches};

#[derive(Debug)]
pub(crate) struct VariableFlags {
    /// Every `-var` and `-var-file` in the order given, since the last one wins.
    pub(crate) in_order: Vec<VariableArg>,
}

impl Args for VariableFlags {
    fn augment_args(command: clap::Command) -> clap::Command {
        let repeatable = |name: &'static str| Arg::new(name).long(name).action(ArgAction::Append);
        let var = repeatable("var").value_name("NAME=VALUE").help("Set a variable, as TF_VAR_NAME does");
        let var_file = repeatable("var-file").value_name("FILE").help("Set variables from a file");
        command.arg(var).arg(var_file.value_parser(clap::value_parser!(PathBuf)))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for VariableFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let positions = |name| matches.indices_of(name).unwrap_or_default();
        let values = matches.get_many("var").unwrap_or_default().cloned().map(VariableArg::Var);
        let files = matches.get_many("var-file").unwrap_or_default().cloned().map(VariableArg::File);
        let mut by_position = BTreeMap::new();
        by_position.extend(positions("var").zip(values));
        by_position.extend(positions("var-file").zip(files));
        Ok(Self { in_order: by_position.into_values().collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.in_order.extend(Self::from_arg_matches(matches)?.in_order);
        Ok(())
    }
}
