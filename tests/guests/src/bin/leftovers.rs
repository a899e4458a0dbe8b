//! Keeps its input in a static, and answers with all that the static holds.

use std::sync::Mutex;

use bulkhead_test_guests::*;

static SEEN: Mutex<String> = Mutex::new(String::new());

guest!(act);

fn act(_: &Cx, input: &str) -> Result<String> {
    let mut seen = SEEN.lock()?;
    seen.push_str(input);
    Ok(seen.clone())
}
