//! Unicode normalization, which Terraform applies to every string.

use bulkhead_model::Str;
use unicode_normalization::UnicodeNormalization;

/// Returns `text` in Unicode's composed form (NFC).
pub(crate) fn normalize(text: &str) -> Str {
    if text.is_ascii() { text.into() } else { text.nfc().collect::<String>().into() }
}
