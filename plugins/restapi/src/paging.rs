//! Finds out whether a listing has further pages, and where the next one is.

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::Value as Json;

/// Parts of the keys under which APIs say that there is a next page, or where. Keys are compared in lower case.
const NEXT: [&str; 4] = ["next", "hasmore", "moreresults", "truncated"];
/// Parts of the keys under which they give a place to go on from. Some give one on the last page too.
const CURSOR: [&str; 6] = ["after", "continu", "cursor", "lastevaluated", "marker", "pagetoken"];
/// Parts of the keys that are about earlier pages, or about this one.
const BACKWARDS: [&str; 4] = ["before", "current", "prev", "start"];
/// The keys under which they give the number of objects on all pages.
const TOTAL: [&str; 9] = [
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
/// The keys under which they give the number of pages.
const PAGES: [&str; 5] = ["lastpage", "numpages", "pagecount", "pages", "totalpages"];

/// What follows one page of a listing.
pub(crate) enum Next {
    Nothing,
    /// Another page, at this link.
    Page(String),
    /// More objects, with no link to them. This is the key or header that says so.
    Unreachable(String),
}

/// What follows the page in `response`, whose JSON is `body`, when `seen` objects have been listed so far.
///
/// A later page was reached by a link, so its lack of one says more than a cursor does.
pub(crate) fn next(response: &http::Response, body: &Json, seen: usize, is_first: bool) -> Next {
    if let Some(link) = response.header("link").and_then(next_link) {
        return Next::Page(link.to_owned());
    }
    let mut next = Next::Nothing;
    let is_more = |total: u64| total > seen as u64;
    let header = |name| response.header(name).and_then(|text| text.trim().parse().ok());
    for name in ["x-total-count", "x-total"].into_iter().filter(|name| header(name).is_some_and(is_more)) {
        next = Next::Unreachable(name.to_owned());
    }
    if header("x-next-page").is_some() {
        next = Next::Unreachable("x-next-page".to_owned());
    }
    let (mut cursor, mut says_it_is_last) = (None, false);
    for (key, value) in envelope_fields(body) {
        let name: String = key.to_lowercase().chars().filter(char::is_ascii_alphanumeric).collect();
        let has_any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let is_unset = value.is_null() || *value == false || *value == "" || *value == 0;
        if has_any(&NEXT) {
            match value.get("href").unwrap_or(value) {
                Json::String(link) if link.contains('?') || link.starts_with("http") => {
                    return Next::Page(link.clone());
                }
                _ if is_unset => says_it_is_last = true,
                _ => next = Next::Unreachable(key.clone()),
            }
        } else if TOTAL.contains(&&*name) && value.as_u64().is_some_and(is_more) {
            next = Next::Unreachable(key.clone());
        } else if PAGES.contains(&&*name) {
            cursor = value.as_u64().filter(|pages| *pages > 1).map(|_| key).or(cursor);
        } else if has_any(&CURSOR) && !has_any(&BACKWARDS) && !is_unset && !value.is_object() {
            cursor = Some(key);
        }
    }
    match (next, cursor) {
        (Next::Nothing, Some(key)) if is_first && !says_it_is_last => Next::Unreachable(key.clone()),
        (next, _) => next,
    }
}

/// The fields that stand around the listed objects, such as those of `meta` or `links`, at any depth.
fn envelope_fields(body: &Json) -> Vec<(&String, &Json)> {
    let mut fields: Vec<_> = body.as_object().into_iter().flatten().collect();
    let mut index = 0;
    while let Some(&(_, value)) = fields.get(index) {
        fields.extend(value.as_object().into_iter().flatten());
        index += 1;
    }
    fields
}

/// The target of the `rel="next"` entry in a `Link` header.
fn next_link(header: &str) -> Option<&str> {
    header.split('<').filter_map(|entry| entry.split_once('>')).find_map(|(target, parameters)| {
        let parameters = parameters.to_lowercase();
        let mut relations = parameters.split(';').filter_map(|parameter| parameter.trim().strip_prefix("rel="));
        relations.any(|names| names.split(['"', '\'', ' ', ',']).any(|name| name == "next")).then_some(target)
    })
}

/// The URL that `link` means on the page at `page`, unless that is on another server.
pub(crate) fn resolve(page: &str, link: &str) -> Option<String> {
    let path = page.split('?').next()?;
    let origin = path.split('/').take(3).collect::<Vec<_>>().join("/");
    if link.starts_with("http://") || link.starts_with("https://") || link.starts_with("//") {
        return link.strip_prefix(&origin).filter(|rest| rest.starts_with(['/', '?'])).map(|_| link.to_owned());
    }
    Some(match link.chars().next() {
        Some('/') => format!("{origin}{link}"),
        Some('?') => format!("{path}{link}"),
        _ => format!("{}/{link}", path.rsplit_once('/').filter(|_| path != origin).map_or(path, |(folder, _)| folder)),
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
