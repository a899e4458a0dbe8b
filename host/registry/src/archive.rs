//! Unpacks an archive that nobody has vouched for. It can neither write outside its folder nor fill the disk.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use bulkhead_model::{Diagnostic, codes, printable};
use cap_std::fs::Dir;
use flate2::read::MultiGzDecoder;
use tar::EntryType;
use zip::ZipArchive;

use crate::http::too_large_error;

/// The most files, folders and links in one archive, counting each folder on the way to one.
const MAX_ENTRIES: usize = 100_000;
/// The bytes that tar's headers and padding may add, however small the limit on the files is.
const MIN_TAR_OVERHEAD: u64 = 1 << 20;
const MAX_LINK_BYTES: u64 = 4096;

/// A format that can be unpacked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Format {
    Tar,
    TarGz,
    Zip,
}

impl Format {
    pub(crate) const ALL: [Self; 3] = [Self::Tar, Self::TarGz, Self::Zip];

    pub(crate) fn from_extension(extension: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|format| format.extension() == extension)
            .or((extension == "tar.gz").then_some(Self::TarGz))
    }

    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Tar => "tar",
            Self::TarGz => "tgz",
            Self::Zip => "zip",
        }
    }
}

/// What an entry of an archive is.
enum Entry<'a> {
    Folder,
    File { contents: &'a mut dyn Read, size: u64, is_executable: bool },
    SymbolicLink(PathBuf),
}

enum Failure {
    TooLarge,
    Other(String),
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Other(error.to_string())
    }
}

/// Returns the most bytes in a tar archive whose files may have `max_bytes`. Its headers do not count among the files,
/// but must not be endless either.
pub(crate) fn max_tar_bytes(max_bytes: u64) -> u64 {
    max_bytes.saturating_mul(2).saturating_add(MIN_TAR_OVERHEAD)
}

/// Unpacks `archive` into the empty `folder`, whose files may then have at most `max_bytes` in all.
pub(crate) fn unpack(archive: &Path, format: Format, folder: &Path, max_bytes: u64) -> Result<(), Diagnostic> {
    Unpacker::run(archive, format, folder, max_bytes).map_err(|failure| match failure {
        Failure::TooLarge => too_large_error("the size of the unpacked files", max_bytes),
        Failure::Other(cause) => {
            Diagnostic::error(printable(&format!("cannot unpack the archive: {cause}"))).code(codes::INVALID)
        }
    })
}

struct Unpacker {
    /// The folder. No path leads out of this handle, whatever links are on its way.
    root: Dir,
    root_path: PathBuf,
    remaining_bytes: u64,
    remaining_entries: usize,
    /// The path and the target of each symbolic link. They are made last, so that no file is written through one.
    links: Vec<(PathBuf, PathBuf)>,
}

impl Unpacker {
    fn run(archive: &Path, format: Format, folder: &Path, max_bytes: u64) -> Result<(), Failure> {
        let mut unpacker = Self {
            root: Dir::open_ambient_dir(folder, cap_std::ambient_authority())?,
            root_path: folder.to_owned(),
            remaining_bytes: max_bytes,
            remaining_entries: MAX_ENTRIES,
            links: Vec::new(),
        };
        let file = BufReader::new(File::open(archive)?);
        match format {
            Format::Tar => unpacker.read_tar(file)?,
            Format::TarGz => unpacker.read_tar(MultiGzDecoder::new(file))?,
            Format::Zip => unpacker.read_zip(file)?,
        }
        unpacker.make_links()
    }

    fn read_tar(&mut self, stream: impl Read) -> Result<(), Failure> {
        let mut stream = stream.take(max_tar_bytes(self.remaining_bytes));
        for entry in tar::Archive::new(&mut stream).entries()? {
            let mut entry = entry?;
            let path = entry.path()?.into_owned();
            let target = entry.link_name()?.unwrap_or_default().into_owned();
            let is_executable = entry.header().mode().is_ok_and(is_executable_mode);
            match entry.header().entry_type() {
                EntryType::XGlobalHeader => {}
                EntryType::Directory => self.add(&path, Entry::Folder)?,
                EntryType::Symlink => self.add(&path, Entry::SymbolicLink(target))?,
                EntryType::Regular => {
                    self.add(&path, Entry::File { size: entry.size(), contents: &mut entry, is_executable })?;
                }
                EntryType::Link => {
                    let mut original = self.root.open(relative_path(&target)?)?;
                    let size = original.metadata()?.len();
                    self.add(&path, Entry::File { size, contents: &mut original, is_executable })?;
                }
                _ => return Err(Failure::Other(format!("{} is not a file, a folder or a link", path.display()))),
            }
        }
        // gzip's checksum comes after the end of the archive.
        io::copy(&mut stream, &mut io::sink())?;
        if stream.limit() == 0 { Err(Failure::TooLarge) } else { Ok(()) }
    }

    fn read_zip(&mut self, file: BufReader<File>) -> Result<(), Failure> {
        let mut archive = ZipArchive::new(file)?;
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index)?;
            // Some programs on Windows write backslashes.
            let name = entry.name()?.replace('\\', "/");
            let path = Path::new(&name);
            if name.ends_with('/') {
                self.add(path, Entry::Folder)?;
            } else if entry.is_symlink() {
                let target = io::read_to_string(entry.take(MAX_LINK_BYTES))?;
                self.add(path, Entry::SymbolicLink(target.into()))?;
            } else {
                let is_executable = entry.unix_mode().is_some_and(is_executable_mode);
                self.add(path, Entry::File { size: entry.size(), contents: &mut entry, is_executable })?;
            }
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, entry: Entry<'_>) -> Result<(), Failure> {
        let path = relative_path(path)?;
        let parent = path.parent().unwrap_or(&path);
        let new_folders =
            parent.ancestors().take_while(|folder| folder.file_name().is_some() && !self.root.exists(folder));
        let too_many = || Failure::Other(format!("it has more than the limit of {MAX_ENTRIES} files and folders"));
        self.remaining_entries = self.remaining_entries.checked_sub(1 + new_folders.count()).ok_or_else(too_many)?;
        // Git would obey the settings in such a folder, and the module's digest does not cover it.
        if path.as_os_str().is_empty() || path.iter().any(|name| name.eq_ignore_ascii_case(".git")) {
            return Ok(());
        }

        self.root.create_dir_all(parent)?;
        match entry {
            Entry::Folder => self.root.create_dir_all(&path)?,
            Entry::SymbolicLink(target) => self.links.push((path, target)),
            Entry::File { contents, size, is_executable } => {
                self.remaining_bytes = self.remaining_bytes.checked_sub(size).ok_or(Failure::TooLarge)?;
                let written = io::copy(&mut contents.take(size.saturating_add(1)), &mut self.root.create(&path)?)?;
                if written != size {
                    return Err(Failure::Other(format!("{} does not have the size that it claims", path.display())));
                }
                if is_executable {
                    bulkhead_sys::permissions::make_executable(&self.root_path.join(path))?;
                }
            }
        }
        Ok(())
    }

    /// Makes the symbolic links, and then checks where each leads, since that can depend on the others.
    fn make_links(&self) -> Result<(), Failure> {
        let leads_out = |path: &Path| Failure::Other(format!("the link {} leads out of the module", path.display()));
        for (path, target) in &self.links {
            if target.has_root() {
                return Err(leads_out(path));
            }
            bulkhead_sys::confined::make_link(&self.root, target, path)?;
        }
        for (path, _) in &self.links {
            match self.root.metadata(path) {
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(leads_out(path)),
                // The link leads nowhere today, and there is no telling where it would lead later.
                Err(_) => self.root.remove_file(path)?,
            }
        }
        Ok(())
    }
}

fn is_executable_mode(mode: u32) -> bool {
    mode & 0o100 != 0
}

/// Returns an entry's `path` without its `.` parts, and fails if it is absolute or has `..`.
fn relative_path(path: &Path) -> Result<PathBuf, Failure> {
    let mut relative = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => relative.push(name),
            Component::CurDir => {}
            _ => return Err(Failure::Other(format!("the path {} leads out of the module", path.display()))),
        }
    }
    Ok(relative)
}
