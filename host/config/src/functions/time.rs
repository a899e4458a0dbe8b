//! Functions on timestamps, which are strings in the format of RFC 3339.

use std::fmt;
use std::sync::LazyLock;
use std::time::SystemTime;

use bulkhead_model::{Type, Value};
use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};

use super::{Args, Function, FunctionError, FunctionResult, Kind, string_value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("formatdate", &[Kind::String, Kind::String], Kind::String, formatdate),
    Function::new("plantimestamp", &[], Kind::String, plantimestamp),
    Function::new("timeadd", &[Kind::String, Kind::String], Kind::String, timeadd),
    Function::new("timecmp", &[Kind::String, Kind::String], Kind::Number, timecmp),
    Function::new("timestamp", &[], Kind::String, |_| utc_timestamp(SystemTime::now())).impure(),
];

static RFC_3339_TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    timestamp_regex(concat!(
        r"^(?<year>\d{4})-(?<month>\d\d)-(?<day>\d\d)",
        r"T(?<hour>\d\d):(?<minute>\d\d):(?<second>\d\d)(?:\.(?<fraction>\d+))?",
        r"(?:Z|(?<offset_sign>[+-])(?<offset_hours>[01]\d|2[0-3]):(?<offset_minutes>[0-5]\d))$",
    ))
});

static YAML_TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    timestamp_regex(concat!(
        r"^(?<year>\d{4})-(?<month>\d\d?)-(?<day>\d\d?)",
        r"(?:(?:[Tt]| +)(?<hour>\d\d?):(?<minute>\d\d?):(?<second>\d\d?)(?:[.,](?<fraction>\d+))?",
        r"(?:Z|(?<offset_sign>[+-])(?<offset_hours>\d\d):(?<offset_minutes>\d\d))?)?$",
    ))
});

/// Compiles a pattern in which `\d` matches only ASCII digits.
fn timestamp_regex(pattern: &str) -> Regex {
    Regex::new(&pattern.replace(r"\d", "[0-9]")).expect("the pattern is valid")
}

/// A local date and time, with its offset from UTC.
pub(super) struct OffsetDateTime {
    local: DateTime,
    /// The number of minutes by which the local time is ahead of UTC.
    offset_minutes: i16,
}

impl OffsetDateTime {
    fn from_argument(args: &Args, index: usize) -> FunctionResult<Self> {
        let parsed = RFC_3339_TIMESTAMP.captures(args.string(index)).and_then(Self::from_captures);
        parsed
            .ok_or_else(|| args.invalid_value(index, "this is not an RFC 3339 timestamp, such as 2006-01-02T15:04:05Z"))
    }

    /// Parses one of YAML's looser forms: a date alone, a date and a time in UTC with spaces between them, or a date
    /// and a time with a `T` between them and a zone after them.
    pub(super) fn from_yaml(text: &str) -> Option<Self> {
        let captures = YAML_TIMESTAMP.captures(text)?;
        let has_zone = text.ends_with('Z') || captures.name("offset_sign").is_some();
        let has_t_separator = text.contains(['T', 't']);
        if has_zone == has_t_separator { Self::from_captures(captures) } else { None }
    }

    /// Builds a time from the named groups of a match. A group that is missing counts as zero.
    fn from_captures(captures: Captures) -> Option<Self> {
        let group = |name| captures.name(name).map_or("0", |group| group.as_str());
        let number = |name| group(name).parse::<i8>().ok();
        let year = group("year").parse().ok()?;
        // The fraction is padded or cut to nine digits.
        let nanoseconds = format!("{:0<9.9}", group("fraction")).parse().ok()?;
        let local = DateTime::new(
            year,
            number("month")?,
            number("day")?,
            number("hour")?,
            number("minute")?,
            number("second")?,
            nanoseconds,
        )
        .ok()?;
        let offset = i16::from(number("offset_hours")?) * 60 + i16::from(number("offset_minutes")?);
        let offset_minutes = if group("offset_sign") == "-" { -offset } else { offset };
        Some(Self { local, offset_minutes })
    }

    /// Formats the offset as a sign, hours, `separator` and minutes.
    fn format_offset(&self, separator: &str) -> String {
        let sign = if self.offset_minutes < 0 { '-' } else { '+' };
        let minutes = self.offset_minutes.abs();
        format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
    }

    /// Returns the text for one of `formatdate`'s specifiers, each of which is one letter, possibly repeated.
    fn format_specifier(&self, specifier: &str) -> Option<String> {
        let local = self.local;
        let padded = |number: i8| format!("{number:0width$}", width = specifier.len());
        let strftime = |directive: &str| local.strftime(directive).to_string();
        let text = match specifier {
            "YYYY" => format!("{:04}", local.year()),
            "YY" => format!("{:02}", local.year() % 100),
            "MMMM" => strftime("%B"),
            "MMM" => strftime("%b"),
            "MM" | "M" => padded(local.month()),
            "DD" | "D" => padded(local.day()),
            "EEEE" => strftime("%A"),
            "EEE" => strftime("%a"),
            "hh" | "h" => padded(local.hour()),
            "HH" | "H" => padded((local.hour() + 11) % 12 + 1),
            "AA" => strftime("%p"),
            "aa" => strftime("%P"),
            "mm" | "m" => padded(local.minute()),
            "ss" | "s" => padded(local.second()),
            "ZZZ" if self.offset_minutes == 0 => "UTC".to_owned(),
            "Z" if self.offset_minutes == 0 => "Z".to_owned(),
            "ZZZZZ" | "Z" => self.format_offset(":"),
            "ZZZZ" | "ZZZ" => self.format_offset(""),
            _ => return None,
        };
        Some(text)
    }
}

impl fmt::Display for OffsetDateTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}{}", self.local, self.format_specifier("Z").unwrap_or_default())
    }
}

fn utc_timestamp(time: SystemTime) -> FunctionResult {
    let timestamp = Timestamp::try_from(time).map_err(|_| FunctionError::new("the system's clock is out of range"))?;
    string_value(OffsetDateTime { local: Offset::UTC.to_datetime(timestamp), offset_minutes: 0 }.to_string())
}

fn plantimestamp(args: &Args) -> FunctionResult {
    match args.phase.planned_at() {
        Some(time) => utc_timestamp(time),
        None => Ok(Value::Unknown(Type::String)),
    }
}

fn formatdate(args: &Args) -> FunctionResult {
    let time = OffsetDateTime::from_argument(args, 1)?;
    let mut rest = args.string(0);
    let mut output = String::new();
    let mut in_quotes = false;
    while let Some(character) = rest.chars().next() {
        let mut consumed = character.len_utf8();
        if rest.starts_with("''") {
            output.push('\'');
            consumed = 2;
        } else if character == '\'' {
            in_quotes = !in_quotes;
        } else if character.is_ascii_alphabetic() && !in_quotes {
            consumed = rest.len() - rest.trim_start_matches(character).len();
            let specifier = &rest[..consumed];
            let Some(text) = time.format_specifier(specifier) else {
                let problem = "these letters are not a date or time specifier; put plain text in single quotes";
                return Err(FunctionError::new(problem).quoting(specifier).at_argument(0));
            };
            output += &text;
        } else {
            output.push(character);
        }
        rest = &rest[consumed..];
    }
    if in_quotes {
        return Err(FunctionError::new("a single quote is not closed").at_argument(0));
    }
    string_value(output)
}

fn timeadd(args: &Args) -> FunctionResult {
    let time = OffsetDateTime::from_argument(args, 0)?;
    let Some(nanoseconds) = parse_duration(args.string(1)) else {
        let problem = "this is not a duration, such as 1h30m; its units are h, m, s, ms, us and ns";
        return Err(args.invalid_value(1, problem));
    };
    match time.local.checked_add(SignedDuration::from_nanos(nanoseconds)) {
        Ok(local) if local.year() >= 0 => string_value(OffsetDateTime { local, ..time }.to_string()),
        _ => Err(FunctionError::new("the result is outside the years 0 to 9999")),
    }
}

/// Parses a duration in Go's format, such as `-1h30.5m`, and returns it in nanoseconds.
fn parse_duration(text: &str) -> Option<i64> {
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total = 0_i64;
    loop {
        let number_length = rest.find(|character| !is_numeric(character))?;
        let (number, after_number) = rest.split_at(number_length);
        let unit_length = after_number.find(is_numeric).unwrap_or(after_number.len());
        let (unit, after_unit) = after_number.split_at(unit_length);
        total = total.checked_add(to_nanoseconds(number, unit)?)?;
        rest = after_unit;
        if rest.is_empty() {
            return Some(if text.starts_with('-') { -total } else { total });
        }
    }
}

/// Returns the nanoseconds in one part of a duration, whose `number` is made of digits and dots.
fn to_nanoseconds(number: &str, unit: &str) -> Option<i64> {
    let unit_nanoseconds: i64 = match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return None,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let has_no_digits = whole.is_empty() && fraction.is_empty();
    if has_no_digits || fraction.contains('.') {
        return None;
    }
    // The fraction is padded or cut to 18 digits.
    let scaled_fraction: i128 = format!("{fraction:0<18.18}").parse().ok()?;
    let fraction_nanoseconds = scaled_fraction * i128::from(unit_nanoseconds) / 10_i128.pow(18);
    let whole: i64 = if whole.is_empty() { 0 } else { whole.parse().ok()? };
    whole.checked_mul(unit_nanoseconds)?.checked_add(fraction_nanoseconds as i64)
}

fn timecmp(args: &Args) -> FunctionResult {
    let left = OffsetDateTime::from_argument(args, 0)?;
    let right = OffsetDateTime::from_argument(args, 1)?;
    let local_difference = left.local.duration_since(right.local);
    let offset_difference = SignedDuration::from_mins((left.offset_minutes - right.offset_minutes).into());
    Ok((local_difference.cmp(&offset_difference) as i64).into())
}
