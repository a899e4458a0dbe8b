//! The syntax of `~/.aws/config` and `~/.aws/credentials`, as AWS's SDK for Go reads it.
//!
//! It only looks like INI. An INI parser takes an indented line for more of the value before it, and would so lose a
//! profile's role without a word.

use std::collections::BTreeMap;
use std::io;

use bulkhead_model::{Diagnostic, codes};
use reqsign_core::{Context, FileRead};

pub(super) const SSO_PROFILE: &str = "selected";

/// The settings of one section, with their keys in lower case. Empty and nested ones are left out.
pub(super) type Settings = BTreeMap<String, String>;

/// The sections of one file, by their headers.
#[derive(Clone, Default)]
pub(super) struct SharedFile {
    path: Option<String>,
    pub(super) sections: BTreeMap<String, Settings>,
}

impl SharedFile {
    /// A file that is not there has no sections. One that cannot be read may have the wanted one, so that is an error.
    pub(super) async fn read(context: &Context, variable: &str, usual_path: &str) -> Result<Self, Diagnostic> {
        let path = context.env_var(variable).unwrap_or_else(|| usual_path.into());
        let Some(path) = context.expand_home_dir(&path) else { return Ok(Self::default()) };
        let unreadable =
            |cause: String| Diagnostic::error(format!("cannot read {path:?}: {cause}")).code(codes::DENIED);
        let bytes = match tokio::fs::read(&path).await {
            Ok(bytes) => bytes,
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Vec::new(),
            Err(error) => return Err(unreadable(error.to_string())),
        };
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let sections = parse(&text).map_err(|line| unreadable(format!("line {line} is malformed")))?;
        Ok(Self { path: Some(path), sections })
    }

    /// A `context` in which reqsign, which has an INI parser and its own rules for finding a profile, reads this file
    /// as the SSO settings of `profile` under the name [`SSO_PROFILE`], with the session that those name.
    pub(super) fn with_only_sso_of(&self, profile: &Settings, context: &Context) -> Context {
        let session =
            profile.get("sso_session").and_then(|name| self.sections.get_key_value(&format!("sso-session {name}")));
        let (header, mut text) = (format!("profile {SSO_PROFILE}"), String::new());
        for (header, settings) in [(&header, profile)].into_iter().chain(session) {
            text += &format!("[{header}]\n");
            let sso_settings = settings.iter().filter(|(key, _)| key.starts_with("sso_"));
            text.extend(sso_settings.map(|(key, value)| format!("{key} = {value}\n")));
        }
        context.clone().with_file_read(Tidied { path: self.path.clone(), text, others: context.clone() })
    }
}

/// Fails with the number of a line that starts a header and does not end it. Any other stray line is passed over.
fn parse(text: &str) -> Result<BTreeMap<String, Settings>, usize> {
    let (mut sections, mut header, mut is_nested) = (BTreeMap::<String, Settings>::new(), None, false);
    for (index, whole_line) in text.lines().enumerate() {
        let line = whole_line.trim();
        if line.starts_with(['#', ';']) {
            continue;
        }
        if let Some(rest) = line.strip_prefix('[') {
            let (words, _comment) = rest.split_once(']').ok_or(index + 1)?;
            let words = words.split_whitespace().collect::<Vec<_>>().join(" ");
            sections.entry(words.clone()).or_default();
            (header, is_nested) = (Some(words), false);
            continue;
        }
        let (Some(header), Some((key, value))) = (&header, line.split_once(['=', ':'])) else { continue };
        if is_nested && whole_line.starts_with(char::is_whitespace) {
            continue;
        }
        let value = without_quotes(without_comment(value));
        // A key with no value, such as `s3 =`, has its own settings indented beneath it.
        is_nested = value.is_empty() && !whole_line.starts_with(char::is_whitespace);
        if !value.is_empty() {
            sections.entry(header.clone()).or_default().insert(key.trim().to_lowercase(), value.to_owned());
        }
    }
    Ok(sections)
}

/// A comment can follow a value, after white space.
fn without_comment(value: &str) -> &str {
    let start = [" #", " ;", "\t#", "\t;"].iter().filter_map(|mark| value.find(mark)).min();
    value[..start.unwrap_or(value.len())].trim()
}

fn without_quotes(value: &str) -> &str {
    let inside = |quote: char| value.strip_prefix(quote)?.strip_suffix(quote).filter(|inside| !inside.contains(quote));
    inside('"').or_else(|| inside('\'')).unwrap_or(value)
}

#[derive(Debug)]
struct Tidied {
    path: Option<String>,
    text: String,
    others: Context,
}

impl FileRead for Tidied {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        if self.path.as_deref() == Some(path) {
            Ok(self.text.clone().into())
        } else {
            self.others.file_read(path).await
        }
    }
}

#[test]
fn a_file_as_people_write_it_means_what_the_tidy_one_does() {
    let tidy = parse("[profile p]\nregion = r\nrole_arn = arn:aws:iam::1:role/a\ncredential_process = \"a b\" \"c\"\n");
    let untidy = "stray\n [ profile  p ] # production\r\n  Region: 'r' ; why\n  # a note\n\trole_arn=\"arn:aws:iam::1:role/a\"\n\
        no sign\ns3 =\n  region = nested\n\ncredential_process = \"a b\" \"c\"";
    assert_eq!(parse(untidy), tidy);
    assert_eq!(tidy.unwrap()["profile p"]["credential_process"], "\"a b\" \"c\"");
    assert_eq!(parse("[a]\n[b\nrole_arn = x"), Err(2));
}
