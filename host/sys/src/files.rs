//! Opening, locking and syncing files, and telling whether one has changed.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

/// Returns the options for opening a file that Bulkhead keeps beside the state, such as the journal.
///
/// The options refuse a symbolic link. Nobody has a good reason to make such a file a link, and
/// following one would overwrite some other file, or mistake that file for state.
pub fn companion() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    options
}

/// Tries to lock all of `file` until it is closed, and returns whether that worked.
///
/// Terraform takes a classic `fcntl` lock, which `flock` would not see. This takes an open file description
/// lock, which conflicts with a classic one. Unlike a classic lock, it is not released when this process
/// closes another descriptor of the same file.
pub fn try_lock(file: &File) -> io::Result<bool> {
    match set_lock(file, libc::F_WRLCK) {
        Ok(()) => Ok(true),
        Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
        Err(errno) => Err(errno.into()),
    }
}

/// Unlocks `file` now. Closing it is not enough while a child that was just forked shares it.
pub fn unlock(file: &File) -> io::Result<()> {
    Ok(set_lock(file, libc::F_UNLCK)?)
}

fn set_lock(file: &File, kind: libc::c_int) -> nix::Result<()> {
    let whole_file = libc::flock { l_type: kind as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 };
    fcntl(file, FcntlArg::F_OFD_SETLK(&whole_file))?;
    Ok(())
}

/// Creates `dir` unless it exists, and waits for a lock on it. The lock lasts until the returned file is closed.
pub fn create_and_lock_dir(dir: &Path) -> io::Result<File> {
    fs::create_dir_all(dir)?;
    let lock = File::open(dir)?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => lock.lock()?,
        // Some network file systems cannot lock a directory.
        Ok(()) | Err(TryLockError::Error(_)) => {}
    }
    Ok(lock)
}

/// Returns whether `path` still leads to `file`.
pub fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    let opened = file.metadata()?;
    match fs::metadata(path) {
        Ok(at_path) => Ok(at_path.dev() == opened.dev() && at_path.ino() == opened.ino()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

/// Flushes the entries of `dir` to disk, so that a file which was created or renamed there survives a crash.
pub fn sync_dir(dir: &Path) -> io::Result<()> {
    match File::open(dir)?.sync_all() {
        // Some network file systems cannot sync a directory, and do not need to.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
        result => result,
    }
}

/// Fails if `path` leads to a special file, such as a pipe or a device. Reading a pipe would wait for ever.
pub fn refuse_special_file(path: &Path) -> io::Result<()> {
    match path.metadata() {
        Ok(metadata) if !metadata.is_file() && !metadata.is_dir() => Err(io::Error::other("it is not a regular file")),
        _ => Ok(()),
    }
}

/// Opens a regular file to read it, and fails on anything else. Opening a pipe could block for ever.
pub fn open_regular_file(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(file)
}

/// Makes `link` a symbolic link to the file `target`.
pub fn link_to_file(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// A value that differs once a file has been written or replaced.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChangeStamp {
    inode: u64,
    size: u64,
    /// The time of the last change, in seconds and nanoseconds. No program can set this time back.
    changed: (i64, i64),
}

impl ChangeStamp {
    /// Returns the stamp of the file that has this metadata.
    pub fn of(metadata: &Metadata) -> Self {
        Self { inode: metadata.ino(), size: metadata.size(), changed: (metadata.ctime(), metadata.ctime_nsec()) }
    }
}
