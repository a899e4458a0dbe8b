//! What the caller supplies with each operation, beside its arguments.

use std::fmt::Display;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, Str, printable};
use futures::future::BoxFuture;

use crate::Object;
use crate::sensitivity::{OperatorSecrets, SensitiveStrings};

/// The context of one operation: what it is about, where its checkpoints go, and which strings it must hide.
#[derive(Clone)]
#[non_exhaustive]
pub struct Call {
    /// The name by which errors and progress lines refer to the operation, usually a resource address.
    #[doc(hidden)]
    pub subject: Str,
    /// The idempotency token. Without one, the provider gets a random token.
    #[doc(hidden)]
    pub token: Option<Str>,
    /// The journal in which the operation's checkpoints are made durable.
    #[doc(hidden)]
    pub journal: Option<Arc<dyn Journal>>,
    /// The sensitive strings of the whole run, which are redacted in whatever the operation reports.
    #[doc(hidden)]
    pub sensitive: Option<Arc<SensitiveStrings>>,
    /// The operator's secrets, if the run has any to guard.
    #[doc(hidden)]
    pub operator_secrets: Option<Arc<OperatorSecrets>>,
}

impl Call {
    /// Creates a call about `subject`, usually a resource address, which errors and progress lines will name.
    pub fn new(subject: impl Display) -> Self {
        Self {
            subject: subject.to_string().into(),
            token: None,
            journal: None,
            sensitive: None,
            operator_secrets: None,
        }
    }

    /// Gives the guest this idempotency token instead of a random one.
    pub fn idempotency_token(self, token: String) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Redacts these strings too, wherever the provider or its server repeats one.
    #[doc(hidden)]
    pub fn with_sensitive_strings(self, sensitive: Arc<SensitiveStrings>) -> Self {
        Self { sensitive: Some(sensitive), ..self }
    }

    /// Marks these secrets wherever the provider returns one, and keeps them out of its requests' paths.
    #[doc(hidden)]
    pub fn with_operator_secrets(self, operator_secrets: Option<Arc<OperatorSecrets>>) -> Self {
        Self { operator_secrets, ..self }
    }

    /// Makes the guest's checkpoints durable in `journal`.
    pub fn journal(self, journal: Arc<dyn Journal>) -> Self {
        Self { journal: Some(journal), ..self }
    }

    /// Sets this call's subject on each diagnostic, and makes its text safe to print.
    ///
    /// Every diagnostic passes through here on its way to the caller. So this also covers text that came from a
    /// provider's schema, which no operation has sanitized.
    #[doc(hidden)]
    pub fn with_subject(&self, diagnostics: impl Into<Diagnostics>) -> Diagnostics {
        let diagnostics: Diagnostics = diagnostics.into();
        diagnostics.into_iter().map(|diagnostic| make_printable(diagnostic).subject(&self.subject)).collect()
    }
}

fn make_printable(mut diagnostic: Diagnostic) -> Diagnostic {
    diagnostic.summary = printable(&diagnostic.summary).into_owned();
    if let Some(detail) = &mut diagnostic.detail {
        *detail = printable(detail).into_owned();
    }
    if let Some(hint) = &mut diagnostic.hint {
        *hint = printable(hint).into_owned();
    }
    diagnostic
}

/// A durable log of what each write is about to do and how far it has come, so that a crash loses no object.
pub trait Journal: Send + Sync {
    /// Makes a checkpoint durable. The guest waits for this, and an error ends its operation.
    fn record<'a>(&'a self, stage: Stage, object: &'a Object) -> BoxFuture<'a, Result<(), String>>;

    /// Is called before each request or file write with which a create, update or delete may change something.
    /// If this returns an error, the change is not made.
    fn before_change(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }
}

/// The stage that a write has reached. The provider contract fixes these cases.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// The name was free, and the object is about to be created.
    Intended,
    /// The object exists, but is not finished.
    Exists,
    /// The object is finished, and the provider is only waiting for it to become ready.
    Complete,
}
