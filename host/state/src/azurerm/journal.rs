//! The folder beside the state that holds one blob for each line of the journal.

use std::sync::Arc;

use bytes::Bytes;
use http::Method;

use super::container::Container;
use crate::StateError;
use crate::remote::{JournalFolder, Response};
use crate::store::StoreFuture;

const READ_ACTION: &str = "read the journal of";
const WRITE_ACTION: &str = "write the journal of";
const TRIM_ACTION: &str = "trim the journal of";
/// The number of names in one page of a listing. The service's default of 5,000 makes a response of megabytes.
const PAGE_SIZE: &str = "500";

/// The entities of XML, each with its character. `&amp;` is last, so that the `&` it gives is not decoded again.
const XML_ENTITIES: [(&str, &str); 5] =
    [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];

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

    async fn list_names(&self) -> Result<Vec<String>, StateError> {
        let mut names = Vec::new();
        let mut marker = None;
        loop {
            let page = self.list_page(marker.as_deref()).await?;
            let xml = String::from_utf8_lossy(&page.body);
            let next_marker = element_texts(&xml, "NextMarker").find(|text| !text.is_empty());
            // Taking some other response for an empty list would lose the journal.
            let is_complete_listing = xml.contains("</EnumerationResults>");
            let is_repeating = next_marker.is_some() && next_marker == marker;
            if !is_complete_listing || is_repeating {
                return Err(self.container.client.unexpected_response(READ_ACTION, &page, "not a list of blobs"));
            }
            for blob_name in element_texts(&xml, "Name") {
                if let Some(name) = blob_name.strip_prefix(&self.prefix) {
                    names.push(name.into());
                }
            }
            if next_marker.is_none() {
                return Ok(names);
            }
            marker = next_marker;
        }
    }

    /// Requests the page of the listing that starts at `marker`, or else the first page.
    async fn list_page(&self, marker: Option<&str>) -> Result<Response, StateError> {
        let mut request = self
            .container
            .request(READ_ACTION, Method::GET, "")
            .query("restype", "container")
            .query("comp", "list")
            .query("prefix", &self.prefix)
            .query("maxresults", PAGE_SIZE);
        if let Some(marker) = marker {
            request = request.query("marker", marker);
        }
        self.container.require_success(READ_ACTION, request.send().await?)
    }
}

impl JournalFolder for AzureJournalFolder {
    fn location(&self) -> String {
        self.container.location.clone()
    }

    fn list(&self) -> StoreFuture<'_, Vec<String>> {
        Box::pin(self.list_names())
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

/// Returns the text of each element with this name. It needs no full XML parser, because a listing has no comments,
/// CDATA or namespaces.
fn element_texts<'a>(xml: &'a str, name: &'a str) -> impl Iterator<Item = String> {
    xml.split('<').filter_map(move |tag_and_text| {
        let text = tag_and_text.strip_prefix(name)?.strip_prefix('>')?;
        Some(decode_entities(text))
    })
}

fn decode_entities(text: &str) -> String {
    let mut decoded = text.to_owned();
    for (entity, character) in XML_ENTITIES {
        decoded = decoded.replace(entity, character);
    }
    decoded
}
