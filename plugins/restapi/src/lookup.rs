//! The data source `restapi_object`.

use std::collections::BTreeMap;

use bulkhead_sdk::prelude::*;

use crate::api::{Api, Document};
use crate::paths::{with_id, with_query};
use crate::search::Search;
use crate::{Restapi, json};

/// Finds an object by one of its values.
#[derive(Schema)]
#[schema(name = "restapi_object")]
pub(crate) struct Lookup {
    /// The collection's path below the provider's `uri`.
    path: String,
    /// Where to search, if not at `path`.
    search_path: Option<String>,
    #[schema(flatten)]
    search: Search,
    /// A query for reading the object, if not `query_string`.
    read_query_string: Option<String>,
    /// Whether the listing holds the whole object, so that it need not be read again.
    results_contains_object: Option<bool>,
    /// Overrides the provider's `id_attribute`.
    id_attribute: Option<String>,
    /// Logs each request and response, for `TF_LOG=debug`.
    debug: Option<bool>,
}

#[derive(Schema)]
pub(crate) struct LookupOutput {
    /// The object's id.
    id: String,
    /// The object's keys, each with its value as text.
    api_data: BTreeMap<String, String>,
    /// The object's JSON.
    api_response: String,
}

impl LookupOutput {
    fn new(id: &str, document: &Document) -> Self {
        Self { id: id.to_owned(), api_data: json::flatten(&document.json), api_response: document.text.clone() }
    }
}

impl DataSource for Lookup {
    type Provider = Restapi;
    type Output = LookupOutput;

    fn read(&mut self, cx: &Context<Restapi>) -> Result<LookupOutput> {
        let api = Api::new(cx, self.debug)?;
        let search = &self.search;
        let search_path = self.search_path.as_ref().unwrap_or(&self.path);
        let Some(found) = search.find(&api, search_path, &search.search_value)? else {
            return Err(Search::SEARCH_VALUE.error(format!("no object has this `{}`", search.search_key)));
        };
        let id_attribute = self.id_attribute.as_ref().unwrap_or(&cx.id_attribute);
        let id = json::text_at(&found, id_attribute)
            .ok_or_else(|| Self::ID_ATTRIBUTE.error(format!("the object that was found has no `{id_attribute}`")))?;
        if self.results_contains_object == Some(true) {
            return Ok(LookupOutput::new(&id, &found.into()));
        }
        let query = self.read_query_string.as_ref().or(search.query_string.as_ref());
        let path = with_query(&with_id(&self.path, &id)?, query.map(String::as_str));
        let response = api.read(&cx.read_method, &path, None)?.success()?;
        Ok(LookupOutput::new(&id, &api.document(&response)?))
    }
}
