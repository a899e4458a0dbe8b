//! Short ways from text to a value or an error.

use std::path::Path;

use bulkhead_config::{Evaluator, Module, Phase, Reference, Scope};
use bulkhead_model::{Diagnostic, Diagnostics, Value};
use tempfile::TempDir;

/// Evaluates a module's locals on demand.
pub(crate) struct Locals<'a>(pub(crate) &'a Module, pub(crate) &'a Evaluator);

impl Scope for Locals<'_> {
    fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic> {
        match reference {
            Reference::Local(name) => self.1.evaluate(&self.0.locals[name].value, self),
            other => Err(Diagnostic::error(format!("the test has no {other}"))),
        }
    }
}

/// A scope with nothing in it.
struct During(Phase);

impl Scope for During {
    fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic> {
        Err(Diagnostic::error(format!("the test has no {reference}")))
    }

    fn phase(&self) -> Phase {
        self.0
    }
}

pub(crate) fn load(text: &str) -> Module {
    Module::parse("main.tf", text).unwrap_or_else(|errors| panic!("{errors}"))
}

/// The only error in a file.
pub(crate) fn load_error(text: &str) -> Diagnostic {
    only(Module::parse("main.tf", text).expect_err(text))
}

pub(crate) fn only(errors: Diagnostics) -> Diagnostic {
    assert_eq!(errors.len(), 1, "{errors}");
    errors[0].clone()
}

pub(crate) fn eval(expr: &str) -> Result<Value, Diagnostic> {
    eval_with(&Evaluator::new("."), expr)
}

pub(crate) fn eval_with(evaluator: &Evaluator, expr: &str) -> Result<Value, Diagnostic> {
    eval_in(evaluator, Phase::Validating, expr)
}

pub(crate) fn eval_in(evaluator: &Evaluator, phase: Phase, expr: &str) -> Result<Value, Diagnostic> {
    let module =
        Module::parse("main.tf", &format!("locals {{\n  it = {expr}\n}}\n")).map_err(|errors| errors[0].clone())?;
    evaluator.evaluate(&module.locals["it"].value, &During(phase))
}

/// The line of an error, and the text that it points at.
pub(crate) fn place(error: &Diagnostic) -> (usize, &str) {
    let span = error.span.as_ref().unwrap_or_else(|| panic!("no span: {error}"));
    (span.line(), &span.source.text[span.range.clone()])
}

#[track_caller]
pub(crate) fn assert_says(error: &impl ToString, words: &str) {
    let said = error.to_string();
    assert!(said.contains(words), "{said:?} does not say {words:?}");
}

pub(crate) fn project(files: &[(&str, &str)]) -> TempDir {
    let dir = TempDir::new().expect("a temporary directory");
    files.iter().for_each(|(name, text)| write(dir.path(), name, text));
    dir
}

pub(crate) fn write(dir: &Path, name: &str, bytes: impl AsRef<[u8]>) {
    let path = dir.join(name);
    std::fs::create_dir_all(path.parent().unwrap_or(dir)).expect("a writable directory");
    std::fs::write(path, bytes).expect("a writable file");
}
