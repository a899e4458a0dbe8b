//! What pipelines rely on: saved plans, JSON, and the flags that they pass as a matter of course.

mod events;
mod flags;
mod opentofu;
mod refusals;
mod saved;

use serde_json::Value as Json;

pub(crate) use self::opentofu::differences;

const SAVE: &str = "plan -out=saved";
const APPLY_SAVED: &str = "apply saved";

#[track_caller]
fn json(text: &str) -> Json {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error} in {text}"))
}

#[track_caller]
fn lines(text: &str) -> Vec<Json> {
    text.lines().map(json).collect()
}
