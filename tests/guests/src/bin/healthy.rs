//! Runs beside every case. Its checkpoint lets the harness hold it, with a lock and something in
//! its memory, for as long as the case takes.

use bulkhead_test_guests::*;

guest!(act);

fn act(cx: &Cx, input: &str) -> Result<String> {
    let _lock = cx.lock_shared("healthy")?;
    let greeting = format!("hello, {input}");
    if input == "neighbour" {
        cx.checkpoint(Stage::Exists, &Subject { input: input.into() }, &Said { output: None });
    }
    Ok(greeting)
}
