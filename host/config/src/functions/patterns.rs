//! Functions with regular expressions, which are written in Go's dialect.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use bulkhead_model::{Type, Value};
use regex::{Captures, Regex, RegexBuilder};

use super::Sort::{Any, List, Text};
use super::{Answer, Args, Fault, Function, function, string};
use crate::limits::{self, Exceeded};

const PATTERN_BYTES: usize = 256 << 10;
/// Room for a few Unicode classes repeated 1,000 times, which is as often as Go repeats anything.
const COMPILED_BYTES: usize = 128 << 20;

pub(super) const FUNCTIONS: &[Function] = &[
    function("regex", &[Text, Text], Any, regex),
    function("regexall", &[Text, Text], List, regexall),
    function("replace", &[Text, Text, Text], Text, replace),
];

fn regex(args: &Args) -> Answer {
    let regex = compile(args.text(0)).map_err(|fault| fault.of(0))?;
    let ty = match_type(&regex)?;
    let found = regex.captures(args.text(1)).ok_or_else(|| Fault::new("the pattern does not match the string"))?;
    match_value(&found, &ty)
}

fn regexall(args: &Args) -> Answer {
    let regex = compile(args.text(0)).map_err(|fault| fault.of(0))?;
    let ty = match_type(&regex)?;
    let mut matches = Vec::new();
    for found in regex.captures_iter(args.text(1)) {
        limits::elements((matches.len() + 1) * regex.captures_len())?;
        matches.push(match_value(&found, &ty)?);
    }
    Ok(Value::list(ty, matches))
}

fn replace(args: &Args) -> Answer {
    let (text, search, replacement) = (args.text(0), args.text(1), args.text(2));
    let Some(pattern) = search.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
        let growth = replacement.len().saturating_sub(search.len());
        limits::string(text.len().saturating_add(text.matches(search).count().saturating_mul(growth)))?;
        return string(text.replace(search, replacement));
    };
    let (mut replaced, mut done, groups) = (String::new(), 0, replacement.matches('$').count());
    for found in compile(pattern).map_err(|fault| fault.of(1))?.captures_iter(text) {
        let whole = found.get_match();
        limits::string(replaced.len().saturating_add(whole.len().saturating_mul(groups)))?;
        replaced += &text[done..whole.start()];
        found.expand(replacement, &mut replaced);
        done = whole.end();
    }
    string(replaced + &text[done..])
}

/// A match is a string, or a tuple or an object of its groups.
fn match_type(regex: &Regex) -> Answer<Type> {
    let names: Vec<&str> = regex.capture_names().flatten().collect();
    match (regex.captures_len() - 1, names.len()) {
        (0, _) => Ok(Type::String),
        (groups, 0) => Ok(Type::tuple(vec![Type::String; groups])),
        (groups, named) if groups == named => Ok(Type::object(names.into_iter().map(|name| (name, Type::String)))),
        _ => Err(Fault::new("the pattern mixes named and unnamed groups").of(0)),
    }
}

fn match_value(found: &Captures, ty: &Type) -> Answer {
    let group =
        |group: Option<regex::Match>| group.map_or(Ok(Value::Null(Type::String)), |group| string(group.as_str()));
    match ty {
        Type::Tuple(_) => found.iter().skip(1).map(group).collect::<Answer<Vec<_>>>().map(Value::tuple),
        Type::Object(names) => {
            let groups = names.keys().map(|name| Ok((name.clone(), group(found.name(name))?)));
            groups.collect::<Answer<Vec<_>>>().map(Value::object)
        }
        _ => group(found.get(0)),
    }
}

/// Compiling takes far longer than matching, and every instance of a block uses the same patterns.
fn compile(pattern: &str) -> Answer<Rc<Regex>> {
    const REMEMBERED: usize = 32;
    thread_local!(static COMPILED: RefCell<HashMap<String, Rc<Regex>>> = RefCell::default());
    COMPILED.with_borrow_mut(|compiled| {
        if let Some(regex) = compiled.get(pattern) {
            return Ok(regex.clone());
        }
        let regex = Rc::new(build(pattern)?);
        if compiled.len() == REMEMBERED {
            compiled.clear();
        }
        compiled.insert(pattern.to_owned(), regex.clone());
        Ok(regex)
    })
}

fn build(pattern: &str) -> Answer<Regex> {
    if pattern.len() > PATTERN_BYTES {
        return Err(Exceeded(format!("the pattern is longer than the limit of {} KiB", PATTERN_BYTES >> 10)).into());
    }
    RegexBuilder::new(&translate(pattern)).size_limit(COMPILED_BYTES).build().map_err(|error| {
        if let regex::Error::CompiledTooBig(_) = error {
            return Exceeded(format!("the pattern compiles to more than the limit of {} MiB", COMPILED_BYTES >> 20))
                .into();
        }
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Fault::new("the pattern is not a valid regular expression").quoting(cause)
    })
}

/// Rewrites what means one thing to Go and another to the regex crate: `\d`, `\s`, `\w` and `\b`
/// know only ASCII, `\Q…\E` quotes, classes do not nest or combine, and a stray brace is literal.
fn translate(mut pattern: &str) -> String {
    let mut translated = String::new();
    // Inside a class, where its members start in `translated`.
    let mut class: Option<usize> = None;
    while let Some(c) = pattern.chars().next() {
        let same = |length: usize| (pattern[..length].to_owned(), length);
        let (text, length) = match (c, class) {
            ('\\', _) => translate_escape(pattern),
            ('[', None) => {
                let length = if pattern.starts_with("[^") { 2 } else { 1 };
                class = Some(translated.len() + length);
                same(length)
            }
            ('[', Some(_)) if pattern.starts_with("[:") && pattern.contains(":]") => {
                same(pattern.find(":]").map_or(1, |end| end + 2))
            }
            (']', Some(start)) if translated.len() > start => {
                class = None;
                same(1)
            }
            ('-', Some(start)) if !can_start_range(&translated[start..]) => (r"\-".to_owned(), 1),
            ('[' | ']' | '&' | '~', Some(_)) => (format!(r"\{c}"), 1),
            ('{', None) if !starts_repetition(&pattern[1..]) => (r"\{".to_owned(), 1),
            _ => same(c.len_utf8()),
        };
        translated += &text;
        pattern = &pattern[length..];
    }
    translated
}

/// Whether the `members` of a class so far end in one character, and not in a dash or a class.
fn can_start_range(members: &str) -> bool {
    members.strip_suffix(['-', ']']).map_or(!members.is_empty(), |before| before.ends_with('\\'))
}

/// The translation of the escape that `pattern` starts with, and its length in `pattern`.
fn translate_escape(pattern: &str) -> (String, usize) {
    let Some(c) = pattern[1..].chars().next() else { return (pattern.to_owned(), 1) };
    let (length, rest) = (1 + c.len_utf8(), &pattern[1 + c.len_utf8()..]);
    let text = match c {
        'd' => "[0-9]",
        'D' => "[^0-9]",
        's' => r"[\t\n\f\r ]",
        'S' => r"[^\t\n\f\r ]",
        'w' => "[0-9A-Za-z_]",
        'W' => "[^0-9A-Za-z_]",
        'b' => r"(?-u:\b)",
        'B' => r"(?-u:\B)",
        '<' | '>' => &pattern[1..length],
        'Q' => {
            let (quoted, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
            return (regex::escape(quoted), pattern.len() - after.len());
        }
        'p' | 'P' | 'x' if rest.starts_with('{') => {
            let length = pattern.find('}').map_or(pattern.len(), |end| end + 1);
            return (pattern[..length].to_owned(), length);
        }
        _ => &pattern[..length],
    };
    (text.to_owned(), length)
}

/// Whether what follows a `{` is `n}`, `n,}` or `n,m}`.
fn starts_repetition(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let rest = text.trim_start_matches(is_digit);
    rest.len() < text.len() && rest.strip_prefix(',').unwrap_or(rest).trim_start_matches(is_digit).starts_with('}')
}
