//! Recognises Terraform's configuration files and variable files by their names.

/// The endings of configuration files in HCL's native syntax. Each is in JSON syntax if `.json` follows it.
pub const CONFIGURATION_ENDINGS: [&str; 2] = [TERRAFORM_ENDING, OPENTOFU_ENDING];
/// The ending of a configuration file that both Terraform and OpenTofu read.
pub const TERRAFORM_ENDING: &str = ".tf";
/// The ending of a configuration file that OpenTofu reads instead of the `.tf` file with the same name.
pub const OPENTOFU_ENDING: &str = ".tofu";

/// Returns whether the file called `name` is part of a configuration, in either syntax.
pub fn is_configuration(name: &str) -> bool {
    is_native_configuration(without_json_ending(name))
}

/// Returns whether the file called `name` is part of a configuration, and is in HCL's native syntax.
pub fn is_native_configuration(name: &str) -> bool {
    CONFIGURATION_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Returns whether the file called `name` holds the values of variables, in either syntax.
pub fn is_variable_file(name: &str) -> bool {
    without_json_ending(name).ends_with(".tfvars")
}

/// Returns `name` without the `.json` that marks a file in JSON syntax.
pub fn without_json_ending(name: &str) -> &str {
    name.strip_suffix(".json").unwrap_or(name)
}
