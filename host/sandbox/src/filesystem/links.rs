//! Follows symbolic links, to find where a path really leads.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

/// Symlinks followed in one path, as in Linux.
const MAX_LINKS: usize = 40;

/// Where an absolute path really leads. It need not exist.
pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    follow(Path::new("/"), path)
}

/// Where `path` really leads from `base`, which has no symlinks.
pub(crate) fn follow(base: &Path, path: &Path) -> io::Result<PathBuf> {
    walk(base, path, |_| true)
}

pub(crate) fn walk(base: &Path, path: &Path, is_trusted: impl Fn(&Path) -> bool) -> io::Result<PathBuf> {
    let (mut here, mut rest) = (base.to_owned(), path.to_owned());
    'links: for _ in 0..=MAX_LINKS {
        let mut parts = rest.components();
        while let Some(part) = parts.next() {
            match part {
                Component::CurDir => continue,
                Component::ParentDir => _ = here.pop(),
                _ => here.push(part),
            }
            if let Ok(target) = here.read_link() {
                if !is_trusted(&here) {
                    return Err(ErrorKind::PermissionDenied.into());
                }
                here.pop();
                rest = target.join(parts.as_path());
                continue 'links;
            }
        }
        return Ok(here);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}
