//! Opens and creates files beneath one directory, with the Unix modes that a provider asks for.
//!
//! cap-std makes sure that no path leads out of that directory.

use std::io;
use std::os::unix::fs::DirBuilderExt as _;
use std::path::Path;

use cap_std::fs::{
    Dir, DirBuilder, DirBuilderExt, File, Metadata, MetadataExt, OpenOptions, OpenOptionsExt, Permissions,
    PermissionsExt,
};
use nix::libc::{O_NOFOLLOW, O_NONBLOCK};

/// The bits of a mode that a provider can set. The setuid, setgid and sticky bits are not among them.
const PERMISSION_BITS: u32 = 0o777;

/// Opens a regular file to read it.
pub fn open_to_read(dir: &Dir, path: &Path) -> io::Result<File> {
    open_regular_file(dir, path, OpenOptions::new().read(true))
}

/// Opens or creates a regular file to write it, and removes any of its permissions that `mode` lacks.
/// The contents stay as they are.
pub fn open_to_write(dir: &Dir, path: &Path, mode: u32) -> io::Result<File> {
    let mode = mode & PERMISSION_BITS;
    let file = open_regular_file(dir, path, OpenOptions::new().write(true).create(true).mode(mode))?;
    let metadata = file.metadata()?;
    if metadata.nlink() > 1 {
        return Err(io::Error::other("it has another hard link, which may be outside the grant"));
    }
    // The new contents may be more private than the old.
    if metadata.mode() & PERMISSION_BITS & !mode != 0 {
        file.set_permissions(Permissions::from_mode(metadata.mode() & mode))?;
    }
    Ok(file)
}

/// Creates the directory `root` that paths are confined to, with any missing parents.
pub fn create_root(root: &Path, mode: u32) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(mode & PERMISSION_BITS).create(root)
}

/// Creates a directory beneath `dir`, with any missing parents.
pub fn create_directories(dir: &Dir, path: &Path, mode: u32) -> io::Result<()> {
    dir.create_dir_with(path, DirBuilder::new().recursive(true).mode(mode & PERMISSION_BITS))
}

/// Returns the mode of a file, without the bits for its type.
pub fn mode_of(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

/// Opens regular files only, and follows no link at the end of the path. Opening a pipe could block a thread for ever.
fn open_regular_file(dir: &Dir, path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let file = dir.open_with(path, options.custom_flags(O_NONBLOCK | O_NOFOLLOW))?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(file)
}

/// Makes `link`, which is below `dir`, a symbolic link to the relative path `target`.
pub fn make_link(dir: &Dir, target: &Path, link: &Path) -> io::Result<()> {
    dir.symlink(target, link)
}
