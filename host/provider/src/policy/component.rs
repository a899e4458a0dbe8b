//! Reads the WebAssembly component that a policy names, and checks its size and its digest.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::Path;

use bulkhead_model::{Diagnostic, codes};
use bulkhead_packages::{LOCK_FILE_NAME, Sha256Digest};
use bulkhead_sys::files::open_regular_file;

use super::{ComponentOrigin, Grants, Limit};

/// The code of the error for a downloaded component that was damaged, and has been removed from the cache.
pub const DAMAGED_DOWNLOAD: &str = "damaged-download";

/// The bytes of a provider's component. If the policy pins a digest, they have that digest.
pub struct ComponentBytes {
    /// The name by which errors refer to the component.
    pub label: String,
    /// The component's WebAssembly binary.
    pub bytes: Cow<'static, [u8]>,
    /// The SHA-256 of the component, in hex.
    pub sha256: String,
}

/// Reads a provider's component, and checks it against the digests in the policy and in the lock file.
pub fn read_component(grants: &Grants) -> Result<ComponentBytes, Diagnostic> {
    let mut cached_copy = None;
    let (label, bytes) = match &grants.origin {
        ComponentOrigin::Bundled(bytes) => ("the bundled component".to_owned(), Cow::Borrowed(*bytes)),
        ComponentOrigin::File { path, source } => (format!("`{source}`"), Cow::Owned(read_file(path, source, grants)?)),
        ComponentOrigin::Downloaded(download) => {
            let (path, sha256) = download.find_verified()?;
            let source = download.location.to_string();
            let bytes = read_file(&path, &source, grants)?;
            cached_copy = Some((path, sha256));
            (format!("`{source}`"), Cow::Owned(bytes))
        }
    };
    let sha256 = Sha256Digest::of(&bytes).to_string();
    if let Some((path, locked_sha256)) = cached_copy
        && locked_sha256.as_str() != sha256
    {
        // `init` downloads only what is missing, so that it need not hash every component twice.
        std::fs::remove_file(path).ok();
        let summary = format!("the downloaded copy of {label} does not have the sha256 that {LOCK_FILE_NAME} records");
        return Err(Diagnostic::error(summary).hint("run `bulkhead init` to download it again").code(DAMAGED_DOWNLOAD));
    }
    if let Some(pinned) = &grants.sha256
        && !pinned.eq_ignore_ascii_case(&sha256)
    {
        return Err(Diagnostic::error(format!("{label} does not have the sha256 that the policy pins"))
            .detail(format!("pinned: {pinned}\nactual: {sha256}"))
            .hint("if you meant to change the provider, pin its new digest")
            .code(codes::DIGEST));
    }
    Ok(ComponentBytes { label, bytes, sha256 })
}

/// Returns the SHA-256 of the file at `path`, in hex.
pub(super) fn sha256_of_file(path: &Path) -> io::Result<String> {
    Ok(Sha256Digest::of(std::fs::read(path)?).to_string())
}

/// Reads the file at `path`, up to `limits.component`. Errors call the file `source`, as the policy does.
fn read_file(path: &Path, source: &str, grants: &Grants) -> Result<Vec<u8>, Diagnostic> {
    let unreadable = |error| Diagnostic::error(format!("cannot read `{source}`: {error}")).code(codes::COMPONENT);
    let max_bytes = grants.limits.component;
    let file = open_regular_file(path).map_err(unreadable)?;
    let mut bytes = Vec::new();
    file.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > max_bytes {
        return Err(grants.limit_exceeded(Limit::Component, &format!("`{source}`")));
    }
    Ok(bytes)
}
