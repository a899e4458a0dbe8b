//! Distinguishes the API's own "not found" from that of a gateway which cannot reach the API.
//!
//! Only the API's own answer means that an object was deleted. Trusting a gateway's answer would drop live objects
//! from the state.

use std::collections::BTreeSet;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{self, Value as Json};

use crate::api::Api;
use crate::paths::{split_query, with_query};

/// Phrases that gateways put in a JSON response when they have no route to a service.
const GATEWAY_PHRASES: [&str; 6] =
    ["no route", "route not found", "no context-path", "no matching service", "upstream", "default backend"];

/// All the words in the default "not found" of Amazon's, Azure's and Spring's gateways. An API may use them too.
const GATEWAY_DEFAULT_WORDS: &str =
    "code error found message not null path requestid resource status statuscode timestamp";

pub(crate) fn is_not_found(response: &http::Response) -> bool {
    matches!(response.status(), 404 | 410)
}

pub(crate) fn is_web_page(response: &http::Response) -> bool {
    response.header("content-type").is_some_and(|kind| kind.contains("html")) || response.text().trim().starts_with('<')
}

/// Returns whether a response is in JSON, as the API's own are, and says nothing that only a gateway would.
fn may_be_from_api(response: &http::Response) -> bool {
    let text = response.text().trim().to_lowercase();
    let is_json = match text.as_str() {
        "" => response.header("content-type").is_some_and(|kind| kind.contains("json")),
        text => serde_json::from_str::<Json>(text).is_ok(),
    };
    is_json && !GATEWAY_PHRASES.iter().any(|phrase| text.contains(phrase))
}

/// Returns whether a "not found" needs no confirming: it is in JSON, and not in the words of any known gateway.
///
/// A `test_path` gives a reliable way to confirm it, so with one this always returns `false`.
pub(crate) fn is_from_api(api: &Api, path: &str, response: &http::Response) -> bool {
    let url_words = words(&format!("{} {path}", api.cx.uri));
    let body_words = &words(&response.text()) - &url_words;
    let is_gateway_default = body_words.is_subset(&words(GATEWAY_DEFAULT_WORDS))
        && (body_words.contains("message") || body_words.contains("timestamp"));
    may_be_from_api(response) && !is_gateway_default && api.cx.test_path.is_none()
}

/// Returns whether the response to a read of a collection shows that the collection exists.
pub(crate) fn shows_collection(response: &http::Response) -> bool {
    match response.status() {
        200..300 => !is_web_page(response),
        400 | 405 => true,
        _ => false,
    }
}

/// Fails unless the API shows that `not_found`, about the object `id` in `collection`, is its own answer.
///
/// A gateway says the same of every path. So the API is asked for its `test_path`, or else for the collection.
pub(crate) fn check_not_found_is_from_api(
    api: &Api,
    collection: &str,
    id: &str,
    not_found: &http::Response,
) -> Result<()> {
    let is_alive = match &api.cx.test_path {
        Some(path) => matches!(api.read(&api.cx.read_method, path, None)?.status(), 200..300 | 400 | 405),
        None => collection_responds_differently(api, collection, id, not_found)?,
    };
    if is_alive {
        return Ok(());
    }
    Err(not_found.error(&format!("{}, but that may not be the API's own answer", not_found.status())).hint(
        "check `uri`, and any gateway before the API\n\
         if this is how the API answers, set the provider's `test_path` to a path that always exists\n\
         if the object is really gone, remove it from the state with `state rm`",
    ))
}

/// Returns whether a read of `collection` gets a different response than `not_found`. A collection disappears when
/// its parent is deleted, so the parent paths are tried too.
fn collection_responds_differently(api: &Api, collection: &str, id: &str, not_found: &http::Response) -> Result<bool> {
    let (mut path, query) = split_query(collection);
    let url_words = words(&format!("{} {collection} {id}", api.cx.uri));
    let status_and_words = |response: &http::Response| (response.status(), &words(&response.text()) - &url_words);
    loop {
        let response = api.read(&api.cx.read_method, &with_query(path, query), None)?;
        let is_worded_differently =
            response.status() < 500 && status_and_words(&response) != status_and_words(not_found);
        if shows_collection(&response) || (may_be_from_api(not_found) && is_worded_differently) {
            return Ok(true);
        }
        match path.trim_matches('/').rsplit_once('/') {
            Some((parent, _)) if may_be_from_api(not_found) => path = parent,
            _ => return Ok(false),
        }
    }
}

/// Returns the words of a text. Times and request ids differ in every response, so words with a digit are left out.
fn words(text: &str) -> BTreeSet<String> {
    let tokens = text.split(|character: char| !character.is_alphanumeric() && character != '-');
    tokens.filter(|token| !token.is_empty() && !token.contains(char::is_numeric)).map(str::to_lowercase).collect()
}
