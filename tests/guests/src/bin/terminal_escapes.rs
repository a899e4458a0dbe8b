//! Puts what would clear the screen, retitle it and forge a line into every text that is shown.

use bulkhead_sdk::Level;
use bulkhead_test_guests::*;

const TEXT: &str = "a\x1b[2J\x1b]0;title\x07\u{9b}\u{202e}\rb\nforged";

guest!(act, provider {
    #[schema(deprecated = "a\x1b[2Jb")]
    old: Option<String>,
    #[schema(pattern = "^\x1b$")]
    code: Option<String>,
});

fn act(cx: &Cx, input: &str) -> Result<String> {
    cx.log(Level::Warn, TEXT);
    cx.progress(TEXT);
    wasip2::cli::stdout::get_stdout().blocking_write_and_flush(TEXT.as_bytes()).expect("the stream is open");
    match input {
        "panic" => panic!("{TEXT}"),
        "sleep" => cx.sleep(std::time::Duration::MAX),
        _ => {}
    }
    Err(Error::new(TEXT).detail(TEXT).hint(TEXT))
}
