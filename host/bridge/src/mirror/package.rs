//! A filesystem mirror in the unpacked layout: `HOST/NAMESPACE/NAME/VERSION/OS_ARCH/`.
//!
//! A package's version is a digest of what is in it. So equal packages have equal lock entries on
//! any machine, and `init -upgrade` accepts a changed one, which it never would under the old version.

use std::cell::OnceCell;
use std::env::{self, consts};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use bulkhead_model::Diagnostic;
use bulkhead_sys::permissions::{is_executable, make_executable};
use sha2::{Digest, Sha256};

use super::NAMESPACE;

/// The file beside the program that holds a provider which is not bundled.
pub const COMPONENT: &str = "provider.wasm";
/// Where a package is put together: too near the top for either tool to take it for one.
const STAGING: &str = ".staging";

/// One provider, as it is to be published.
pub struct Package {
    /// The provider's type name.
    pub name: String,
    /// The provider's component, unless it is bundled in the program.
    pub component: Option<Vec<u8>>,
}

/// What publishing a package did to the mirror.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// The mirror had no package of this provider.
    Added,
    /// The mirror had another version of the provider's package.
    Replaced,
    /// The mirror already had this very package.
    None,
}

/// A mirror that nobody else is writing.
pub struct Mirror {
    root: PathBuf,
    program: Vec<u8>,
    digest: Sha256,
    /// A sound copy of the program in the mirror, for other packages to link to.
    copy: OnceCell<PathBuf>,
    _lock: File,
}

impl Package {
    /// The package of the provider with this type name.
    pub fn new(name: &str, component: Option<Vec<u8>>) -> Result<Self, Diagnostic> {
        let is_word = |word: &str| !word.is_empty() && word.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9'));
        if !name.split('-').all(is_word) || name.starts_with("terraform-") {
            return Err(Diagnostic::error(format!("Terraform would not accept {name:?} as a provider's name"))
                .hint("use lower-case letters, digits and single dashes, and do not begin with `terraform-`"));
        }
        Ok(Self { name: name.to_owned(), component })
    }

    fn program(&self) -> String {
        format!("terraform-provider-{}", self.name)
    }
}

impl Mirror {
    /// Creates the mirror at `root` unless it exists, and locks it.
    pub fn open(root: &Path) -> Result<Self, Diagnostic> {
        let program = env::current_exe().and_then(fs::read);
        let program = program.map_err(|error| Diagnostic::error(format!("cannot read this program: {error}")))?;
        let failed = |error| unwritable(root, error);
        fs::create_dir_all(root.join(NAMESPACE)).map_err(failed)?;
        let lock = File::open(root.join(NAMESPACE)).map_err(failed)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => lock.lock().map_err(failed)?,
            // Some network file systems lock no directories.
            Ok(()) | Err(TryLockError::Error(_)) => {}
        }
        let digest = Sha256::new_with_prefix(&program);
        Ok(Self { root: root.canonicalize().map_err(failed)?, program, digest, copy: OnceCell::new(), _lock: lock })
    }

    /// The mirror's directory.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Makes `package` the only one of its name for this platform, and gives its version.
    ///
    /// Files appear by a rename and are never rewritten, so a provider that is running is not disturbed.
    pub fn publish(&self, package: &Package) -> Result<(String, Change), Diagnostic> {
        let digest = self.digest.clone().chain_update(package.component.as_deref().unwrap_or_default()).finalize();
        let version = format!("{}+{}", env!("CARGO_PKG_VERSION"), hex::encode(&digest[..6]));
        let versions = self.root.join(NAMESPACE).join(&package.name);
        let dir = versions.join(&version).join(platform());
        let publish = || {
            let was_sound = self.holds(&dir, package);
            if !was_sound {
                self.write(&dir, package)?;
            }
            self.copy.get_or_init(|| dir.join(package.program()));
            Ok(match (remove_others(&versions, &dir)?, was_sound) {
                (true, _) => Change::Replaced,
                (false, true) => Change::None,
                (false, false) => Change::Added,
            })
        };
        Ok((version, publish().map_err(|error| unwritable(&versions, error))?))
    }

    fn holds(&self, dir: &Path, package: &Package) -> bool {
        let program = dir.join(package.program());
        dir.read_dir().is_ok_and(|files| files.count() == 1 + package.component.iter().len())
            && is_executable(&program)
            && fs::read(dir.join(COMPONENT)).ok() == package.component
            && fs::read(program).is_ok_and(|bytes| bytes == self.program)
    }

    fn write(&self, dir: &Path, package: &Package) -> io::Result<()> {
        let staged = self.root.join(NAMESPACE).with_file_name(STAGING);
        remove(&staged)?;
        fs::create_dir(&staged)?;
        let program = staged.join(package.program());
        if self.copy.get().is_none_or(|copy| fs::hard_link(copy, &program).is_err()) {
            fs::write(&program, &self.program)?;
            make_executable(&program)?;
        }
        if let Some(component) = &package.component {
            fs::write(staged.join(COMPONENT), component)?;
        }
        remove(dir)?;
        dir.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::rename(staged, dir)
    }
}

/// Digests have no order, so `init` can only choose the right version if there is just one.
fn remove_others(versions: &Path, kept: &Path) -> io::Result<bool> {
    let mut any = false;
    for version in versions.read_dir()? {
        let version = version?.path();
        let dir = version.join(platform());
        if dir != kept && dir.is_dir() {
            any = true;
            remove(&dir)?;
            // It stays if it has a package for another platform.
            fs::remove_dir(version).ok();
        }
    }
    Ok(any)
}

fn remove(dir: &Path) -> io::Result<()> {
    fs::remove_dir_all(dir).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// This machine, in Go's words.
fn platform() -> String {
    let os = if consts::OS == "macos" { "darwin" } else { consts::OS };
    let arch = match consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{os}_{arch}")
}

fn unwritable(dir: &Path, error: io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot write the mirror at {}: {error}", dir.display()))
        .hint("name a directory that you can write, or one that can be created")
}
