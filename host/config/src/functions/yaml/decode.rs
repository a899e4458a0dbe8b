//! Builds a value from a YAML parser's events, and reads scalars as Terraform does.

use std::collections::{HashMap, HashSet};

use bigdecimal::num_bigint::BigInt;
use bulkhead_model::encoding::without_byte_order_mark;
use bulkhead_model::{Fields, Number, NumberError, Str, Type, Value};
use granit_parser::{Event, Options, Parser, ScalarStyle, StrInput, Tag};

use crate::functions::encodings::decode_base64;
use crate::functions::time::OffsetDateTime;
use crate::functions::{FunctionError, FunctionResult, string_value};
use crate::limits::{MAX_VALUE_DEPTH, SizeMeter};

/// The ID that the parser gives a node without an anchor.
const NO_ANCHOR: usize = 0;
/// The name that [`tag_name`] gives a node without a tag.
const NO_TAG: &str = "";

pub(super) fn decode_document(text: &str) -> FunctionResult {
    // OpenTofu's parser is a port of libyaml, which departs from the standard in these ways.
    let mut options = Options::default();
    options.strict_indentation = false;
    options.block_scalar_eof_without_line_feed = true;
    options.block_scalar_indent_at_least_one = true;
    let mut decoder = Decoder {
        parser: Parser::new_from_str_with_options(without_byte_order_mark(text), options),
        anchors: HashMap::new(),
        meter: SizeMeter::default(),
        line: 1,
    };
    match decoder.read_document() {
        Err(error) if error.quote.is_none() => Err(error.quoting(format!("line {}", decoder.line))),
        result => result,
    }
}

struct Decoder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// The values of the anchors so far, by the parser's IDs for them.
    anchors: HashMap<usize, Value>,
    /// The size of the result so far, in which an alias counts as the whole value that it stands for.
    meter: SizeMeter,
    /// The line of the latest event.
    line: usize,
}

/// A key in a mapping.
enum MappingKey {
    Name(Str),
    /// The key `<<`, whose value is a mapping to merge into the current mapping.
    Merge,
}

impl<'a> Decoder<'a> {
    fn next_event(&mut self) -> FunctionResult<Event<'a>> {
        let invalid = || FunctionError::new("the string is not valid YAML");
        let (event, span) = self.parser.next_event().ok_or_else(invalid)?.map_err(|error| invalid().quoting(error))?;
        self.line = span.start.line();
        Ok(event)
    }

    fn read_document(&mut self) -> FunctionResult {
        let (Event::StreamStart { .. }, Event::DocumentStart { .. }) = (self.next_event()?, self.next_event()?) else {
            return Err(FunctionError::new("the string holds no YAML document"));
        };
        let first_event = self.next_event()?;
        let value = self.read_node(first_event, 0)?;
        match (self.next_event()?, self.next_event()?) {
            (Event::DocumentEnd { .. }, Event::StreamEnd { .. }) => Ok(value),
            _ => Err(FunctionError::new("the string holds more than one YAML document")),
        }
    }

    /// Reads the node that starts with `event`.
    fn read_node(&mut self, event: Event<'a>, depth: usize) -> FunctionResult {
        if depth > MAX_VALUE_DEPTH {
            let problem = format!("the YAML is nested deeper than the limit of {MAX_VALUE_DEPTH} levels");
            return Err(FunctionError::fatal(problem));
        }
        // Every node counts as one part of the result.
        self.meter.add(&Value::NULL)?;
        let (anchor, value) = match event {
            Event::Alias { anchor_id: anchor, .. } => return self.resolve_alias(anchor),
            Event::Scalar { value: text, style, anchor_id: anchor, tag, .. } => {
                (anchor, scalar_value(&text, style, tag_name(tag.as_deref())?)?)
            }
            Event::SequenceStart { anchor_id: anchor, tag, .. }
                if matches!(tag_name(tag.as_deref())?, NO_TAG | "seq") =>
            {
                (anchor, self.read_sequence(depth + 1)?)
            }
            Event::MappingStart { anchor_id: anchor, tag, .. }
                if matches!(tag_name(tag.as_deref())?, NO_TAG | "map") =>
            {
                (anchor, self.read_mapping(depth + 1)?)
            }
            _ => return Err(tag_mismatch()),
        };
        if anchor != NO_ANCHOR {
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn resolve_alias(&mut self, anchor: usize) -> FunctionResult {
        let value = self.anchors.get(&anchor).ok_or_else(|| FunctionError::new("an alias is inside its own anchor"))?;
        self.meter.add(value)?;
        Ok(value.clone())
    }

    fn read_sequence(&mut self, depth: usize) -> FunctionResult {
        let mut elements = Vec::new();
        loop {
            match self.next_event()? {
                Event::SequenceEnd { .. } => return Ok(Value::tuple(elements)),
                event => elements.push(self.read_node(event, depth)?),
            }
        }
    }

    fn read_mapping(&mut self, depth: usize) -> FunctionResult {
        let mut fields = Fields::new();
        // Only the keys that are written in this mapping itself must be unique. Keys that are merged in with `<<` may
        // be overridden.
        let mut written_keys = HashSet::new();
        loop {
            let key = match self.next_event()? {
                Event::MappingEnd { .. } => return Ok(Value::Object(fields.into())),
                event => mapping_key(event)?,
            };
            if let MappingKey::Name(name) = &key
                && !written_keys.insert(name.clone())
            {
                let problem = "two keys of one mapping are the same (without quotes, `n`, `no` and `on` are bools)";
                return Err(FunctionError::new(problem).quoting(format!("{name:?} on line {}", self.line)));
            }
            let first_event = self.next_event()?;
            let value = self.read_node(first_event, depth)?;
            match key {
                MappingKey::Name(name) => {
                    fields.insert(name, value);
                }
                // Unlike in the YAML standard, a merged key also overrides a key that was written before it.
                MappingKey::Merge => {
                    let merged = value.fields().ok_or_else(|| FunctionError::new("`<<` takes one mapping"))?;
                    fields.extend(merged.clone());
                }
            }
        }
    }
}

fn mapping_key(event: Event) -> FunctionResult<MappingKey> {
    let invalid = || FunctionError::new("a key must be a string, a number or a bool");
    let Event::Scalar { value: text, style, tag, .. } = event else { return Err(invalid()) };
    let tag = tag_name(tag.as_deref())?;
    if tag == "merge" || (tag == NO_TAG && text == "<<") {
        return Ok(MappingKey::Merge);
    }
    match scalar_value(&text, style, tag)?.convert(&Type::String)? {
        Value::String(name) => Ok(MappingKey::Name(name)),
        _ => Err(invalid()),
    }
}

/// Returns the name of a standard tag, such as `str` for `!!str`, or [`NO_TAG`]. Any other tag is an error.
fn tag_name(tag: Option<&Tag>) -> FunctionResult<&str> {
    match tag {
        None => Ok(NO_TAG),
        Some(tag) if tag.handle() == "tag:yaml.org,2002:" => Ok(tag.suffix()),
        Some(tag) => Err(FunctionError::new("only the standard tags can be used").quoting(tag)),
    }
}

fn tag_mismatch() -> FunctionError {
    FunctionError::new("a value does not match its YAML tag")
}

fn scalar_value(text: &str, style: ScalarStyle, tag: &str) -> FunctionResult {
    match tag {
        "str" => string_value(text),
        // Binary data is checked, but stays in Base64.
        "binary" if decode_base64(text).is_some() => string_value(text),
        NO_TAG | "bool" | "int" | "float" | "null" | "timestamp" => {
            if matches!(style, ScalarStyle::Plain { .. }) {
                plain_scalar_value(text, tag)
            } else {
                string_value(text)
            }
        }
        _ => Err(tag_mismatch()),
    }
}

/// Returns the value of a scalar without quotes, whose text decides its type before its tag does.
fn plain_scalar_value(text: &str, tag: &str) -> FunctionResult {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => return Ok(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => return Ok(false.into()),
        "" | "~" | "null" | "Null" | "NULL" => return Ok(Value::NULL),
        ".nan" | ".NaN" | ".NAN" => return Err(FunctionError::new("a number must not be NaN")),
        _ => {}
    }
    let unsigned_text = text.strip_prefix(['+', '-']).unwrap_or(text);
    if matches!(unsigned_text, ".inf" | ".Inf" | ".INF") {
        return Err(FunctionError::fatal("Bulkhead has no infinite numbers"));
    }
    if let Some(number) = parse_number(text)? {
        return Ok(number.into());
    }
    if matches!(tag, NO_TAG | "timestamp")
        && text.starts_with(|character: char| character.is_ascii_digit())
        && let Some(time) = OffsetDateTime::from_yaml(text)
    {
        return string_value(time.to_string());
    }
    match tag {
        NO_TAG => string_value(text),
        "null" => Ok(Value::NULL),
        "int" | "float" => parse_number(&text.replace('_', ""))?.map(Value::from).ok_or_else(tag_mismatch),
        _ => Err(tag_mismatch()),
    }
}

/// Parses a decimal, hexadecimal or octal number. Returns `None` for text that is not a number, and an error for a
/// number that is out of range.
fn parse_number(text: &str) -> FunctionResult<Option<Number>> {
    for (prefix, radix) in [("0x", 16), ("0o", 8)] {
        if let Some(digits) = text.strip_prefix(prefix)
            && !digits.is_empty()
            && digits.chars().all(|character| character.is_digit(radix))
        {
            let integer =
                u64::from_str_radix(digits, radix).map_err(|_| FunctionError::new("a number has more than 64 bits"))?;
            return Ok(Some(BigInt::from(integer).try_into()?));
        }
    }
    match text.parse() {
        Ok(number) => Ok(Some(number)),
        Err(NumberError::Syntax) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
