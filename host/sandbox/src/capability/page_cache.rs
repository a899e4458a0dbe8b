//! Reading a small file that Linux already has in memory, without the thread that waits for the disk.
//!
//! Waking that thread would be a large part of a `local_file` refresh. Each step here is one that
//! the kernel refuses rather than blocks on, and any refusal leaves the read to that thread.

use std::fs::File;
use std::io::IoSliceMut;
use std::path::Path;

use nix::sys::statfs::{BTRFS_SUPER_MAGIC, EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, statfs};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags, Statx, StatxFlags, openat2, statx};
use rustix::io::{ReadWriteFlags, preadv2};

/// Copying more would keep other operations from their turn.
const LARGEST: u64 = 64 << 10;

/// A file system on which opening a file asks no server, as it would on NFS or FUSE.
pub(crate) struct LocalDisk((u32, u32));

impl LocalDisk {
    /// The one that holds `folder`, if it is such.
    pub(crate) fn of(folder: &Path) -> Option<Self> {
        let kind = statfs(folder).ok()?.filesystem_type();
        let found = statx(CWD, folder, AtFlags::empty(), StatxFlags::empty()).ok()?;
        [BTRFS_SUPER_MAGIC, EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC].contains(&kind).then(|| Self(device(&found)))
    }

    /// The regular file at `inside` below `folder`, if it has at most `most` bytes, and no symlink leads to either.
    pub(crate) fn read(&self, folder: &Path, inside: &Path, most: u64) -> Option<Vec<u8>> {
        let at_once = ResolveFlags::CACHED | ResolveFlags::NO_SYMLINKS;
        // Opened each time, because a long run may see the folder replaced.
        let folder = openat2(CWD, folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), at_once).ok()?;
        let found = statx(&folder, "", AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC, StatxFlags::empty());
        found.ok().filter(|found| device(found) == self.0)?;

        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
        let beneath = at_once | ResolveFlags::BENEATH | ResolveFlags::NO_XDEV;
        let file = File::from(openat2(&folder, inside, flags, Mode::empty(), beneath).ok()?);
        let length = file.metadata().ok().filter(|it| it.is_file() && it.len() <= most.min(LARGEST))?.len() as usize;
        // One byte more shows whether it has grown meanwhile.
        let mut contents = vec![0; length + 1];
        let read = preadv2(&file, &mut [IoSliceMut::new(&mut contents)], 0, ReadWriteFlags::NOWAIT).ok()?;
        contents.truncate(length);
        (read == length).then_some(contents)
    }
}

fn device(found: &Statx) -> (u32, u32) {
    (found.stx_dev_major, found.stx_dev_minor)
}
