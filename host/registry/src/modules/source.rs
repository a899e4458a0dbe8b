//! Parses the `source` of a module, in the forms that OpenTofu and Terraform accept.

use std::fmt;

use bulkhead_model::Diagnostic;
use bulkhead_packages::{GitUrl, LockedModule, Sha256Digest};
use url::{Url, form_urlencoded};

use crate::archive::Format;
use crate::git::Reference;

/// The registry of a module whose address has no host.
pub(super) const DEFAULT_REGISTRY: &str = "registry.opentofu.org";
/// The hosts whose repositories can be named with no scheme, as in `github.com/acme/modules`.
const SHORTHAND_HOSTS: [&str; 2] = ["github.com", "bitbucket.org"];
/// The endings of the archives that OpenTofu can unpack, and Bulkhead cannot.
const UNSUPPORTED_EXTENSIONS: [&str; 6] = ["bz2", "tbz2", "xz", "txz", "zst", "tzst"];

/// The place of a module.
pub(super) struct ModuleSource {
    pub(super) package: Package,
    /// The steps from the top of the package to the module. A step may be `*`, for the only folder that is there.
    pub(super) subdirectory: Vec<String>,
}

/// A whole repository or archive, which may hold several modules.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Package {
    Registry(RegistryAddress),
    Git {
        url: GitUrl,
        reference: Reference,
    },
    Archive {
        url: Url,
        format: Format,
        checksum: Option<Sha256Digest>,
    },
    /// A web page that says where the package is.
    Pointer(Url),
}

/// The address of a module in a registry. Its parts are safe to put in a URL.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct RegistryAddress {
    pub(super) host: String,
    /// `NAMESPACE/NAME/SYSTEM`.
    pub(super) path: String,
}

impl ModuleSource {
    /// Parses a source. Returns `None` for a kind that Bulkhead cannot download, such as `s3::`.
    pub(super) fn parse(source: &str) -> Result<Option<Self>, Diagnostic> {
        let (rest, query) = source.split_once('?').unwrap_or((source, ""));
        let (getter, rest) = match rest.split_once("::") {
            Some((getter, rest)) if getter.bytes().all(|byte| byte.is_ascii_alphanumeric()) => (getter, rest),
            _ => ("", rest),
        };
        let after_scheme = rest.find("://").map_or(0, |colon| colon + "://".len());
        let (address, subdirectory) =
            rest.split_at(rest[after_scheme..].find("//").map_or(rest.len(), |at| after_scheme + at));
        let mut subdirectory = subdirectory.to_owned();

        let is_web = address.starts_with("https://") || address.starts_with("http://");
        let package = match (getter, expand_shorthand(address)) {
            ("" | "git", Some((url, rest_of_path))) => {
                subdirectory = format!("{rest_of_path}/{subdirectory}");
                Some(git_package(&url, query)?)
            }
            ("git", None) if address.starts_with('/') => Some(git_package(&format!("file://{address}"), query)?),
            ("git", None) => Some(git_package(address, query)?),
            ("", None) if address.starts_with("git@") => Some(git_package(address, query)?),
            ("" | "http" | "https", None) if is_web => web_package(address, query)?,
            ("", None) if query.is_empty() => RegistryAddress::parse(address).map(Package::Registry),
            _ => None,
        };
        let Some(package) = package else { return Ok(None) };

        let steps = subdirectory.split('/').filter(|step| !matches!(*step, "" | "."));
        let subdirectory: Vec<String> = steps.map(str::to_owned).collect();
        if subdirectory.iter().any(|step| step == ".." || step.contains('\\')) {
            return Err(Diagnostic::error("the subdirectory in a module's `source` cannot have `..` or a backslash"));
        }
        Ok(Some(Self { package, subdirectory }))
    }

    /// Returns whether `locked` can have come from this source. Reviewers read a `source`, and seldom a lock file, so
    /// an entry must not lead anywhere else.
    pub(super) fn agrees_with(&self, locked: &LockedModule) -> bool {
        let directory: Vec<&str> = locked.directory.split_terminator('/').collect();
        let mut pairs = self.subdirectory.iter().rev().zip(directory.iter().rev());
        let ends_alike =
            pairs.all(|(step, name)| step == "*" || step == name) && directory.len() >= self.subdirectory.len();
        let is_whole_directory = ends_alike && directory.len() == self.subdirectory.len();
        match &self.package {
            // The server may add a subdirectory of its own before the source's.
            Package::Registry(_) => ends_alike && locked.version.is_some(),
            Package::Pointer(_) => ends_alike,
            Package::Archive { .. } => is_whole_directory,
            Package::Git { reference, .. } => {
                is_whole_directory
                    && locked.commit.is_some()
                    && reference.as_commit().is_none_or(|named| locked.commit == Some(named))
            }
        }
    }

    /// Returns the full form of the `written` source, which OpenTofu looks for in its list of installed modules.
    pub(super) fn full_form(&self, written: &str) -> String {
        let address = match &self.package {
            Package::Registry(address) => address.to_string(),
            Package::Git { url, .. } => format!("git::{}", url.parsed()),
            Package::Archive { .. } | Package::Pointer(_) => return written.to_owned(),
        };
        let separator = if self.subdirectory.is_empty() { "" } else { "//" };
        let query = written.find('?').map_or("", |start| &written[start..]);
        format!("{address}{separator}{}{query}", self.subdirectory.join("/"))
    }
}

impl Package {
    /// Returns `HOST/PATH`, with no scheme, login or query. This is what the patterns in a policy match.
    pub(super) fn host_and_path(&self) -> String {
        match self {
            Self::Registry(address) => address.to_string(),
            Self::Git { url, .. } => host_and_path(url.parsed()),
            Self::Archive { url, .. } | Self::Pointer(url) => host_and_path(url),
        }
    }
}

fn host_and_path(url: &Url) -> String {
    url[url::Position::BeforeHost..url::Position::AfterPath].trim_end_matches('/').trim_end_matches(".git").to_owned()
}

impl RegistryAddress {
    fn parse(address: &str) -> Option<Self> {
        let (host, path) = match address.split_once('/') {
            Some((host, path)) if address.split('/').count() == 4 => (host, path),
            _ => (DEFAULT_REGISTRY, address),
        };
        let consists_of = |text: &str, others: &str| {
            !text.is_empty()
                && text.chars().all(|character| character.is_ascii_alphanumeric() || others.contains(character))
        };
        let is_host = consists_of(host, "-.:") && host.contains(['.', ':']);
        let is_path = path.split('/').count() == 3 && path.split('/').all(|part| consists_of(part, "-_"));
        if is_host && is_path { Some(Self { host: host.to_ascii_lowercase(), path: path.to_owned() }) } else { None }
    }
}

impl fmt::Display for RegistryAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.path)
    }
}

/// Splits an address such as `github.com/acme/modules/queue` into the repository's URL and the rest of the path.
fn expand_shorthand(address: &str) -> Option<(String, &str)> {
    let mut parts = address.splitn(4, '/');
    let host = parts.next().filter(|host| SHORTHAND_HOSTS.contains(host))?;
    let owner = parts.next()?;
    let repository = parts.next()?.trim_end_matches(".git");
    Some((format!("https://{host}/{owner}/{repository}.git"), parts.next().unwrap_or_default()))
}

fn git_package(url: &str, query: &str) -> Result<Package, Diagnostic> {
    let url = GitUrl::parse(url).map_err(Diagnostic::error)?;
    let mut reference = Reference::default_branch();
    // A tag such as `v1.0.0+2` means its plus sign, which in a query would be a space.
    for (name, value) in form_urlencoded::parse(query.replace('+', "%2B").as_bytes()) {
        match &*name {
            "ref" => reference = Reference::parse(&value)?,
            // Only one commit is fetched in any case.
            "depth" => {}
            _ => {
                return Err(Diagnostic::error(format!("a Git source takes `ref` and `depth`, and not {name:?}"))
                    .hint("to log in, set up Git or an SSH agent so that `git clone` works"));
            }
        }
    }
    Ok(Package::Git { url, reference })
}

fn web_package(address: &str, query: &str) -> Result<Option<Package>, Diagnostic> {
    let mut url =
        Url::parse(address).map_err(|error| Diagnostic::error(format!("the module's URL is not valid: {error}")))?;
    let path = url.path();
    let mut extension =
        if path.ends_with(".tar.gz") { "tgz" } else { path.rsplit('.').next().unwrap_or_default() }.to_owned();
    let mut is_named_archive = false;
    let mut checksum = None;
    // The other parameters go to the server exactly as they are, since they may be signed.
    let mut other_parameters = Vec::new();
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        match form_urlencoded::parse(parameter.as_bytes()).next() {
            Some((name, value)) if name == "archive" => {
                extension = value.into_owned();
                is_named_archive = true;
            }
            Some((name, value)) if name == "checksum" => {
                let unsupported =
                    || Diagnostic::error("a module's `checksum` must be `sha256:` and 64 hexadecimal digits");
                checksum = Some(Sha256Digest::parse_oci(&value).ok_or_else(unsupported)?);
            }
            _ => other_parameters.push(parameter),
        }
    }
    if !other_parameters.is_empty() {
        url.set_query(Some(&other_parameters.join("&")));
    }
    Ok(match Format::from_extension(&extension) {
        Some(format) => Some(Package::Archive { url, format, checksum }),
        None if is_named_archive || checksum.is_some() || UNSUPPORTED_EXTENSIONS.contains(&&*extension) => None,
        None => Some(Package::Pointer(url)),
    })
}

#[test]
fn each_form_of_source_is_read_as_opentofu_reads_it() {
    for (written, full_form) in [
        ("acme/queue/aws", "registry.opentofu.org/acme/queue/aws"),
        ("App.test:8443/acme/queue/aws//a/b", "app.test:8443/acme/queue/aws//a/b"),
        ("github.com/acme/m?ref=v1", "git::https://github.com/acme/m.git?ref=v1"),
        ("github.com/acme/m/a//b?ref=a/b", "git::https://github.com/acme/m.git//a/b?ref=a/b"),
        ("git@a.test:acme/m.git//a", "git::ssh://git@a.test/acme/m.git//a"),
        ("git::ssh://git@a.test:22/m?depth=1", "git::ssh://git@a.test:22/m?depth=1"),
        ("git::file:///srv/m//a", "git::file:///srv/m//a"),
        ("https://a.test/m.tar.gz//*?a=b", "https://a.test/m.tar.gz//*?a=b"),
    ] {
        assert_eq!(ModuleSource::parse(written).unwrap().unwrap().full_form(written), full_form);
    }
    for unsupported in
        ["s3::https://a.test/m.zip", "hg::https://a.test/m", "/srv/m", "modules/m", "https://a.test/m.tar.xz"]
    {
        assert!(ModuleSource::parse(unsupported).unwrap().is_none(), "{unsupported}");
    }
    for refused in ["?ref=--upload-pack=x", "?ref=a:b", "?ref=%2Ba", "?sshkey=a", "//../x", "/../../x"] {
        assert!(ModuleSource::parse(&format!("github.com/acme/m{refused}")).is_err(), "{refused}");
    }
}
