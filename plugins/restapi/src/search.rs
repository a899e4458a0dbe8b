//! Finds one object in a listing, for APIs that cannot read one by its id.

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::Value as Json;

use crate::api::Api;
use crate::json;
use crate::paging::{self, Next};
use crate::paths::with_query;

const MAX_PAGES: usize = 1000;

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
    /// Returns the first object at `path` that has `value`, on any page. A listing that cannot be read,
    /// understood or followed to its end is an error, and is never treated as empty.
    pub(crate) fn find(&self, api: &Api, path: &str, value: &str) -> Result<Option<Json>> {
        let method = &api.cx.read_method;
        let body = self.search_data.as_deref();
        let path = with_query(path, self.query_string.as_deref());
        let base = api.cx.uri.split('?').next().unwrap_or_default().trim_end_matches('/');
        let mut url = format!("{base}/{}", path.trim_start_matches('/'));
        let mut response = api.read(method, &path, body)?.success()?;
        let mut seen = 0;
        for _ in 0..MAX_PAGES {
            let document = api.document(&response)?;
            let objects = self.objects(&response, &document.json)?;
            if let Some(found) = objects.iter().find(|object| self.search_value_of(object).as_deref() == Some(value)) {
                return Ok(Some(found.clone()));
            }
            let is_first = seen == 0;
            seen += objects.len();
            url = match paging::next(&response, &document.json, seen, is_first) {
                Next::Nothing => return Ok(None),
                Next::Page(link) => paging::resolve(&url, &link)
                    .ok_or_else(|| incomplete_listing_error(&response, "its next page is on another server"))?,
                Next::Unreachable(key) => {
                    return Err(incomplete_listing_error(&response, &format!("`{key}` says that there is more")));
                }
            };
            response = api.with_base_url(&url).read(method, "", body)?.success()?;
        }
        Err(incomplete_listing_error(&response, &format!("it has more than {MAX_PAGES} pages")))
    }

    /// Returns the objects that one page lists.
    fn objects<'a>(&self, response: &http::Response, page: &'a Json) -> Result<&'a [Json]> {
        let Some(Json::Array(objects)) = json::at(page, self.results_key.as_deref().unwrap_or_default(), '/') else {
            return Err(response.error("with no list where one was expected").hint("`results_key` says where it is"));
        };
        if !objects.is_empty() && objects.iter().all(|object| self.search_value_of(object).is_none()) {
            return Err(response.error(&format!("with objects that have no `{}`", self.search_key)));
        }
        Ok(objects)
    }

    fn search_value_of(&self, object: &Json) -> Option<String> {
        json::text_at(object, &self.search_key)
    }
}

fn incomplete_listing_error(response: &http::Response, why: &str) -> Error {
    let error = response.error(&format!("with only a part of the listing, which lacks the object: {why}"));
    error.hint("narrow the search, or ask for larger pages, with `query_string`")
}
