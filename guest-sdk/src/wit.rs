//! The component's imports, which are the functions of the host that `wit/` declares.
//!
//! In a native build, `testing::imports` replaces this module, and has the same names.

pub(crate) use crate::__private::bindings::bulkhead::provider::{cache, files, http, lock, operation, tcp, tls, types};

/// Clocks and random bytes, which come from WASI.
pub(crate) mod wasi {
    use std::time::Duration;

    use wasip2::clocks::{monotonic_clock, wall_clock};

    pub(crate) fn since_epoch() -> Duration {
        let now = wall_clock::now();
        Duration::new(now.seconds, now.nanoseconds)
    }

    pub(crate) fn monotonic() -> Duration {
        Duration::from_nanos(monotonic_clock::now())
    }

    pub(crate) fn sleep(time: Duration) {
        monotonic_clock::subscribe_duration(crate::host::nanoseconds(time)).block();
    }

    pub(crate) fn random(count: usize) -> Vec<u8> {
        wasip2::random::random::get_random_bytes(count as u64)
    }
}
