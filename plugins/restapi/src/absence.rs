//! Tells the API's own "not found" from that of a gateway which has lost its way to the API.

use std::collections::BTreeSet;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{self, Value as Json};

use crate::api::Api;
use crate::paths::{split_query, with_query};

/// What gateways that speak JSON say when they have no way to a service.
const GATEWAY_WORDS: [&str; 6] =
    ["no route", "route not found", "no context-path", "no matching service", "upstream", "default backend"];

/// All the words in the stock answers of Amazon's, Azure's and Spring's gateways. An API may use them too.
const STOCK_WORDS: &str = "code error found message not null path requestid resource status statuscode timestamp";

pub(crate) fn is_not_found(response: &http::Response) -> bool {
    matches!(response.status(), 404 | 410)
}

pub(crate) fn is_web_page(response: &http::Response) -> bool {
    response.header("content-type").is_some_and(|kind| kind.contains("html")) || response.text().trim().starts_with('<')
}

/// Whether an answer is in JSON, as the API's own are, and says nothing that only a gateway would.
fn may_be_from_api(response: &http::Response) -> bool {
    let text = response.text().trim().to_lowercase();
    let is_json = match text.as_str() {
        "" => response.header("content-type").is_some_and(|kind| kind.contains("json")),
        text => serde_json::from_str::<Json>(text).is_ok(),
    };
    is_json && !GATEWAY_WORDS.iter().any(|words| text.contains(words))
}

/// Whether a "not found" needs no confirming: it is in JSON, and not in the words of any known gateway.
///
/// With a `test_path`, there is a sure way to confirm it, and so it always is.
pub(crate) fn is_from_api(api: &Api, path: &str, response: &http::Response) -> bool {
    let said = &words(&response.text()) - &words(&format!("{} {path}", api.cx.uri));
    let is_stock = said.is_subset(&words(STOCK_WORDS)) && (said.contains("message") || said.contains("timestamp"));
    may_be_from_api(response) && !is_stock && api.cx.test_path.is_none()
}

/// Whether `answer`, to a read of a collection, shows that the collection is there.
pub(crate) fn shows_collection(answer: &http::Response) -> bool {
    match answer.status() {
        200..300 => !is_web_page(answer),
        400 | 405 => true,
        _ => false,
    }
}

/// Fails unless the API shows that `not_found`, about the object `id` in `collection`, is its own answer.
///
/// A gateway says the same of every path. So the API is asked for its `test_path`, or else for the collection.
pub(crate) fn check_api_answers(api: &Api, collection: &str, id: &str, not_found: &http::Response) -> Result<()> {
    let is_alive = match &api.cx.test_path {
        Some(path) => matches!(api.read(&api.cx.read_method, path, None)?.status(), 200..300 | 400 | 405),
        None => answers_otherwise(api, collection, id, not_found)?,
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

/// Whether `collection` gets another answer than `not_found`. It goes with its parent, so that is asked too.
fn answers_otherwise(api: &Api, collection: &str, id: &str, not_found: &http::Response) -> Result<bool> {
    let (mut path, query) = split_query(collection);
    let echoed = words(&format!("{} {collection} {id}", api.cx.uri));
    let gist = |response: &http::Response| (response.status(), &words(&response.text()) - &echoed);
    loop {
        let answer = api.read(&api.cx.read_method, &with_query(path, query), None)?;
        let is_worded_otherwise = answer.status() < 500 && gist(&answer) != gist(not_found);
        if shows_collection(&answer) || (may_be_from_api(not_found) && is_worded_otherwise) {
            return Ok(true);
        }
        match path.trim_matches('/').rsplit_once('/') {
            Some((parent, _)) if may_be_from_api(not_found) => path = parent,
            _ => return Ok(false),
        }
    }
}

/// The words of a text. Times and the ids of requests differ in every answer, so whatever has a digit is left out.
fn words(text: &str) -> BTreeSet<String> {
    let tokens = text.split(|character: char| !character.is_alphanumeric() && character != '-');
    tokens.filter(|token| !token.is_empty() && !token.contains(char::is_numeric)).map(str::to_lowercase).collect()
}
