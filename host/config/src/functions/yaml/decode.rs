//! From a YAML parser's events to a value, with scalars read as Terraform reads them.

use std::collections::{HashMap, HashSet};

use bulkhead_model::encoding::without_byte_order_mark;
use bulkhead_model::{Fields, Number, NumberError, Type, Value};
use saphyr_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use crate::functions::encodings::decode_base64;
use crate::functions::time::Moment;
use crate::functions::{Answer, Fault, string};
use crate::limits::{self, Exceeded, Meter};

pub(super) fn document(text: &str) -> Answer {
    let parser = Parser::new_from_str(without_byte_order_mark(text));
    let last_line = text.rsplit('\n').next().filter(|line| !line.trim().is_empty());
    let open_end = last_line.map(|line| (text.lines().count(), line.chars().count()));
    let mut reader = Reader { parser, anchors: HashMap::new(), meter: Meter::default(), line: 1, open_end };
    reader.document().map_err(|fault| match fault.quote {
        None => fault.quoting(format!("line {}", reader.line)),
        Some(_) => fault,
    })
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Value>,
    /// Counts an alias as all that it stands for.
    meter: Meter,
    line: usize,
    /// The line and column where the text ends, if it does so without a line break.
    open_end: Option<(usize, usize)>,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Answer<Event<'a>> {
        let Some(next) = self.parser.next_event() else { return Ok(Event::StreamEnd) };
        let (mut event, span) = next.map_err(|error| Fault::new("the string is not valid YAML").quoting(error))?;
        self.line = span.start.line();
        // The parser makes up the line break that a block at the very end lacks.
        if let Event::Scalar(text, ScalarStyle::Literal | ScalarStyle::Folded, ..) = &mut event
            && self.open_end == Some((span.end.line(), span.end.col()))
            && text.ends_with('\n')
        {
            text.to_mut().pop();
        }
        Ok(event)
    }

    fn document(&mut self) -> Answer {
        let (Event::StreamStart, Event::DocumentStart(_)) = (self.next()?, self.next()?) else {
            return Err(Fault::new("the string holds no YAML document"));
        };
        let first = self.next()?;
        let value = self.node(first, 0)?;
        match (self.next()?, self.next()?) {
            (Event::DocumentEnd, Event::StreamEnd) => Ok(value),
            _ => Err(Fault::new("the string holds more than one YAML document")),
        }
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Answer {
        if depth > limits::VALUE_DEPTH {
            return Err(Exceeded(format!(
                "the YAML is nested deeper than the limit of {} levels",
                limits::VALUE_DEPTH
            ))
            .into());
        }
        self.meter.add(&Value::NULL)?;
        let (anchor, value) = match event {
            Event::Alias(anchor) => {
                let value = self.anchors.get(&anchor).ok_or_else(|| Fault::new("an alias is inside its own anchor"))?;
                self.meter.add(value)?;
                return Ok(value.clone());
            }
            Event::Scalar(text, style, anchor, tag) => (anchor, scalar(&text, style, kind(tag.as_deref())?)?),
            Event::SequenceStart(anchor, tag) if matches!(kind(tag.as_deref())?, "" | "seq") => {
                (anchor, self.sequence(depth + 1)?)
            }
            Event::MappingStart(anchor, tag) if matches!(kind(tag.as_deref())?, "" | "map") => {
                (anchor, self.mapping(depth + 1)?)
            }
            _ => return Err(misfit()),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn sequence(&mut self, depth: usize) -> Answer {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(Value::tuple(items)),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Answer {
        let mut fields = Fields::new();
        // The keys that are written in this mapping itself. Those that `<<` brings are there to be overridden.
        let mut written = HashSet::new();
        loop {
            let key = match self.next()? {
                Event::MappingEnd => return Ok(Value::Object(fields.into())),
                Event::Scalar(text, style, _, tag) => match kind(tag.as_deref())? {
                    "" if text == "<<" => None,
                    "merge" => None,
                    kind => Some(scalar(&text, style, kind)?.convert(&Type::String)?),
                },
                _ => Some(Value::NULL),
            };
            let key = match key {
                Some(Value::String(key)) if !written.insert(key.clone()) => {
                    let fault = Fault::new("two keys of one mapping are the same (quote `n`, `no`, `on` and the like)");
                    return Err(fault.quoting(format!("{key:?} on line {}", self.line)));
                }
                Some(Value::String(key)) => Some(key),
                Some(_) => return Err(Fault::new("a key must be a string, a number or a bool")),
                None => None,
            };
            let first = self.next()?;
            let value = self.node(first, depth)?;
            if let Some(key) = key {
                fields.insert(key, value);
                continue;
            }
            // Unlike in the standard, whatever comes later wins.
            fields.extend(value.fields().ok_or_else(|| Fault::new("`<<` takes one mapping"))?.clone());
        }
    }
}

/// The name of a standard tag, or nothing.
fn kind(tag: Option<&Tag>) -> Answer<&str> {
    match tag {
        None => Ok(""),
        Some(tag) if tag.is_yaml_core_schema() => Ok(&tag.suffix),
        Some(tag) => Err(Fault::new("only the standard tags can be used").quoting(tag)),
    }
}

fn misfit() -> Fault {
    Fault::new("a value does not fit its tag")
}

fn scalar(text: &str, style: ScalarStyle, kind: &str) -> Answer {
    match (kind, text) {
        ("str", _) => return string(text),
        ("binary", _) => return decode_base64(text).ok_or_else(misfit).and_then(|_| string(text)),
        ("" | "bool" | "int" | "float" | "null" | "timestamp", _) => {}
        _ => return Err(misfit()),
    }
    let is_numeric = text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c));
    let moment = || (is_numeric && matches!(kind, "" | "timestamp")).then(|| Moment::from_yaml(text)).flatten();
    match text {
        _ if style != ScalarStyle::Plain => string(text),
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Ok(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Ok(false.into()),
        "" | "~" | "null" | "Null" | "NULL" => Ok(Value::NULL),
        ".nan" | ".NaN" | ".NAN" => Err(Fault::new("a number must not be NaN")),
        _ if matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF") => {
            Err(Fault { fatal: true, ..Fault::new("Bulkhead has no infinite numbers") })
        }
        _ => match (number(text)?, moment(), kind) {
            (Some(number), ..) => Ok(number.into()),
            (_, Some(moment), _) => string(moment.to_string()),
            (.., "") => string(text),
            (.., "null") => Ok(Value::NULL),
            (.., "int" | "float") => number(&text.replace('_', ""))?.map(Value::from).ok_or_else(misfit),
            _ => Err(misfit()),
        },
    }
}

fn number(text: &str) -> Answer<Option<Number>> {
    for (prefix, radix) in [("0x", 16), ("0o", 8)] {
        let is_digits = |digits: &&str| !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix));
        if let Some(digits) = text.strip_prefix(prefix).filter(is_digits) {
            let whole = u64::from_str_radix(digits, radix).map_err(|_| Fault::new("a number has more than 64 bits"))?;
            return Ok(Some(bigdecimal::num_bigint::BigInt::from(whole).try_into()?));
        }
    }
    match text.parse() {
        Err(NumberError::Syntax) => Ok(None),
        parsed => Ok(Some(parsed?)),
    }
}
