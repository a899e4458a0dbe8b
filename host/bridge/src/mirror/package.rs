//! Writes packages to a filesystem mirror in the unpacked layout: `HOST/NAMESPACE/NAME/VERSION/OS_ARCH/`.
//!
//! A package holds a copy of this program, and the provider's component unless that is bundled. Its version includes a
//! digest of those files. So equal packages have equal entries in the dependency lock file on any machine, and
//! `init -upgrade` accepts a changed package, which it never would under an unchanged version.

use std::cell::OnceCell;
use std::env::{self, consts};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use bulkhead_model::Diagnostic;
use bulkhead_packages::Version;
use bulkhead_sys::files::create_and_lock_dir;
use bulkhead_sys::permissions::{is_executable, make_executable};
use sha2::{Digest, Sha256};

use super::NAMESPACE;

/// The name of the file beside the program that holds a provider which is not bundled.
pub const COMPONENT: &str = "provider.wasm";
/// The directory in which a package is put together. It is too near the mirror's root for either tool to mistake it for
/// a package.
const STAGING_DIR: &str = ".staging";

/// One provider, as it is to be published.
pub struct Package {
    /// The provider's type name.
    pub name: String,
    /// The provider's own version.
    pub version: Version,
    /// The provider's component, unless it is bundled in the program.
    pub component: Option<Vec<u8>>,
}

/// The change that publishing a package made to the mirror.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// The mirror had no package of this provider.
    Added,
    /// The mirror had another version of the provider's package.
    Replaced,
    /// The mirror already had this very package.
    None,
}

/// A mirror that this process has locked, so that no other writes to it.
pub struct Mirror {
    root: PathBuf,
    /// The contents of this program's executable file.
    program: Vec<u8>,
    /// A hasher that has consumed `program`.
    program_hasher: Sha256,
    /// An intact copy of the program in the mirror, to which further packages can have a hard link.
    published_program: OnceCell<PathBuf>,
    _lock: File,
}

impl Package {
    /// Returns the package of the provider with this type name, or an error if Terraform would refuse that name.
    pub fn new(name: &str, version: Version, component: Option<Vec<u8>>) -> Result<Self, Diagnostic> {
        let is_word =
            |word: &str| !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
        if !name.split('-').all(is_word) || name.starts_with("terraform-") {
            return Err(Diagnostic::error(format!("Terraform would not accept {name:?} as a provider's name"))
                .hint("use lower-case letters, digits and single dashes, and do not begin with `terraform-`"));
        }
        Ok(Self { name: name.to_owned(), version, component })
    }

    pub(super) fn program_file_name(&self) -> String {
        format!("terraform-provider-{}", self.name)
    }
}

impl Mirror {
    /// Creates the mirror at `root` unless it exists, and locks it.
    pub fn open(root: &Path) -> Result<Self, Diagnostic> {
        let program = read_own_program()?;
        let lock = create_and_lock_dir(&root.join(NAMESPACE)).map_err(|error| write_error(root, error))?;
        let program_hasher = Sha256::new_with_prefix(&program);
        let root = root.canonicalize().map_err(|error| write_error(root, error))?;
        Ok(Self { root, program, program_hasher, published_program: OnceCell::new(), _lock: lock })
    }

    /// Returns the mirror's directory.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Makes `package` the only package with its name for this platform. Returns its version, and what has changed.
    ///
    /// Files appear by a rename and are never rewritten, so a provider that is running is not disturbed.
    pub fn publish(&self, package: &Package) -> Result<(String, Change), Diagnostic> {
        let version = self.version_of(package);
        let provider_dir = self.root.join(NAMESPACE).join(&package.name);
        match self.publish_version(package, &provider_dir, &version) {
            Ok(change) => Ok((version, change)),
            Err(error) => Err(write_error(&provider_dir, error)),
        }
    }

    fn version_of(&self, package: &Package) -> String {
        let component = package.component.as_deref().unwrap_or_default();
        let digest = self.program_hasher.clone().chain_update(component).finalize();
        let release = Version { build: Default::default(), ..package.version.clone() };
        format!("{release}+{}", hex::encode(&digest[..6]))
    }

    fn publish_version(&self, package: &Package, provider_dir: &Path, version: &str) -> io::Result<Change> {
        let package_dir = provider_dir.join(version).join(platform());
        let was_intact = self.is_intact(&package_dir, package);
        if !was_intact {
            self.write_package(&package_dir, package)?;
        }
        self.published_program.get_or_init(|| package_dir.join(package.program_file_name()));

        let had_other_versions = remove_other_versions(provider_dir, &package_dir)?;
        if had_other_versions {
            Ok(Change::Replaced)
        } else if was_intact {
            Ok(Change::None)
        } else {
            Ok(Change::Added)
        }
    }

    /// Returns whether `package_dir` holds exactly the files of `package`.
    fn is_intact(&self, package_dir: &Path, package: &Package) -> bool {
        let program_path = package_dir.join(package.program_file_name());
        let expected_files = if package.component.is_some() { 2 } else { 1 };
        package_dir.read_dir().is_ok_and(|files| files.count() == expected_files)
            && is_executable(&program_path)
            && fs::read(package_dir.join(COMPONENT)).ok() == package.component
            && fs::read(program_path).is_ok_and(|bytes| bytes == self.program)
    }

    fn write_package(&self, package_dir: &Path, package: &Package) -> io::Result<()> {
        let staging_dir = self.root.join(NAMESPACE).with_file_name(STAGING_DIR);
        remove_dir_if_exists(&staging_dir)?;
        fs::create_dir(&staging_dir)?;
        self.write_program(&staging_dir.join(package.program_file_name()))?;
        if let Some(component) = &package.component {
            fs::write(staging_dir.join(COMPONENT), component)?;
        }

        remove_dir_if_exists(package_dir)?;
        if let Some(version_dir) = package_dir.parent() {
            fs::create_dir_all(version_dir)?;
        }
        fs::rename(staging_dir, package_dir)
    }

    /// Puts the program at `path`, as a hard link to another package's copy if that is possible.
    fn write_program(&self, path: &Path) -> io::Result<()> {
        if let Some(published) = self.published_program.get()
            && fs::hard_link(published, path).is_ok()
        {
            return Ok(());
        }
        fs::write(path, &self.program)?;
        make_executable(path)
    }
}

pub(super) fn read_own_program() -> Result<Vec<u8>, Diagnostic> {
    let program = env::current_exe().and_then(fs::read);
    program.map_err(|error| Diagnostic::error(format!("cannot read the `bulkhead` executable: {error}")))
}

/// Removes a provider's packages for this platform other than `kept_dir`, and returns whether there were any.
///
/// Digests have no order, so `init` can only choose the right version if there is just one.
fn remove_other_versions(provider_dir: &Path, kept_dir: &Path) -> io::Result<bool> {
    let mut has_removed_any = false;
    for entry in provider_dir.read_dir()? {
        let version_dir = entry?.path();
        let package_dir = version_dir.join(platform());
        if package_dir != kept_dir && package_dir.is_dir() {
            has_removed_any = true;
            remove_dir_if_exists(&package_dir)?;
            // The version's directory stays if it has a package for another platform.
            fs::remove_dir(version_dir).ok();
        }
    }
    Ok(has_removed_any)
}

fn remove_dir_if_exists(dir: &Path) -> io::Result<()> {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

/// Returns Go's name for this machine's operating system and architecture, such as `linux_amd64`.
pub fn platform() -> String {
    let os = if consts::OS == "macos" { "darwin" } else { consts::OS };
    let arch = match consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{os}_{arch}")
}

pub(super) fn write_error(dir: &Path, error: io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot write the mirror at {}: {error}", dir.display()))
        .hint("name a directory that you can write, or one that can be created")
}
