//! Uses the cache: `get KEY`, `set KEY BYTES MILLISECONDS`, or `fetch NAME` for a listing that all
//! callers share. The journal can hold whoever does the fetching.

use std::time::Duration;

use bulkhead_test_guests::*;

guest!(act);

fn act(cx: &Cx, input: &str) -> Result<String> {
    match input.split(' ').collect::<Vec<_>>()[..] {
        ["get", key] => Ok(wit::cache::get(key).map_or("nothing".into(), |bytes| format!("{} bytes", bytes.len()))),
        ["set", key, bytes, lifetime] => {
            wit::cache::set(key, &vec![7; bytes.parse()?], lifetime.parse::<u64>()?.saturating_mul(1_000_000));
            Ok("set".into())
        }
        ["fetch", name] => cx.cached("listing", Duration::from_secs(3600), || {
            cx.checkpoint(Stage::Exists, &Subject { input: input.into() }, &Said { output: None });
            Ok(format!("fetched by {name}"))
        }),
        _ => panic!("{input}"),
    }
}
