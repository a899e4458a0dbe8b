//! Piles up headers on one request: `COUNT SIZE`.

use bulkhead_test_guests::*;

bare_guest!(act);

fn act(input: &str) -> Result<String> {
    let (count, size) = words(input);
    let (request, text) = (wit::http::Request::new("GET", ""), "x".repeat(size.parse()?));
    (0..count.parse::<u32>()?).for_each(|_| request.header(&text, &text));
    Ok("piled up".into())
}
