//! Takes the steps of a write that the input lists, between commas.

use std::time::Duration;

use bulkhead_test_guests::*;

guest!(act);

fn act(cx: &Cx, input: &str) -> Result<String> {
    for step in input.split(", ") {
        let reach = |stage| cx.checkpoint(stage, &Subject { input: input.into() }, &Said { output: Some(step.into()) });
        match words(step) {
            ("intended", _) => reach(Stage::Intended),
            ("exists", _) => reach(Stage::Exists),
            ("complete", _) => reach(Stage::Complete),
            ("write", path) => cx.files().write(path, b"made", 0o644)?,
            ("lock", name) => drop(cx.lock(name)?),
            ("sleep", _) => cx.sleep(Duration::from_secs(3600)),
            ("spin", _) => loop {
                std::hint::spin_loop();
            },
            ("fail", _) => return Err(Error::new("it failed")),
            ("reject", _) => return Err(Error::new("it was rejected").rejected()),
            _ => panic!("{step}"),
        }
    }
    Ok("finished".into())
}
