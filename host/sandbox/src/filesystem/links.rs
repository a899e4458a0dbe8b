//! Follows symbolic links, to find the *real path* of a file: one with no symlink, `.` or `..` in it.
//!
//! Unlike [`std::fs::canonicalize`], these functions also work for a file that does not exist yet.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

/// The number of symlinks that are followed in one path, as in Linux.
const MAX_LINKS: usize = 40;

/// Returns the real path of an absolute `path`.
pub(super) fn real_path(path: &Path) -> io::Result<PathBuf> {
    resolve(Path::new("/"), path)
}

/// Returns an absolute `path` with its folder replaced by that folder's real path. If the last part is a symlink, the
/// result names the link itself. The result is `None` if the path has no last part, or its folder cannot be resolved.
pub(crate) fn resolve_parent(path: &Path) -> Option<PathBuf> {
    let parent = path.parent()?;
    let name = path.file_name()?;
    Some(real_path(parent).ok()?.join(name))
}

/// Returns the real path of `path`, starting from `base`, which must be a real path itself.
pub(crate) fn resolve(base: &Path, path: &Path) -> io::Result<PathBuf> {
    resolve_trusted(base, path, |_| true)
}

/// Resolves `path` as [`resolve`] does, but fails at any symlink for which `is_trusted` returns false.
pub(crate) fn resolve_trusted(base: &Path, path: &Path, is_trusted: impl Fn(&Path) -> bool) -> io::Result<PathBuf> {
    let mut resolved = base.to_owned();
    let mut remaining = path.to_owned();
    'links: for _ in 0..=MAX_LINKS {
        let mut parts = remaining.components();
        while let Some(part) = parts.next() {
            match part {
                Component::CurDir => continue,
                Component::ParentDir => {
                    resolved.pop();
                }
                _ => resolved.push(part),
            }
            if let Ok(target) = resolved.read_link() {
                if !is_trusted(&resolved) {
                    return Err(ErrorKind::PermissionDenied.into());
                }
                resolved.pop();
                remaining = target.join(parts.as_path());
                continue 'links;
            }
        }
        return Ok(resolved);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}
