//! Functions on text in other encodings than UTF-8.

use encoding_rs::{Encoding, REPLACEMENT, X_USER_DEFINED};

use super::Sort::Text;
use super::encodings::{base64, base64_bytes};
use super::{Answer, Args, Fault, Function, function, string};

pub(super) const FUNCTIONS: &[Function] = &[
    function("textdecodebase64", &[Text, Text], Text, |args| {
        let text = Charset::of(args)?.decode(&base64_bytes(args)?).filter(|text| !text.contains('\u{fffd}'));
        string(text.ok_or_else(|| Fault::new("the bytes are not valid in that encoding").of(0))?)
    }),
    function("textencodebase64", &[Text, Text], Text, |args| {
        let bytes = Charset::of(args)?.encode(args.text(0));
        base64(bytes.ok_or_else(|| Fault::new("the string has a character that the encoding lacks").of(0))?)
    }),
];

/// An encoding by its IANA name. encoding_rs follows browsers, which take several of those names for
/// other encodings, and never write UTF-16.
enum Charset {
    /// The code points up to this one, a byte each.
    Prefix(u8),
    Utf16 {
        little_endian: bool,
        marked: bool,
    },
    Other(&'static Encoding),
}

impl Charset {
    fn of(args: &Args) -> Answer<Self> {
        let name = args.text(1).trim().to_ascii_uppercase();
        Ok(match name.as_str() {
            "US-ASCII" => Self::Prefix(0x7f),
            "ISO-8859-1" | "ISO_8859-1" | "LATIN1" | "L1" => Self::Prefix(0xff),
            "UTF-16" | "UTF-16BE" | "UTF-16LE" => {
                Self::Utf16 { little_endian: name == "UTF-16LE", marked: name == "UTF-16" }
            }
            _ => {
                let is_meant = |it: &&'static Encoding| {
                    it.name().eq_ignore_ascii_case(&name) && ![REPLACEMENT, X_USER_DEFINED].contains(it)
                };
                let unknown =
                    Fault::new("Bulkhead has no such encoding; give its main name, such as UTF-16LE or windows-1252");
                let unknown = || Fault { fatal: true, ..unknown.quoting(args.get(1)).of(1) };
                Self::Other(Encoding::for_label(name.as_bytes()).filter(is_meant).ok_or_else(unknown)?)
            }
        })
    }

    fn encode(&self, text: &str) -> Option<Vec<u8>> {
        match *self {
            Self::Prefix(last) => text.chars().map(|c| u8::try_from(c).ok().filter(|byte| *byte <= last)).collect(),
            Self::Utf16 { little_endian, marked } => {
                let units = marked.then_some(0xfeff).into_iter().chain(text.encode_utf16());
                Some(units.flat_map(if little_endian { u16::to_le_bytes } else { u16::to_be_bytes }).collect())
            }
            Self::Other(encoding) => {
                let (bytes, _, lossy) = encoding.encode(text);
                (!lossy).then(|| bytes.into_owned())
            }
        }
    }

    fn decode(&self, bytes: &[u8]) -> Option<String> {
        let (encoding, bytes) = match (self, bytes) {
            (Self::Prefix(last), _) => {
                return bytes.iter().map(|byte| (byte <= last).then_some(char::from(*byte))).collect();
            }
            (Self::Utf16 { marked: true, .. }, [0xff, 0xfe, rest @ ..]) => (encoding_rs::UTF_16LE, rest),
            (Self::Utf16 { marked: true, .. }, [0xfe, 0xff, rest @ ..]) => (encoding_rs::UTF_16BE, rest),
            (Self::Utf16 { little_endian: true, .. }, _) => (encoding_rs::UTF_16LE, bytes),
            (Self::Utf16 { .. }, _) => (encoding_rs::UTF_16BE, bytes),
            (Self::Other(encoding), _) => (*encoding, bytes),
        };
        encoding.decode_without_bom_handling_and_without_replacement(bytes).map(String::from)
    }
}
