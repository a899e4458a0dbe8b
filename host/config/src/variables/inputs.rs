//! The values of the root module's variables, from the environment, files and the command line.
//!
//! These may be secrets, and a diagnostic with a span is shown with its source line. So unless a
//! value is sure to be harmless, errors name its place in words.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, Source, Span, Str, Value};

use super::Variable;
use crate::module::files;
use crate::module::reader::Errors;
use crate::{Evaluator, Module, source, syntax};

/// A `-var` or `-var-file` option.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum VariableArg {
    /// `name=value`.
    Var(String),
    /// A `.tfvars` or `.tfvars.json` file.
    File(PathBuf),
}

/// The values given for the root module's variables, not yet converted.
#[derive(Debug, Clone, Default)]
pub struct Inputs {
    given: BTreeMap<Str, Given>,
    warnings: Diagnostics,
}

#[derive(Debug, Clone)]
struct Given {
    /// Text that does not parse is an error only if nothing overrides it.
    value: Result<Value, Diagnostic>,
    origin: Origin,
}

#[derive(Debug, Clone)]
enum Origin {
    Named(String),
    Written(Span),
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Written(span) => span.fmt(f),
        }
    }
}

impl Inputs {
    /// Collects values, later ones overriding earlier: `TF_VAR_*` in `env`, `terraform.tfvars`,
    /// `terraform.tfvars.json`, `*.auto.tfvars` and `*.auto.tfvars.json` by name, then `args` in
    /// order. A relative path in `args` is under `dir`.
    pub fn gather(
        module: &Module,
        dir: &Path,
        env: impl IntoIterator<Item = (OsString, OsString)>,
        args: &[VariableArg],
    ) -> Result<Self, Diagnostics> {
        let (mut inputs, mut errors) = (Self::default(), Errors::default());
        for (key, text) in env {
            // The environment is shared between projects, so an undeclared name there is no mistake.
            let name = key.to_str().and_then(|key| key.strip_prefix("TF_VAR_"));
            let Some(variable) = name.and_then(|name| module.variables.get(name)) else { continue };
            let origin = format!("TF_VAR_{}", variable.name);
            match text.to_str() {
                Some(text) => inputs.set_text(variable, text, origin),
                None => errors.add(|| Diagnostic::error(format!("{origin} is not valid UTF-8"))),
            }
        }
        let names = files::names(dir)?;
        let fixed = names.iter().filter(|name| ["terraform.tfvars", "terraform.tfvars.json"].contains(&name.as_str()));
        let auto = names.iter().filter(|name| name.ends_with(".auto.tfvars") || name.ends_with(".auto.tfvars.json"));
        for name in fixed.chain(auto) {
            errors.keep(module.rules.read(dir, name.as_ref()).and_then(|file| inputs.take_file(module, &file)));
        }
        for arg in args {
            errors.keep(match arg {
                VariableArg::Var(assignment) => inputs.assign(module, assignment),
                VariableArg::File(path) => inputs.read_file(module, dir, path),
            });
        }
        errors.finish()?;
        Ok(inputs)
    }

    /// The values that `args` alone give, converted. No other variable is in the result.
    pub fn of_arguments(module: &Module, dir: &Path, args: &[VariableArg]) -> Result<BTreeMap<Str, Value>, Diagnostic> {
        let mut inputs = Self::default();
        for arg in args {
            match arg {
                VariableArg::Var(assignment) => inputs.assign(module, assignment)?,
                VariableArg::File(path) => inputs.read_file(module, dir, path)?,
            }
        }
        let given = module.variables.iter().filter(|(name, _)| inputs.given.contains_key(*name));
        given.map(|(name, variable)| Ok((name.clone(), inputs.value(variable)?))).collect()
    }

    /// Values that files gave for variables that are not declared.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    /// The variables that have neither a value nor a default, by name.
    pub fn missing<'m>(&self, module: &'m Module) -> Vec<&'m Variable> {
        let is_missing = |variable: &&Variable| variable.default.is_none() && !self.given.contains_key(&variable.name);
        module.variables.values().filter(is_missing).collect()
    }

    /// Takes the answer to a prompt, which is read as the value of a `-var` is.
    pub fn answer(&mut self, variable: &Variable, text: &str) -> Result<(), Diagnostic> {
        self.set_text(variable, text, "the prompt".to_owned());
        self.value(variable).map(drop).inspect_err(|_| drop(self.given.remove(&variable.name)))
    }

    /// The value of every variable: defaulted, converted, and marked if it is sensitive.
    /// [`Evaluator::validate_variable`] is still to be run on each.
    pub fn values(&self, module: &Module) -> Result<BTreeMap<Str, Value>, Diagnostics> {
        let mut errors = Errors::default();
        let values = module.variables.iter().filter_map(|(name, variable)| {
            Some((name.clone(), errors.keep(self.value(variable))?.sensitive_if(variable.sensitive)))
        });
        let values = values.collect();
        errors.finish()?;
        Ok(values)
    }

    fn value(&self, variable: &Variable) -> Result<Value, Diagnostic> {
        let name = &variable.name;
        let Some(Given { value, origin }) = self.given.get(name) else {
            return variable.default.clone().ok_or_else(|| {
                Diagnostic::error(format!("`var.{name}` has no value"))
                    .hint(format!("give one with `-var {name}=…`, in a .tfvars file or in TF_VAR_{name}"))
                    .at(&variable.span)
            });
        };
        let invalid = |problem: &str| {
            let span = match origin {
                Origin::Written(span) if !variable.sensitive => span,
                _ => &variable.span,
            };
            Diagnostic::error(format!("invalid value for `var.{name}` from {origin}: {problem}")).at(span)
        };
        let value = value.as_ref().map_err(|error| {
            let hint = r#"write it as in a .tf file, such as ["a", "b"] or { a = 1 }, and quote it for the shell"#;
            invalid(if variable.sensitive { "it is not a constant expression" } else { &error.summary }).hint(hint)
        })?;
        if value.is_null() && !variable.nullable {
            return variable.default.clone().ok_or_else(|| invalid("it is null, and `nullable` is false"));
        }
        variable.convert(value).map_err(|mismatch| invalid(&mismatch.to_string()))
    }

    fn assign(&mut self, module: &Module, assignment: &str) -> Result<(), Diagnostic> {
        let Some((name, text)) = assignment.split_once('=') else {
            return Err(Diagnostic::error("a `-var` option has no `=`").hint("write `-var name=value`"));
        };
        let variable = module.variables.get(name).ok_or_else(|| {
            Diagnostic::error(format!("`-var` sets {name:?}, which is not a declared variable"))
                .suggest(name, module.variables.keys().map(|name| &**name))
        })?;
        self.set_text(variable, text, "`-var`".to_owned());
        Ok(())
    }

    fn set_text(&mut self, variable: &Variable, text: &str, origin: String) {
        let value = if variable.takes_expression() {
            let source = Arc::new(Source { name: origin.clone(), text: text.to_owned() });
            syntax::parse_expr(&source).and_then(|expr| Evaluator::constant(&expr))
        } else {
            Ok(Value::String(source::normalize(text)))
        };
        let value = value.map(|value| value.sensitive_if(variable.sensitive));
        self.given.insert(variable.name.clone(), Given { value, origin: Origin::Named(origin) });
    }

    fn read_file(&mut self, module: &Module, dir: &Path, path: &Path) -> Result<(), Diagnostic> {
        self.take_file(module, &module.rules.read_argument(dir, path)?)
    }

    fn take_file(&mut self, module: &Module, source: &Arc<Source>) -> Result<(), Diagnostic> {
        let entries = entries(source).map_err(|mut error| {
            let has_secrets = module.variables.values().any(|variable| variable.sensitive);
            if let Some(span) = error.span.take_if(|_| has_secrets || syntax::is_json(source)) {
                error.summary = format!("{span}: {}", error.summary);
            }
            error
        })?;
        for (name, value, origin) in entries {
            match module.variables.get(&name) {
                Some(variable) => {
                    self.given.insert(name, Given { value: Ok(value.sensitive_if(variable.sensitive)), origin });
                }
                None => self.warnings.push(
                    Diagnostic::warning(format!("{} sets {name:?}, which is not a declared variable", source.name))
                        .suggest(&name, module.variables.keys().map(|name| &**name)),
                ),
            }
        }
        Ok(())
    }
}

fn entries(source: &Arc<Source>) -> Result<Vec<(Str, Value, Origin)>, Diagnostic> {
    let body = syntax::parse_values(source)?;
    if let Some(block) = body.blocks.first() {
        let error = Diagnostic::error("a variable file cannot hold blocks").at(block.body.span());
        return Err(error.hint("write each value as `name = value`; declarations belong in a .tf file"));
    }
    let entries = body.arguments.into_iter().map(|argument| {
        let value = Evaluator::constant(&argument.value)?;
        // JSON is often all on one line, with the secrets of other variables.
        let origin = match syntax::is_json(source) {
            true => Origin::Named(source.name.clone()),
            false => Origin::Written(argument.value.span),
        };
        Ok((argument.name, value, origin))
    });
    entries.collect()
}
