//! Lists the blobs in a container.

use http::Method;

use super::container::Container;
use crate::StateError;
use crate::remote::Response;

/// The number of names in one page of a listing. The service's default of 5,000 makes a response of megabytes.
const PAGE_SIZE: &str = "500";

/// The entities of XML, each with its character. `&amp;` is last, so that the `&` it gives is not decoded again.
const XML_ENTITIES: [(&str, &str); 5] =
    [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];

impl Container {
    /// Returns the names of the blobs that start with `prefix`, without that prefix.
    pub(super) async fn list_names(&self, action: &'static str, prefix: &str) -> Result<Vec<String>, StateError> {
        let mut names = Vec::new();
        let mut marker = None;
        loop {
            let page = self.list_page(action, prefix, marker.as_deref()).await?;
            let xml = String::from_utf8_lossy(&page.body);
            let next_marker = element_texts(&xml, "NextMarker").find(|text| !text.is_empty());
            // Taking some other response for an empty list would lose a journal.
            let is_complete_listing = xml.contains("</EnumerationResults>");
            let is_repeating = next_marker.is_some() && next_marker == marker;
            if !is_complete_listing || is_repeating {
                return Err(self.client.unexpected_response(action, &page, "not a list of blobs"));
            }
            for blob_name in element_texts(&xml, "Name") {
                if let Some(name) = blob_name.strip_prefix(prefix) {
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
    async fn list_page(
        &self,
        action: &'static str,
        prefix: &str,
        marker: Option<&str>,
    ) -> Result<Response, StateError> {
        let mut request = self
            .request(action, Method::GET, "")
            .query("restype", "container")
            .query("comp", "list")
            .query("prefix", prefix)
            .query("maxresults", PAGE_SIZE);
        if let Some(marker) = marker {
            request = request.query("marker", marker);
        }
        self.require_success(action, request.send().await?)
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
