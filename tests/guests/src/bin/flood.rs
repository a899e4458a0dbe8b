//! Makes the host keep or produce a great deal: `KIND COUNT`.

use bulkhead_test_guests::*;
use wasip2::cli::stdout;
use wasip2::random::{insecure, random};
use wit::{cache, files, http, lock, operation};

guest!(act);

fn act(cx: &Cx, input: &str) -> Result<String> {
    let (kind, count) = words(input);
    let count: usize = count.parse()?;
    let (line, stdout) = ("x".repeat(1000), stdout::get_stdout());
    match kind {
        "random" => drop(random::get_random_bytes(count as u64)),
        "insecure-random" => drop(insecure::get_insecure_random_bytes(count as u64)),
        "lock-name" => drop(lock::acquire(&"x".repeat(count), lock::Mode::Shared)),
        "cache-key" => cache::set(&"x".repeat(count), &[], 1),
        "cache-lookup" => drop(cache::get(&"x".repeat(count))),
        "cache-entry" => cache::set("key", &vec![0; count], 1),
        "path" => drop(files::read(&"x".repeat(count))),
        _ => (0..count).try_for_each(|index| once(cx, kind, index, &line, &stdout))?,
    }
    Ok("done".into())
}

fn once(cx: &Cx, kind: &str, index: usize, line: &str, stdout: &stdout::OutputStream) -> Result<()> {
    match kind {
        "requests" => std::mem::forget(http::Request::new("GET", "")),
        "pollables" => std::mem::forget(wasip2::clocks::monotonic_clock::subscribe_duration(0)),
        "locks" => std::mem::forget(cx.lock(&index.to_string())?),
        "released-locks" => drop(cx.lock(&index.to_string())?),
        "log" => operation::log(operation::Level::Trace, line),
        "empty-log" => operation::log(operation::Level::Trace, ""),
        "progress" => operation::progress(line),
        "stdout" => stdout.blocking_write_and_flush(line.as_bytes()).expect("the stream is open"),
        "zeroes" => stdout.blocking_write_zeroes_and_flush(1000).expect("the stream is open"),
        "denials" => drop(files::read(&index.to_string())),
        "checkpoints" => cx.checkpoint(Stage::Exists, &Subject { input: line.into() }, &Said { output: None }),
        _ => panic!("there is no flood of {kind}"),
    }
    Ok(())
}
