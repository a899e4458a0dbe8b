//! Functions that encode, decode and hash.

use base64::Engine;
use base64::alphabet::STANDARD as ALPHABET;
use base64::engine::general_purpose::{GeneralPurpose, PAD};
use bulkhead_model::Value;
use md5::Md5;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value as Json;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::Sort::{Any, Open, Text};
use super::{Answer, Args, Fault, Function, function, string};
use crate::limits::{self, Exceeded, Meter};
use crate::source::normalize;

const BASE64: GeneralPurpose = GeneralPurpose::new(&ALPHABET, PAD.with_decode_allow_trailing_bits(true));
/// A space is let through here, to become `+` afterwards.
const QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b' ');

pub(super) const FUNCTIONS: &[Function] = &[
    function("base64decode", &[Text], Text, |args| utf8(base64_bytes(args)?)),
    function("base64encode", &[Text], Text, |args| base64(args.text(0))),
    function("base64sha256", &[Text], Text, |args| base64(Sha256::digest(args.text(0)))),
    function("base64sha512", &[Text], Text, |args| base64(Sha512::digest(args.text(0)))),
    function("jsondecode", &[Text], Any, jsondecode),
    function("jsonencode", &[Open], Text, |args| string(json_text(args.get(0))?)),
    function("md5", &[Text], Text, |args| hex(Md5::digest(args.text(0)))),
    function("sha1", &[Text], Text, |args| hex(Sha1::digest(args.text(0)))),
    function("sha256", &[Text], Text, |args| hex(Sha256::digest(args.text(0)))),
    function("sha512", &[Text], Text, |args| hex(Sha512::digest(args.text(0)))),
    function("urldecode", &[Text], Text, urldecode),
    function("urlencode", &[Text], Text, urlencode),
];

pub(super) fn base64(bytes: impl AsRef<[u8]>) -> Answer {
    string(BASE64.encode(bytes))
}

pub(super) fn hex(bytes: impl AsRef<[u8]>) -> Answer {
    string(hex::encode(bytes))
}

pub(super) fn utf8(bytes: Vec<u8>) -> Answer {
    string(String::from_utf8(bytes).map_err(|_| Fault::new("the decoded bytes are not valid UTF-8").of(0))?)
}

pub(super) fn decode_base64(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.replace(['\r', '\n'], "")).ok()
}

/// The bytes that the first argument encodes.
pub(super) fn base64_bytes(args: &Args) -> Answer<Vec<u8>> {
    decode_base64(args.text(0)).ok_or_else(|| Fault::new("the string is not valid Base64").of(0))
}

fn urlencode(args: &Args) -> Answer {
    string(utf8_percent_encode(args.text(0), QUERY).to_string().replace(' ', "+"))
}

fn urldecode(args: &Args) -> Answer {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !args.text(0).split('%').skip(1).all(is_escape) {
        return Err(Fault::new("a `%` must be followed by two hexadecimal digits").of(0));
    }
    utf8(percent_decode_str(&args.text(0).replace('+', " ")).collect())
}

/// JSON to the byte as Terraform writes it, which is safe to embed in HTML.
pub(super) fn json_text(value: &Value) -> Answer<String> {
    let mut meter = Meter::default();
    meter.add(value)?;
    limits::string(meter.bytes)?;
    let plain = value.to_json(&value.ty()).to_string();
    limits::string(plain.len())?;
    let mut text = String::with_capacity(plain.len());
    for c in plain.chars() {
        match c {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => text += &format!("\\u{:04x}", u32::from(c)),
            c => text.push(c),
        }
    }
    Ok(text)
}

fn jsondecode(args: &Args) -> Answer {
    limits::elements(json_elements(args.text(0)))?;
    let json = serde_json::from_str(bulkhead_model::encoding::without_byte_order_mark(args.text(0)));
    let json = json.map_err(|error| Fault::new("the string is not valid JSON").quoting(error).of(0))?;
    Ok(value_of_json(&json).map_err(Exceeded)?)
}

/// About how many elements a JSON text has, counted before any of them takes memory.
fn json_elements(text: &str) -> usize {
    let (mut bytes, mut quoted, mut count) = (text.bytes(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => quoted = !quoted,
            b'\\' => drop(bytes.next()),
            b',' | b'[' | b'{' if !quoted => count += 1,
            _ => {}
        }
    }
    count
}

/// The value of untyped JSON, or the limit that it passes.
fn value_of_json(json: &Json) -> Result<Value, String> {
    let value = normalized(&Value::from_untyped_json(json).map_err(|mismatch| mismatch.problem)?);
    Meter::default().add(&value).map_err(|Exceeded(problem)| problem)?;
    Ok(value)
}

fn normalized(value: &Value) -> Value {
    match value {
        Value::String(text) if !text.is_ascii() => Value::String(normalize(text)),
        Value::Tuple(values) => Value::tuple(values.iter().map(normalized)),
        Value::Object(fields) => Value::object(fields.iter().map(|(name, value)| (normalize(name), normalized(value)))),
        other => other.clone(),
    }
}
