//! Functions that encode, decode and hash.

use base64::Engine;
use base64::alphabet::STANDARD as ALPHABET;
use base64::engine::general_purpose::{GeneralPurpose, PAD};
use bulkhead_model::Value;
use bulkhead_model::encoding::without_byte_order_mark;
use md5::Md5;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value as Json;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::{Args, Function, FunctionError, FunctionResult, Kind, string_value};
use crate::limits::{self, SizeMeter};
use crate::unicode::normalize;

const BASE64: GeneralPurpose = GeneralPurpose::new(&ALPHABET, PAD.with_decode_allow_trailing_bits(true));
/// The characters that `urlencode` escapes with `%`. A space is not among them, because it becomes `+` afterwards.
const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b' ');

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("base64decode", &[Kind::String], Kind::String, |args| utf8_value(decode_base64_argument(args)?)),
    Function::new("base64encode", &[Kind::String], Kind::String, |args| base64_value(args.string(0))),
    Function::new("base64sha256", &[Kind::String], Kind::String, |args| base64_value(Sha256::digest(args.string(0)))),
    Function::new("base64sha512", &[Kind::String], Kind::String, |args| base64_value(Sha512::digest(args.string(0)))),
    Function::new("jsondecode", &[Kind::String], Kind::Any, jsondecode),
    Function::new("jsonencode", &[Kind::AnyOrNull], Kind::String, |args| string_value(encode_json(args.get(0))?)),
    Function::new("md5", &[Kind::String], Kind::String, |args| hex_value(Md5::digest(args.string(0)))),
    Function::new("sha1", &[Kind::String], Kind::String, |args| hex_value(Sha1::digest(args.string(0)))),
    Function::new("sha256", &[Kind::String], Kind::String, |args| hex_value(Sha256::digest(args.string(0)))),
    Function::new("sha512", &[Kind::String], Kind::String, |args| hex_value(Sha512::digest(args.string(0)))),
    Function::new("urldecode", &[Kind::String], Kind::String, urldecode),
    Function::new("urlencode", &[Kind::String], Kind::String, urlencode),
];

/// Returns a string value with `bytes` in Base64.
pub(super) fn base64_value(bytes: impl AsRef<[u8]>) -> FunctionResult {
    string_value(BASE64.encode(bytes))
}

/// Returns a string value with `bytes` in hexadecimal.
pub(super) fn hex_value(bytes: impl AsRef<[u8]>) -> FunctionResult {
    string_value(hex::encode(bytes))
}

/// Returns a string value from the UTF-8 `bytes` that were decoded from the first argument.
pub(super) fn utf8_value(bytes: Vec<u8>) -> FunctionResult {
    match String::from_utf8(bytes) {
        Ok(text) => string_value(text),
        Err(_) => Err(FunctionError::new("the decoded bytes are not valid UTF-8").at_argument(0)),
    }
}

/// Decodes Base64, ignoring line breaks.
pub(super) fn decode_base64(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.replace(['\r', '\n'], "")).ok()
}

/// Decodes the first argument from Base64.
pub(super) fn decode_base64_argument(args: &Args) -> FunctionResult<Vec<u8>> {
    decode_base64(args.string(0)).ok_or_else(|| FunctionError::new("the string is not valid Base64").at_argument(0))
}

fn urlencode(args: &Args) -> FunctionResult {
    let escaped = utf8_percent_encode(args.string(0), URL_ESCAPED).to_string();
    string_value(escaped.replace(' ', "+"))
}

fn urldecode(args: &Args) -> FunctionResult {
    let text = args.string(0);
    for after_percent in text.split('%').skip(1) {
        let hex_digit_count = after_percent.bytes().take(2).filter(u8::is_ascii_hexdigit).count();
        if hex_digit_count != 2 {
            return Err(FunctionError::new("a `%` must be followed by two hexadecimal digits").at_argument(0));
        }
    }
    utf8_value(percent_decode_str(&text.replace('+', " ")).collect())
}

/// Encodes a value as JSON, byte for byte as Terraform does. The resulting JSON is safe to embed in HTML.
pub(super) fn encode_json(value: &Value) -> FunctionResult<String> {
    let mut meter = SizeMeter::default();
    meter.add(value)?;
    limits::check_string_bytes(meter.bytes)?;
    let json = value.to_json(&value.ty()).to_string();
    limits::check_string_bytes(json.len())?;

    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => escaped += &format!("\\u{:04x}", u32::from(character)),
            _ => escaped.push(character),
        }
    }
    Ok(escaped)
}

fn jsondecode(args: &Args) -> FunctionResult {
    let text = args.string(0);
    limits::check_element_count(estimate_json_elements(text))?;
    let json: Json = serde_json::from_str(without_byte_order_mark(text))
        .map_err(|error| FunctionError::new("the string is not valid JSON").quoting(error).at_argument(0))?;
    // Valid JSON can fail to convert only because of one of Bulkhead's limits.
    let value = Value::from_untyped_json(&json).map_err(|mismatch| FunctionError::fatal(mismatch.problem))?;
    let value = normalize_strings(&value);
    SizeMeter::default().add(&value)?;
    Ok(value)
}

/// Returns roughly how many elements a JSON text has, so that they can be counted before they take any memory.
fn estimate_json_elements(text: &str) -> usize {
    let mut bytes = text.bytes();
    let mut in_string = false;
    let mut count = 0;
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => {
                bytes.next();
            }
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

/// Normalizes every string and key in a value that was decoded from JSON.
fn normalize_strings(value: &Value) -> Value {
    match value {
        Value::String(text) if !text.is_ascii() => Value::String(normalize(text)),
        Value::Tuple(elements) => Value::tuple(elements.iter().map(normalize_strings)),
        Value::Object(fields) => {
            Value::object(fields.iter().map(|(key, field)| (normalize(key), normalize_strings(field))))
        }
        other => other.clone(),
    }
}
