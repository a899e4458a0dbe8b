//! Takes the locks that the input lists, between commas. At `pause`, the journal can hold it.

use bulkhead_test_guests::*;

guest!(act);

fn act(cx: &Cx, input: &str) -> Result<String> {
    let mut held = Vec::new();
    for step in input.split(", ") {
        match words(step) {
            ("exclusive", name) => held.push(cx.lock(name)?),
            ("shared", name) => held.push(cx.lock_shared(name)?),
            ("release", _) => held.clear(),
            ("pause", _) => cx.checkpoint(Stage::Exists, &Subject { input: input.into() }, &Said { output: None }),
            _ => panic!("{step}"),
        }
    }
    Ok("held".into())
}
