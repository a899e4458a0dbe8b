//! Resolves paths that must stay inside the project's directory.
//!
//! A project is *confined* when an operator's policy forbids it to read files outside its own directory.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

/// The most symbolic links that are followed for one path.
const MAX_SYMLINKS: usize = 40;

/// The reason why a path does not resolve to a place inside the project.
pub(crate) enum ConfinementError {
    /// The project's own directory cannot be resolved.
    UnreadableRoot(io::Error),
    TooManySymlinks,
    OutsideRoot,
}

/// Resolves `path`, which is relative to `root` unless it is absolute, and follows its symbolic links.
///
/// The path is resolved one component at a time, and is refused at the first step out of `root`. So the result never
/// depends on what exists outside the project.
pub(crate) fn resolve_inside(root: &Path, path: &Path) -> Result<PathBuf, ConfinementError> {
    let canonical_root = root.canonicalize().map_err(ConfinementError::UnreadableRoot)?;
    let absolute_root = std::path::absolute(root).unwrap_or_else(|_| canonical_root.clone());

    let mut resolved = canonical_root.clone();
    let mut remaining = path.strip_prefix(absolute_root).unwrap_or(path).to_owned();
    let mut symlinks_followed = 0;
    while let Some(component) = remaining.components().next() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                resolved.pop();
            }
            _ => resolved.push(component),
        }
        remaining = remaining.components().skip(1).collect();

        // A path may reach the root through the root's ancestors, none of which is a symbolic link.
        let is_ancestor_of_root = canonical_root.starts_with(&resolved);
        if !resolved.starts_with(&canonical_root) && !is_ancestor_of_root {
            break;
        }
        if let Ok(target) = fs::read_link(&resolved) {
            symlinks_followed += 1;
            if symlinks_followed > MAX_SYMLINKS {
                return Err(ConfinementError::TooManySymlinks);
            }
            resolved.pop();
            remaining = target.join(remaining);
        }
    }
    if resolved.starts_with(&canonical_root) { Ok(resolved) } else { Err(ConfinementError::OutsideRoot) }
}
