//! A create that was cut short may still be on its way through the cluster when the next run looks for it.

use std::time::Duration;

use bulkhead_sdk::prelude::*;

use crate::Kafka;

/// The private note on an object that is only intended.
const NOTE: &[u8] = b"intended";
const PAUSES: [Duration; 3] = [Duration::from_millis(200), Duration::from_millis(600), Duration::from_millis(1200)];

/// Has the checkpoint that `record` makes, and no later one, carry the note.
pub(crate) fn noting(cx: &Context<Kafka>, record: impl FnOnce()) {
    cx.set_private(NOTE.to_vec());
    record();
    cx.set_private(Vec::new());
}

/// What `look` finds. An object with the note gets a moment to show.
pub(crate) fn find<T>(cx: &Context<Kafka>, look: impl Fn() -> Result<Option<T>>) -> Result<Option<T>> {
    if cx.private() == NOTE {
        cx.set_private(Vec::new());
        for pause in PAUSES {
            if let Some(found) = look()? {
                return Ok(Some(found));
            }
            cx.sleep(pause);
        }
    }
    look()
}
