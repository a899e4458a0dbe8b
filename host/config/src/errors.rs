//! Collects the errors that are found while a configuration is loaded, and builds those that several layers report.

use std::collections::btree_map::{BTreeMap, Entry};

use bulkhead_model::{Diagnostic, Diagnostics, Span, codes};

/// The number of errors that are reported in full. There is a limit because finding a line number or a likely
/// spelling takes time in proportion to the whole configuration.
const MAX_ERRORS: usize = 100;

/// The errors found so far. Those beyond [`MAX_ERRORS`] are only counted.
#[derive(Default)]
pub(crate) struct ErrorCollector {
    errors: Diagnostics,
    omitted: usize,
}

impl ErrorCollector {
    /// Adds an error. `build_error` is called only if the error will be shown.
    pub(crate) fn add(&mut self, build_error: impl FnOnce() -> Diagnostic) {
        if self.errors.len() < MAX_ERRORS {
            self.errors.push(build_error());
        } else {
            self.omitted += 1;
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.errors.is_empty()
    }

    /// Returns the value of `result`, or records its error and returns `None`.
    pub(crate) fn record<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.add(|| error);
                None
            }
        }
    }

    /// Inserts a declaration into `declarations`, or records an error if its key is already taken. The error takes
    /// its locations from `span_of`, and its subject from `describe`.
    pub(crate) fn declare<K: Ord, V>(
        &mut self,
        declarations: &mut BTreeMap<K, V>,
        key: K,
        declaration: V,
        span_of: fn(&V) -> &Span,
        describe: impl FnOnce(&K) -> String,
    ) {
        match declarations.entry(key) {
            Entry::Vacant(entry) => {
                entry.insert(declaration);
            }
            Entry::Occupied(first) => self.add(|| {
                Diagnostic::error(format!("{} is declared twice", describe(first.key())))
                    .hint(format!("the first is at {}", span_of(first.get())))
                    .at(span_of(&declaration))
            }),
        }
    }

    /// Returns the recorded errors, if there are any.
    pub(crate) fn finish(mut self) -> Result<(), Diagnostics> {
        if self.omitted > 0 {
            self.errors.push(Diagnostic::error(format!("{} more errors are not shown", self.omitted)));
        }
        if self.errors.is_empty() { Ok(()) } else { Err(self.errors) }
    }
}

/// Returns the error for a `feature` that Terraform or OpenTofu has, and Bulkhead does not.
pub(crate) fn unsupported(feature: &str, span: &Span) -> Diagnostic {
    Diagnostic::error(format!("{feature} is not supported"))
        .hint("OpenTofu or Terraform can run this configuration with the same providers: see `bulkhead mirror -help`")
        .code(codes::UNSUPPORTED)
        .at(span)
}

/// Points `error` at `span`, unless it already has a location of its own.
pub(crate) fn with_default_span(error: Diagnostic, span: &Span) -> Diagnostic {
    if error.span.is_some() { error } else { error.at(span) }
}
