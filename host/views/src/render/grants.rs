//! Renders what a provider may do, for `bulkhead policy show`.

use bulkhead_provider::policy::GrantDescription;

use super::style::{BOLD, DIM, paint};
use super::text::one_line;

/// The widest that the middle column is padded to. A longer grant pushes its origin to the right.
const MAX_COLUMN_WIDTH: usize = 60;

/// Renders a heading, and a line for each of the `grants`: its key, what it grants, and where it comes from.
pub fn section(heading: &str, grants: &[GrantDescription]) -> String {
    let mut text = format!("{}\n", paint(BOLD, one_line(heading)));
    if grants.is_empty() {
        text += "  It is granted nothing.\n";
    }

    let items: Vec<String> = grants.iter().map(|grant| one_line(&grant.item)).collect();
    let key_width = grants.iter().map(|grant| grant.key.len()).max().unwrap_or(0);
    let item_width = items.iter().map(|item| item.chars().count()).max().unwrap_or(0).min(MAX_COLUMN_WIDTH);
    for (grant, item) in grants.iter().zip(items) {
        let origin = paint(DIM, one_line(grant.location.as_deref().unwrap_or("bundled default")));
        text += &format!("  {:key_width$}  {item:item_width$}  {origin}\n", one_line(&grant.key));
    }
    text
}
