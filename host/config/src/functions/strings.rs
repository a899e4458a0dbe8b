//! Functions on strings. A character is what a reader sees as one: a grapheme cluster.

use unicode_segmentation::UnicodeSegmentation;

use super::Sort::{Bool, Num, Text, Texts};
use super::{Answer, Args, Function, function, string, strings};
use crate::limits;

pub(super) const FUNCTIONS: &[Function] = &[
    function("chomp", &[Text], Text, |args| string(args.text(0).trim_end_matches(['\r', '\n']))),
    function("endswith", &[Text, Text], Bool, |args| Ok(args.text(0).ends_with(args.text(1)).into())),
    function("indent", &[Num, Text], Text, indent),
    function("join", &[Text, Texts], Text, join).at_least(2),
    function("lower", &[Text], Text, |args| string(args.text(0).chars().map(lower).collect::<String>())),
    function("split", &[Text, Text], Texts, split),
    function("startswith", &[Text, Text], Bool, |args| Ok(args.text(0).starts_with(args.text(1)).into())),
    function("strcontains", &[Text, Text], Bool, |args| Ok(args.text(0).contains(args.text(1)).into())),
    function("strrev", &[Text], Text, |args| string(args.text(0).graphemes(true).rev().collect::<String>())),
    function("substr", &[Text, Num, Num], Text, substr),
    function("title", &[Text], Text, title),
    function("trim", &[Text, Text], Text, |args| string(args.text(0).trim_matches(|c| args.text(1).contains(c)))),
    function("trimprefix", &[Text, Text], Text, |args| {
        string(args.text(0).strip_prefix(args.text(1)).unwrap_or(args.text(0)))
    }),
    function("trimspace", &[Text], Text, |args| string(args.text(0).trim())),
    function("trimsuffix", &[Text, Text], Text, |args| {
        string(args.text(0).strip_suffix(args.text(1)).unwrap_or(args.text(0)))
    }),
    function("upper", &[Text], Text, |args| string(args.text(0).chars().map(upper).collect::<String>())),
];

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

/// Terraform maps one character to one, so `ß` stays as it is.
fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(c) } else { c }
}

fn indent(args: &Args) -> Answer {
    let (width, text) = (args.natural(0)?, args.text(1));
    limits::string(width.saturating_mul(text.matches('\n').count().max(1)).saturating_add(text.len()))?;
    string(text.replace('\n', &format!("\n{}", " ".repeat(width))))
}

fn join(args: &Args) -> Answer {
    let texts = (1..args.values.len()).map(|index| args.texts(index)).collect::<Answer<Vec<_>>>()?.concat();
    limits::string(texts.iter().map(|text| text.len() + args.text(0).len()).sum())?;
    string(texts.join(args.text(0)))
}

fn split(args: &Args) -> Answer {
    match (args.text(0), args.text(1)) {
        ("", text) => strings(text.chars().map(String::from)),
        (separator, text) => strings(text.split(separator)),
    }
}

fn substr(args: &Args) -> Answer {
    let (text, offset, length) = (args.text(0), args.whole(1)?, args.whole(2)?);
    let start = if offset < 0 { offset + text.graphemes(true).count() as i64 } else { offset };
    // Terraform takes a length of zero to mean the rest, but only when counting from the end.
    let length = if offset < 0 && length == 0 { -1 } else { length };
    let rest = text.graphemes(true).skip(start.try_into().unwrap_or(0));
    string(rest.take(length.try_into().unwrap_or(usize::MAX)).collect::<String>())
}

fn title(args: &Args) -> Answer {
    let separates = |c: char| if c.is_ascii() { !c.is_ascii_alphanumeric() && c != '_' } else { c.is_whitespace() };
    let text = args.text(0);
    let pairs = [' '].into_iter().chain(text.chars()).zip(text.chars());
    string(pairs.map(|(before, c)| if separates(before) { upper(c) } else { c }).collect::<String>())
}
