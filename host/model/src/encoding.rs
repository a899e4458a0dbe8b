//! Recognises how editors on Windows save text. Bulkhead reads only UTF-8, and names any other encoding in its error.

/// The byte order mark that some editors put at the start of a UTF-8 file.
pub const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Returns the name of the encoding of `bytes` if that is UTF-16 or UTF-32, with or without a byte order mark.
pub fn wide_encoding(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Some("UTF-32"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Some("UTF-16"),
        // In UTF-16, every second byte of ASCII text is zero.
        [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..] => Some("UTF-16"),
        _ => None,
    }
}

/// Returns `text` without the byte order mark at its start, if it has one.
pub fn without_byte_order_mark(text: &str) -> &str {
    text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text)
}
