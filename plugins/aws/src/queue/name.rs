//! Generates queue names, in a form from which the Go provider can also recover the prefix.

use bulkhead_sdk::prelude::*;

use crate::Aws;

pub(super) const FIFO_SUFFIX: &str = ".fifo";
pub(super) const DEFAULT_PREFIX: &str = "terraform-";
const UNIQUE_DIGITS: usize = 26;
/// The longest prefix that leaves room for the rest of a FIFO queue's name.
pub(super) const LONGEST_FIFO_PREFIX: usize = 80 - UNIQUE_DIGITS - FIFO_SUFFIX.len();

pub(super) fn generate(cx: &Context<Aws>, prefix: &str, is_fifo: bool) -> String {
    let unique: String = cx.random(UNIQUE_DIGITS / 2).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{prefix}{unique}{}", if is_fifo { FIFO_SUFFIX } else { "" })
}

/// Returns the prefix of a generated name, and an empty string for any other name.
pub(super) fn prefix_of(name: &str) -> &str {
    let stem = name.strip_suffix(FIFO_SUFFIX).unwrap_or(name);
    let Some(prefix_length) = stem.len().checked_sub(UNIQUE_DIGITS) else { return "" };
    match stem.split_at_checked(prefix_length) {
        Some((prefix, unique)) if unique.bytes().all(|byte| byte.is_ascii_hexdigit()) => prefix,
        _ => "",
    }
}
