//! Changes a state's bytes, and so its ETag in S3, without changing its meaning.
//!
//! The *padding* is 64 random spaces and tabs after the last line. Every JSON reader ignores it.

use bytes::Bytes;

const PADDING_LENGTH: usize = u64::BITS as usize;
/// The last bytes of a state file that is not damaged.
const STATE_ENDING: &[u8] = b"}\n";

/// Returns `stored` with new padding in place of any that it has, or `None` if it does not end as a state does.
pub(super) fn with_new_padding(stored: &[u8]) -> Option<Bytes> {
    let state = strip(stored);
    if !state.ends_with(STATE_ENDING) {
        return None;
    }
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    let random_bits = high ^ low;
    let padding = (0..PADDING_LENGTH).map(|bit| if (random_bits >> bit) & 1 == 0 { b' ' } else { b'\t' });
    Some(state.iter().copied().chain(padding).collect())
}

/// Returns the state as it was first written. The journal has the digest of those bytes.
pub(super) fn strip(stored: &[u8]) -> &[u8] {
    let (state, tail) = stored.split_at(stored.len().saturating_sub(PADDING_LENGTH));
    let is_padded = state.ends_with(STATE_ENDING) && tail.iter().all(|byte| matches!(byte, b' ' | b'\t'));
    if is_padded { state } else { stored }
}

#[test]
fn padding_changes_the_bytes_and_can_be_stripped_again() {
    let state = crate::State::default().to_json();
    let first = with_new_padding(&state).expect("a padded state");
    let second = with_new_padding(&first).expect("a padded state");
    assert!(first != state && second != first && second.len() == first.len());
    assert_eq!([strip(&state), strip(&first), strip(&second)], [&state[..]; 3]);
    assert_eq!(with_new_padding(&state[..state.len() / 2]), None);
}
