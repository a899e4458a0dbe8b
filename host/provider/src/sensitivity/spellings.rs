//! The *spellings* of a secret: the forms in which it may appear in a message, once JSON or a URL has escaped it.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

/// The length of the shortest secret that is redacted. Redacting shorter secrets would hide ordinary words and numbers.
pub(super) const MIN_SECRET_LENGTH: usize = 4;

/// The characters that are percent-encoded in the path of a URL.
const ESCAPED_IN_PATH: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// Returns `text` as it is, and as it is written in JSON, by `jsonencode`, and in the path and the query of a URL.
pub(super) fn spellings(text: &str) -> [String; 6] {
    let quoted = serde_json::Value::from(text).to_string();
    let in_json = quoted[1..quoted.len() - 1].to_owned();
    let in_jsonencode = in_json.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
    let in_path = utf8_percent_encode(text, ESCAPED_IN_PATH).to_string();
    let in_form: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
    let in_query = in_form.replace('+', "%20");
    [text.to_owned(), in_json, in_jsonencode, in_path, in_query, in_form]
}
