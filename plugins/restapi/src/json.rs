//! Finds values in an API's JSON, and formats them as the Go provider does.

use std::collections::BTreeMap;

use bulkhead_sdk::serde_json::{Number, Value as Json};

/// Returns the part of `json` at `path`, whose keys and indexes are separated by `separator`.
pub(crate) fn at<'a>(json: &'a Json, path: &str, separator: char) -> Option<&'a Json> {
    let mut current = json;
    for step in path.split(separator).filter(|step| !step.is_empty()) {
        current = match current {
            Json::Array(items) => items.get(step.parse::<usize>().ok()?)?,
            _ => current.get(step)?,
        };
    }
    Some(current)
}

/// Returns the string, number or bool at a `/`-separated path, as text.
pub(crate) fn text_at(json: &Json, path: &str) -> Option<String> {
    match at(json, path, '/')? {
        Json::String(text) => Some(text.clone()),
        // As in the Go provider, the id 5.0 is 5.
        Json::Number(number) if !is_integer(number) => Some(number.as_f64()?.to_string()),
        scalar @ (Json::Number(_) | Json::Bool(_)) => Some(scalar.to_string()),
        Json::Null | Json::Array(_) | Json::Object(_) => None,
    }
}

/// Returns the keys of an object, each with its value as text.
pub(crate) fn flatten(json: &Json) -> BTreeMap<String, String> {
    let Some(fields) = json.as_object() else { return BTreeMap::new() };
    fields.iter().map(|(key, value)| (key.clone(), format_like_go(value))).collect()
}

/// Formats a value as Go prints it, which is what existing configurations expect in `api_data`.
fn format_like_go(json: &Json) -> String {
    match json {
        Json::Null => "<nil>".into(),
        Json::String(text) => text.clone(),
        Json::Array(items) => format!("[{}]", items.iter().map(format_like_go).collect::<Vec<_>>().join(" ")),
        Json::Object(entries) => {
            let entries: Vec<_> =
                entries.iter().map(|(key, value)| format!("{key}:{}", format_like_go(value))).collect();
            format!("map[{}]", entries.join(" "))
        }
        Json::Bool(flag) => flag.to_string(),
        Json::Number(number) => format_go_float(number).unwrap_or_else(|| number.to_string()),
    }
}

fn is_integer(number: &Number) -> bool {
    !number.to_string().contains(['.', 'e', 'E'])
}

/// Formats a number as Go's `%v` prints a `float64`. Returns `None` if that would lose digits of a long id.
fn format_go_float(number: &Number) -> Option<String> {
    const EXACT_INTEGERS: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let float = number.as_f64()?;
    if is_integer(number) && float.abs() >= EXACT_INTEGERS {
        return None;
    }
    let scientific = format!("{float:e}");
    let (digits, exponent) = scientific.split_once('e')?;
    let exponent: i32 = exponent.parse().ok()?;
    Some(if (-4..6).contains(&exponent) { float.to_string() } else { format!("{digits}e{exponent:+03}") })
}

#[test]
fn numbers_are_spelt_as_go_spells_them_unless_digits_would_be_lost() {
    let numbers = "[0, 5.0, -0.25, 999999, 1000000, 12345678, 0.0001, 0.00001, 1e100, 9007199254740993]";
    let numbers: Json = bulkhead_sdk::serde_json::from_str(numbers).unwrap();
    assert_eq!(format_like_go(&numbers), "[0 5 -0.25 999999 1e+06 1.2345678e+07 0.0001 1e-05 1e+100 9007199254740993]");
    assert_eq!(["1", "5"].map(|index| text_at(&numbers, index).unwrap()), ["5", "12345678"]);
}
