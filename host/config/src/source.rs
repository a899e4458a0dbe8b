//! Reads configuration and variable files, and checks their size and encoding.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bulkhead_model::encoding::{BYTE_ORDER_MARK, wide_encoding};
use bulkhead_model::file_names::is_variable_file;
use bulkhead_model::{Diagnostic, Source, Span, codes};

use crate::confinement::{Confinement, Refusal};
use crate::limits::{self, MIB};
use crate::syntax;

const ENCODING_HINT: &str = "save the file as UTF-8";

const TO_SECRETS: &str = "to a file with secrets";

/// The rules that a policy sets for the configuration and variable files of a project.
#[derive(Debug, Clone)]
pub struct FileRules {
    /// The files that the project may read, if it is not trusted with all of them.
    pub confinement: Option<Arc<Confinement>>,
    /// The most bytes in one file.
    pub limit: usize,
}

impl Default for FileRules {
    fn default() -> Self {
        Self { confinement: None, limit: limits::MAX_FILE_BYTES }
    }
}

impl FileRules {
    /// Checks a file that belongs to the project in `dir`, such as its state. If the project is confined, a symbolic
    /// link must not lead out of it, or to another file that holds secrets. A path that is plainly elsewhere is
    /// allowed, since only the operator can name such a file.
    pub fn check(&self, dir: &Path, path: &Path) -> Result<(), Diagnostic> {
        let Ok(relative_path) = path.strip_prefix(dir) else { return Ok(()) };
        let Some(resolved) = self.resolve_link(relative_path)? else { return Ok(()) };
        match &self.confinement {
            Some(confinement) if !confinement.is_in_project(&resolved) => {
                Err(link_denial(relative_path, "out of the project"))
            }
            Some(confinement) if confinement.check_readable(&resolved).is_err() => {
                Err(link_denial(relative_path, TO_SECRETS))
            }
            _ => Ok(()),
        }
    }

    /// Checks a configuration file or a variable file. Several projects of a repository may share a configuration file
    /// through a link. They may not share a variable file in that way, since a change could link to any project's.
    fn check_input(&self, dir: &Path, path: &Path) -> Result<(), Diagnostic> {
        let relative_path = path.strip_prefix(dir).unwrap_or(path);
        let (Some(confinement), Some(resolved)) = (&self.confinement, self.resolve_link(relative_path)?) else {
            return Ok(());
        };
        if confinement.check_readable(&resolved).is_ok() {
            return Ok(());
        }
        let denial = link_denial(relative_path, TO_SECRETS);
        if is_variable_file(&resolved.to_string_lossy()) {
            return Err(denial.hint("to share a variable file between projects, give its own path to `-var-file`"));
        }
        Err(denial)
    }

    /// Checks the directory of a module, which the configuration itself names. `dir` is relative to the project.
    pub(crate) fn check_module_dir(&self, dir: &str) -> Result<(), Diagnostic> {
        let Some(confinement) = &self.confinement else { return Ok(()) };
        let problem = if confinement.is_in_root(&confinement.absolute(dir.as_ref())) {
            let resolved = self.resolve_link(dir.as_ref())?.unwrap_or_else(|| confinement.absolute(dir.as_ref()));
            if !confinement.is_hidden(&resolved) {
                return Ok(());
            }
            "a directory with secrets".to_owned()
        } else {
            format!("outside the {}", confinement.root_name())
        };
        Err(Diagnostic::error(format!("{dir} is {problem}, which the policy does not allow")).code(codes::DENIED))
    }

    /// Returns where `path` really leads, if the project is confined and a symbolic link in its root is on the way.
    /// Fails if that is outside the root.
    fn resolve_link(&self, path: &Path) -> Result<Option<PathBuf>, Diagnostic> {
        let Some(confinement) = &self.confinement else { return Ok(None) };
        let as_written = confinement.absolute(path);
        if !confinement.is_in_root(&as_written) {
            return Ok(None);
        }
        match confinement.resolve(path) {
            Ok(resolved) if resolved == as_written => Ok(None),
            Ok(resolved) => Ok(Some(resolved)),
            Err(Refusal::TooManySymlinks) => Err(link_denial(path, "through too many links")),
            Err(_) => Err(link_denial(path, &format!("out of the {}", confinement.root_name()))),
        }
    }

    /// Reads the regular file at `path`. A relative path starts at `dir`.
    pub(crate) fn read(&self, dir: &Path, path: &Path) -> Result<Arc<Source>, Diagnostic> {
        // Reading a pipe that merely lies in the directory would hang, because nobody is going to write to it.
        let is_special_file = dir.join(path).metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir());
        if is_special_file {
            return Err(Diagnostic::error(format!("cannot read {}: it is not a regular file", path.display())));
        }
        self.read_file_or_pipe(dir, path)
    }

    /// Reads a file that the command line names, which may be a pipe, as in `-var-file=<(…)`. A relative path starts
    /// at `dir`.
    pub(crate) fn read_file_or_pipe(&self, dir: &Path, path: &Path) -> Result<Arc<Source>, Diagnostic> {
        let name = path.display().to_string();
        let full_path = dir.join(path);
        self.check_input(dir, &full_path)?;
        match read_up_to(&full_path, self.limit) {
            Ok(bytes) => decode(bytes, name, self.limit),
            Err(error) => Err(Diagnostic::error(format!("cannot read {name}: {error}"))),
        }
    }
}

/// Returns the error for a `path` that a symbolic link takes to this `destination`.
fn link_denial(path: &Path, destination: &str) -> Diagnostic {
    Diagnostic::error(format!("{} leads {destination}, which the policy does not allow", path.display()))
        .hint("replace the symbolic link with what it leads to")
        .code(codes::DENIED)
}

/// Reads at most one byte more than `limit`, so that the caller can tell whether the file exceeds it.
pub(crate) fn read_up_to(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Checks a file's size and encoding, and returns its text without a byte order mark.
pub(crate) fn decode(mut bytes: Vec<u8>, name: String, limit: usize) -> Result<Arc<Source>, Diagnostic> {
    if bytes.len() > limit {
        let size = if limit.is_multiple_of(MIB) { format!("{} MiB", limit / MIB) } else { format!("{limit} bytes") };
        let error = Diagnostic::error(format!("{name} is larger than the limit of {size} for one file"));
        return Err(error.hint("split it into several files, or raise `limits.config_file` in the policy"));
    }
    if let Some(encoding) = wide_encoding(&bytes) {
        return Err(Diagnostic::error(format!("{name} is encoded as {encoding}")).hint(ENCODING_HINT));
    }
    if bytes.starts_with(BYTE_ORDER_MARK.as_bytes()) {
        bytes.drain(..BYTE_ORDER_MARK.len());
    }
    match String::from_utf8(bytes) {
        Ok(text) => Ok(Arc::new(Source { name, text })),
        // The error gets no span, because that would show the line, which might be a secret in a variable file.
        Err(error) => decode_ignoring_comments(error.as_bytes(), name)
            .map_err(|location| Diagnostic::error(format!("{location} is not valid UTF-8")).hint(ENCODING_HINT)),
    }
}

/// Decodes a file that is not valid UTF-8, with `?` in place of each invalid byte. Fails with the location of the
/// first invalid byte outside a comment.
///
/// Terraform does not look inside comments, so a file in an old code page works if only its comments go beyond ASCII.
fn decode_ignoring_comments(bytes: &[u8], name: String) -> Result<Arc<Source>, Span> {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(std::iter::repeat_n('?', chunk.invalid().len()));
    }
    let source = Arc::new(Source { name, text });
    let without_comments = syntax::without_comments(&source);
    let is_invalid = |offset: usize| bytes[offset] != source.text.as_bytes()[offset];
    let is_in_comment = |offset: usize| without_comments.as_ref().is_some_and(|text| text.as_bytes()[offset] == b' ');
    match (0..bytes.len()).find(|&offset| is_invalid(offset) && !is_in_comment(offset)) {
        Some(offset) => Err(Span { source, range: offset..offset }),
        None => Ok(source),
    }
}
