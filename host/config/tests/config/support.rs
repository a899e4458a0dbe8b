//! Helpers that turn text into a module, a value or an error.

use std::path::Path;

use bulkhead_config::{Evaluator, Module, Phase, Reference, Scope};
use bulkhead_model::{Diagnostic, Diagnostics, Value};
use tempfile::TempDir;

/// A scope that evaluates a module's locals on demand.
pub(crate) struct LocalsScope<'a> {
    pub(crate) module: &'a Module,
    pub(crate) evaluator: &'a Evaluator,
}

impl Scope for LocalsScope<'_> {
    fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic> {
        match reference {
            Reference::Local(name) => self.evaluator.evaluate(&self.module.locals[name].value, self),
            other => Err(Diagnostic::error(format!("the test has no {other}"))),
        }
    }
}

/// A scope that has a phase, but resolves no reference.
struct EmptyScope(Phase);

impl Scope for EmptyScope {
    fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic> {
        Err(Diagnostic::error(format!("the test has no {reference}")))
    }

    fn phase(&self) -> Phase {
        self.0
    }
}

/// Loads a module whose only file is a `main.tf` with this text.
pub(crate) fn load(text: &str) -> Module {
    Module::parse("main.tf", text).unwrap_or_else(|errors| panic!("{errors}"))
}

/// Returns the error from loading a `main.tf` that has exactly one.
pub(crate) fn load_error(text: &str) -> Diagnostic {
    only_error(Module::parse("main.tf", text).expect_err(text))
}

pub(crate) fn only_error(errors: Diagnostics) -> Diagnostic {
    assert_eq!(errors.len(), 1, "{errors}");
    errors[0].clone()
}

pub(crate) fn eval(expr: &str) -> Result<Value, Diagnostic> {
    eval_with(&Evaluator::new("."), expr)
}

pub(crate) fn eval_with(evaluator: &Evaluator, expr: &str) -> Result<Value, Diagnostic> {
    eval_in_phase(evaluator, Phase::Validating, expr)
}

/// Evaluates `expr` as a local value on the second line of a `main.tf`.
pub(crate) fn eval_in_phase(evaluator: &Evaluator, phase: Phase, expr: &str) -> Result<Value, Diagnostic> {
    let text = format!("locals {{\n  result = {expr}\n}}\n");
    let module = Module::parse("main.tf", &text).map_err(|errors| errors[0].clone())?;
    evaluator.evaluate(&module.locals["result"].value, &EmptyScope(phase))
}

/// Returns the line of an error, and the text that it points at.
pub(crate) fn location(error: &Diagnostic) -> (usize, &str) {
    let span = error.span.as_ref().unwrap_or_else(|| panic!("no span: {error}"));
    (span.line(), &span.source.text[span.range.clone()])
}

#[track_caller]
pub(crate) fn assert_contains(actual: &impl ToString, expected: &str) {
    let actual = actual.to_string();
    assert!(actual.contains(expected), "{actual:?} does not contain {expected:?}");
}

/// Creates a temporary directory with these files, each given as a name and a text.
pub(crate) fn project(files: &[(&str, &str)]) -> TempDir {
    let dir = TempDir::new().expect("a temporary directory");
    for (name, text) in files {
        write(dir.path(), name, text);
    }
    dir
}

pub(crate) fn write(dir: &Path, name: &str, bytes: impl AsRef<[u8]>) {
    let path = dir.join(name);
    std::fs::create_dir_all(path.parent().unwrap_or(dir)).expect("a writable directory");
    std::fs::write(path, bytes).expect("a writable file");
}
