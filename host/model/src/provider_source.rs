//! The source address that identifies a provider, such as `registry.opentofu.org/hashicorp/aws`.

use std::fmt;

use crate::{ProviderAddr, Str};

const DEFAULT_HOST: &str = "registry.opentofu.org";
/// What a source without a host means to OpenTofu, and to Terraform.
const IMPLIED_HOSTS: [&str; 2] = [DEFAULT_HOST, "registry.terraform.io"];
const DEFAULT_NAMESPACE: &str = "hashicorp";

/// A provider's source address. It prints in full, on OpenTofu's registry if no host was written.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderSource {
    /// The registry, if the configuration names one.
    pub host: Option<Str>,
    /// The publisher.
    pub namespace: Str,
    /// The last part, which names the provider in `bulkhead.toml`.
    pub type_name: Str,
}

impl ProviderSource {
    /// Whether `address`, a full source address from a state file, is this provider's. Without a
    /// written host, either tool's default registry will do, and the state's should be kept.
    pub fn matches(&self, address: &str) -> bool {
        let parts: Vec<&str> = address.split('/').collect();
        let [host, namespace, type_name] = parts[..] else { return false };
        self.host.as_deref().map_or(IMPLIED_HOSTS.contains(&host), |own| own == host)
            && (namespace, type_name) == (&*self.namespace, &*self.type_name)
    }

    /// Whether both name one provider, though only one may name the default registry.
    pub fn is(&self, other: &Self) -> bool {
        self.in_full() == other.in_full()
    }

    /// The whole address, the same for either tool's default registry.
    pub fn in_full(&self) -> String {
        Self { host: self.host.clone().filter(|host| !IMPLIED_HOSTS.contains(&&**host)), ..self.clone() }.to_string()
    }

    /// The provider that a local name means when `required_providers` gives it no source.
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

    /// Reads `[[host/]namespace/]type`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        let (host, namespace, type_name) = match text.split('/').collect::<Vec<_>>()[..] {
            [type_name] => (None, DEFAULT_NAMESPACE, type_name),
            [namespace, type_name] => (None, namespace, type_name),
            [host, namespace, type_name] => (Some(host), namespace, type_name),
            _ => return None,
        };
        let valid = host.is_none_or(|host| host.split(['.', ':']).all(is_provider_name)) && is_provider_name(namespace);
        (valid && is_provider_name(type_name)).then(|| Self {
            host: host.map(Into::into),
            namespace: namespace.into(),
            type_name: type_name.into(),
        })
    }
}

/// Whether `text` can be a local name, or one part of a source address.
pub fn is_provider_name(text: &str) -> bool {
    !text.is_empty() && text.trim_matches('-') == text && text.chars().all(|c| c.is_alphanumeric() || c == '-')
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
