//! Parses `~/.aws/config` and `~/.aws/credentials`, which AWS calls the shared files, as AWS's SDK for Go does.
//!
//! The syntax only looks like INI. An INI parser takes an indented line for more of the value before it, and would so
//! lose a profile's role without any error.

use std::collections::BTreeMap;
use std::io;

use bulkhead_model::{Diagnostic, codes};
use reqsign_core::{Context, FileRead};

/// The name of the only profile that reqsign sees in the context from [`SharedFile::sso_context`].
pub(super) const SSO_PROFILE: &str = "selected";

/// The settings of one section, with their keys in lower case. Empty and nested settings are left out.
pub(super) type Section = BTreeMap<String, String>;

/// One parsed file.
#[derive(Clone, Default)]
pub(super) struct SharedFile {
    path: Option<String>,
    /// The sections by their headers, such as `profile production`.
    pub(super) sections: BTreeMap<String, Section>,
}

impl SharedFile {
    /// Reads the file that `path_variable` names, or else the one at `default_path`.
    ///
    /// A missing file has no sections. A file that cannot be read is an error, because it may hold the wanted profile.
    pub(super) async fn read(context: &Context, path_variable: &str, default_path: &str) -> Result<Self, Diagnostic> {
        let path = context.env_var(path_variable).unwrap_or_else(|| default_path.into());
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

    /// Returns a copy of `context` in which this file holds only the SSO settings of `profile`, under the name
    /// [`SSO_PROFILE`], and the `sso-session` section that they name.
    ///
    /// reqsign must not read the real file, because it has an INI parser and its own rules for finding a profile.
    pub(super) fn sso_context(&self, profile: &Section, context: &Context) -> Context {
        let mut text = format_sso_settings(&format!("profile {SSO_PROFILE}"), profile);
        if let Some(session_name) = profile.get("sso_session") {
            let header = format!("sso-session {session_name}");
            if let Some(session) = self.sections.get(&header) {
                text += &format_sso_settings(&header, session);
            }
        }
        context.clone().with_file_read(FileOverride { path: self.path.clone(), text, fallback: context.clone() })
    }
}

/// Returns the text of a section that has only the SSO settings of `section`.
fn format_sso_settings(header: &str, section: &Section) -> String {
    let mut text = format!("[{header}]\n");
    for (key, value) in section {
        if key.starts_with("sso_") {
            text += &format!("{key} = {value}\n");
        }
    }
    text
}

/// Returns the sections in `text`, or the number of a line that starts a header and does not end it. Any other
/// malformed line is skipped.
fn parse(text: &str) -> Result<BTreeMap<String, Section>, usize> {
    let mut sections = BTreeMap::<String, Section>::new();
    let mut current_header = None;
    let mut is_in_nested_settings = false;
    for (index, untrimmed_line) in text.lines().enumerate() {
        let line = untrimmed_line.trim();
        if line.starts_with(['#', ';']) {
            continue;
        }
        if let Some(rest) = line.strip_prefix('[') {
            let (header, _comment) = rest.split_once(']').ok_or(index + 1)?;
            let header = header.split_whitespace().collect::<Vec<_>>().join(" ");
            sections.entry(header.clone()).or_default();
            current_header = Some(header);
            is_in_nested_settings = false;
            continue;
        }

        let Some(header) = &current_header else { continue };
        let Some((key, value)) = line.split_once(['=', ':']) else { continue };
        let is_indented = untrimmed_line.starts_with(char::is_whitespace);
        if is_in_nested_settings && is_indented {
            continue;
        }
        let value = without_quotes(without_comment(value));
        // A key with no value, such as `s3 =`, has its own settings indented beneath it.
        is_in_nested_settings = value.is_empty() && !is_indented;
        if !value.is_empty() {
            sections.entry(header.clone()).or_default().insert(key.trim().to_lowercase(), value.to_owned());
        }
    }
    Ok(sections)
}

/// Removes a comment from the end of `value`. Such a comment starts after white space.
fn without_comment(value: &str) -> &str {
    let comment_start = [" #", " ;", "\t#", "\t;"].iter().filter_map(|marker| value.find(marker)).min();
    value[..comment_start.unwrap_or(value.len())].trim()
}

/// Removes the quotes around `value`, unless it has the same kind of quote inside too.
fn without_quotes(value: &str) -> &str {
    for quote in ['"', '\''] {
        if let Some(rest) = value.strip_prefix(quote)
            && let Some(inside) = rest.strip_suffix(quote)
            && !inside.contains(quote)
        {
            return inside;
        }
    }
    value
}

/// A file reader that gives `text` for the file at `path`, and reads every other file through `fallback`.
#[derive(Debug)]
struct FileOverride {
    path: Option<String>,
    text: String,
    fallback: Context,
}

impl FileRead for FileOverride {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        if self.path.as_deref() == Some(path) {
            Ok(self.text.clone().into())
        } else {
            self.fallback.file_read(path).await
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
