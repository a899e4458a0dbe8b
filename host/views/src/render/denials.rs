//! Renders the denials of a run together, as one block of policy to paste.

use std::collections::HashSet;

use bulkhead_model::{Diagnostic, printable};

use super::style::{BOLD, paint};
use super::text::{counted, one_line};

/// The number of different denials that are shown in full. With HTTP rules, each resource may have one of its own.
const MAX_SHOWN_DENIALS: usize = 10;

/// Returns whether the run has failed, and some lines of policy would lift one of its `diagnostics`.
pub fn need_block(diagnostics: &[Diagnostic]) -> bool {
    diagnostics.iter().any(|diagnostic| diagnostic.is_error() && !diagnostic.missing_grants.is_empty())
}

/// Returns the diagnostics to show above the block, which takes the place of the denials' own hints. Also returns the
/// number of denials that are left out.
pub fn without_hints(diagnostics: &[Diagnostic]) -> (Vec<Diagnostic>, usize) {
    let mut shown_summaries = HashSet::new();
    let mut shown = Vec::new();
    for diagnostic in diagnostics {
        let mut copy = diagnostic.clone();
        if !diagnostic.missing_grants.is_empty() {
            if shown_summaries.len() == MAX_SHOWN_DENIALS && !shown_summaries.contains(&diagnostic.summary) {
                continue;
            }
            shown_summaries.insert(&diagnostic.summary);
            copy.hint = None;
        }
        shown.push(copy);
    }
    let omitted_count = diagnostics.len() - shown.len();
    (shown, omitted_count)
}

/// Renders the `tables` that the policy in `file_name` would need. Every line of the result is valid TOML.
pub fn block(file_name: &str, tables: &str, omitted_count: usize) -> String {
    let mut heading = vec![
        format!("To allow what was denied, merge this into {}. Grant only what you expect.", one_line(file_name)),
        "Each key below replaces the same key there, and includes what that key has now.".to_owned(),
    ];
    if omitted_count > 0 {
        heading.push(format!("This also covers {} not shown above.", counted(omitted_count, "denial")));
    }
    let comments: String = heading.iter().map(|line| format!("{}\n", paint(BOLD, format_args!("# {line}")))).collect();
    comments + &printable(tables)
}
