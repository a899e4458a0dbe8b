//! Sleeps for as many nanoseconds as the input says, where neither fuel nor epochs can reach it.

use bulkhead_test_guests::*;

bare_guest!(act);

fn act(input: &str) -> Result<String> {
    wasip2::clocks::monotonic_clock::subscribe_duration(input.parse()?).block();
    Ok("awake".into())
}
