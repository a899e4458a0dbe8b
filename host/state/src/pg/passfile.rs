//! Reads libpq's password file, `~/.pgpass`, whose lines are `host:port:database:user:password`.

use std::path::Path;
use std::{fs, io};

use bulkhead_sys::permissions;

/// Returns the password of the first line that matches `wanted`: the host, the port, the database and the user.
pub(super) fn look_up(path: &Path, wanted: [&str; 4]) -> io::Result<Option<String>> {
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        result => result?,
    };
    if !metadata.is_file() || !permissions::is_private(&metadata) {
        return Err(io::Error::other("it must be a file that only its owner can access"));
    }
    Ok(find_password(&fs::read_to_string(path)?, wanted))
}

fn find_password(text: &str, wanted: [&str; 4]) -> Option<String> {
    for line in text.lines() {
        if line.starts_with('#') {
            continue;
        }
        let fields = split_fields(line);
        let Some(password) = fields.get(wanted.len()) else { continue };
        if fields.iter().zip(wanted).all(|(pattern, value)| pattern == "*" || pattern == value) {
            return Some(password.clone());
        }
    }
    None
}

/// Splits a line at its colons. A backslash escapes the character after it.
fn split_fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

#[test]
fn the_first_whole_line_that_matches_wins() {
    let text = "#*:*:*:*:no\n*:*\nother:*:*:*:no\n\\:\\:1:*:db:*:a\\:b\\\\\n*:*:*:*:last";
    assert_eq!(find_password(text, ["::1", "5432", "db", "me"]).as_deref(), Some(r"a:b\"));
    assert_eq!(find_password(text, ["::1", "5432", "else", "me"]).as_deref(), Some("last"));
}
