//! Asks to see a secret, and tries to print it: `POINTER WAY`.

use std::collections::BTreeMap;

use bulkhead_sdk::Level;
use bulkhead_sdk::serde_json::Value as Json;
use bulkhead_test_guests::*;

guest!(act, provider { token: Option<Secret>, headers: Option<BTreeMap<String, Secret>> });

fn act(cx: &Cx, input: &str) -> Result<String> {
    let (pointer, way) = words(input);
    if way == "sealed" {
        return Ok(wit::operation::provider_config().json);
    }
    let secret = wit::operation::reveal(pointer).map_err(failed)?;
    let line = format!("it is {}!", secret.trim());
    match way {
        "error" => return Err(Error::new(&line).detail(&line).hint(&line)),
        "json" => return Err(Error::new(format!("it is {}!", Json::from(secret.trim())))),
        "url" => return Err(Error::new(format!("it is {}!", http::segment(secret.trim())?))),
        "split" => return Err(Error::new(line.replacen('a', "a\r", 1))),
        "panic" => panic!("{line}"),
        "log" => cx.log(Level::Warn, &line),
        "progress" => {
            cx.progress(&line);
            cx.sleep(cx.time_left() * 2);
        }
        "print" => {
            let stdout = wasip2::cli::stdout::get_stdout();
            line.bytes().for_each(|byte| drop(stdout.blocking_write_and_flush(&[byte])));
        }
        _ => {}
    }
    Ok(secret)
}
