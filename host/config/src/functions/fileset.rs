//! `fileset`: the regular files that match a pattern.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use bulkhead_model::{Type, Value};
use regex::Regex;

use super::Sort::{Set, Text};
use super::files::clean;
use super::{Answer, Args, Fault, Files, Function, function, string};
use crate::limits::{self, Exceeded};

/// The most patterns that `{a,b}` may spell out.
const ALTERNATIVES: usize = 1024;

pub(super) const FUNCTIONS: &[Function] = &[function("fileset", &[Text, Text], Set, fileset)];

/// What a pattern has between two slashes.
enum Segment {
    Name(String),
    Matching(Regex),
    /// `**`: any number of directories.
    Descent,
}

fn fileset(args: &Args) -> Answer {
    if args.text(0).len() + args.text(1).len() > 4096 {
        return Err(Fault::new("the path is too long"));
    }
    let invalid = || Fault::new("the pattern has a bracket or brace that is not valid").quoting(args.get(1)).of(1);
    let base = clean(args.text(0).as_ref());
    let mut search = Search { files: args.files, written: args.text(0), found: BTreeSet::new(), steps: 0 };
    let (mut patterns, mut spelled) = (vec![args.text(1).to_owned()], 0);
    while let Some(pattern) = patterns.pop() {
        if let Some(alternatives) = alternatives(&pattern).ok_or_else(invalid)? {
            spelled += alternatives.len();
            if spelled > ALTERNATIVES {
                return Err(Exceeded(format!("the pattern passes the limit of {ALTERNATIVES} alternatives")).into());
            }
            patterns.extend(alternatives);
            continue;
        }
        let pattern = clean(pattern.trim_start_matches('/').as_ref());
        let segments: Option<Vec<Segment>> = pattern.to_string_lossy().split('/').map(segment).collect();
        search.run(&base, &segments.ok_or_else(invalid)?)?;
    }
    let names = search.found.iter().map(|path| string(relative(path, &base).to_string_lossy()));
    Ok(Value::set(Type::String, names.collect::<Answer<Vec<_>>>()?))
}

struct Search<'a> {
    files: &'a Files,
    /// The directory as it was given, for errors.
    written: &'a str,
    found: BTreeSet<PathBuf>,
    steps: usize,
}

impl Search<'_> {
    fn run(&mut self, base: &Path, segments: &[Segment]) -> Answer<()> {
        let mut pending = vec![(base.to_owned(), segments)];
        while let Some((path, segments)) = pending.pop() {
            let real = self.files.locate(&path, self.written)?;
            match segments {
                [] if real.is_file() => drop(self.found.insert(path)),
                [] => {}
                [Segment::Name(name), rest @ ..] => pending.push((clean(&path.join(name)), rest)),
                [Segment::Matching(regex), rest @ ..] => {
                    let names = self.list(&real)?.into_iter().filter(|name| regex.is_match(&name.to_string_lossy()));
                    pending.extend(names.map(|name| (clean(&path.join(name)), rest)));
                }
                // At the end of a pattern it matches files too.
                [Segment::Descent, rest @ ..] if rest.is_empty() || real.is_dir() => {
                    pending.extend(self.list(&real)?.into_iter().map(|name| (clean(&path.join(name)), segments)));
                    pending.push((path, rest));
                }
                [Segment::Descent, ..] => {}
            }
        }
        Ok(())
    }

    /// As in Terraform, what cannot be listed is empty.
    fn list(&mut self, dir: &Path) -> Answer<Vec<PathBuf>> {
        let entries = fs::read_dir(dir).into_iter().flatten().map_while(Result::ok);
        let names: Vec<PathBuf> = entries.take(limits::ELEMENTS + 1).map(|entry| entry.file_name().into()).collect();
        self.steps += names.len();
        if self.steps > limits::ELEMENTS {
            return Err(Exceeded(format!("the search passes the limit of {} files", limits::ELEMENTS)).into());
        }
        Ok(names)
    }
}

/// The way from `base` to `path`, going by their text.
fn relative(path: &Path, base: &Path) -> PathBuf {
    let shared = path.components().zip(base.components()).take_while(|(a, b)| a == b).count();
    let up = base.components().skip(shared).filter(|step| *step != Component::CurDir).map(|_| Component::ParentDir);
    up.chain(path.components().skip(shared)).collect()
}

/// The patterns that the first `{a,b}` stands for, if there is one. The outer `None` is an unclosed brace.
fn alternatives(pattern: &str) -> Option<Option<Vec<String>>> {
    let (mut cuts, mut depth, mut bytes) = (Vec::new(), 0, pattern.bytes().enumerate());
    while let Some((at, byte)) = bytes.next() {
        match (byte, depth) {
            (b'\\', _) => drop(bytes.next()),
            (b'}', 1) => {
                cuts.push(at);
                let spell =
                    |cut: &[usize]| [&pattern[..cuts[0]], &pattern[cut[0] + 1..cut[1]], &pattern[at + 1..]].concat();
                return Some(Some(cuts.windows(2).map(spell).collect()));
            }
            (b'}', 2..) => depth -= 1,
            (b'{', 1..) => depth += 1,
            (b'{', 0) | (b',', 1) => {
                cuts.push(at);
                depth = 1;
            }
            _ => {}
        }
    }
    (depth == 0).then_some(None)
}

fn segment(text: &str) -> Option<Segment> {
    if text == "**" {
        return Some(Segment::Descent);
    }
    if !text.contains(['*', '?', '[', '\\']) {
        return Some(Segment::Name(text.to_owned()));
    }
    let literal = |c: char| regex::escape(c.encode_utf8(&mut [0; 4]));
    let (mut regex, mut chars, mut in_class) = (String::new(), text.chars().peekable(), false);
    while let Some(c) = chars.next() {
        regex += &match (c, in_class) {
            ('\\', _) => literal(chars.next()?),
            ('*', false) => ".*".to_owned(),
            ('?', false) => ".".to_owned(),
            ('[', false) if chars.next_if(|c| "!^".contains(*c)).is_some() => "[^".to_owned(),
            ('[', false) | (']' | '-', true) => c.to_string(),
            _ => literal(c),
        };
        in_class = if in_class { c != ']' } else { c == '[' };
    }
    Regex::new(&format!("(?s)^{regex}$")).ok().map(Segment::Matching)
}
