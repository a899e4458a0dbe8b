use bulkhead_sdk::testing::{Host, json};

use super::*;

fn host() -> Host<Settings> {
    Host::new(json!({ "folder": "notes" }))
}

#[test]
fn a_note_is_written_changed_and_deleted() -> Result<()> {
    let host = host();
    let note = host.create::<Note>(json!({ "name": "todo", "text": "milk" }))?;
    assert_eq!(host.file("notes/todo.txt").as_deref(), Some("milk"));

    let note = host.apply(&note, json!({ "name": "todo", "text": "bread" }))?;
    assert_eq!(note["size"], 5);

    host.delete(&note)?;
    assert_eq!(host.read(&note)?, None);
    Ok(())
}

#[test]
fn another_persons_note_is_not_overwritten() {
    let host = host();
    host.put_file("notes/todo.txt", "theirs");
    let created = host.create::<Note>(json!({ "name": "todo", "text": "mine" }));
    assert!(created.unwrap_err().summary().contains("already"));
    assert_eq!(host.file("notes/todo.txt").as_deref(), Some("theirs"));
}
