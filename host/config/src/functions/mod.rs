//! The built-in functions of the language.
//!
//! Each family of functions has a file that lists them in a table called `FUNCTIONS`. An entry of that table declares
//! a [`Function`]'s parameters, and [`Function::call`] does what all functions have in common: it counts and converts
//! the arguments, and handles those that are null, unknown or sensitive.

mod args;
mod charsets;
mod collections;
mod conversions;
mod crypto;
mod csv;
mod encodings;
mod equality;
mod error;
mod file_access;
mod files;
mod fileset;
mod format;
mod function;
mod go_regex;
mod gzip;
mod maps;
mod network;
mod numbers;
mod regexes;
mod sets;
mod strings;
mod time;
mod yaml;

use std::collections::HashMap;
use std::sync::LazyLock;

use bulkhead_model::{Type, Value};

use self::args::Args;
pub(crate) use self::equality::equals;
pub(crate) use self::error::FunctionError;
use self::error::FunctionResult;
pub(crate) use self::file_access::FileAccess;
use self::function::{Function, Kind};
use crate::limits;
use crate::unicode::normalize;

const FAMILIES: [&[Function]; 18] = [
    charsets::FUNCTIONS,
    collections::FUNCTIONS,
    conversions::FUNCTIONS,
    crypto::FUNCTIONS,
    csv::FUNCTIONS,
    encodings::FUNCTIONS,
    files::FUNCTIONS,
    fileset::FUNCTIONS,
    format::FUNCTIONS,
    gzip::FUNCTIONS,
    maps::FUNCTIONS,
    network::FUNCTIONS,
    numbers::FUNCTIONS,
    regexes::FUNCTIONS,
    sets::FUNCTIONS,
    strings::FUNCTIONS,
    time::FUNCTIONS,
    yaml::FUNCTIONS,
];

/// The functions that Terraform has, but that neither OpenTofu nor Bulkhead does.
pub(crate) const UNSUPPORTED: &[&str] = &["convert"];

pub(crate) fn find(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> =
        LazyLock::new(|| FAMILIES.into_iter().flatten().map(|function| (function.name, function)).collect());
    BY_NAME.get(name).copied()
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    FAMILIES.into_iter().flatten().map(|function| function.name)
}

/// Returns `text` as a string value, after checking its length and normalizing it.
fn string_value(text: impl AsRef<str>) -> FunctionResult {
    limits::check_string_bytes(text.as_ref().len())?;
    Ok(Value::String(normalize(text.as_ref())))
}

/// Returns `texts` as a list of string values, after checking how many there are.
fn string_list<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> FunctionResult {
    let strings = texts.into_iter().take(limits::MAX_ELEMENTS + 1).map(string_value);
    let strings: Vec<Value> = strings.collect::<FunctionResult<_>>()?;
    limits::check_element_count(strings.len())?;
    Ok(Value::list(Type::String, strings))
}
