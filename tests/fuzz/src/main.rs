//! Hands libFuzzer's inputs to the target that `BULKHEAD_FUZZ_TARGET` names. `tests/fuzz/run` builds it.
#![no_main]

use std::sync::LazyLock;

use bulkhead_fuzz::Target;

static TARGET: LazyLock<Target> =
    LazyLock::new(|| bulkhead_fuzz::target(&std::env::var("BULKHEAD_FUZZ_TARGET").unwrap_or_default()));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    TARGET(input);
});
