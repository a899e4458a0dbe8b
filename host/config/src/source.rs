//! From the bytes of a file to its text, and from text to the language's strings.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use bulkhead_model::encoding::{BYTE_ORDER_MARK, wide_encoding};
use bulkhead_model::{Diagnostic, Source, Span, Str, codes};
use unicode_normalization::UnicodeNormalization;

use crate::functions::Files;
use crate::{limits, syntax};

/// What a policy says about the configuration and variable files of a project.
#[derive(Debug, Clone, Copy)]
pub struct FileRules {
    /// Whether a symbolic link in the project must not lead out of it.
    pub confined: bool,
    /// The most bytes in one file.
    pub limit: usize,
}

impl Default for FileRules {
    fn default() -> Self {
        Self { confined: false, limit: limits::FILE_BYTES }
    }
}

impl FileRules {
    /// Refuses a `path` that seems to be in the project `dir`, but is not. One that is plainly
    /// elsewhere passes, since only the operator can name such a file.
    pub fn check(&self, dir: &Path, path: &Path) -> Result<(), Diagnostic> {
        let seems_inside = |name: &&Path| self.confined && !name.starts_with("..");
        match path.strip_prefix(dir).ok().filter(seems_inside) {
            Some(name) if !(Files { root: dir.into(), confined: true }).contains(name) => {
                let summary = format!("{} leads out of the project, which the policy does not allow", name.display());
                Err(Diagnostic::error(summary)
                    .hint("replace the symbolic link with what it leads to")
                    .code(codes::DENIED))
            }
            _ => Ok(()),
        }
    }

    /// Reads the file at `path`, which is under `dir` if it is relative.
    pub(crate) fn read(&self, dir: &Path, path: &Path) -> Result<Arc<Source>, Diagnostic> {
        // Nobody is going to write to a pipe that merely lies in the directory.
        if dir.join(path).metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            return Err(Diagnostic::error(format!("cannot read {}: it is not a regular file", path.display())));
        }
        self.read_argument(dir, path)
    }

    /// The same for a file that the command line names. It may be a pipe, as in `-var-file=<(…)`.
    pub(crate) fn read_argument(&self, dir: &Path, path: &Path) -> Result<Arc<Source>, Diagnostic> {
        let (name, path) = (path.display().to_string(), dir.join(path));
        self.check(dir, &path)?;
        match read_up_to(&path, self.limit) {
            Ok(bytes) => decode(bytes, name, self.limit),
            Err(error) => Err(Diagnostic::error(format!("cannot read {name}: {error}"))),
        }
    }
}

/// Reads one byte more than `limit` at most, so that the caller can tell that it was passed.
pub(crate) fn read_up_to(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Checks a file's size and encoding, and drops its byte order mark.
pub(crate) fn decode(mut bytes: Vec<u8>, name: String, limit: usize) -> Result<Arc<Source>, Diagnostic> {
    const HINT: &str = "save the file as UTF-8";
    if bytes.len() > limit {
        let size =
            if limit.is_multiple_of(1 << 20) { format!("{} MiB", limit >> 20) } else { format!("{limit} bytes") };
        let error = Diagnostic::error(format!("{name} is larger than the limit of {size} for one file"));
        return Err(error.hint("split it into several files, or raise `limits.config_file` in the policy"));
    }
    if let Some(encoding) = wide_encoding(&bytes) {
        return Err(Diagnostic::error(format!("{name} is encoded as {encoding}")).hint(HINT));
    }
    if bytes.starts_with(BYTE_ORDER_MARK.as_bytes()) {
        bytes.drain(..BYTE_ORDER_MARK.len());
    }
    match String::from_utf8(bytes) {
        Ok(text) => Ok(Arc::new(Source { name, text })),
        // No span: the line might be a secret in a variable file.
        Err(error) => excuse_comments(error.as_bytes(), name)
            .map_err(|place| Diagnostic::error(format!("{place} is not valid UTF-8")).hint(HINT)),
    }
}

/// Terraform does not look inside comments, so a file in an old code page works if only they go
/// beyond ASCII. The error is the place of the first byte that matters.
fn excuse_comments(bytes: &[u8], name: String) -> Result<Arc<Source>, Span> {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| '?'));
    }
    let source = Arc::new(Source { name, text });
    let code = syntax::without_comments(&source);
    let matters = |&at: &usize| {
        bytes[at] != source.text.as_bytes()[at] && code.as_ref().is_none_or(|code| code.as_bytes()[at] != b' ')
    };
    match (0..bytes.len()).find(matters) {
        Some(at) => Err(Span { source, range: at..at }),
        None => Ok(source),
    }
}

/// `text` in Unicode's composed form (NFC), which every string of the language has.
pub(crate) fn normalize(text: &str) -> Str {
    if text.is_ascii() { text.into() } else { text.nfc().collect::<String>().into() }
}
