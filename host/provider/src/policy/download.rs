//! Decides where a provider is downloaded from, and who must have signed it.

use std::path::PathBuf;

use bulkhead_model::{Diagnostic, ProviderSource, codes};
use bulkhead_packages::{
    Cache, Constraint, LOCK_FILE_NAME, LockedProvider, ProviderLocation, PublicKey, Receipt, Repository, Sha256Digest,
    SignatureError,
};

use super::Policy;
use super::bundled::{is_mirror_address, upstream_of};
use super::file::{NamespaceTable, ProviderTable};

/// The start of a key that is written in the policy itself, and not in a file of its own.
const PEM_START: &str = "-----BEGIN";

/// What the policy and the lock file say about a provider that `init` downloads.
pub struct Download {
    /// The provider's type name.
    pub name: String,
    /// The place that it comes from.
    pub location: ProviderLocation,
    /// The versions that the policy allows.
    pub constraint: Constraint,
    /// The keys of which one must have signed it. With none, it needs no signature.
    pub keys: Vec<PublicKey>,
    /// The most bytes in its component.
    pub max_bytes: u64,
    /// Its entry in the lock file, unless that entry is for another location.
    pub locked: Option<LockedProvider>,
}

impl Download {
    /// Returns the entry in the lock file, and fails if there is none that the policy allows.
    pub fn require_locked(&self) -> Result<&LockedProvider, Diagnostic> {
        let Some(locked) = &self.locked else {
            let summary =
                format!("{LOCK_FILE_NAME} has no version of {} for the provider {:?}", self.location, self.name);
            return Err(needs_init(summary));
        };
        self.check_version(locked, &self.constraint)?;
        Ok(locked)
    }

    /// Fails unless the `locked` version meets `constraint`.
    pub fn check_version(&self, locked: &LockedProvider, constraint: &Constraint) -> Result<(), Diagnostic> {
        if constraint.allows(&locked.version) {
            return Ok(());
        }
        let Self { name, .. } = self;
        let summary = format!("{LOCK_FILE_NAME} has {name} {}, which does not meet \"{constraint}\"", locked.version);
        Err(Diagnostic::error(summary).hint("run `bulkhead init -upgrade` to choose a version that does"))
    }

    /// Returns the path of the locked component, if the cache proves that it came from this location and that a
    /// trusted key has signed it. The caller must still check the file against the digest, which is returned too.
    pub fn find_verified(&self) -> Result<(PathBuf, &Sha256Digest), Diagnostic> {
        let locked = self.require_locked()?;
        let cache = Cache::of_user()?;
        let path = cache.component_path(&locked.sha256);
        let Some(receipt) = cache.receipt(locked).filter(|_| path.exists()) else {
            return Err(needs_init(format!("{} {} has not been downloaded", self.location, locked.version)));
        };
        self.find_signer(locked, &receipt)
            .map_err(|error| error.hint("if it has been signed since, run `bulkhead init`"))?;
        Ok((path, &locked.sha256))
    }

    /// Returns the fingerprint of the trusted key that has signed a component, or `None` if it needs no signature.
    pub fn find_signer(&self, locked: &LockedProvider, receipt: &Receipt) -> Result<Option<Sha256Digest>, Diagnostic> {
        if self.keys.is_empty() {
            return Ok(None);
        }
        let signer = match &receipt.signed_manifest {
            Some(manifest) => manifest.find_signer(&locked.sha256, &self.keys),
            None => Err(SignatureError::Unsigned),
        };
        let cause = match signer {
            Ok(fingerprint) => return Ok(Some(fingerprint)),
            Err(SignatureError::Unsigned) => "has no signature, and the policy requires one",
            Err(SignatureError::UntrustedKey) => "is not signed by any key that the policy trusts",
            Err(SignatureError::OtherSubject) => "has a trusted key's signature, but of something else",
        };
        Err(Diagnostic::error(format!("{} {} {cause}", self.location, locked.version))
            .hint("its publisher can sign it with `cosign sign --key`; the trusted keys are in the policy's `keys`")
            .code(codes::DENIED))
    }
}

/// Returns an error that `init` would fix.
pub(super) fn needs_init(summary: String) -> Diagnostic {
    Diagnostic::error(summary).hint("run `bulkhead init`").code(codes::COMPONENT)
}

#[doc(hidden)]
impl Policy {
    /// Returns how the provider with this source address is downloaded, or `None` if it is bundled, a file or unknown.
    pub fn download_for(&self, address: &ProviderSource) -> Result<Option<Download>, Diagnostic> {
        // The mirror's address says nothing of where a provider comes from.
        self.find_download(&address.type_name, Some(address).filter(|address| !is_mirror_address(address)))
    }

    /// Does the same for a caller that has only the type name. The lock file tells which of the policy's namespaces the
    /// provider has come from, so one that has not been locked yet is unknown.
    pub fn download_named(&self, name: &str) -> Result<Option<Download>, Diagnostic> {
        self.find_download(name, None)
    }

    fn find_download(&self, name: &str, address: Option<&ProviderSource>) -> Result<Option<Download>, Diagnostic> {
        let table = self.file.providers.get(name).cloned().unwrap_or_default();
        let location = match &table.source {
            Some(source) => ProviderLocation::parse(source).map_err(|cause| self.provider_error(name, cause))?,
            None => self.location_in_namespace(name, &table, address)?.map(ProviderLocation::Registry),
        };
        let keys = self.trusted_keys(name, &table, location.as_ref(), address)?;
        let Some(location) = location else { return Ok(None) };

        let locked = self.lock.providers.get(name).filter(|locked| locked.source == location.to_string()).cloned();
        let max_bytes = self.limits_of(&ProviderTable::default(), &table).component;
        let constraint = table.version.unwrap_or_default();
        Ok(Some(Download { name: name.to_owned(), location, constraint, keys, max_bytes, locked }))
    }

    /// Returns the repository of a provider that has no `source`, if its namespace is mapped to a registry.
    fn location_in_namespace(
        &self,
        name: &str,
        table: &ProviderTable,
        address: Option<&ProviderSource>,
    ) -> Result<Option<Repository>, Diagnostic> {
        let namespace = match (&table.namespace, address) {
            (Some(wanted), _) => {
                let missing = || self.provider_error(name, format!("the policy has no table [namespaces.{wanted:?}]"));
                Some(self.namespace_named(wanted).ok_or_else(missing)?)
            }
            (None, Some(address)) if upstream_of(address).is_some() => None,
            (None, Some(address)) => self.namespace_of(address),
            (None, None) => self.locked_namespace(name),
        };
        let Some(namespace) = namespace else { return Ok(None) };

        // A change chooses the address, and must not be able to give one provider's grants to its namesake.
        let has_namesake = self.file.namespaces.len() > 1 || upstream_of(&ProviderSource::implied(name)).is_some();
        if self.is_operator_policy
            && self.file.providers.contains_key(name)
            && table.namespace.is_none()
            && has_namesake
        {
            let error = self.provider_error(name, format!("the policy does not say which {name:?} its table is for"));
            return Err(error.hint(format!("add `namespace = \"NAME\"` to [providers.{name}] in {}", self.source.name)));
        }
        namespace.repository.join(name).map(Some).map_err(|cause| self.provider_error(name, cause))
    }

    fn namespace_named(&self, name: &str) -> Option<&NamespaceTable> {
        self.namespace_of(&ProviderSource::parse(&format!("{name}/any"))?)
    }

    fn namespace_of(&self, address: &ProviderSource) -> Option<&NamespaceTable> {
        let mut namespaces = self.file.namespaces.iter();
        namespaces.find(|(name, _)| name.contains(address)).map(|(_, namespace)| namespace)
    }

    fn locked_namespace(&self, name: &str) -> Option<&NamespaceTable> {
        let locked = self.lock.providers.get(name)?;
        self.file.namespaces.values().find(|namespace| format!("{}/{name}", namespace.repository) == locked.source)
    }

    /// Returns the provider's own `keys`, or else those of the namespace that holds its repository.
    ///
    /// The keys go by the repository and not by the `address`, since a change could escape them by writing another one.
    fn trusted_keys(
        &self,
        name: &str,
        table: &ProviderTable,
        location: Option<&ProviderLocation>,
        address: Option<&ProviderSource>,
    ) -> Result<Vec<PublicKey>, Diagnostic> {
        let settings = match location {
            Some(ProviderLocation::Registry(repository)) if table.keys.is_empty() => self.keys_around(repository)?,
            Some(ProviderLocation::Registry(_)) => table.keys.iter().collect(),
            _ if table.keys.is_empty() => Vec::new(),
            // The provider may turn out to be in a namespace, once its address is known.
            None if address.is_none() && table.source.is_none() && !self.file.namespaces.is_empty() => Vec::new(),
            _ => {
                let error = self.provider_error(name, "only a provider from a registry can have `keys`".to_owned());
                return Err(error.hint("give it a `source` that starts with `oci://`, or pin its `sha256` instead"));
            }
        };
        let namespace = address.and_then(|address| self.namespace_of(address));
        let expects_signature = table.source.is_some() && namespace.is_some_and(|namespace| !namespace.keys.is_empty());
        if expects_signature && settings.is_empty() && table.sha256.is_none() {
            let summary =
                format!("the namespace of {name:?} requires signatures, but its `source` is outside that namespace");
            return Err(self
                .provider_error(name, summary)
                .hint("give the provider its own `keys`, or pin its `sha256`"));
        }
        settings
            .into_iter()
            .map(|setting| self.read_key(setting).map_err(|cause| self.provider_error(name, cause)))
            .collect()
    }

    /// Returns the keys of the narrowest namespace that holds `repository` and has any.
    fn keys_around(&self, repository: &Repository) -> Result<Vec<&String>, Diagnostic> {
        let mut around: Vec<_> = self.file.namespaces.values().collect();
        around.retain(|namespace| !namespace.keys.is_empty() && repository.is_within(&namespace.repository));
        let Some(narrowest) = around.iter().max_by_key(|namespace| namespace.repository.path().len()) else {
            return Ok(Vec::new());
        };
        if around.iter().any(|other| other.repository == narrowest.repository && other.keys != narrowest.keys) {
            let summary = format!("two namespaces have the source {}, and different `keys`", narrowest.repository);
            return Err(Diagnostic::error(summary)
                .hint("give them the same keys, or different sources")
                .code(codes::POLICY));
        }
        Ok(narrowest.keys.iter().collect())
    }

    fn read_key(&self, setting: &str) -> Result<PublicKey, String> {
        let Some(path) = self.key_path(setting) else {
            return PublicKey::parse(setting.as_bytes())
                .map_err(|cause| format!("cannot use a key in `keys`: {cause}"));
        };
        let unusable = |cause: &dyn std::fmt::Display| format!("cannot use the key `{setting}`: {cause}");
        let text = bulkhead_sys::files::refuse_special_file(&path).and_then(|()| std::fs::read(&path));
        PublicKey::parse(&text.map_err(|error| unusable(&error))?).map_err(|cause| unusable(&cause))
    }

    /// Returns the file that an item of `keys` names, unless the item is the key itself.
    pub(super) fn key_path(&self, setting: &str) -> Option<PathBuf> {
        if setting.trim_start().starts_with(PEM_START) { None } else { Some(self.resolve_source(setting)) }
    }

    fn provider_error(&self, name: &str, summary: String) -> Diagnostic {
        let error = Diagnostic::error(summary).code(codes::POLICY);
        match self.file.providers.get_key_value(name) {
            Some((key, _)) => error.at(&self.span(key.span())),
            None => error,
        }
    }

    /// Compares what the configuration requires of a provider with what would run. Returns an error if a downloaded
    /// provider does not fit, and a warning if a bundled one does not.
    pub fn check_requirement(&self, address: &ProviderSource, constraint: &str) -> Result<(), Diagnostic> {
        let name = &address.type_name;
        if let Some(download) = self.download_for(address)? {
            let constraint = Constraint::parse(constraint).map_err(Diagnostic::error)?;
            return download.check_version(download.require_locked()?, &constraint);
        }
        if let Some(other) = self.download_named(name)? {
            return Err(needs_init(format!("{LOCK_FILE_NAME} has {} in place of {address}", other.location)));
        }
        let is_file = self.file.providers.get(&**name).is_some_and(|table| table.source.is_some());
        match upstream_of(address) {
            Some(upstream) if !is_file => upstream.check_constraint(constraint),
            _ => Ok(()),
        }
    }
}
