//! Finds one object in a listing, for APIs that cannot read one by its id.

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::Value as Json;

use crate::api::{Api, with_query};
use crate::json;

#[derive(Schema)]
pub(crate) struct Search {
    /// The key to compare. `/` separates the keys of nested objects.
    pub(crate) search_key: String,
    /// The value that it must have. In `read_search`, `{id}` stands for the object's id.
    pub(crate) search_value: String,
    /// Where the listing is in the response, if it is not the whole of it.
    results_key: Option<String>,
    /// A query for the search.
    pub(crate) query_string: Option<String>,
    /// A JSON body for the search.
    #[schema(json)]
    search_data: Option<String>,
}

impl Search {
    /// The first object at `path` that has `value`. A listing that cannot be read or understood is
    /// an error, never an empty one.
    pub(crate) fn find(&self, api: &Api, path: &str, value: &str) -> Result<Option<Json>> {
        let path = with_query(path, self.query_string.as_deref());
        let response = api.read(&api.cx.read_method, &path, self.search_data.as_deref())?.success()?;
        let document = api.document(&response)?;
        let listing = json::at(&document.json, self.results_key.as_deref().unwrap_or_default(), '/');
        let Some(Json::Array(objects)) = listing else {
            return Err(response.error("with no list where one was expected").hint("`results_key` says where it is"));
        };
        let key = |object| json::text_at(object, &self.search_key);
        if !objects.is_empty() && objects.iter().all(|object| key(object).is_none()) {
            return Err(response.error(&format!("with objects that have no `{}`", self.search_key)));
        }
        Ok(objects.iter().find(|object| key(object).as_deref() == Some(value)).cloned())
    }
}
