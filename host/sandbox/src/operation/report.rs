//! What is left of an operation once its instance is gone, and the gate for all that it said.

use bulkhead_model::{Diagnostic, Diagnostics, Mismatch, Path, Value, codes, printable};
use bulkhead_provider::policy::Limit;
use bulkhead_provider::sensitivity::Secrets;
use bulkhead_provider::{Object, Stage};

use crate::bindings::types;
use crate::error::HostError;
use crate::operation::Operation;

const MAX_DIAGNOSTICS: usize = 50;
/// Characters kept of any one text from a guest.
const LONGEST_TEXT: usize = 8000;

pub(crate) struct Report {
    pub(crate) operation: Operation,
    /// The last checkpoint.
    pub(crate) checkpoint: Option<(Stage, Object)>,
    /// Whether a create, update or delete sent anything that may have changed the world.
    pub(crate) has_written: bool,
    /// Why the planned update throws data away, if it does.
    pub(crate) discards_data: Option<String>,
    pub(crate) errors: Vec<HostError>,
    /// A failure that the guest could not quote, since it was given no message.
    pub(crate) untold: Option<HostError>,
    pub(crate) printed: String,
}

impl Operation {
    pub(crate) fn redact(&self, text: &str, most: usize) -> String {
        let inputs = self.secrets.get_or_init(|| Secrets::of(&self.inputs));
        self.scope.redactor.redact(text, most, inputs, self.call.sensitive.as_deref())
    }

    /// Text from a guest or a server, made fit to print: redacted, bounded and inert.
    pub(crate) fn clean(&self, text: &str) -> String {
        let text = printable(&self.redact(text, 8 * LONGEST_TEXT)).into_owned();
        // A second time, since dropping a character could join the halves of a secret.
        self.redact(&text, text.char_indices().nth(LONGEST_TEXT).map_or(text.len(), |(end, _)| end))
    }

    /// Returns an operation that cleans text as this one does, for work that cannot borrow this one.
    pub(crate) fn text_cleaner(&self) -> Self {
        Self { inputs: self.inputs.clone(), ..Self::new(&self.scope, &self.call, self.name, &[]) }
    }

    /// Like [`clean`](Self::clean), and unable to pass for more than one entry of the log.
    pub(crate) fn for_log(&self, text: &str) -> String {
        self.clean(text).trim_end().replace('\n', "\n  | ")
    }
}

impl Report {
    pub(crate) fn clean(&self, text: &str) -> String {
        self.operation.clean(text)
    }

    /// The guest's own diagnostics. Their paths point into `within`.
    pub(crate) fn diagnostics(&self, mut said: Vec<types::Diagnostic>, within: &Value) -> Diagnostics {
        // Errors come first, so that no number of warnings can push one out.
        said.sort_by_key(|diagnostic| diagnostic.severity != types::Severity::Error);
        said.into_iter().take(MAX_DIAGNOSTICS).map(|diagnostic| self.diagnostic(diagnostic, within)).collect()
    }

    fn diagnostic(&self, said: types::Diagnostic, within: &Value) -> Diagnostic {
        let clean = |text: String| self.operation.clean(&text);
        let quoted = self.errors.iter().rfind(|error| said.summary.contains(&error.message));
        let untold = self.untold.as_ref().filter(|_| quoted.is_none() && said.severity == types::Severity::Error);
        let addition = untold.map(|error| format!(" (its last request: {error})")).unwrap_or_default();
        let (cause, summary) = (quoted.or(untold), clean(said.summary + &addition).replace('\n', " "));
        let mut diagnostic = match said.severity {
            types::Severity::Error => Diagnostic::error(summary),
            types::Severity::Warning => Diagnostic::warning(summary),
        };
        diagnostic.detail = said.detail.map(clean);
        diagnostic.hint = cause.and_then(|error| error.hint.clone()).or(said.hint).map(clean);
        diagnostic.code = cause.map(|error| error.code);
        diagnostic.path(Path::from_pointer(&clean(said.path.unwrap_or_default()), within))
    }

    /// Names the subject on every diagnostic, and adds the denials that the guest kept quiet about.
    pub(crate) fn conclude(&self, mut diagnostics: Diagnostics) -> Diagnostics {
        for denial in self.errors.iter().filter(|error| error.code == codes::DENIED) {
            let message = self.operation.clean(&denial.message);
            if !diagnostics.iter().any(|diagnostic| diagnostic.summary.contains(&message)) {
                let mut warning = Diagnostic::warning(message).code(denial.code);
                warning.hint = denial.hint.as_deref().map(|hint| self.operation.clean(hint));
                diagnostics.push(warning);
            }
        }
        self.operation.call.with_subject(diagnostics)
    }

    /// The error for an answer that breaks the contract.
    pub(crate) fn violation(&self, mismatch: impl Into<Mismatch>) -> Diagnostic {
        self.operation.violation(mismatch)
    }
}

impl Operation {
    pub(crate) fn violation(&self, mismatch: impl Into<Mismatch>) -> Diagnostic {
        let mismatch = mismatch.into();
        if mismatch.is_too_large() {
            return self.scope.grants().exceeded(Limit::Value, "the provider's answer, once decoded,");
        }
        let (problem, path) = (mismatch.to_string(), mismatch.path);
        let provider = &self.scope.grants().name;
        let summary = format!("the provider {provider:?} gave an invalid answer to {}: {problem}", self.name);
        let is_printable = self.clean(&path.to_string()) == path.to_string();
        let error = Diagnostic::error(self.clean(&summary)).hint("this is a bug in the provider").code(codes::CONTRACT);
        if is_printable { error.path(path) } else { error }
    }
}
