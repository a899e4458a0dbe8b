//! What the operations of one provider, and of one configuration of it, share in the host.

use std::sync::{Arc, OnceLock};

use bulkhead_model::{Encoded, Path, Type, Value};
use bulkhead_net::aws;
use bulkhead_provider::policy::{Endpoint, Grants, UsersEndpoints};
use bulkhead_provider::sensitivity::Redactor;

use crate::cache::Cache;
use crate::error::HostError;
use crate::host::Host;
use crate::locks::Locks;
use crate::net::http_clients::Clients;
use crate::net::oauth_tokens::Tokens;
use crate::net::tcp::TcpPool;
use crate::net::{Endpoints, Granted, TlsConfigs};

/// One provider. Nothing in here is visible to another.
pub(crate) struct Plugin {
    pub(crate) host: Arc<Host>,
    pub(crate) grants: Arc<Grants>,

    pub(crate) locks: Arc<Locks>,
    pub(crate) endpoints: Endpoints,
}

/// One configuration of a provider.
pub(crate) struct Scope {
    pub(crate) plugin: Arc<Plugin>,
    /// None for the calls that have no configuration, and are granted nothing.
    settings: Option<Settings>,
    pub(crate) redactor: Redactor,
    pub(crate) cache: Cache,
    pub(crate) tls: TlsConfigs,
    pub(crate) http: Arc<Clients>,
    pub(crate) tokens: Tokens,
    pub(crate) aws: OnceLock<Result<aws::Identity, HostError>>,
    pub(crate) tcp: Arc<TcpPool>,
}

/// A `provider` block, as the host and the guest each see it.
pub(crate) struct Settings {
    /// What the user set, in the block or through a granted variable. The schema's defaults are
    /// not in it, because a provider's own defaults grant nothing.
    pub(crate) given: Value,
    /// The same with defaults, and with its secrets sealed.
    pub(crate) sealed: Encoded,
    /// What `allow.net_from` and `allow.net_beside` grant, from the endpoints in `given`.
    pub(crate) configured: UsersEndpoints,
}

impl Scope {
    pub(crate) fn new(plugin: Arc<Plugin>, settings: Option<Settings>) -> Arc<Self> {
        let redactor = settings.as_ref().map(|settings| Redactor::new(&settings.given)).unwrap_or_default();
        let (cache, tls, http, tokens, aws, tcp) = Default::default();
        Arc::new(Self { plugin, settings, redactor, cache, tls, http, tokens, aws, tcp })
    }

    pub(crate) fn grants(&self) -> &Grants {
        &self.plugin.grants
    }

    pub(crate) fn sealed_config(&self) -> Encoded {
        self.settings.as_ref().map_or_else(|| Encoded::new(&Value::NULL, &Type::Dynamic), |s| s.sealed.clone())
    }

    pub(crate) fn is_known(&self) -> bool {
        self.settings.as_ref().is_some_and(|settings| settings.sealed.unknown.is_empty())
    }

    /// The settings, which everything that reaches outside the sandbox has to ask for first.
    pub(crate) fn settings(&self) -> Result<&Settings, HostError> {
        match &self.settings {
            Some(settings) if self.is_known() => Ok(settings),
            Some(_) => Err(HostError::denied("the provider's configuration is not known until apply")),
            None => Err(HostError::denied("nothing is granted during describe, validate and upgrade")),
        }
    }

    /// The string that the user gave at `pointer`, and its path for messages.
    pub(crate) fn given(&self, pointer: &str) -> Result<(&str, Path), HostError> {
        let given = &self.settings()?.given;
        let path = Path::from_pointer(pointer, given);
        match given.at(&path).and_then(Value::as_str) {
            Some(text) => Ok((text, path)),
            None => Err(HostError::invalid(format!("the provider's configuration has no string at `{path}`"))),
        }
    }

    /// Checks an endpoint against the policy. Nothing is resolved or dialled without the result.
    pub(crate) fn grant(&self, endpoint: Endpoint) -> Result<Granted, HostError> {
        Granted::check(endpoint, &self.settings()?.configured, &self.plugin.grants, &self.plugin.endpoints)
    }
}
