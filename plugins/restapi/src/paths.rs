//! The paths of requests, put together from what the user wrote and from an object's id.

use bulkhead_sdk::prelude::*;

/// What a path can hold as it is, beside letters and digits. The Go provider sends these unescaped too.
const PLAIN: &str = "-._~!$&'()*+,;=:@";

/// `path` with more of a query, if there is any.
pub(crate) fn with_query(path: &str, query: Option<&str>) -> String {
    match query.filter(|query| !query.is_empty()) {
        Some(query) => format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' }),
        None => path.to_owned(),
    }
}

/// The path of one object: `path` with its id in place of `{id}`, or else at the end.
pub(crate) fn with_id(path: &str, id: &str) -> Result<String> {
    let (bare, query) = split_query(path);
    let in_query = http::segment(id)?;
    let bare = if !path.contains("{id}") {
        format!("{}/{}", bare.trim_end_matches('/'), in_path(id)?)
    } else if bare.contains("{id}") {
        bare.replace("{id}", &in_path(id)?)
    } else {
        bare.to_owned()
    };
    Ok(with_query(&bare, query.map(|query| query.replace("{id}", &in_query)).as_deref()))
}

/// An id as part of a path. A `/` in it stays one, but no part of it can lead to another collection.
fn in_path(id: &str) -> Result<String> {
    let mut path = String::new();
    for segment in id.split('/').filter(|segment| !segment.is_empty()) {
        if matches!(segment, "." | "..") {
            return Err(Error::new(format!(
                "the id {id:?} cannot be part of a URL's path, because of its {segment:?}"
            )));
        }
        path.push('/');
        for character in segment.chars() {
            if character.is_ascii_alphanumeric() || PLAIN.contains(character) {
                path.push(character);
            } else {
                path += &http::segment(character.encode_utf8(&mut [0; 4]))?;
            }
        }
    }
    let path = path.strip_prefix('/').ok_or_else(|| Error::new(format!("{id:?} cannot be part of a URL's path")))?;
    Ok(path.to_owned())
}

/// `path` with each run of slashes before its query made into one.
pub(crate) fn single_slashes(path: &str) -> String {
    let (bare, query) = split_query(path);
    let mut single = String::new();
    for character in bare.chars() {
        if character != '/' || !single.ends_with('/') {
            single.push(character);
        }
    }
    with_query(&single, query)
}

pub(crate) fn split_query(path: &str) -> (&str, Option<&str>) {
    path.split_once('?').map_or((path, None), |(bare, query)| (bare, Some(query)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_stays_inside_its_collection() {
        let path = |path, id| with_id(path, id).map(|path| single_slashes(&path)).map_err(|error| error.to_string());
        assert_eq!(path("//things/", "a:b/c d?e#f%").unwrap(), "/things/a:b/c%20d%3Fe%23f%25");
        assert_eq!(path("/things/{id}/?u=//x", "7").unwrap(), "/things/7/?u=//x");
        assert_eq!(path("/things?name={id}", "a&b/c").unwrap(), "/things?name=a%26b%2Fc");
        for id in ["..", "a/../b", "./a", "/", ""] {
            assert!(path("/things", id).unwrap_err().contains("cannot be part of a URL's path"), "{id}");
        }
    }
}
