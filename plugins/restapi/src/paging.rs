//! Finds out whether a listing has further pages, and where the next one is.

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::Value as Json;

/// Parts of the keys under which APIs say that there is a next page, or where. Keys are compared in lower case.
const NEXT_KEY_PARTS: [&str; 4] = ["next", "hasmore", "moreresults", "truncated"];
/// Parts of the keys under which APIs give a cursor to continue from. Some give one on the last page too.
const CURSOR_KEY_PARTS: [&str; 6] = ["after", "continu", "cursor", "lastevaluated", "marker", "pagetoken"];
/// Parts of the keys that are about earlier pages, or about this one.
const BACKWARD_KEY_PARTS: [&str; 4] = ["before", "current", "prev", "start"];
/// The keys under which APIs give the number of objects on all pages.
const TOTAL_KEYS: [&str; 9] = [
    "count",
    "odatacount",
    "total",
    "totalcount",
    "totalelements",
    "totalentries",
    "totalitems",
    "totalrecords",
    "totalresults",
];
/// The keys under which APIs give the number of pages.
const PAGE_COUNT_KEYS: [&str; 5] = ["lastpage", "numpages", "pagecount", "pages", "totalpages"];

/// What follows one page of a listing.
pub(crate) enum Next {
    /// The page is the last one.
    Nothing,
    /// Another page is at this link.
    Page(String),
    /// There are more objects, but no link to them. The string is the key or header that says so.
    Unreachable(String),
}

/// Returns what follows the page in `response`, whose JSON is `body`, when `seen` objects have been listed so far.
///
/// A cursor counts as a sign of more objects only on the first page. A later page was reached by a link, so one that
/// has no link is the last.
pub(crate) fn next(response: &http::Response, body: &Json, seen: usize, is_first: bool) -> Next {
    if let Some(link) = response.header("link").and_then(next_link) {
        return Next::Page(link.to_owned());
    }
    let mut next = Next::Nothing;
    let exceeds_seen = |total: u64| total > seen as u64;
    let header = |name| response.header(name).and_then(|text| text.trim().parse().ok());
    for name in ["x-total-count", "x-total"] {
        if header(name).is_some_and(exceeds_seen) {
            next = Next::Unreachable(name.to_owned());
        }
    }
    if header("x-next-page").is_some() {
        next = Next::Unreachable("x-next-page".to_owned());
    }
    let mut cursor_key = None;
    let mut says_it_is_last = false;
    for (key, value) in envelope_fields(body) {
        let name: String = key.to_lowercase().chars().filter(char::is_ascii_alphanumeric).collect();
        let has_any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let is_unset = value.is_null() || *value == false || *value == "" || *value == 0;
        if has_any(&NEXT_KEY_PARTS) {
            match value.get("href").unwrap_or(value) {
                Json::String(link) if link.contains('?') || link.starts_with("http") => {
                    return Next::Page(link.clone());
                }
                _ if is_unset => says_it_is_last = true,
                _ => next = Next::Unreachable(key.clone()),
            }
        } else if TOTAL_KEYS.contains(&&*name) && value.as_u64().is_some_and(exceeds_seen) {
            next = Next::Unreachable(key.clone());
        } else if PAGE_COUNT_KEYS.contains(&&*name) {
            if value.as_u64().is_some_and(|pages| pages > 1) {
                cursor_key = Some(key);
            }
        } else if has_any(&CURSOR_KEY_PARTS) && !has_any(&BACKWARD_KEY_PARTS) && !is_unset && !value.is_object() {
            cursor_key = Some(key);
        }
    }
    match (next, cursor_key) {
        (Next::Nothing, Some(key)) if is_first && !says_it_is_last => Next::Unreachable(key.clone()),
        (next, _) => next,
    }
}

/// Returns the fields that surround the listed objects, such as those of `meta` or `links`, at any depth.
fn envelope_fields(body: &Json) -> Vec<(&String, &Json)> {
    let mut fields: Vec<_> = body.as_object().into_iter().flatten().collect();
    let mut index = 0;
    while let Some(&(_, value)) = fields.get(index) {
        if let Some(nested) = value.as_object() {
            fields.extend(nested);
        }
        index += 1;
    }
    fields
}

/// Returns the target of the `rel="next"` entry in a `Link` header.
fn next_link(header: &str) -> Option<&str> {
    for entry in header.split('<') {
        let Some((target, parameters)) = entry.split_once('>') else { continue };
        for parameter in parameters.to_lowercase().split(';') {
            if let Some(relations) = parameter.trim().strip_prefix("rel=")
                && relations.split(['"', '\'', ' ', ',']).any(|relation| relation == "next")
            {
                return Some(target);
            }
        }
    }
    None
}

/// Resolves `link` against the URL `page`. Returns `None` if the result is on another server.
pub(crate) fn resolve(page: &str, link: &str) -> Option<String> {
    let path = page.split('?').next()?;
    let origin = path.split('/').take(3).collect::<Vec<_>>().join("/");
    if link.starts_with("http://") || link.starts_with("https://") || link.starts_with("//") {
        let is_same_origin = link.strip_prefix(&origin).is_some_and(|rest| rest.starts_with(['/', '?']));
        return if is_same_origin { Some(link.to_owned()) } else { None };
    }
    Some(match link.chars().next() {
        Some('/') => format!("{origin}{link}"),
        Some('?') => format!("{path}{link}"),
        _ => match path.rsplit_once('/') {
            Some((directory, _)) if path != origin => format!("{directory}/{link}"),
            _ => format!("{path}/{link}"),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_followed_only_on_the_same_server() {
        let header = r#"<https://a.example/v1/things?page=1>; rel="prev", <?page=3>; rel="next last""#;
        assert_eq!(next_link(header), Some("?page=3"));
        let resolve = |link| resolve("https://a.example/v1/things?page=2", link);
        for link in ["?page=3", "things?page=3", "/v1/things?page=3", "https://a.example/v1/things?page=3"] {
            assert_eq!(resolve(link).unwrap(), "https://a.example/v1/things?page=3");
        }
        for link in ["https://b.example/things", "https://a.example.evil/things", "//b.example/things"] {
            assert_eq!(resolve(link), None);
        }
    }
}
