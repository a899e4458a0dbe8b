//! The edits that turn one sequence into another, with long unchanged stretches left out.

use std::hash::Hash;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// After this long, the search settles for edits that are right but not the fewest.
const EFFORT: Duration = Duration::from_secs(1);

pub(super) enum Edit<'a, T> {
    Keep(&'a T),
    /// So many unchanged items.
    Skip(usize),
    Remove(&'a T),
    Add(&'a T),
    Update(&'a T, &'a T),
}

/// `context` unchanged items are kept on each side of a change. An item that takes the place of one
/// that it is `akin` to is an update of it.
pub(super) fn edits<'a, T: Hash + Ord>(
    before: &'a [T],
    after: &'a [T],
    context: usize,
    akin: impl Fn(&T, &T) -> bool,
) -> Vec<Edit<'a, T>> {
    let stretches = capture_diff_slices_deadline(Algorithm::Myers, before, after, Some(Instant::now() + EFFORT));
    let mut edits = Vec::new();
    for (position, stretch) in stretches.iter().enumerate() {
        let (old, new) = (&before[stretch.old_range()], &after[stretch.new_range()]);
        if stretch.tag() == DiffTag::Equal {
            let head = if position == 0 { 0 } else { context };
            let tail = if position + 1 == stretches.len() { 0 } else { context };
            match new.len().checked_sub(head + tail) {
                // A note in place of a single item would save nothing.
                None | Some(0 | 1) => edits.extend(new.iter().map(Edit::Keep)),
                Some(skipped) => {
                    edits.extend(new[..head].iter().map(Edit::Keep));
                    edits.push(Edit::Skip(skipped));
                    edits.extend(new[head + skipped..].iter().map(Edit::Keep));
                }
            }
        } else {
            let paired = old.iter().zip(new).take_while(|(old, new)| akin(old, new)).count();
            edits.extend(old.iter().zip(new).take(paired).map(|(old, new)| Edit::Update(old, new)));
            edits.extend(old[paired..].iter().map(Edit::Remove));
            edits.extend(new[paired..].iter().map(Edit::Add));
        }
    }
    edits
}
