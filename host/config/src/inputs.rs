//! Collects the values of the root module's variables from the environment, files and the command line.
//!
//! These values may be secrets, and a diagnostic with a span is shown with its source line. So unless a value is sure
//! to be harmless, an error names its location in words instead.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, Source, Span, Str, Value};

use crate::errors::ErrorCollector;
use crate::eval::Evaluator;
use crate::module::{Module, Variable, files};
use crate::syntax;
use crate::unicode::normalize;

/// A `-var` or `-var-file` option.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum VariableArg {
    /// The text of a `-var` option, which is `name=value`.
    Var(String),
    /// The path of a `.tfvars` or `.tfvars.json` file.
    File(PathBuf),
}

/// The values given for the root module's variables, not yet converted to their types.
#[derive(Debug, Clone, Default)]
pub struct Inputs {
    given: BTreeMap<Str, InputValue>,
    warnings: Diagnostics,
}

/// The value that was given for one variable.
#[derive(Debug, Clone)]
struct InputValue {
    /// The value, or why its text does not parse. The error is reported only if no later value overrides this one.
    value: Result<Value, Diagnostic>,
    origin: Origin,
}

/// The place that a value came from.
#[derive(Debug, Clone)]
enum Origin {
    /// A place that errors only name, such as `TF_VAR_region` or a JSON file.
    Named(String),
    /// A place in a `.tfvars` file, which errors may show.
    InFile(Span),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::InFile(span) => span.fmt(f),
        }
    }
}

impl Inputs {
    /// Collects values from these sources, where a later source overrides an earlier source:
    ///
    /// 1. `TF_VAR_*` in `env`
    /// 2. `terraform.tfvars`, then `terraform.tfvars.json`
    /// 3. `*.auto.tfvars` and `*.auto.tfvars.json`, in the order of their names
    /// 4. `args`, in order. A relative path in them starts at `dir`.
    pub fn gather(
        module: &Module,
        dir: &Path,
        env: impl IntoIterator<Item = (OsString, OsString)>,
        args: &[VariableArg],
    ) -> Result<Self, Diagnostics> {
        let mut inputs = Self::default();
        let mut errors = ErrorCollector::default();
        inputs.add_environment(module, env, &mut errors);

        let names = files::file_names(dir)?;
        let default_files =
            names.iter().filter(|name| matches!(name.as_str(), "terraform.tfvars" | "terraform.tfvars.json"));
        let auto_files =
            names.iter().filter(|name| name.ends_with(".auto.tfvars") || name.ends_with(".auto.tfvars.json"));
        for name in default_files.chain(auto_files) {
            if let Some(source) = errors.record(module.rules.read(dir, name.as_ref())) {
                errors.record(inputs.add_file(module, &source));
            }
        }

        for arg in args {
            errors.record(inputs.add_argument(module, dir, arg));
        }
        errors.finish()?;
        Ok(inputs)
    }

    /// Returns the values that `args` alone give, converted to their types. No other variable is in the result.
    pub fn values_from_arguments(
        module: &Module,
        dir: &Path,
        args: &[VariableArg],
    ) -> Result<BTreeMap<Str, Value>, Diagnostic> {
        let mut inputs = Self::default();
        for arg in args {
            inputs.add_argument(module, dir, arg)?;
        }
        let mut values = BTreeMap::new();
        for (name, variable) in &module.variables {
            if inputs.given.contains_key(name) {
                values.insert(name.clone(), inputs.value_of(variable)?);
            }
        }
        Ok(values)
    }

    /// Returns a warning for each value that a file gave for an undeclared variable.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    /// Returns the variables that have neither a value nor a default, in the order of their names.
    pub fn missing<'m>(&self, module: &'m Module) -> Vec<&'m Variable> {
        let is_missing = |variable: &&Variable| variable.default.is_none() && !self.given.contains_key(&variable.name);
        module.variables.values().filter(is_missing).collect()
    }

    /// Sets a variable from the answer to a prompt, which is read like the value of a `-var`. If the answer is not
    /// valid, the variable is left without a value.
    pub fn answer(&mut self, variable: &Variable, text: &str) -> Result<(), Diagnostic> {
        self.set_from_text(variable, text, "the prompt".to_owned());
        if let Err(error) = self.value_of(variable) {
            self.given.remove(&variable.name);
            return Err(error);
        }
        Ok(())
    }

    /// Returns the value of every variable, with defaults applied, converted to its type, and marked if it is
    /// sensitive. The caller still has to run [`Evaluator::validate_variable`] on each.
    pub fn values(&self, module: &Module) -> Result<BTreeMap<Str, Value>, Diagnostics> {
        let mut errors = ErrorCollector::default();
        let mut values = BTreeMap::new();
        for (name, variable) in &module.variables {
            if let Some(value) = errors.record(self.value_of(variable)) {
                values.insert(name.clone(), value.sensitive_if(variable.sensitive));
            }
        }
        errors.finish()?;
        Ok(values)
    }

    fn value_of(&self, variable: &Variable) -> Result<Value, Diagnostic> {
        let name = &variable.name;
        let Some(InputValue { value, origin }) = self.given.get(name) else {
            return variable.default.clone().ok_or_else(|| {
                Diagnostic::error(format!("`var.{name}` has no value"))
                    .hint(format!("give one with `-var {name}=…`, in a .tfvars file or in TF_VAR_{name}"))
                    .at(&variable.span)
            });
        };
        let invalid = |problem: &str| {
            let span = match origin {
                Origin::InFile(span) if !variable.sensitive => span,
                _ => &variable.span,
            };
            Diagnostic::error(format!("invalid value for `var.{name}` from {origin}: {problem}")).at(span)
        };
        let value = match value {
            Ok(value) => value,
            Err(error) => {
                let problem = if variable.sensitive { "it is not a constant expression" } else { &error.summary };
                let hint = r#"write it as in a .tf file, such as ["a", "b"] or { a = 1 }, and quote it for the shell"#;
                return Err(invalid(problem).hint(hint));
            }
        };
        if value.is_null() && !variable.nullable {
            return variable.default.clone().ok_or_else(|| invalid("it is null, and `nullable` is false"));
        }
        variable.convert(value).map_err(|mismatch| invalid(&mismatch.to_string()))
    }

    fn add_environment(
        &mut self,
        module: &Module,
        env: impl IntoIterator<Item = (OsString, OsString)>,
        errors: &mut ErrorCollector,
    ) {
        for (key, text) in env {
            let Some(name) = key.to_str().and_then(|key| key.strip_prefix("TF_VAR_")) else { continue };
            // The environment is shared between projects, so an undeclared name there is not a mistake.
            let Some(variable) = module.variables.get(name) else { continue };
            let origin = format!("TF_VAR_{}", variable.name);
            match text.to_str() {
                Some(text) => self.set_from_text(variable, text, origin),
                None => errors.add(|| Diagnostic::error(format!("{origin} is not valid UTF-8"))),
            }
        }
    }

    fn add_argument(&mut self, module: &Module, dir: &Path, arg: &VariableArg) -> Result<(), Diagnostic> {
        match arg {
            VariableArg::Var(assignment) => self.add_assignment(module, assignment),
            VariableArg::File(path) => {
                let source = module.rules.read_file_or_pipe(dir, path)?;
                self.add_file(module, &source)
            }
        }
    }

    fn add_assignment(&mut self, module: &Module, assignment: &str) -> Result<(), Diagnostic> {
        let Some((name, text)) = assignment.split_once('=') else {
            return Err(Diagnostic::error("a `-var` option has no `=`").hint("write `-var name=value`"));
        };
        let Some(variable) = module.variables.get(name) else {
            let error = Diagnostic::error(format!("`-var` sets {name:?}, which is not a declared variable"));
            return Err(error.suggest(name, module.variable_names()));
        };
        self.set_from_text(variable, text, "`-var`".to_owned());
        Ok(())
    }

    fn set_from_text(&mut self, variable: &Variable, text: &str, origin: String) {
        let value = if variable.takes_expression() {
            let source = Arc::new(Source { name: origin.clone(), text: text.to_owned() });
            syntax::parse_expr(&source).and_then(|expr| Evaluator::constant(&expr))
        } else {
            Ok(Value::String(normalize(text)))
        };
        let value = value.map(|value| value.sensitive_if(variable.sensitive));
        self.given.insert(variable.name.clone(), InputValue { value, origin: Origin::Named(origin) });
    }

    fn add_file(&mut self, module: &Module, source: &Arc<Source>) -> Result<(), Diagnostic> {
        let assignments = parse_variable_file(source).map_err(|error| hide_secret_line(error, module, source))?;
        for FileAssignment { name, value, origin } in assignments {
            match module.variables.get(&name) {
                Some(variable) => {
                    let value = Ok(value.sensitive_if(variable.sensitive));
                    self.given.insert(name, InputValue { value, origin });
                }
                None => {
                    let summary = format!("{} sets {name:?}, which is not a declared variable", source.name);
                    self.warnings.push(Diagnostic::warning(summary).suggest(&name, module.variable_names()));
                }
            }
        }
        Ok(())
    }
}

/// Moves the location of an error in a variable file into its summary, if the source line might hold a secret.
fn hide_secret_line(mut error: Diagnostic, module: &Module, source: &Source) -> Diagnostic {
    let has_sensitive_variable = module.variables.values().any(|variable| variable.sensitive);
    if (has_sensitive_variable || syntax::is_json(source))
        && let Some(span) = error.span.take()
    {
        error.summary = format!("{span}: {}", error.summary);
    }
    error
}

/// One `name = value` in a variable file.
struct FileAssignment {
    name: Str,
    value: Value,
    origin: Origin,
}

fn parse_variable_file(source: &Arc<Source>) -> Result<Vec<FileAssignment>, Diagnostic> {
    let body = syntax::parse_values(source)?;
    if let Some(block) = body.blocks.first() {
        let error = Diagnostic::error("a variable file cannot hold blocks").at(block.body.span());
        return Err(error.hint("write each value as `name = value`; declarations belong in a .tf file"));
    }
    let mut assignments = Vec::new();
    for argument in body.arguments {
        let value = Evaluator::constant(&argument.value)?;
        // JSON is often all on one line, so showing the line would show the secrets of other variables.
        let origin = if syntax::is_json(source) {
            Origin::Named(source.name.clone())
        } else {
            Origin::InFile(argument.value.span)
        };
        assignments.push(FileAssignment { name: argument.name, value, origin });
    }
    Ok(assignments)
}
