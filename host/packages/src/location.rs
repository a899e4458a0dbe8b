//! The places that a provider is downloaded from: a repository in an OCI registry, or a Git repository.

use std::fmt;

use url::{Host, Url};

use crate::digest::Sha256Digest;

/// The place that a provider's `source` names, unless that is a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProviderLocation {
    /// A repository whose tags are versions of the component, written as `oci://HOST/REPOSITORY`.
    Registry(Repository),
    /// A Git repository with the source of a Go provider, written as `git::URL`.
    Git(GitUrl),
}

/// A repository in an OCI registry. Both parts are safe to put in a URL.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repository {
    host: String,
    path: String,
}

/// The URL of a Git repository, which cannot be mistaken for an option of `git` or `ssh`.
///
/// It prints without its password.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct GitUrl {
    /// The URL for `git`, which may be in the form `USER@HOST:PATH`.
    written: String,
    parsed: Url,
}

impl ProviderLocation {
    /// Parses a provider's `source`. Returns `None` if it is the path of a file.
    pub fn parse(source: &str) -> Result<Option<Self>, String> {
        if let Some(url) = source.strip_prefix("git::") {
            return Ok(Some(Self::Git(GitUrl::parse(url)?)));
        }
        if source.starts_with("oci://") {
            return Ok(Some(Self::Registry(Repository::parse(source)?)));
        }
        if source.contains("://") {
            return Err("a provider's source is a file, `oci://HOST/REPOSITORY` or `git::URL`".to_owned());
        }
        Ok(None)
    }
}

impl fmt::Display for ProviderLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registry(repository) => repository.fmt(f),
            Self::Git(url) => write!(f, "git::{url}"),
        }
    }
}

impl Repository {
    /// Parses `oci://HOST/REPOSITORY`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let repository = Self::parse_prefix(text)?;
        if repository.path.is_empty() {
            return Err(format!("{text:?} names no repository: write `oci://HOST/REPOSITORY`"));
        }
        Ok(repository)
    }

    /// Parses the start that the names of several repositories share, which may be a host alone.
    pub fn parse_prefix(text: &str) -> Result<Self, String> {
        let invalid = |cause: &str| format!("{:?} is not `oci://HOST/REPOSITORY`: {cause}", without_password(text));
        let rest = text.strip_prefix("oci://").ok_or_else(|| invalid("it must start with `oci://`"))?;
        let (host, path) = rest.trim_end_matches('/').split_once('/').unwrap_or((rest.trim_end_matches('/'), ""));
        if host.contains('@') {
            return Err(invalid("give the login to `docker login` instead"));
        }
        let is_host_character = |character: char| character.is_ascii_alphanumeric() || ".-_:[]".contains(character);
        if !host.chars().all(is_host_character) || Url::parse(&format!("https://{host}")).is_err() {
            return Err(invalid("the host is not valid"));
        }
        if path.contains([':', '@']) {
            return Err(invalid("leave out the tag or digest, and constrain the provider's `version` instead"));
        }
        if !path.is_empty() && !path.split('/').all(is_repository_segment) {
            return Err(invalid("a repository's name has lower-case letters and digits, with `.`, `_` or `-` between"));
        }
        Ok(Self { host: host.to_ascii_lowercase(), path: path.to_owned() })
    }

    /// Returns the repository called `name` below this one.
    pub fn join(&self, name: &str) -> Result<Self, String> {
        Self::parse(&format!("{self}/{name}"))
    }

    /// Returns whether this repository is `prefix`, or is below it.
    pub fn is_within(&self, prefix: &Self) -> bool {
        format!("{self}/").starts_with(&format!("{prefix}/"))
    }

    /// Returns the registry's host, with its port if it has one.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Returns the repository's name within the registry.
    pub fn path(&self) -> &str {
        &self.path
    }
}

fn is_repository_segment(segment: &str) -> bool {
    let is_alphanumeric = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    segment.starts_with(is_alphanumeric)
        && segment.ends_with(is_alphanumeric)
        && segment.chars().all(|character| is_alphanumeric(character) || "._-".contains(character))
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}", format!("{}/{}", self.host, self.path).trim_end_matches('/'))
    }
}

impl GitUrl {
    /// Parses an `https`, `ssh` or `file` URL, or the form `USER@HOST:PATH`. Loopback may use `http` and `git` too.
    pub fn parse(text: &str) -> Result<Self, String> {
        let invalid = |cause: &str| format!("{:?} is not the URL of a Git repository: {cause}", without_password(text));
        // Git and the URL parser must agree on what the text means, and they differ on these characters.
        if text.contains(|character: char| character.is_control() || matches!(character, '\\' | '?' | '#')) {
            return Err(invalid("it has a backslash, `?`, `#` or a control character"));
        }
        let as_url = match text.split_once(':') {
            Some((_, rest)) if rest.starts_with("//") => text.to_owned(),
            Some((user_and_host, path)) if user_and_host.contains('@') && !user_and_host.contains('/') => {
                format!("ssh://{user_and_host}/{}", path.trim_start_matches('/'))
            }
            _ => return Err(invalid("write `https://HOST/PATH` or `git@HOST:PATH`")),
        };
        let parsed = Url::parse(&as_url).map_err(|error| invalid(&error.to_string()))?;
        if !as_url.starts_with(parsed.scheme()) {
            return Err(invalid("it must start with its scheme, in lower case"));
        }
        if !has_plain_authority(&as_url) {
            return Err(invalid("its user or its host has an unusual character, or it is a `file:` URL with a host"));
        }
        let path = parsed.path().trim_start_matches('/');
        if [parsed.username(), parsed.host_str().unwrap_or_default(), path].iter().any(|part| part.starts_with('-')) {
            return Err(invalid("its user, host and path must not start with `-`"));
        }
        if as_url.split('/').any(|segment| segment.to_ascii_lowercase().replace("%2e", ".") == "..") {
            return Err(invalid("its path has `..`"));
        }
        match parsed.scheme() {
            "https" | "ssh" | "file" => {}
            "http" | "git" if is_loopback(&parsed) => {}
            "http" | "git" => {
                return Err(invalid("anyone on the way could change the download, so use `https` or `ssh`"));
            }
            _ => return Err(invalid("its scheme must be `https`, `ssh` or `file`")),
        }
        Ok(Self { written: text.to_owned(), parsed })
    }

    /// Returns the URL to give to `git`, with its password.
    pub fn argument(&self) -> &str {
        &self.written
    }

    /// Returns the URL in its parts.
    pub fn parsed(&self) -> &Url {
        &self.parsed
    }
}

/// Returns whether Git is sure to find the same host in `url` as the URL parser does, and so as a policy's patterns do.
///
/// For SSH, Git decodes `%` before it looks for the host, and takes anything in brackets for one. For a file, it
/// ignores the host.
fn has_plain_authority(url: &str) -> bool {
    let Some((scheme, rest)) = url.split_once("://") else { return false };
    let authority = rest.split('/').next().unwrap_or_default();
    let (login, host) = authority.split_once('@').unwrap_or(("", authority));
    let consists_of = |text: &str, others: &str| {
        text.chars().all(|character| character.is_ascii_alphanumeric() || others.contains(character))
    };
    let is_host_plain = consists_of(host, if host.starts_with('[') { "[]:" } else { "._-:" });
    match scheme {
        "file" => authority.is_empty(),
        "https" | "http" => is_host_plain && consists_of(login, "._-~%:+=!$&*,;"),
        _ => is_host_plain && consists_of(login, "._-"),
    }
}

impl fmt::Display for GitUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&without_password(&self.written))
    }
}

/// Returns whether `url` leads to this machine, which is the only place that may be reached without TLS.
pub fn is_loopback(url: &Url) -> bool {
    // The parser recognises an IPv4 address only under the schemes that it knows.
    match url.host_str().map(Host::parse) {
        Some(Ok(Host::Domain(name))) => name == "localhost",
        Some(Ok(Host::Ipv4(address))) => address.is_loopback(),
        Some(Ok(Host::Ipv6(address))) => address.is_loopback(),
        _ => false,
    }
}

/// Returns a `source` without the login in its URL. The user's name goes too, since it is often a token, except under
/// SSH.
pub fn without_password(source: &str) -> String {
    let Some((scheme, rest)) = source.split_once("://") else { return source.to_owned() };
    let authority = rest.split(['/', '?']).next().unwrap_or_default();
    match authority.rfind('@') {
        Some(at) if !scheme.ends_with("ssh") || authority[..at].contains(':') => {
            format!("{scheme}://{}", &rest[at + 1..])
        }
        _ => source.to_owned(),
    }
}

/// Returns a module's `source` as a lock file may have it: with no login, and with a digest in place of each parameter
/// that may be a secret, such as the signature of a URL.
pub fn without_secrets(source: &str) -> String {
    let source = without_password(source);
    let Some((address, query)) = source.split_once('?') else { return source };
    let conceal = |parameter: &str| match parameter.split_once('=') {
        Some(("archive" | "checksum" | "depth" | "ref", _)) => parameter.to_owned(),
        Some((name, value)) => format!("{name}={:.16}", Sha256Digest::of(value).as_str()),
        None => format!("{:.16}", Sha256Digest::of(parameter).as_str()),
    };
    format!("{address}?{}", Vec::from_iter(query.split('&').map(conceal)).join("&"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_git_url_can_be_an_option_or_a_command() {
        for url in ["https://a.test/b.git", "git@a.test:b/c.git", "ssh://git@a.test:22/b", "http://127.0.0.1:1/b"] {
            assert_eq!(GitUrl::parse(url).unwrap().to_string(), url);
        }
        for url in [
            "--upload-pack=touch x",
            "-oProxyCommand=x@a.test:b",
            "git@-oProxyCommand=x:b",
            "git@a.test:-b",
            "ssh://-oProxyCommand=x/b",
            "[git@b.test]@a.test:c",
            "ssh://[b.test]@a.test/c",
            "ssh://git@b.test%2f@a.test/c",
            "ssh://b.test%2f@a.test/c",
            "https://ada@b.test@a.test/c",
            "file://a.test/srv/private",
            "ext::sh -c x",
            "ext::a://b",
            " https://a.test/b",
            "https://a.test\\@b.test/c",
            "https://a.test/b/../c",
            "git@a.test:b/%2E%2e/c",
            "http://a.test/b",
            "git://a.test/b",
            "../b",
        ] {
            assert!(GitUrl::parse(url).is_err(), "{url}");
        }
    }

    #[test]
    fn a_login_is_never_printed() {
        assert_eq!(without_password("git::https://ada:p@ss@a.test/b?ref=a@b"), "git::https://a.test/b?ref=a@b");
        assert_eq!(without_password("https://token@a.test/b"), "https://a.test/b");
        assert!(!Repository::parse("oci://ada:secret@a.test/b").unwrap_err().contains("secret"));
    }

    #[test]
    fn a_repository_is_within_whole_segments_only() {
        let is_within = |repository, prefix| {
            Repository::parse(repository).unwrap().is_within(&Repository::parse_prefix(prefix).unwrap())
        };
        assert!(is_within("oci://a.test/b/c", "oci://A.test/b/"));
        assert!(is_within("oci://a.test/b", "oci://a.test"));
        assert!(!is_within("oci://a.test/bc", "oci://a.test/b"));
        assert!(!is_within("oci://a.test.b.test/c", "oci://a.test"));
    }
}
