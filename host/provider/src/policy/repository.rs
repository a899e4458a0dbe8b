//! Finds the directory that an untrusted project may read from, which is called its *root*.

use std::path::{Path, PathBuf};

/// Returns the directory that holds all the files which came with the `project`, and are no more trusted than it is.
///
/// That is the Git work tree around the project. With no work tree, it is the directory in which the command was typed.
pub(super) fn find_checkout(project: &Path) -> PathBuf {
    // Git refuses to check out a path called `.git`, so a change cannot move this boundary outwards.
    if let Some(work_tree) = project.ancestors().find(|dir| dir.join(".git").symlink_metadata().is_ok()) {
        return work_tree.to_owned();
    }
    match std::env::current_dir().and_then(|dir| dir.canonicalize()) {
        Ok(typed_in) if project.starts_with(&typed_in) => typed_in,
        _ => project.to_owned(),
    }
}

/// Returns the root of a `project` in this `checkout`. A checkout that holds the home directory or the `policy` is more
/// than a repository of configurations, so then the root is only the project.
pub(super) fn choose_root(checkout: &Path, project: &Path, policy: &Path) -> PathBuf {
    let is_inside = |path: &Path| path.canonicalize().is_ok_and(|real| real.starts_with(checkout));
    let holds_home = std::env::home_dir().is_some_and(|home| is_inside(&home));
    let holds_policy = is_inside(policy) || policy.parent().is_some_and(is_inside);
    let is_whole_disk = checkout.parent().is_none();
    if holds_home || holds_policy || is_whole_disk { project.to_owned() } else { checkout.to_owned() }
}
