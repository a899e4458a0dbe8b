//! Functions on strings. Where they count characters, they count what a reader sees as one: a grapheme cluster.

use unicode_segmentation::UnicodeSegmentation;

use super::{Args, Function, FunctionResult, Kind, string_list, string_value};
use crate::limits;

const ONE_STRING: &[Kind] = &[Kind::String];
const TWO_STRINGS: &[Kind] = &[Kind::String, Kind::String];

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("chomp", ONE_STRING, Kind::String, chomp),
    Function::new("endswith", TWO_STRINGS, Kind::Bool, |args| Ok(args.string(0).ends_with(args.string(1)).into())),
    Function::new("indent", &[Kind::Number, Kind::String], Kind::String, indent),
    Function::new("join", &[Kind::String, Kind::StringList], Kind::String, join).variadic(2),
    Function::new("lower", ONE_STRING, Kind::String, lower),
    Function::new("split", TWO_STRINGS, Kind::StringList, split),
    Function::new("startswith", TWO_STRINGS, Kind::Bool, |args| Ok(args.string(0).starts_with(args.string(1)).into())),
    Function::new("strcontains", TWO_STRINGS, Kind::Bool, |args| Ok(args.string(0).contains(args.string(1)).into())),
    Function::new("strrev", ONE_STRING, Kind::String, strrev),
    Function::new("substr", &[Kind::String, Kind::Number, Kind::Number], Kind::String, substr),
    Function::new("title", ONE_STRING, Kind::String, title),
    Function::new("trim", TWO_STRINGS, Kind::String, trim),
    Function::new("trimprefix", TWO_STRINGS, Kind::String, trimprefix),
    Function::new("trimspace", ONE_STRING, Kind::String, |args| string_value(args.string(0).trim())),
    Function::new("trimsuffix", TWO_STRINGS, Kind::String, trimsuffix),
    Function::new("upper", ONE_STRING, Kind::String, upper),
];

fn chomp(args: &Args) -> FunctionResult {
    string_value(args.string(0).trim_end_matches(['\r', '\n']))
}

fn indent(args: &Args) -> FunctionResult {
    let width = args.unsigned_integer(0)?;
    let text = args.string(1);
    // The indentation is built once even if there is no line break to put it after.
    let indentation_count = text.matches('\n').count().max(1);
    limits::check_string_bytes(width.saturating_mul(indentation_count).saturating_add(text.len()))?;
    string_value(text.replace('\n', &format!("\n{}", " ".repeat(width))))
}

fn join(args: &Args) -> FunctionResult {
    let separator = args.string(0);
    let mut strings = Vec::new();
    for index in 1..args.values.len() {
        strings.extend(args.strings(index)?);
    }
    limits::check_string_bytes(strings.iter().map(|text| text.len() + separator.len()).sum())?;
    string_value(strings.join(separator))
}

fn lower(args: &Args) -> FunctionResult {
    string_value(args.string(0).chars().map(to_lowercase_char).collect::<String>())
}

fn split(args: &Args) -> FunctionResult {
    let separator = args.string(0);
    let text = args.string(1);
    if separator.is_empty() { string_list(text.chars().map(String::from)) } else { string_list(text.split(separator)) }
}

fn strrev(args: &Args) -> FunctionResult {
    string_value(args.string(0).graphemes(true).rev().collect::<String>())
}

fn substr(args: &Args) -> FunctionResult {
    let text = args.string(0);
    let offset = args.integer(1)?;
    let length = args.integer(2)?;
    let counts_from_end = offset < 0;
    let start = if counts_from_end { offset + text.graphemes(true).count() as i64 } else { offset };
    // A negative length means the rest of the string. Terraform takes zero to mean that too, but only when the offset
    // counts from the end.
    let takes_rest = length < 0 || (length == 0 && counts_from_end);

    let skip_count = usize::try_from(start).unwrap_or(0);
    let take_count = if takes_rest { usize::MAX } else { usize::try_from(length).unwrap_or(usize::MAX) };
    string_value(text.graphemes(true).skip(skip_count).take(take_count).collect::<String>())
}

fn title(args: &Args) -> FunctionResult {
    let mut titled = String::new();
    let mut starts_word = true;
    for character in args.string(0).chars() {
        titled.push(if starts_word { to_uppercase_char(character) } else { character });
        starts_word = separates_words(character);
    }
    string_value(titled)
}

fn trim(args: &Args) -> FunctionResult {
    let characters_to_trim = args.string(1);
    string_value(args.string(0).trim_matches(|character| characters_to_trim.contains(character)))
}

fn trimprefix(args: &Args) -> FunctionResult {
    let text = args.string(0);
    string_value(text.strip_prefix(args.string(1)).unwrap_or(text))
}

fn trimsuffix(args: &Args) -> FunctionResult {
    let text = args.string(0);
    string_value(text.strip_suffix(args.string(1)).unwrap_or(text))
}

fn upper(args: &Args) -> FunctionResult {
    string_value(args.string(0).chars().map(to_uppercase_char).collect::<String>())
}

fn separates_words(character: char) -> bool {
    if character.is_ascii() {
        !character.is_ascii_alphanumeric() && character != '_'
    } else {
        character.is_whitespace()
    }
}

fn to_lowercase_char(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

/// Returns the capital form of a character. Terraform maps one character to one, so `ß` stays as it is.
fn to_uppercase_char(character: char) -> char {
    let mut uppercase = character.to_uppercase();
    if uppercase.len() == 1 { uppercase.next().unwrap_or(character) } else { character }
}
