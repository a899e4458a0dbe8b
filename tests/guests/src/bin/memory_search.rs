//! Uses its secrets in every way, then searches its whole memory for a text: `URL TEXT`.
//!
//! The text comes backwards and is compared backwards, so the search cannot find its own copy.

use std::collections::BTreeMap;
use std::hint::black_box;

use bulkhead_test_guests::*;

guest!(act, provider { key: Secret, headers: BTreeMap<String, Secret> });

fn act(cx: &Cx, input: &str) -> Result<String> {
    let (url, backwards) = words(input);
    let revealed = wit::operation::reveal("/key");
    let config = wit::operation::provider_config();
    let clients = [
        cx.headers.iter().fold(cx.http(url), |client, (name, secret)| client.secret_header(name, secret)),
        cx.http(url).bearer(&cx.key),
        cx.http(url).basic(Some("user"), &cx.key),
        cx.http(url).oauth(&format!("{url}/token"), "client", &cx.key, &[]),
        cx.http(url).sigv4("sqs", "west"),
    ];
    let responses: Result<Vec<_>> = clients.iter().map(|client| client.get(["use"]).send()).collect();

    let is_at = |start: usize| backwards.bytes().rev().enumerate().all(|(index, byte)| peek(start + index) == byte);
    let found = (1..=memory_size() - backwards.len()).any(is_at);
    black_box((&revealed, &config, &responses?));
    Ok(if found { "found" } else { "not found" }.into())
}

#[allow(unsafe_code, reason = "it reads memory that no Rust value owns")]
fn peek(address: usize) -> u8 {
    // SAFETY: in Wasm, every address below the memory's size can be read.
    unsafe { std::ptr::with_exposed_provenance::<u8>(address).read_volatile() }
}

fn memory_size() -> usize {
    #[cfg(target_arch = "wasm32")]
    return core::arch::wasm32::memory_size::<0>() << 16;
    #[cfg(not(target_arch = "wasm32"))]
    unreachable!("a guest runs only as Wasm")
}
