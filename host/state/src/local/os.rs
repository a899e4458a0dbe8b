//! All that the local backend needs from the operating system. This is Linux's.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::{libc, unistd};

/// Options to read and write a file that, if it has to be created, only its owner can read.
pub(crate) fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(0o600);
    options
}

/// Options for a file that we keep beside the state. Nobody has a good reason to make one a
/// symbolic link, and following it would overwrite, or take for state, some other file.
pub(super) fn companion() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    options
}

/// Tries to lock all of `file` until it is closed, and says whether that worked.
///
/// Terraform takes a classic `fcntl` lock, which `flock` would not see. An open-file-description
/// lock conflicts with it, and unlike it survives this process closing the same file elsewhere.
pub(super) fn try_lock(file: &File) -> io::Result<bool> {
    match set_lock(file, libc::F_WRLCK) {
        Ok(()) => Ok(true),
        Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
        Err(errno) => Err(errno.into()),
    }
}

/// Unlocks `file` now. Closing it is not enough while a child that was just forked shares it.
pub(super) fn unlock(file: &File) -> io::Result<()> {
    Ok(set_lock(file, libc::F_UNLCK)?)
}

fn set_lock(file: &File, kind: libc::c_int) -> nix::Result<()> {
    let whole = libc::flock { l_type: kind as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 };
    fcntl(file, FcntlArg::F_OFD_SETLK(&whole)).map(drop)
}

/// Whether `path` still leads to `file`.
pub(super) fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    let ours = file.metadata()?;
    match fs::metadata(path) {
        Ok(there) => Ok((there.dev(), there.ino()) == (ours.dev(), ours.ino())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

/// Makes the names in `dir` durable.
pub(super) fn sync_dir(dir: &Path) -> io::Result<()> {
    match File::open(dir)?.sync_all() {
        // Some network file systems cannot, and do not need to.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
        result => result,
    }
}

/// The name of the user that runs this process.
pub(crate) fn user() -> String {
    let uid = unistd::getuid();
    unistd::User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name)
}

/// `user@host`.
pub(crate) fn who() -> String {
    format!("{}@{}", user(), unistd::gethostname().unwrap_or_default().to_string_lossy())
}

/// Fails if something other than a regular file is at `path`. Reading a pipe would wait for ever.
pub(crate) fn refuse_special_file(path: &Path) -> io::Result<()> {
    match path.metadata() {
        Ok(found) if !found.is_file() && !found.is_dir() => Err(io::Error::other("it is not a regular file")),
        _ => Ok(()),
    }
}

/// Takes all access away from users outside the file's group, since another tool may have made it readable to all.
/// Only the owner can do that, and for anyone else the file stays as it is.
pub(crate) fn hide_from_others(file: &File) {
    if let Some(mode) = file.metadata().ok().map(|found| found.mode()).filter(|mode| mode & 0o007 != 0) {
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode & 0o770)).ok();
    }
}

/// Whether `path` leads to a regular file of this user's.
pub(crate) fn is_own_file(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && found.uid() == nix::unistd::geteuid().as_raw())
}

/// Whether this user may create files in `dir`.
pub(crate) fn can_write(dir: &Path) -> bool {
    nix::unistd::access(dir, nix::unistd::AccessFlags::W_OK).is_ok()
}
