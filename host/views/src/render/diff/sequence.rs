//! Finds the edits that turn one sequence into another, and leaves out long runs of unchanged items.

use std::hash::Hash;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// The time after which the search settles for edits that are correct, but not the fewest possible.
const SEARCH_TIME_LIMIT: Duration = Duration::from_secs(1);

/// One entry in the diff of two sequences.
pub(super) enum Edit<'a, T> {
    Keep(&'a T),
    /// This number of unchanged items, which are not shown.
    Skip(usize),
    Remove(&'a T),
    Add(&'a T),
    /// An old item, and the new item that it becomes.
    Update(&'a T, &'a T),
}

/// Returns the edits that turn `before` into `after`, with `context` unchanged items on each side of a change.
///
/// A new item that takes the place of an old item is an update of it if `is_update` says so, and otherwise an addition.
pub(super) fn edits<'a, T: Hash + Ord>(
    before: &'a [T],
    after: &'a [T],
    context: usize,
    is_update: impl Fn(&T, &T) -> bool,
) -> Vec<Edit<'a, T>> {
    let deadline = Instant::now() + SEARCH_TIME_LIMIT;
    let runs = capture_diff_slices_deadline(Algorithm::Myers, before, after, Some(deadline));
    let mut edits = Vec::new();
    for (position, run) in runs.iter().enumerate() {
        let old = &before[run.old_range()];
        let new = &after[run.new_range()];
        if run.tag() == DiffTag::Equal {
            let kept_at_start = if position == 0 { 0 } else { context };
            let kept_at_end = if position + 1 == runs.len() { 0 } else { context };
            push_unchanged(&mut edits, new, kept_at_start, kept_at_end);
        } else {
            let updated = old.iter().zip(new).take_while(|(old, new)| is_update(old, new)).count();
            edits.extend(old[..updated].iter().zip(new).map(|(old, new)| Edit::Update(old, new)));
            edits.extend(old[updated..].iter().map(Edit::Remove));
            edits.extend(new[updated..].iter().map(Edit::Add));
        }
    }
    edits
}

/// Adds a run of unchanged items to `edits`, and skips its middle.
fn push_unchanged<'a, T>(edits: &mut Vec<Edit<'a, T>>, items: &'a [T], kept_at_start: usize, kept_at_end: usize) {
    let skipped = items.len().saturating_sub(kept_at_start + kept_at_end);
    // A note in place of a single item would save nothing.
    if skipped <= 1 {
        edits.extend(items.iter().map(Edit::Keep));
        return;
    }
    edits.extend(items[..kept_at_start].iter().map(Edit::Keep));
    edits.push(Edit::Skip(skipped));
    edits.extend(items[kept_at_start + skipped..].iter().map(Edit::Keep));
}
