//! The three kinds of mirror, behind one way to publish a package.

use std::path::Path;

use bulkhead_bridge::mirror::{Archiver, Change, InstallationMethod, Mirror, NetworkMirror, Package, platform};
use bulkhead_model::{Diagnostic, codes};
use bulkhead_packages::Repository;
use bulkhead_registry::{Downloader, MirrorPush};
use bulkhead_sandbox::Interrupt;
use tokio::task::block_in_place;

use crate::args;

pub(super) enum Destination {
    Filesystem(Mirror),
    /// A mirror that a server offers to many users.
    Served {
        server: Server,
        archiver: Archiver,
        may_replace: bool,
    },
}

pub(super) enum Server {
    Network { mirror: NetworkMirror, url: String },
    Registry(Repository),
}

impl Destination {
    pub(super) async fn open(
        args: &args::Mirror,
        project_dir: &Path,
        interrupt: &Interrupt,
    ) -> Result<Self, Diagnostic> {
        let dir = project_dir.join(&args.destination);
        let registry = args.destination.to_str().filter(|text| text.starts_with("oci://"));
        let server = match (registry, &args.network) {
            (None, None) => return Ok(Self::Filesystem(interrupt.run_blocking(move || Mirror::open(&dir)).await??)),
            (Some(prefix), None) => Server::Registry(Repository::parse_prefix(prefix).map_err(Diagnostic::error)?),
            (None, Some(url)) if url.starts_with("https://") => Server::Network {
                mirror: interrupt.run_blocking(move || NetworkMirror::open(&dir)).await??,
                url: format!("{}/", url.trim_end_matches('/')),
            },
            (None, Some(_)) => return Err(Diagnostic::error("the URL of a network mirror must start with `https://`")),
            (Some(_), Some(_)) => {
                return Err(Diagnostic::error("`-network` writes to a directory, and not to `oci://`"));
            }
        };
        Ok(Self::Served { server, archiver: interrupt.run_blocking(Archiver::new).await??, may_replace: args.replace })
    }

    /// Publishes `package`. Returns the version that it has in the mirror, and what has changed.
    pub(super) async fn publish(
        &mut self,
        package: &Package,
        downloader: &Downloader,
    ) -> Result<(String, Change), Diagnostic> {
        let (server, zip, may_replace) = match self {
            Self::Filesystem(mirror) => return block_in_place(|| mirror.publish(package)),
            Self::Served { server, archiver, may_replace } => {
                (server, block_in_place(|| archiver.pack(package))?, *may_replace)
            }
        };
        let check =
            |change| if change == Change::Replaced && !may_replace { Err(exists_error(package)) } else { Ok(change) };
        let change = match server {
            Server::Network { mirror, .. } => {
                let change = check(mirror.compare(package, &zip))?;
                block_in_place(|| mirror.publish(package, &zip))?;
                change
            }
            Server::Registry(prefix) => {
                let repository = prefix.join(&package.name).map_err(Diagnostic::error)?;
                let push = MirrorPush::prepare(downloader, &repository, &package.version, &platform(), zip).await?;
                let change = check(match push.published_is_same() {
                    None => Change::Added,
                    Some(true) => Change::None,
                    Some(false) => Change::Replaced,
                })?;
                if change != Change::None {
                    push.upload().await?;
                }
                change
            }
        };
        Ok((package.version.to_string(), change))
    }

    pub(super) fn method(&self) -> InstallationMethod<'_> {
        match self {
            Self::Filesystem(mirror) => InstallationMethod::Filesystem(mirror.root()),
            Self::Served { server: Server::Network { url, .. }, .. } => InstallationMethod::Network(url),
            Self::Served { server: Server::Registry(prefix), .. } => InstallationMethod::Registry(prefix),
        }
    }

    pub(super) fn advice_after_replacing(&self) -> &'static str {
        match self {
            Self::Filesystem(_) => {
                "Run `init -upgrade` in each project that uses a replaced package, to renew its lock file.\n"
            }
            Self::Served { .. } => {
                "Remove each replaced package from the projects' .terraform.lock.hcl, and run `init` there.\n"
            }
        }
    }
}

fn exists_error(package: &Package) -> Diagnostic {
    Diagnostic::error(format!("the mirror already has {} {}, with other bytes", package.name, package.version))
        .detail(
            "A package holds the `bulkhead` binary too. Replacing it fails every `init` that has locked the old one.",
        )
        .hint("give the provider a new version, or add `-replace` and renew those lock files")
        .code(codes::ALREADY_EXISTS)
}
