//! The function `fileset`, which lists the regular files that match a pattern.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use bulkhead_model::{Type, Value};
use regex::Regex;

use super::file_access::{MAX_PATH_BYTES, clean_path};
use super::{Args, FileAccess, Function, FunctionError, FunctionResult, Kind, string_value};
use crate::limits::MAX_ELEMENTS;

/// The most patterns that expanding `{a,b}` may produce.
const MAX_ALTERNATIVES: usize = 1024;

pub(super) const FUNCTIONS: &[Function] =
    &[Function::new("fileset", &[Kind::String, Kind::String], Kind::Set, fileset)];

fn fileset(args: &Args) -> FunctionResult {
    let dir = args.string(0);
    let pattern = args.string(1);
    if dir.len() + pattern.len() > MAX_PATH_BYTES {
        return Err(FunctionError::new("the path is too long"));
    }
    let invalid_pattern = || args.invalid_value(1, "the pattern has a bracket or brace that is not valid");
    let base = clean_path(dir.as_ref());
    let mut search = FileSearch { files: args.files, dir_as_written: dir, matches: BTreeSet::new(), entries_listed: 0 };

    let mut pending_patterns = vec![pattern.to_owned()];
    let mut alternative_count = 0;
    while let Some(pattern) = pending_patterns.pop() {
        match expand_first_braces(&pattern) {
            BraceExpansion::Unclosed => return Err(invalid_pattern()),
            BraceExpansion::Alternatives(alternatives) => {
                alternative_count += alternatives.len();
                if alternative_count > MAX_ALTERNATIVES {
                    let problem = format!("the pattern exceeds the limit of {MAX_ALTERNATIVES} alternatives");
                    return Err(FunctionError::fatal(problem));
                }
                pending_patterns.extend(alternatives);
            }
            BraceExpansion::NoBraces => {
                let segments = parse_segments(&pattern).ok_or_else(invalid_pattern)?;
                search.add_matches(&base, &segments)?;
            }
        }
    }
    let names = search.matches.iter().map(|path| string_value(relative_path(path, &base).to_string_lossy()));
    Ok(Value::set(Type::String, names.collect::<FunctionResult<Vec<_>>>()?))
}

/// The state of one call, which may search for several patterns.
struct FileSearch<'a> {
    files: &'a FileAccess,
    /// The directory as the call gives it, which errors quote.
    dir_as_written: &'a str,
    matches: BTreeSet<PathBuf>,
    entries_listed: usize,
}

impl FileSearch<'_> {
    /// Adds the files under `base` that match a pattern's `segments`.
    fn add_matches(&mut self, base: &Path, segments: &[Segment]) -> FunctionResult<()> {
        // Each entry is a path that matches so far, with the segments that are still to be matched below it.
        let mut pending = vec![(base.to_owned(), segments)];
        while let Some((path, segments)) = pending.pop() {
            let resolved = self.files.resolve(&path, self.dir_as_written)?;
            if self.files.is_hidden(&resolved) {
                continue;
            }
            let Some((segment, rest)) = segments.split_first() else {
                if resolved.is_file() {
                    self.matches.insert(path);
                }
                continue;
            };
            match segment {
                Segment::Literal(name) => pending.push((clean_path(&path.join(name)), rest)),
                Segment::Wildcard(regex) => {
                    for name in self.list_directory(&resolved)? {
                        if regex.is_match(&name.to_string_lossy()) {
                            pending.push((clean_path(&path.join(name)), rest));
                        }
                    }
                }
                // At the end of a pattern, `**` matches files too.
                Segment::AnyDirectories if rest.is_empty() || resolved.is_dir() => {
                    for name in self.list_directory(&resolved)? {
                        pending.push((clean_path(&path.join(name)), segments));
                    }
                    pending.push((path, rest));
                }
                Segment::AnyDirectories => {}
            }
        }
        Ok(())
    }

    /// Returns the names in `dir`. As in Terraform, a directory that cannot be listed counts as empty.
    fn list_directory(&mut self, dir: &Path) -> FunctionResult<Vec<PathBuf>> {
        let Ok(entries) = fs::read_dir(dir) else { return Ok(Vec::new()) };
        let entries = entries.map_while(Result::ok).take(MAX_ELEMENTS + 1);
        let names: Vec<PathBuf> = entries.map(|entry| entry.file_name().into()).collect();
        self.entries_listed += names.len();
        if self.entries_listed > MAX_ELEMENTS {
            return Err(FunctionError::fatal(format!("the search exceeds the limit of {MAX_ELEMENTS} files")));
        }
        Ok(names)
    }
}

/// Returns `path` relative to `base`, going by their text alone.
fn relative_path(path: &Path, base: &Path) -> PathBuf {
    let shared_count = path.components().zip(base.components()).take_while(|(left, right)| left == right).count();
    let mut relative = PathBuf::new();
    for component in base.components().skip(shared_count) {
        if component != Component::CurDir {
            relative.push(Component::ParentDir);
        }
    }
    relative.extend(path.components().skip(shared_count));
    relative
}

enum BraceExpansion {
    NoBraces,
    /// One pattern for each alternative in the first pair of braces.
    Alternatives(Vec<String>),
    Unclosed,
}

/// Expands the first `{a,b}` in a pattern. Any later or nested braces stay in the results.
fn expand_first_braces(pattern: &str) -> BraceExpansion {
    // These are the offsets of the opening brace, and of the commas and the closing brace that belong to it.
    let mut delimiters = Vec::new();
    let mut depth = 0;
    let mut bytes = pattern.bytes().enumerate();
    while let Some((offset, byte)) = bytes.next() {
        match byte {
            b'\\' => {
                bytes.next();
            }
            b'{' => {
                if depth == 0 {
                    delimiters.push(offset);
                }
                depth += 1;
            }
            b',' if depth == 1 => delimiters.push(offset),
            b'}' if depth > 1 => depth -= 1,
            b'}' if depth == 1 => {
                delimiters.push(offset);
                let prefix = &pattern[..delimiters[0]];
                let suffix = &pattern[offset + 1..];
                let choices = delimiters.windows(2).map(|pair| &pattern[pair[0] + 1..pair[1]]);
                return BraceExpansion::Alternatives(choices.map(|choice| [prefix, choice, suffix].concat()).collect());
            }
            _ => {}
        }
    }
    if depth == 0 { BraceExpansion::NoBraces } else { BraceExpansion::Unclosed }
}

/// The part of a pattern between two slashes.
enum Segment {
    Literal(String),
    Wildcard(Regex),
    /// The segment `**`, which matches any number of directories.
    AnyDirectories,
}

/// Parses a pattern that has no braces. Returns `None` if it is not valid.
fn parse_segments(pattern: &str) -> Option<Vec<Segment>> {
    let pattern = clean_path(pattern.trim_start_matches('/').as_ref());
    pattern.to_string_lossy().split('/').map(parse_segment).collect()
}

fn parse_segment(text: &str) -> Option<Segment> {
    if text == "**" {
        Some(Segment::AnyDirectories)
    } else if text.contains(['*', '?', '[', '\\']) {
        Some(Segment::Wildcard(wildcard_to_regex(text)?))
    } else {
        Some(Segment::Literal(text.to_owned()))
    }
}

fn wildcard_to_regex(wildcard: &str) -> Option<Regex> {
    let escape = |character: char| regex::escape(character.encode_utf8(&mut [0; 4]));
    let mut regex = String::new();
    let mut characters = wildcard.chars().peekable();
    let mut in_class = false;
    while let Some(character) = characters.next() {
        match character {
            '\\' => regex += &escape(characters.next()?),
            '*' if !in_class => regex += ".*",
            '?' if !in_class => regex.push('.'),
            '[' if !in_class => {
                in_class = true;
                let is_negated = characters.next_if(|next| matches!(next, '!' | '^')).is_some();
                regex += if is_negated { "[^" } else { "[" };
            }
            ']' if in_class => {
                in_class = false;
                regex.push(']');
            }
            '-' if in_class => regex.push('-'),
            _ => regex += &escape(character),
        }
    }
    Regex::new(&format!("(?s)^{regex}$")).ok()
}
