//! Reading the component that a policy names.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::Path;

use bulkhead_model::{Diagnostic, codes};
use bulkhead_sys::files::open_regular_file;
use sha2::{Digest, Sha256};

use super::{Grants, Limit, Origin};

/// A provider's bytes, which have the digest that the policy pins, if it does.
pub struct Fetched {
    /// What an error calls the component.
    pub label: String,
    /// The component.
    pub bytes: Cow<'static, [u8]>,
    /// The SHA-256 of the component, in hex.
    pub sha256: String,
}

/// Reads a provider's component, and checks it against the digest that the policy pins.
pub fn fetch(grants: &Grants) -> Result<Fetched, Diagnostic> {
    let (label, bytes) = match &grants.origin {
        Origin::Bundled(bytes) => ("the bundled component".to_owned(), Cow::Borrowed(*bytes)),
        Origin::File { path, written } => (format!("`{written}`"), Cow::Owned(read(path, written, grants)?)),
    };
    let sha256 = hex::encode(Sha256::digest(&bytes));
    if let Some(pinned) = grants.sha256.as_ref().filter(|pinned| !pinned.eq_ignore_ascii_case(&sha256)) {
        return Err(Diagnostic::error(format!("{label} does not have the sha256 that the policy pins"))
            .detail(format!("pinned: {pinned}\nactual: {sha256}"))
            .hint("if you meant to change the provider, pin its new digest")
            .code(codes::DIGEST));
    }
    Ok(Fetched { label, bytes, sha256 })
}

pub(super) fn digest_of(path: &Path) -> io::Result<String> {
    std::fs::read(path).map(|bytes| hex::encode(Sha256::digest(bytes)))
}

fn read(path: &Path, written: &str, grants: &Grants) -> Result<Vec<u8>, Diagnostic> {
    let most = grants.limits.component;
    let mut bytes = Vec::new();
    open_regular_file(path)
        .and_then(|file| file.take(most.saturating_add(1)).read_to_end(&mut bytes))
        .map_err(|error| Diagnostic::error(format!("cannot read `{written}`: {error}")).code(codes::COMPONENT))?;
    if bytes.len() as u64 > most {
        return Err(grants.exceeded(Limit::Component, &format!("`{written}`")));
    }
    Ok(bytes)
}
