//! Reads configuration and variable files, and checks their size and encoding.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use bulkhead_model::encoding::{BYTE_ORDER_MARK, wide_encoding};
use bulkhead_model::{Diagnostic, Source, Span, codes};

use crate::limits::{self, MIB};
use crate::{paths, syntax};

const ENCODING_HINT: &str = "save the file as UTF-8";

/// The rules that a policy sets for the configuration and variable files of a project.
#[derive(Debug, Clone, Copy)]
pub struct FileRules {
    /// Whether a symbolic link in the project is forbidden to lead out of it.
    pub confined: bool,
    /// The most bytes in one file.
    pub limit: usize,
}

impl Default for FileRules {
    fn default() -> Self {
        Self { confined: false, limit: limits::MAX_FILE_BYTES }
    }
}

impl FileRules {
    /// Refuses a `path` that looks as if it were in the confined project `dir`, but resolves to a place outside it.
    /// A path that is plainly elsewhere is allowed, since only the operator can name such a file.
    pub fn check(&self, dir: &Path, path: &Path) -> Result<(), Diagnostic> {
        let Ok(relative_path) = path.strip_prefix(dir) else { return Ok(()) };
        if !self.confined || relative_path.starts_with("..") {
            return Ok(());
        }
        if paths::resolve_inside(dir, relative_path).is_ok() {
            return Ok(());
        }
        let summary = format!("{} leads out of the project, which the policy does not allow", relative_path.display());
        Err(Diagnostic::error(summary).hint("replace the symbolic link with what it leads to").code(codes::DENIED))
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
        self.check(dir, &full_path)?;
        match read_up_to(&full_path, self.limit) {
            Ok(bytes) => decode(bytes, name, self.limit),
            Err(error) => Err(Diagnostic::error(format!("cannot read {name}: {error}"))),
        }
    }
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
