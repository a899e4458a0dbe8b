//! Checks and sets who may read, write and run a file.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use nix::libc;
use nix::unistd::{AccessFlags, access, geteuid};

/// Returns options for reading and writing a file. If they create the file, only its owner can read it.
pub fn private_file_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(0o600);
    options
}

/// Creates a file that only its owner can read. This fails if anything is at `path`, a symbolic link included.
pub fn create_private_file(path: &Path) -> io::Result<File> {
    private_file_options().create_new(true).open(path)
}

/// Opens a file to append to, and creates it if it is missing. Only its owner can read it afterwards.
///
/// Neither this call nor a write waits for the reader of a pipe. Both fail instead.
pub fn append_to_private_file(path: &Path, follows_link: bool) -> io::Result<File> {
    let flags = if follows_link { libc::O_NONBLOCK } else { libc::O_NONBLOCK | libc::O_NOFOLLOW };
    let file = OpenOptions::new().append(true).create(true).mode(0o600).custom_flags(flags).open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.uid() == geteuid().as_raw() && !is_private(&metadata) {
        file.set_permissions(Permissions::from_mode(0o600))?;
    }
    Ok(file)
}

/// Returns the permissions of a folder that only its owner can enter.
pub fn private_folder() -> Permissions {
    Permissions::from_mode(0o700)
}

/// Creates a private folder unless it exists, and fails if another user could write to it.
pub fn ensure_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let metadata = fs::metadata(folder)?;
    if metadata.uid() != geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
        return Err(io::Error::other("other users can write to it"));
    }
    Ok(())
}

/// Returns whether nobody but its owner has any access to the file with this metadata.
pub fn is_private(metadata: &Metadata) -> bool {
    metadata.mode() & 0o077 == 0
}

/// Takes all access away from users outside the file's group, since another tool may have made it readable to all.
/// Only the owner can do that, and for anyone else the file stays as it is.
pub fn hide_from_others(file: &File) {
    if let Ok(metadata) = file.metadata()
        && metadata.mode() & 0o007 != 0
    {
        file.set_permissions(Permissions::from_mode(metadata.mode() & 0o770)).ok();
    }
}

/// Returns whether `path` leads to a regular file that this user owns.
pub fn is_own_file(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.uid() == geteuid().as_raw())
}

/// Returns whether this user may create files in `folder`.
pub fn can_write(folder: &Path) -> bool {
    access(folder, AccessFlags::W_OK).is_ok()
}

/// Returns whether `path` leads to a file that its owner may run.
pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.mode() & 0o100 != 0)
}

/// Lets every user run the file at `path`.
pub fn make_executable(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o755))
}
