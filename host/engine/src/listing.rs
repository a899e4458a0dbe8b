//! Lists in the details of a diagnostic, which are cut off so that they do not fill the screen.

/// The number of lines of a long list that a diagnostic shows.
const MAX_LINES: usize = 20;

/// Joins the first [`MAX_LINES`] of `lines`, and says how many more there are.
pub(crate) fn truncated_list(lines: impl ExactSizeIterator<Item = String>) -> String {
    let count = lines.len();
    let mut shown: Vec<String> = lines.take(MAX_LINES).collect();
    if count > MAX_LINES {
        shown.push(format!("and {} more", count - MAX_LINES));
    }
    shown.join("\n")
}
