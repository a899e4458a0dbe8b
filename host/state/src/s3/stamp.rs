//! Changes a state's bytes, and so its version in S3, without changing what it says.
//!
//! A stamp is 64 random spaces and tabs after the last line. Every JSON reader passes over it.

use bytes::Bytes;

const LENGTH: usize = u64::BITS as usize;
const END: &[u8] = b"}\n";

/// `stored` with a new stamp, unless it does not end as a state does.
pub(super) fn renewed(stored: &[u8]) -> Option<Bytes> {
    let (state, (high, low)) = (without(stored), uuid::Uuid::new_v4().as_u64_pair());
    let stamp = (0..LENGTH).map(|bit| if (high ^ low) >> bit & 1 == 0 { b' ' } else { b'\t' });
    state.ends_with(END).then(|| state.iter().copied().chain(stamp).collect())
}

/// The state as it was first written, which is how the journal knows it.
pub(super) fn without(stored: &[u8]) -> &[u8] {
    let (state, stamp) = stored.split_at(stored.len().saturating_sub(LENGTH));
    if state.ends_with(END) && stamp.iter().all(|byte| matches!(byte, b' ' | b'\t')) { state } else { stored }
}

#[test]
fn a_stamp_changes_the_bytes_and_comes_off_again() {
    let state = crate::State::default().to_json_with(Vec::new());
    let first = renewed(&state).expect("a stamp");
    let second = renewed(&first).expect("a stamp");
    assert!(first != state && second != first && second.len() == first.len());
    assert_eq!([without(&state), without(&first), without(&second)], [&state[..]; 3]);
    assert_eq!(renewed(&state[..state.len() / 2]), None);
}
