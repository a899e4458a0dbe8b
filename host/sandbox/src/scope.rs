//! The host's state that outlives an operation, for one provider and for one configuration of a provider.
//!
//! A [`ConfigScope`] belongs to a [`ProviderScope`], which belongs to the [`Host`].

use std::sync::{Arc, OnceLock};

use bulkhead_model::{Diagnostic, Encoded, Path, Type, Value};
use bulkhead_net::aws;
use bulkhead_provider::policy::{ConfiguredEndpoints, Effect, Endpoint, Grants, HttpRequest, Intent};
use bulkhead_provider::sensitivity::Redactor;

use crate::cache::Cache;
use crate::credentials::Credentials;
use crate::dry_run_state::DryRunState;
use crate::error::HostError;
use crate::host::Host;
use crate::locks::Locks;
use crate::net::http_clients::HttpClients;
use crate::net::oauth_tokens::Tokens;
use crate::net::tcp::TcpPool;
use crate::net::{GrantedEndpoint, HealthRegistry, TlsConfigs};

/// The state that all configurations of one provider share. No other provider can see any of it.
pub(crate) struct ProviderScope {
    host: Arc<Host>,
    grants: Arc<Grants>,
    locks: Arc<Locks>,
    endpoint_health: HealthRegistry,
}

/// The state that the operations of one provider configuration share.
pub(crate) struct ConfigScope {
    provider: Arc<ProviderScope>,
    /// The `provider` block. It is `None` for describe, validate and upgrade, which are granted nothing.
    config: Option<ProviderConfig>,
    redactor: Redactor,
    cache: Cache,
    tls_configs: TlsConfigs,
    http_clients: Arc<HttpClients>,
    oauth_tokens: Tokens,
    aws_identity: OnceLock<Result<aws::Identity, HostError>>,
    tcp_pool: Arc<TcpPool>,
    dry_runs: DryRunState,
    /// The lock that stands in for the mutexes of a Go provider's writers.
    writer_lock: Arc<tokio::sync::Mutex<()>>,
}

/// A `provider` block, as the host sees it and as the guest sees it.
pub(crate) struct ProviderConfig {
    /// What the user has set, in the block or through a granted environment variable. The schema's defaults are not
    /// included, because a provider's own defaults must grant nothing.
    user_value: Value,
    /// The block as the guest gets it. It has the defaults, and is *sealed*: each secret is replaced by its own JSON
    /// pointer, with which the guest can name the secret to the host.
    sealed: Encoded,
    /// The endpoints in `user_value` that `allow.net_from` and `allow.net_beside` grant.
    endpoints: ConfiguredEndpoints,
    credentials: Credentials,
    /// The attribute with which the block itself chooses an AWS identity, if it does. A variable does not count.
    aws_identity_attribute: Option<&'static str>,
}

impl ProviderScope {
    pub(crate) fn new(host: Arc<Host>, grants: Arc<Grants>) -> Self {
        Self { host, grants, locks: Arc::default(), endpoint_health: HealthRegistry::default() }
    }

    pub(crate) fn host(&self) -> &Host {
        &self.host
    }

    pub(crate) fn grants(&self) -> &Grants {
        &self.grants
    }

    pub(crate) fn locks(&self) -> &Arc<Locks> {
        &self.locks
    }
}

impl ProviderConfig {
    /// `written` is the block as the configuration has it, and `user_value` also has the granted variables.
    pub(crate) fn new(
        grants: &Grants,
        written: &Value,
        user_value: Value,
        sealed: Encoded,
        credentials: Credentials,
    ) -> Self {
        let endpoints = ConfiguredEndpoints::new(&grants.allow, &user_value);
        let aws_identity_attribute = aws::identity_attribute(written);
        Self { user_value, sealed, endpoints, credentials, aws_identity_attribute }
    }

    pub(crate) fn endpoints(&self) -> &ConfiguredEndpoints {
        &self.endpoints
    }

    pub(crate) fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    pub(crate) fn aws_identity_attribute(&self) -> Option<&'static str> {
        self.aws_identity_attribute
    }

    /// Returns what the user has set, with its secrets and without the schema's defaults.
    pub(crate) fn user_value(&self) -> &Value {
        &self.user_value
    }
}

impl ConfigScope {
    pub(crate) fn new(provider: Arc<ProviderScope>, config: Option<ProviderConfig>, redactor: Redactor) -> Arc<Self> {
        Arc::new(Self {
            provider,
            config,
            redactor,
            cache: Cache::default(),
            tls_configs: TlsConfigs::default(),
            http_clients: Arc::default(),
            oauth_tokens: Tokens::default(),
            aws_identity: OnceLock::new(),
            tcp_pool: Arc::default(),
            dry_runs: DryRunState::default(),
            writer_lock: Arc::default(),
        })
    }

    /// Returns the `provider` block as the guest gets it, or null if this scope has none.
    pub(crate) fn sealed_config(&self) -> Encoded {
        match &self.config {
            Some(config) => config.sealed.clone(),
            None => Encoded::new(&Value::NULL, &Type::Dynamic),
        }
    }

    /// Returns whether this scope has a `provider` block with no unknown parts.
    pub(crate) fn is_known(&self) -> bool {
        self.config.as_ref().is_some_and(|config| config.sealed.unknown.is_empty())
    }

    /// Returns the `provider` block, or a denial if it is missing or has unknown parts.
    ///
    /// Everything that reaches outside the sandbox has to call this first.
    pub(crate) fn known_config(&self) -> Result<&ProviderConfig, HostError> {
        match &self.config {
            Some(config) if self.is_known() => Ok(config),
            Some(_) => Err(HostError::denied("the provider's configuration is not known until apply")),
            None => Err(HostError::denied("nothing is granted during describe, validate and upgrade")),
        }
    }

    /// Returns the string that the user has set at the JSON `pointer`, and its path for messages. The string may be a
    /// secret.
    pub(crate) fn config_string(&self, pointer: &str) -> Result<(&str, Path), HostError> {
        let user_value = &self.known_config()?.user_value;
        let path = Path::from_pointer(pointer, user_value);
        match user_value.at(&path).and_then(Value::as_str) {
            Some(text) => Ok((text, path)),
            None => Err(HostError::invalid(format!("the provider's configuration has no string at `{path}`"))),
        }
    }

    /// Judges an HTTP request. No name is resolved, and nothing is sent, without the result.
    pub(crate) fn judge_http(
        &self,
        request: &HttpRequest<'_>,
        intent: Intent,
    ) -> Result<(GrantedEndpoint, Effect), Diagnostic> {
        let ProviderScope { grants, endpoint_health, .. } = &*self.provider;
        GrantedEndpoint::for_http(request, intent, &self.known_config()?.endpoints, grants, endpoint_health)
    }

    /// Judges a TCP connection. No name is resolved, and no connection made, without the result.
    pub(crate) fn judge_tcp(&self, endpoint: &Endpoint) -> Result<GrantedEndpoint, Diagnostic> {
        let ProviderScope { grants, endpoint_health, .. } = &*self.provider;
        GrantedEndpoint::for_tcp(endpoint, &self.known_config()?.endpoints, grants, endpoint_health)
    }

    /// Returns the AWS identity of this configuration. The first call uses `choose`, and later calls get its result.
    pub(crate) fn aws_identity(
        &self,
        choose: impl FnOnce() -> Result<aws::Identity, HostError>,
    ) -> Result<&aws::Identity, HostError> {
        self.aws_identity.get_or_init(choose).as_ref().map_err(HostError::clone)
    }

    pub(crate) fn provider(&self) -> &Arc<ProviderScope> {
        &self.provider
    }

    pub(crate) fn host(&self) -> &Host {
        &self.provider.host
    }

    pub(crate) fn grants(&self) -> &Grants {
        &self.provider.grants
    }

    pub(crate) fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    pub(crate) fn cache(&self) -> &Cache {
        &self.cache
    }

    pub(crate) fn tls_configs(&self) -> &TlsConfigs {
        &self.tls_configs
    }

    pub(crate) fn http_clients(&self) -> &Arc<HttpClients> {
        &self.http_clients
    }

    pub(crate) fn oauth_tokens(&self) -> &Tokens {
        &self.oauth_tokens
    }

    pub(crate) fn dry_runs(&self) -> &DryRunState {
        &self.dry_runs
    }

    pub(crate) fn writer_lock(&self) -> Arc<tokio::sync::Mutex<()>> {
        self.writer_lock.clone()
    }

    pub(crate) fn tcp_pool(&self) -> &Arc<TcpPool> {
        &self.tcp_pool
    }
}
