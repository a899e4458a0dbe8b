//! The backend of a project that is only being checked, whose settings may not be complete yet.

use std::path::Path;
use std::sync::Arc;

use bulkhead_model::Diagnostic;

use crate::store::{Contents, Held, Pending, Store};
use crate::{Backend, LockInfo};

struct Unused;

impl Backend {
    /// A backend that refuses whatever it is asked.
    pub fn unused(project: &Path) -> Self {
        Self { store: Arc::new(Unused), project: project.into(), seen: None }
    }
}

fn refuse<'a, T>() -> Pending<'a, T> {
    Box::pin(async { Err(Diagnostic::error("the project was loaded without its backend").into()) })
}

impl Store for Unused {
    fn location(&self) -> String {
        "no backend".into()
    }

    fn read(&self) -> Pending<'_, Contents> {
        refuse()
    }

    fn try_lock<'a>(&'a self, _: &'a LockInfo) -> Pending<'a, Box<dyn Held>> {
        refuse()
    }

    fn force_unlock<'a>(&'a self, _: &'a str) -> Pending<'a, ()> {
        refuse()
    }
}
