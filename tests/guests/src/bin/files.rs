//! Does one thing to one path: `VERB PATH`.

use bulkhead_test_guests::*;
use wit::files;

bare_guest!(act);

fn act(input: &str) -> Result<String> {
    let done = |()| "done".to_owned();
    match words(input) {
        ("read", path) => files::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
        ("inspect", path) => files::inspect(path).map(|found| format!("{} bytes", found.size)),
        ("write", path) => files::write(path, b"written", 0o644).map(done),
        ("write-setuid", path) => files::write(path, b"written", 0o6700).map(done),
        ("create", path) => files::create_directories(path, 0o755).map(done),
        ("remove", path) => files::remove(path).map(done),
        _ => panic!("{input}"),
    }
    .map_err(failed)
}
