//! Functions on files and paths.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use bulkhead_model::{Source, Type, Value};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::Sort::{Bool, Text};
use super::encodings::{base64, hex};
use super::{Answer, Args, Fault, Function, function, string};
use crate::limits::{self, Exceeded};
use crate::source;

pub(super) const FUNCTIONS: &[Function] = &[
    function("abspath", &[Text], Text, abspath),
    function("basename", &[Text], Text, basename),
    function("dirname", &[Text], Text, dirname),
    function("file", &[Text], Text, |args| string(args.files.text(args.text(0), limits::STRING_BYTES)?)),
    function("filebase64", &[Text], Text, |args| base64(args.files.bytes(args.text(0), limits::STRING_BYTES)?)),
    function("filebase64sha256", &[Text], Text, |args| base64(digest::<Sha256>(args)?)),
    function("filebase64sha512", &[Text], Text, |args| base64(digest::<Sha512>(args)?)),
    function("fileexists", &[Text], Bool, |args| Ok(args.files.find(args.text(0))?.is_some().into())),
    function("filemd5", &[Text], Text, |args| hex(digest::<Md5>(args)?)),
    function("filesha1", &[Text], Text, |args| hex(digest::<Sha1>(args)?)),
    function("filesha256", &[Text], Text, |args| hex(digest::<Sha256>(args)?)),
    function("filesha512", &[Text], Text, |args| hex(digest::<Sha512>(args)?)),
    function("pathexpand", &[Text], Text, |args| string(args.files.expand(args.text(0))?.to_string_lossy())),
];

/// Where the file functions look.
#[derive(Debug, Clone)]
pub(crate) struct Files {
    pub(crate) root: PathBuf,
    pub(crate) confined: bool,
}

impl Files {
    /// The text of a template file, unless its path is still unknown.
    pub(crate) fn template(&self, path: &Value) -> Answer<Option<Source>> {
        let read = || match path.convert(&Type::String)?.peel() {
            Value::String(name) => {
                let text = self.text(name, limits::FILE_BYTES)?;
                Ok(Some(Source { name: name.to_string(), text }))
            }
            Value::Unknown(_) => Ok(None),
            _ => Err(Fault::new("the path must not be null")),
        };
        read().map_err(|fault| Fault { quote: fault.quote.filter(|_| !path.is_sensitive()), ..fault }.of(0))
    }

    fn text(&self, path: &str, limit: usize) -> Answer<String> {
        let text = String::from_utf8(self.bytes(path, limit)?);
        let text = text.map_err(|_| fault("the file is not valid UTF-8 (`filebase64` reads any file)", path))?;
        Ok(bulkhead_model::encoding::without_byte_order_mark(&text).to_owned())
    }

    fn bytes(&self, path: &str, limit: usize) -> Answer<Vec<u8>> {
        let bytes = source::read_up_to(&self.existing(path)?, limit).map_err(|error| unreadable(&error, path))?;
        if bytes.len() > limit {
            let exceeded = Exceeded(format!("the file is larger than the limit of {} MiB", limit >> 20));
            return Err(Fault::from(exceeded).quoting(format!("{path:?}")).of(0));
        }
        Ok(bytes)
    }

    fn existing(&self, path: &str) -> Answer<PathBuf> {
        self.find(path)?.ok_or_else(|| fault("there is no such file", path))
    }

    /// The regular file at `path`, if anything is there. Reading a pipe or a device might never end.
    fn find(&self, path: &str) -> Answer<Option<PathBuf>> {
        let full = self.locate(&self.expand(path)?, path)?;
        match fs::metadata(&full) {
            Ok(metadata) if metadata.is_file() => Ok(Some(full)),
            Ok(_) => Err(fault("this is not a regular file", path)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(unreadable(&error, path)),
        }
    }

    /// Where to look for `path`, if the policy allows that. Errors quote `written`.
    pub(super) fn locate(&self, path: &Path, written: &str) -> Answer<PathBuf> {
        if self.confined { self.confine(path, written) } else { Ok(self.root.join(path)) }
    }

    /// Whether `path` stays inside the project.
    pub(crate) fn contains(&self, path: &Path) -> bool {
        self.confine(path, "").is_ok()
    }

    /// Resolves `path` a step at a time, and refuses it at the first step out of the project. So
    /// the answer never depends on what exists outside.
    fn confine(&self, path: &Path, written: &str) -> Answer<PathBuf> {
        const SYMLINKS: usize = 40;
        let root = self.root.canonicalize().map_err(|error| unreadable(&error, written))?;
        let given_root = std::path::absolute(&self.root).unwrap_or_else(|_| root.clone());
        let (mut here, mut rest) = (root.clone(), path.strip_prefix(given_root).unwrap_or(path).to_owned());
        let mut followed = 0;
        while let Some(step) = rest.components().next() {
            let after: PathBuf = rest.components().skip(1).collect();
            match step {
                Component::CurDir => {}
                Component::ParentDir => drop(here.pop()),
                _ => here.push(step),
            }
            rest = after;
            // The way to the root leads through its ancestors, none of which is a symlink.
            if !here.starts_with(&root) && !root.starts_with(&here) {
                break;
            }
            if let Ok(target) = fs::read_link(&here) {
                followed += 1;
                if followed > SYMLINKS {
                    return Err(fault("the path has too many symbolic links", written));
                }
                here.pop();
                rest = target.join(rest);
            }
        }
        if here.starts_with(&root) {
            return Ok(here);
        }
        let refusal =
            fault("the policy keeps file functions inside the project, and this path leads out of it", written);
        Err(Fault { fatal: true, ..refusal })
    }

    /// Replaces a leading `~` with the home directory.
    fn expand(&self, path: &str) -> Answer<PathBuf> {
        if path.len() > 4096 {
            return Err(fault("the path is too long", path));
        }
        match path.strip_prefix('~') {
            None => Ok(path.into()),
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                let home = std::env::home_dir().ok_or_else(|| fault("there is no home directory", path))?;
                Ok(clean(&home.join(rest.trim_start_matches('/'))))
            }
            Some(_) => Err(fault("another user's home directory cannot be expanded", path)),
        }
    }
}

fn fault(problem: &str, path: &str) -> Fault {
    Fault::new(problem).quoting(format!("{path:?}")).of(0)
}

fn unreadable(error: &io::Error, path: &str) -> Fault {
    fault(&format!("the file cannot be read ({})", error.kind()), path)
}

/// Hashes a file of any size without holding it.
fn digest<D: Digest>(args: &Args) -> Answer<Vec<u8>> {
    let path = args.files.existing(args.text(0))?;
    let hash = || {
        let (mut file, mut hasher, mut buffer) = (fs::File::open(path)?, D::new(), vec![0; 64 << 10]);
        loop {
            match io::Read::read(&mut file, &mut buffer)? {
                0 => return Ok(hasher.finalize().to_vec()),
                length => hasher.update(&buffer[..length]),
            }
        }
    };
    hash().map_err(|error| unreadable(&error, args.text(0)))
}

/// The shortest way to write `path`, going by its text alone.
pub(super) fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for step in path.components() {
        match (step, cleaned.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(cleaned.pop()),
            _ => cleaned.push(step),
        }
    }
    if cleaned.as_os_str().is_empty() { ".".into() } else { cleaned }
}

fn abspath(args: &Args) -> Answer {
    let path = std::path::absolute(Path::new(".").join(&args.files.root).join(args.text(0)));
    string(clean(&path.map_err(|error| unreadable(&error, args.text(0)))?).to_string_lossy())
}

fn basename(args: &Args) -> Answer {
    let path = args.text(0);
    string(path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(if path.is_empty() { "." } else { "/" }))
}

fn dirname(args: &Args) -> Answer {
    let path = args.text(0);
    string(clean(path[..path.rfind('/').map_or(0, |slash| slash + 1)].as_ref()).to_string_lossy())
}
