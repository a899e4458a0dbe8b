//! Looking into the JSON of an API.

use std::collections::BTreeMap;

use bulkhead_sdk::serde_json::{Number, Value as Json};

/// The part of `json` at `path`, whose keys and indexes are separated by `separator`.
pub(crate) fn at<'a>(json: &'a Json, path: &str, separator: char) -> Option<&'a Json> {
    path.split(separator).filter(|step| !step.is_empty()).try_fold(json, |json, step| match json {
        Json::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => json.get(step),
    })
}

/// The string, number or bool at a `/`-separated path, as text.
pub(crate) fn text_at(json: &Json, path: &str) -> Option<String> {
    match at(json, path, '/')? {
        Json::String(text) => Some(text.clone()),
        // As in the Go provider, the id 5.0 is 5.
        Json::Number(number) if !is_integer(number) => Some(number.as_f64()?.to_string()),
        scalar @ (Json::Number(_) | Json::Bool(_)) => Some(scalar.to_string()),
        Json::Null | Json::Array(_) | Json::Object(_) => None,
    }
}

/// The keys of an object, each with its value as text.
pub(crate) fn flatten(json: &Json) -> BTreeMap<String, String> {
    json.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), flat(value))).collect()
}

/// A value as Go prints it, which is what existing configurations expect in `api_data`.
fn flat(json: &Json) -> String {
    match json {
        Json::Null => "<nil>".into(),
        Json::String(text) => text.clone(),
        Json::Array(items) => format!("[{}]", items.iter().map(flat).collect::<Vec<_>>().join(" ")),
        Json::Object(entries) => {
            let entries: Vec<_> = entries.iter().map(|(key, value)| format!("{key}:{}", flat(value))).collect();
            format!("map[{}]", entries.join(" "))
        }
        Json::Bool(flag) => flag.to_string(),
        Json::Number(number) => go_float(number).unwrap_or_else(|| number.to_string()),
    }
}

fn is_integer(number: &Number) -> bool {
    !number.to_string().contains(['.', 'e', 'E'])
}

/// A number as Go's `%v` prints a `float64`, unless that would turn a long id into another.
fn go_float(number: &Number) -> Option<String> {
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
    assert_eq!(flat(&numbers), "[0 5 -0.25 999999 1e+06 1.2345678e+07 0.0001 1e-05 1e+100 9007199254740993]");
    assert_eq!(["1", "5"].map(|index| text_at(&numbers, index).unwrap()), ["5", "12345678"]);
}
