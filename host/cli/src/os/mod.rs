//! What is specific to Unix.

pub(crate) mod keeper;
pub(crate) mod private;
pub(crate) mod process_tree;
pub(crate) mod signals;
pub(crate) mod terminal;

/// This machine's name.
pub(crate) fn hostname() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}
