//! Opens a hundred connections to a port on loopback, and keeps them all.

use bulkhead_test_guests::*;

guest!(act);

fn act(cx: &Cx, port: &str) -> Result<String> {
    let held: Result<Vec<_>> = (0..100).map(|_| cx.connect("127.0.0.1", port.parse()?, None)).collect();
    Ok(held?.len().to_string())
}
