//! libpq's password file, `~/.pgpass`.

use std::path::Path;
use std::{fs, io};

use bulkhead_sys::permissions;

/// The password of the first line that matches `wanted`: the host, port, database and user.
pub(super) fn look_up(path: &Path, wanted: [&str; 4]) -> io::Result<Option<String>> {
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        metadata => metadata?,
    };
    if !metadata.is_file() || !permissions::is_private(&metadata) {
        return Err(io::Error::other("it must be a file that only its owner can access"));
    }
    Ok(find(&fs::read_to_string(path)?, wanted))
}

fn find(text: &str, wanted: [&str; 4]) -> Option<String> {
    let matches = |fields: &Vec<String>| fields.iter().zip(wanted).all(|(field, it)| field == "*" || field == it);
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines.map(fields).filter(matches).find_map(|fields| fields.into_iter().nth(wanted.len()))
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(c) = characters.next() {
        match c {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or(c)),
            _ => field.push(c),
        }
    }
    fields.push(field);
    fields
}

#[test]
fn the_first_whole_line_that_matches_wins() {
    let text = "#*:*:*:*:no\n*:*\nother:*:*:*:no\n\\:\\:1:*:db:*:a\\:b\\\\\n*:*:*:*:last";
    assert_eq!(find(text, ["::1", "5432", "db", "me"]).as_deref(), Some(r"a:b\"));
    assert_eq!(find(text, ["::1", "5432", "else", "me"]).as_deref(), Some("last"));
}
