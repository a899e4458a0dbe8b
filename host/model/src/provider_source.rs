//! The source address that identifies a provider, such as `registry.opentofu.org/hashicorp/aws`.

use std::fmt;

use crate::{ProviderAddr, Str};

const DEFAULT_HOST: &str = "registry.opentofu.org";
/// The registries that OpenTofu and Terraform assume for a source without a host.
const IMPLIED_HOSTS: [&str; 2] = [DEFAULT_HOST, "registry.terraform.io"];
const DEFAULT_NAMESPACE: &str = "hashicorp";

/// A provider's source address. It prints with all three parts, and with OpenTofu's registry if it has no host.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderSource {
    /// The host name of the registry, if the configuration names one.
    pub host: Option<Str>,
    /// The namespace, which names the publisher.
    pub namespace: Str,
    /// The last part of the address, which names the provider in `bulkhead.toml`.
    pub type_name: Str,
}

impl ProviderSource {
    /// Returns whether `address`, a full source address from a state file, refers to this provider.
    ///
    /// A source without a host matches both OpenTofu's and Terraform's default registry. The caller should then
    /// keep the address that the state has.
    pub fn matches(&self, address: &str) -> bool {
        let parts: Vec<&str> = address.split('/').collect();
        let [host, namespace, type_name] = parts[..] else { return false };
        let host_matches = match self.host.as_deref() {
            Some(own_host) => own_host == host,
            None => IMPLIED_HOSTS.contains(&host),
        };
        host_matches && namespace == &*self.namespace && type_name == &*self.type_name
    }

    /// Returns whether both addresses name the same provider. Either default registry counts the same as no host.
    pub fn is(&self, other: &Self) -> bool {
        self.canonical_address() == other.canonical_address()
    }

    /// Returns the address with all three parts, and with OpenTofu's default registry in place of Terraform's.
    pub fn canonical_address(&self) -> String {
        let host = match self.host.as_deref() {
            Some(host) if !IMPLIED_HOSTS.contains(&host) => host,
            _ => DEFAULT_HOST,
        };
        format!("{host}/{}/{}", self.namespace, self.type_name)
    }

    /// Returns the provider that a local name refers to when `required_providers` gives it no source.
    pub fn implied(local_name: &str) -> Self {
        if local_name == "terraform" {
            return Self {
                host: Some("terraform.io".into()),
                namespace: "builtin".into(),
                type_name: local_name.into(),
            };
        }
        Self { host: None, namespace: DEFAULT_NAMESPACE.into(), type_name: local_name.to_lowercase().into() }
    }

    /// Parses an address of the form `[[host/]namespace/]type`, and converts it to lower case.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        let parts: Vec<&str> = text.split('/').collect();
        let (host, namespace, type_name) = match parts[..] {
            [type_name] => (None, DEFAULT_NAMESPACE, type_name),
            [namespace, type_name] => (None, namespace, type_name),
            [host, namespace, type_name] => (Some(host), namespace, type_name),
            _ => return None,
        };
        let is_host_valid = host.is_none_or(|host| host.split(['.', ':']).all(is_provider_name));
        if !is_host_valid || !is_provider_name(namespace) || !is_provider_name(type_name) {
            return None;
        }
        Some(Self { host: host.map(Into::into), namespace: namespace.into(), type_name: type_name.into() })
    }
}

/// Returns whether `text` can be a provider's local name, or one part of a source address.
pub fn is_provider_name(text: &str) -> bool {
    let has_dash_at_an_end = text.starts_with('-') || text.ends_with('-');
    !text.is_empty() && !has_dash_at_an_end && text.chars().all(|c| c.is_alphanumeric() || c == '-')
}

impl fmt::Display for ProviderSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host.as_deref().unwrap_or(DEFAULT_HOST), self.namespace, self.type_name)
    }
}

impl ProviderAddr {
    /// Returns the provider that this is a configuration of.
    pub fn provider_source(&self) -> ProviderSource {
        let mut parts = self.source.rsplitn(3, '/');
        let type_name = parts.next().unwrap_or_default().into();
        let namespace = parts.next().unwrap_or(DEFAULT_NAMESPACE).into();
        ProviderSource { host: parts.next().map(Str::from), namespace, type_name }
    }
}
