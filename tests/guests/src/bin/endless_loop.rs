//! Computes for ever, and never calls the host once it has said so.

use bulkhead_test_guests::*;

bare_guest!(act);

fn act(input: &str) -> Result<String> {
    if input == "rest" {
        return Ok("rested".into());
    }
    wit::operation::progress("spinning");
    loop {
        std::hint::spin_loop();
    }
}
