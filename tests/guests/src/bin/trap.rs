//! Prints its last words and traps or exits, as languages without the SDK do.

use bulkhead_test_guests::*;
use wasip2::cli::{exit, stderr};

bare_guest!(act);

fn act(input: &str) -> Result<String> {
    stderr::get_stderr().blocking_write_and_flush(b"Traceback: out of luck\n").expect("the stream is open");
    if input == "exit" {
        exit::exit(Err(()));
    }
    std::process::abort()
}
