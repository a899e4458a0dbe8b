//! Panics, a few calls deep.

use bulkhead_test_guests::*;

bare_guest!(act);

fn act(input: &str) -> Result<String> {
    Ok(give_up(input))
}

#[inline(never)]
fn give_up(reason: &str) -> String {
    assert!(reason.is_empty(), "{reason}");
    reason.to_uppercase()
}
