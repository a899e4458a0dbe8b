//! What the caller supplies with each operation, beside its arguments.

use std::fmt::Display;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, Str, printable};
use futures::future::BoxFuture;

use crate::Object;
use crate::sensitivity::SensitiveStrings;

/// Who an operation is for.
#[derive(Clone)]
#[non_exhaustive]
pub struct Call {
    /// What errors and progress call the operation.
    #[doc(hidden)]
    pub subject: Str,
    /// The idempotency token, unless a random one will do.
    #[doc(hidden)]
    pub token: Option<Str>,
    /// Where checkpoints are made durable.
    #[doc(hidden)]
    pub journal: Option<Arc<dyn Journal>>,
    /// The strings that the whole run hides.
    #[doc(hidden)]
    pub sensitive: Option<Arc<SensitiveStrings>>,
}

impl Call {
    /// A call about `subject`, usually an address, which its errors and progress will name.
    pub fn new(subject: impl Display) -> Self {
        Self { subject: subject.to_string().into(), token: None, journal: None, sensitive: None }
    }

    /// Gives the guest this idempotency token instead of a random one.
    pub fn idempotency_token(self, token: String) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Hides these strings too, wherever the provider or its server repeats one.
    #[doc(hidden)]
    pub fn hiding(self, sensitive: Arc<SensitiveStrings>) -> Self {
        Self { sensitive: Some(sensitive), ..self }
    }

    /// Makes the guest's checkpoints durable in `journal`.
    pub fn journal(self, journal: Arc<dyn Journal>) -> Self {
        Self { journal: Some(journal), ..self }
    }

    /// Names the subject. Every diagnostic leaves through here, so this is also where the text that
    /// came from a provider's schema, and not from one of its operations, is made inert.
    #[doc(hidden)]
    pub fn with_subject(&self, diagnostics: impl Into<Diagnostics>) -> Diagnostics {
        let name_subject = |mut diagnostic: Diagnostic| {
            for text in [&mut diagnostic.summary].into_iter().chain(&mut diagnostic.detail).chain(&mut diagnostic.hint)
            {
                *text = printable(text).into_owned();
            }
            diagnostic.subject(&self.subject)
        };
        diagnostics.into().into_iter().map(name_subject).collect()
    }
}

/// Where intentions and checkpoints outlive the process.
pub trait Journal: Send + Sync {
    /// Makes a checkpoint durable. The guest waits for this, and an error ends its operation.
    fn record<'a>(&'a self, stage: Stage, object: &'a Object) -> BoxFuture<'a, Result<(), String>>;

    /// Comes before each request or write of a create, update or delete that may change the world.
    /// After an error, that is not sent.
    fn before_change(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }
}

/// How far a write has come. The contract fixes these cases.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// The name was free, and the object is about to be created.
    Intended,
    /// The object is there, but not finished.
    Exists,
    /// The object is finished, and only has to settle.
    Complete,
}
