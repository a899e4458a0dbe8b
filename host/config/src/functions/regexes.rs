//! Functions that take regular expressions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use bulkhead_model::{Type, Value};
use regex::{Captures, Match, Regex, RegexBuilder};

use super::{Args, Function, FunctionError, FunctionResult, Kind, go_regex, string_value};
use crate::limits::{self, MIB};

const MAX_PATTERN_BYTES: usize = 256 << 10;
/// The largest size of a compiled pattern. It leaves room for a few Unicode classes that are repeated 1,000 times,
/// which is as often as Go repeats anything.
const MAX_COMPILED_BYTES: usize = 128 * MIB;
/// The most compiled patterns that each thread keeps.
const MAX_CACHED_PATTERNS: usize = 32;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("regex", &[Kind::String, Kind::String], Kind::Any, regex),
    Function::new("regexall", &[Kind::String, Kind::String], Kind::List, regexall),
    Function::new("replace", &[Kind::String, Kind::String, Kind::String], Kind::String, replace),
];

fn regex(args: &Args) -> FunctionResult {
    let regex = compile_cached(args.string(0)).map_err(|error| error.at_argument(0))?;
    let ty = match_type(&regex)?;
    match regex.captures(args.string(1)) {
        Some(captures) => match_value(&captures, &ty),
        None => Err(FunctionError::new("the pattern does not match the string")),
    }
}

fn regexall(args: &Args) -> FunctionResult {
    let regex = compile_cached(args.string(0)).map_err(|error| error.at_argument(0))?;
    let ty = match_type(&regex)?;
    let mut matches = Vec::new();
    for captures in regex.captures_iter(args.string(1)) {
        limits::check_element_count((matches.len() + 1) * regex.captures_len())?;
        matches.push(match_value(&captures, &ty)?);
    }
    Ok(Value::list(ty, matches))
}

/// Replaces a substring or, if the search string is written between slashes, the matches of a pattern.
fn replace(args: &Args) -> FunctionResult {
    let text = args.string(0);
    let search = args.string(1);
    let replacement = args.string(2);
    match search.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
        Some(pattern) => {
            let regex = compile_cached(pattern).map_err(|error| error.at_argument(1))?;
            replace_matches(text, &regex, replacement)
        }
        None => replace_substring(text, search, replacement),
    }
}

fn replace_substring(text: &str, search: &str, replacement: &str) -> FunctionResult {
    let growth_per_match = replacement.len().saturating_sub(search.len());
    let growth = text.matches(search).count().saturating_mul(growth_per_match);
    limits::check_string_bytes(text.len().saturating_add(growth))?;
    string_value(text.replace(search, replacement))
}

fn replace_matches(text: &str, regex: &Regex, replacement: &str) -> FunctionResult {
    let group_reference_count = replacement.matches('$').count();
    let mut output = String::new();
    let mut end_of_previous_match = 0;
    for captures in regex.captures_iter(text) {
        let whole_match = captures.get_match();
        // Each `$` in the replacement can insert at most the whole match.
        let max_inserted_bytes = whole_match.len().saturating_mul(group_reference_count);
        limits::check_string_bytes(output.len().saturating_add(max_inserted_bytes))?;
        output += &text[end_of_previous_match..whole_match.start()];
        captures.expand(replacement, &mut output);
        end_of_previous_match = whole_match.end();
    }
    string_value(output + &text[end_of_previous_match..])
}

/// Returns the type of one match: a string without groups, a tuple of unnamed groups, or an object of named groups.
fn match_type(regex: &Regex) -> FunctionResult<Type> {
    let group_count = regex.captures_len() - 1;
    let group_names: Vec<&str> = regex.capture_names().flatten().collect();
    if group_count == 0 {
        Ok(Type::String)
    } else if group_names.is_empty() {
        Ok(Type::tuple(vec![Type::String; group_count]))
    } else if group_names.len() == group_count {
        Ok(Type::object(group_names.into_iter().map(|name| (name, Type::String))))
    } else {
        Err(FunctionError::new("the pattern mixes named and unnamed groups").at_argument(0))
    }
}

/// Returns one match as a value of the type `ty`, which comes from [`match_type`].
fn match_value(captures: &Captures, ty: &Type) -> FunctionResult {
    match ty {
        Type::Tuple(_) => {
            let groups: Vec<Value> = captures.iter().skip(1).map(group_value).collect::<FunctionResult<_>>()?;
            Ok(Value::tuple(groups))
        }
        Type::Object(attributes) => {
            let mut groups = Vec::new();
            for name in attributes.keys() {
                groups.push((name.clone(), group_value(captures.name(name))?));
            }
            Ok(Value::object(groups))
        }
        _ => group_value(captures.get(0)),
    }
}

/// Returns the text of a group, or null if the group took no part in the match.
fn group_value(group: Option<Match>) -> FunctionResult {
    match group {
        Some(group) => string_value(group.as_str()),
        None => Ok(Value::Null(Type::String)),
    }
}

/// Compiles a pattern, or takes it from this thread's cache. Compiling takes far longer than matching, and every
/// instance of a block uses the same patterns.
fn compile_cached(pattern: &str) -> FunctionResult<Rc<Regex>> {
    thread_local!(static CACHE: RefCell<HashMap<String, Rc<Regex>>> = RefCell::default());
    CACHE.with_borrow_mut(|cache| {
        if let Some(regex) = cache.get(pattern) {
            return Ok(regex.clone());
        }
        let regex = Rc::new(compile(pattern)?);
        if cache.len() == MAX_CACHED_PATTERNS {
            cache.clear();
        }
        cache.insert(pattern.to_owned(), regex.clone());
        Ok(regex)
    })
}

fn compile(pattern: &str) -> FunctionResult<Regex> {
    if pattern.len() > MAX_PATTERN_BYTES {
        let problem = format!("the pattern is longer than the limit of {} KiB", MAX_PATTERN_BYTES >> 10);
        return Err(FunctionError::fatal(problem));
    }
    match RegexBuilder::new(&go_regex::translate(pattern)).size_limit(MAX_COMPILED_BYTES).build() {
        Ok(regex) => Ok(regex),
        Err(regex::Error::CompiledTooBig(_)) => {
            let problem = format!("the pattern compiles to more than the limit of {} MiB", MAX_COMPILED_BYTES / MIB);
            Err(FunctionError::fatal(problem))
        }
        Err(error) => {
            // Only the last line is kept, because the others show the translated pattern.
            let message = error.to_string();
            let cause = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Err(FunctionError::new("the pattern is not a valid regular expression").quoting(cause))
        }
    }
}
