//! The folder beside the state that holds one blob for each line of the journal.

use std::sync::Arc;

use bytes::Bytes;
use http::Method;

use super::container::Container;
use crate::remote::JournalFolder;
use crate::store::StoreFuture;

const READ_ACTION: &str = "read the journal of";
const WRITE_ACTION: &str = "write the journal of";
const TRIM_ACTION: &str = "trim the journal of";

#[derive(Clone)]
pub(super) struct AzureJournalFolder {
    pub(super) container: Arc<Container>,
    /// The start of the name of every blob in the folder. It ends in a slash.
    pub(super) prefix: String,
}

impl AzureJournalFolder {
    fn blob_name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}

impl JournalFolder for AzureJournalFolder {
    fn location(&self) -> String {
        self.container.location.clone()
    }

    fn list(&self) -> StoreFuture<'_, Vec<String>> {
        Box::pin(self.container.list_names(READ_ACTION, &self.prefix))
    }

    fn get<'a>(&'a self, name: &'a str) -> StoreFuture<'a, Option<Bytes>> {
        Box::pin(async move { self.container.get_blob(READ_ACTION, &self.blob_name(name)).await })
    }

    fn put<'a>(&'a self, name: &'a str, line: Bytes) -> StoreFuture<'a, ()> {
        Box::pin(async move { self.container.put_blob(WRITE_ACTION, &self.blob_name(name), "text/plain", line).await })
    }

    fn delete<'a>(&'a self, name: &'a str) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            let request = self.container.request(TRIM_ACTION, Method::DELETE, &self.blob_name(name));
            let response = request.header("x-ms-delete-snapshots", "include").send().await?;
            self.container.require_success_or_missing(TRIM_ACTION, response)?;
            Ok(())
        })
    }
}
