//! Functions on text in encodings other than UTF-8.

use encoding_rs::{Encoding, REPLACEMENT, UTF_16BE, UTF_16LE, X_USER_DEFINED};

use super::encodings::{base64_value, decode_base64_argument};
use super::{Args, Function, FunctionError, FunctionResult, Kind, string_value};

const UTF16_BYTE_ORDER_MARK: u16 = 0xfeff;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("textdecodebase64", &[Kind::String, Kind::String], Kind::String, textdecodebase64),
    Function::new("textencodebase64", &[Kind::String, Kind::String], Kind::String, textencodebase64),
];

fn textdecodebase64(args: &Args) -> FunctionResult {
    let charset = Charset::from_argument(args, 1)?;
    let bytes = decode_base64_argument(args)?;
    match charset.decode(&bytes) {
        Some(text) if !text.contains(char::REPLACEMENT_CHARACTER) => string_value(text),
        _ => Err(FunctionError::new("the bytes are not valid in that encoding").at_argument(0)),
    }
}

fn textencodebase64(args: &Args) -> FunctionResult {
    let charset = Charset::from_argument(args, 1)?;
    match charset.encode(args.string(0)) {
        Some(bytes) => base64_value(bytes),
        None => Err(FunctionError::new("the string has a character that the encoding lacks").at_argument(0)),
    }
}

/// An encoding, as its IANA name means it.
///
/// encoding_rs cannot be used for all of them, because it follows browsers. They take several of those names to mean
/// other encodings, and never write UTF-16.
enum Charset {
    /// An encoding in which each byte is the code point of the same number, up to `max_code_point`.
    SingleByte {
        max_code_point: u8,
    },
    Utf16 {
        is_little_endian: bool,
        has_byte_order_mark: bool,
    },
    Other(&'static Encoding),
}

impl Charset {
    fn from_argument(args: &Args, index: usize) -> FunctionResult<Self> {
        let name = args.string(index).trim().to_ascii_uppercase();
        Self::from_name(&name).ok_or_else(|| {
            let problem = "this encoding is not supported; use its preferred name, such as UTF-16LE or windows-1252";
            FunctionError::fatal(problem).quoting(args.get(index)).at_argument(index)
        })
    }

    fn from_name(uppercase_name: &str) -> Option<Self> {
        match uppercase_name {
            "US-ASCII" => Some(Self::SingleByte { max_code_point: 0x7f }),
            "ISO-8859-1" | "ISO_8859-1" | "LATIN1" | "L1" => Some(Self::SingleByte { max_code_point: 0xff }),
            "UTF-16" => Some(Self::Utf16 { is_little_endian: false, has_byte_order_mark: true }),
            "UTF-16BE" => Some(Self::Utf16 { is_little_endian: false, has_byte_order_mark: false }),
            "UTF-16LE" => Some(Self::Utf16 { is_little_endian: true, has_byte_order_mark: false }),
            _ => {
                let encoding = Encoding::for_label(uppercase_name.as_bytes())?;
                let is_preferred_name = encoding.name().eq_ignore_ascii_case(uppercase_name);
                let is_browser_only = encoding == REPLACEMENT || encoding == X_USER_DEFINED;
                if is_preferred_name && !is_browser_only { Some(Self::Other(encoding)) } else { None }
            }
        }
    }

    /// Returns the bytes for `text`, or `None` if it has a character that the encoding lacks.
    fn encode(&self, text: &str) -> Option<Vec<u8>> {
        match *self {
            Self::SingleByte { max_code_point } => {
                let to_byte = |character: char| match u8::try_from(character) {
                    Ok(byte) if byte <= max_code_point => Some(byte),
                    _ => None,
                };
                text.chars().map(to_byte).collect()
            }
            Self::Utf16 { is_little_endian, has_byte_order_mark } => {
                let to_bytes = if is_little_endian { u16::to_le_bytes } else { u16::to_be_bytes };
                let mut bytes = Vec::new();
                if has_byte_order_mark {
                    bytes.extend(to_bytes(UTF16_BYTE_ORDER_MARK));
                }
                bytes.extend(text.encode_utf16().flat_map(to_bytes));
                Some(bytes)
            }
            Self::Other(encoding) => {
                let (bytes, _, has_unmappable_characters) = encoding.encode(text);
                if has_unmappable_characters { None } else { Some(bytes.into_owned()) }
            }
        }
    }

    /// Returns the text for `bytes`, or `None` if they are not valid in the encoding.
    fn decode(&self, bytes: &[u8]) -> Option<String> {
        let (encoding, bytes) = match (self, bytes) {
            (Self::SingleByte { max_code_point }, _) => {
                if bytes.iter().any(|byte| byte > max_code_point) {
                    return None;
                }
                return Some(bytes.iter().copied().map(char::from).collect());
            }
            (Self::Utf16 { has_byte_order_mark: true, .. }, [0xff, 0xfe, rest @ ..]) => (UTF_16LE, rest),
            (Self::Utf16 { has_byte_order_mark: true, .. }, [0xfe, 0xff, rest @ ..]) => (UTF_16BE, rest),
            (Self::Utf16 { is_little_endian: true, .. }, _) => (UTF_16LE, bytes),
            (Self::Utf16 { .. }, _) => (UTF_16BE, bytes),
            (Self::Other(encoding), _) => (*encoding, bytes),
        };
        encoding.decode_without_bom_handling_and_without_replacement(bytes).map(String::from)
    }
}
