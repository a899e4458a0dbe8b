//! What the caller supplies with each operation, beside its arguments.

use std::fmt::Display;
use std::sync::Arc;

use bulkhead_model::Str;
use futures::future::BoxFuture;

use crate::provider::Rehearsal;
use crate::{Object, SensitiveStrings};

/// Who an operation is for.
#[derive(Clone)]
pub struct Call {
    pub(crate) subject: Str,
    pub(crate) token: Option<Str>,
    pub(crate) journal: Option<Arc<dyn Journal>>,
    pub(crate) sensitive: Option<Arc<SensitiveStrings>>,
    /// Set for a create that is run only as far as its first change.
    pub(crate) rehearsal: Option<Arc<Rehearsal>>,
}

impl Call {
    /// A call about `subject`, usually an address, which its errors and progress will name.
    pub fn new(subject: impl Display) -> Self {
        Self { subject: subject.to_string().into(), token: None, journal: None, sensitive: None, rehearsal: None }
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
