//! Builds the paths of requests from the configured paths and an object's id.

use bulkhead_sdk::prelude::*;

/// The characters, beside letters and digits, that need no escaping in a path. The Go provider does not escape them.
const UNESCAPED_CHARACTERS: &str = "-._~!$&'()*+,;=:@";

/// Returns `path` with `query` appended to any query that it already has.
pub(crate) fn with_query(path: &str, query: Option<&str>) -> String {
    match query.filter(|query| !query.is_empty()) {
        Some(query) => format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' }),
        None => path.to_owned(),
    }
}

/// Returns the path of one object: `path` with the id in place of `{id}`, or else at the end.
pub(crate) fn with_id(path: &str, id: &str) -> Result<String> {
    let (base_path, query) = split_query(path);
    let id_for_query = http::segment(id)?;
    let base_path = if !path.contains("{id}") {
        format!("{}/{}", base_path.trim_end_matches('/'), escape_id_for_path(id)?)
    } else if base_path.contains("{id}") {
        base_path.replace("{id}", &escape_id_for_path(id)?)
    } else {
        base_path.to_owned()
    };
    Ok(with_query(&base_path, query.map(|query| query.replace("{id}", &id_for_query)).as_deref()))
}

/// Escapes an id for use in a path. A `/` is kept, but `.` and `..` are refused, since they lead to another collection.
fn escape_id_for_path(id: &str) -> Result<String> {
    let mut path = String::new();
    for segment in id.split('/').filter(|segment| !segment.is_empty()) {
        if matches!(segment, "." | "..") {
            return Err(Error::new(format!(
                "the id {id:?} cannot be part of a URL's path, because of its {segment:?}"
            )));
        }
        path.push('/');
        for character in segment.chars() {
            if character.is_ascii_alphanumeric() || UNESCAPED_CHARACTERS.contains(character) {
                path.push(character);
            } else {
                path += &http::segment(character.encode_utf8(&mut [0; 4]))?;
            }
        }
    }
    let path = path.strip_prefix('/').ok_or_else(|| Error::new(format!("{id:?} cannot be part of a URL's path")))?;
    Ok(path.to_owned())
}

/// Returns `path` with each run of slashes before its query collapsed into one.
pub(crate) fn collapse_slashes(path: &str) -> String {
    let (base_path, query) = split_query(path);
    let mut collapsed = String::new();
    for character in base_path.chars() {
        if character != '/' || !collapsed.ends_with('/') {
            collapsed.push(character);
        }
    }
    with_query(&collapsed, query)
}

/// Splits `path` into the part before `?` and the query, if there is one.
pub(crate) fn split_query(path: &str) -> (&str, Option<&str>) {
    match path.split_once('?') {
        Some((base_path, query)) => (base_path, Some(query)),
        None => (path, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_stays_inside_its_collection() {
        let path = |path, id| with_id(path, id).map(|path| collapse_slashes(&path)).map_err(|error| error.to_string());
        assert_eq!(path("//things/", "a:b/c d?e#f%").unwrap(), "/things/a:b/c%20d%3Fe%23f%25");
        assert_eq!(path("/things/{id}/?u=//x", "7").unwrap(), "/things/7/?u=//x");
        assert_eq!(path("/things?name={id}", "a&b/c").unwrap(), "/things?name=a%26b%2Fc");
        for id in ["..", "a/../b", "./a", "/", ""] {
            assert!(path("/things", id).unwrap_err().contains("cannot be part of a URL's path"), "{id}");
        }
    }
}
