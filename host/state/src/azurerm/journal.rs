//! The journal's blobs, in a folder beside the state.

use std::sync::Arc;

use bytes::Bytes;
use http::Method;

use super::container::Container;
use crate::remote::JournalFolder;
use crate::store::Pending;

const READ: &str = "read the journal of";
const WRITE: &str = "write the journal of";
const TRIM: &str = "trim the journal of";
/// Names in one page of a listing. The service's own 5,000 make an answer of megabytes.
const PAGE: &str = "500";

#[derive(Clone)]
pub(super) struct Folder {
    pub(super) container: Arc<Container>,
    /// It ends in a slash.
    pub(super) prefix: String,
}

impl JournalFolder for Folder {
    fn location(&self) -> String {
        self.container.location.clone()
    }

    fn list(&self) -> Pending<'_, Vec<String>> {
        Box::pin(async {
            let (mut names, mut marker) = (Vec::new(), None::<String>);
            loop {
                let call =
                    self.container.call(READ, Method::GET, "").query("restype", "container").query("comp", "list");
                let call = call.query("prefix", &self.prefix).query("maxresults", PAGE);
                let call = marker.iter().fold(call, |call, marker| call.query("marker", marker));
                let page = self.container.success(READ, call.send().await?)?;
                let xml = String::from_utf8_lossy(&page.body);
                let next = elements(&xml, "NextMarker").find(|next| !next.is_empty());
                // Taking anything else for an empty list would lose the journal.
                if !xml.contains("</EnumerationResults>") || (next.is_some() && next == marker) {
                    return Err(self.container.client.unexpected(READ, &page, "not a list of blobs"));
                }
                names.extend(elements(&xml, "Name").filter_map(|name| Some(name.strip_prefix(&self.prefix)?.into())));
                marker = next;
                if marker.is_none() {
                    return Ok(names);
                }
            }
        })
    }

    fn get<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Bytes>> {
        Box::pin(async move {
            let response = self.container.call(READ, Method::GET, &self.blob(name)).send().await?;
            Ok(self.container.found(READ, response)?.map(|found| found.body))
        })
    }

    fn put<'a>(&'a self, name: &'a str, line: Bytes) -> Pending<'a, ()> {
        Box::pin(async move {
            let call = self.container.call(WRITE, Method::PUT, &self.blob(name)).upload("text/plain", line);
            self.container.success(WRITE, call.send().await?).map(drop)
        })
    }

    fn delete<'a>(&'a self, name: &'a str) -> Pending<'a, ()> {
        Box::pin(async move {
            let call = self.container.call(TRIM, Method::DELETE, &self.blob(name));
            self.container.found(TRIM, call.header("x-ms-delete-snapshots", "include").send().await?).map(drop)
        })
    }
}

impl Folder {
    fn blob(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}

/// The text of each element with this name. A listing has no comments, CDATA or namespaces.
fn elements<'a>(xml: &'a str, name: &'a str) -> impl Iterator<Item = String> {
    const ENTITIES: [(&str, &str); 5] =
        [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
    let texts = xml.split('<').filter_map(move |tag| tag.strip_prefix(name)?.strip_prefix('>'));
    texts.map(|text| ENTITIES.iter().fold(text.to_owned(), |text, (entity, plain)| text.replace(entity, plain)))
}
