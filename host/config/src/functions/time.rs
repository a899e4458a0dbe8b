//! Functions on timestamps, which are strings as in RFC 3339.

use std::fmt;
use std::sync::LazyLock;
use std::time::SystemTime;

use bulkhead_model::{Type, Value};
use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};

use super::Sort::{Num, Text};
use super::{Answer, Args, Fault, Function, function, string};

pub(super) const FUNCTIONS: &[Function] = &[
    function("formatdate", &[Text, Text], Text, formatdate),
    function("plantimestamp", &[], Text, |args| args.phase.planned_at().map_or(Ok(Value::Unknown(Type::String)), utc)),
    function("timeadd", &[Text, Text], Text, timeadd),
    function("timecmp", &[Text, Text], Num, timecmp),
    function("timestamp", &[], Text, |_| utc(SystemTime::now())).impure(),
];

/// What a clock shows, and how many minutes it is ahead of UTC.
pub(super) struct Moment {
    clock: DateTime,
    offset: i16,
}

impl Moment {
    fn of(args: &Args, index: usize) -> Answer<Self> {
        static STRICT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"^(\d{4})-(\d\d)-(\d\d)T(\d\d):(\d\d):(\d\d)(?:\.(\d+))?(?:Z|([+-])([01]\d|2[0-3]):([0-5]\d))$")
        });
        STRICT.captures(args.text(index)).and_then(Self::from_parts).ok_or_else(|| {
            Fault::new("this is not an RFC 3339 timestamp, such as 2006-01-02T15:04:05Z")
                .quoting(args.get(index))
                .of(index)
        })
    }

    /// YAML's looser form: a date, a date and time in UTC, or with `T` in a given zone.
    pub(super) fn from_yaml(text: &str) -> Option<Self> {
        static LOOSE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"^(\d{4})-(\d\d?)-(\d\d?)(?:(?:[Tt]| +)(\d\d?):(\d\d?):(\d\d?)(?:[.,](\d+))?(?:Z|([+-])(\d\d):(\d\d))?)?$",
            )
        });
        let parts = LOOSE.captures(text)?;
        let has_zone = text.ends_with('Z') || parts.get(8).is_some();
        Self::from_parts(parts).filter(|_| has_zone == text.contains(['T', 't']))
    }

    fn from_parts(parts: Captures) -> Option<Self> {
        let text = |index| parts.get(index).map_or("0", |part| part.as_str());
        let small = |index| text(index).parse::<i8>().ok();
        let nanoseconds = format!("{:0<9.9}", text(7)).parse().ok()?;
        let clock =
            DateTime::new(text(1).parse().ok()?, small(2)?, small(3)?, small(4)?, small(5)?, small(6)?, nanoseconds);
        let minutes = i16::from(small(9)?) * 60 + i16::from(small(10)?);
        Some(Self { clock: clock.ok()?, offset: if text(8) == "-" { -minutes } else { minutes } })
    }

    fn zone(&self, separator: &str) -> String {
        let (sign, minutes) = (if self.offset < 0 { '-' } else { '+' }, self.offset.abs());
        format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
    }

    /// What a run of one letter stands for in `formatdate`.
    fn field(&self, letters: &str) -> Option<String> {
        let clock = self.clock;
        let padded = |number: i8| format!("{number:0width$}", width = letters.len());
        let named = |directive: &str| clock.strftime(directive).to_string();
        Some(match letters {
            "YYYY" => format!("{:04}", clock.year()),
            "YY" => format!("{:02}", clock.year() % 100),
            "MMMM" => named("%B"),
            "MMM" => named("%b"),
            "MM" | "M" => padded(clock.month()),
            "DD" | "D" => padded(clock.day()),
            "EEEE" => named("%A"),
            "EEE" => named("%a"),
            "hh" | "h" => padded(clock.hour()),
            "HH" | "H" => padded((clock.hour() + 11) % 12 + 1),
            "AA" => named("%p"),
            "aa" => named("%P"),
            "mm" | "m" => padded(clock.minute()),
            "ss" | "s" => padded(clock.second()),
            "ZZZ" if self.offset == 0 => "UTC".to_owned(),
            "Z" if self.offset == 0 => "Z".to_owned(),
            "ZZZZZ" | "Z" => self.zone(":"),
            "ZZZZ" | "ZZZ" => self.zone(""),
            _ => return None,
        })
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}{}", self.clock, self.field("Z").unwrap_or_default())
    }
}

fn pattern(pattern: &str) -> Regex {
    Regex::new(&pattern.replace(r"\d", "[0-9]")).expect("the pattern is valid")
}

fn utc(time: SystemTime) -> Answer {
    let time = Timestamp::try_from(time).map_err(|_| Fault::new("the system's clock is out of range"))?;
    string(Moment { clock: Offset::UTC.to_datetime(time), offset: 0 }.to_string())
}

fn formatdate(args: &Args) -> Answer {
    let (moment, mut rest, mut text) = (Moment::of(args, 1)?, args.text(0), String::new());
    let mut quoted = false;
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        if rest.starts_with("''") {
            text.push('\'');
            length = 2;
        } else if first == '\'' {
            quoted = !quoted;
        } else if first.is_ascii_alphabetic() && !quoted {
            length = rest.len() - rest.trim_start_matches(first).len();
            let unknown = Fault::new("these letters stand for nothing; put plain text in single quotes");
            text += &moment.field(&rest[..length]).ok_or_else(|| unknown.quoting(&rest[..length]).of(0))?;
        } else {
            text.push(first);
        }
        rest = &rest[length..];
    }
    if quoted { Err(Fault::new("a single quote is not closed").of(0)) } else { string(text) }
}

fn timeadd(args: &Args) -> Answer {
    let moment = Moment::of(args, 0)?;
    let nanoseconds = duration(args.text(1)).ok_or_else(|| {
        Fault::new("this is not a duration, such as 1h30m; its units are h, m, s, ms, us and ns")
            .quoting(args.get(1))
            .of(1)
    })?;
    let clock =
        moment.clock.checked_add(SignedDuration::from_nanos(nanoseconds)).ok().filter(|clock| clock.year() >= 0);
    let clock = clock.ok_or_else(|| Fault::new("the result is outside the years 0 to 9999"))?;
    string(Moment { clock, ..moment }.to_string())
}

/// The nanoseconds in a duration as Go writes it.
fn duration(text: &str) -> Option<i64> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut total) = (text.strip_prefix(['+', '-']).unwrap_or(text), 0i64);
    if rest == "0" {
        return Some(0);
    }
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit: i64 = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.is_empty() && fraction.is_empty() || fraction.contains('.') {
            return None;
        }
        let part = format!("{fraction:0<18.18}").parse::<i128>().ok()? * i128::from(unit) / 10i128.pow(18);
        let whole = format!("0{whole}").parse::<i64>().ok()?.checked_mul(unit)?;
        (rest, total) = (after, total.checked_add(whole)?.checked_add(part as i64)?);
        if rest.is_empty() {
            return Some(if text.starts_with('-') { -total } else { total });
        }
    }
}

fn timecmp(args: &Args) -> Answer {
    let (a, b) = (Moment::of(args, 0)?, Moment::of(args, 1)?);
    let order = a.clock.duration_since(b.clock).cmp(&SignedDuration::from_mins((a.offset - b.offset).into()));
    Ok((order as i64).into())
}
