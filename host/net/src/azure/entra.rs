//! The ways to get a token from Microsoft Entra ID, which is Azure's identity service.

use std::path::PathBuf;

use bulkhead_model::Diagnostic;
use http::Method;
use reqsign_core::Context;
use reqwest::Url;

use super::api::ApiRequest;
use super::cli;
use super::cloud::Cloud;
use super::error::invalid;
use super::token::Token;

/// The identity that signs in, and the way in which it does.
#[derive(Clone)]
pub(super) enum TokenSource {
    ServicePrincipal(ServicePrincipal),
    ManagedIdentity(ManagedIdentity),
    AzureCli { tenant_id: Option<String>, subscription_id: Option<String> },
}

/// An application that signs in with a credential of its own.
#[derive(Clone)]
pub(super) struct ServicePrincipal {
    pub(super) tenant_id: String,
    pub(super) client_id: ValueOrFile,
    pub(super) credential: ClientCredential,
}

/// The identity that Azure gives to the machine or service that Bulkhead runs on.
#[derive(Clone)]
pub(super) struct ManagedIdentity {
    pub(super) endpoint: Url,
    /// The secret that App Service and Container Apps require from their callers.
    pub(super) identity_header: Option<String>,
    pub(super) client_id: Option<ValueOrFile>,
}

/// The credential with which a service principal proves who it is.
#[derive(Clone)]
pub(super) enum ClientCredential {
    Secret(ValueOrFile),
    /// An OIDC ID token from another issuer.
    OidcToken(ValueOrFile),
    /// A request for an OIDC ID token. It goes to Azure Pipelines if there is a service connection, and otherwise to
    /// GitHub Actions.
    OidcRequest {
        url: Url,
        request_token: String,
        service_connection_id: Option<String>,
    },
}

/// A setting that may be given directly, in a file, or both. The file is read each time, since
/// Kubernetes rotates it.
#[derive(Clone)]
pub(super) struct ValueOrFile {
    /// The name of the setting, for errors.
    pub(super) name: &'static str,
    pub(super) value: Option<String>,
    pub(super) file: Option<PathBuf>,
}

impl TokenSource {
    /// Fetches a new token for `resource`.
    pub(super) async fn token(&self, context: &Context, cloud: &Cloud, resource: &str) -> Result<Token, Diagnostic> {
        let request = match self {
            Self::ServicePrincipal(principal) => principal.token_request(context, cloud, resource).await?,
            Self::ManagedIdentity(identity) => identity.token_request(resource).await?,
            Self::AzureCli { tenant_id, subscription_id } => {
                return cli::token(context, resource, tenant_id.as_deref(), subscription_id.as_deref()).await;
            }
        };
        let response = request.send(context).await?;
        Token::from_response(&response, "/access_token")
    }
}

impl ServicePrincipal {
    async fn token_request(&self, context: &Context, cloud: &Cloud, resource: &str) -> Result<ApiRequest, Diagnostic> {
        let client_id = self.client_id.read().await?;
        let secret = self.credential.read(context).await?;
        let scope = format!("{}/.default", resource.trim_end_matches('/'));
        let mut form = vec![("grant_type", "client_credentials"), ("client_id", &client_id), ("scope", &scope)];
        match self.credential {
            ClientCredential::Secret(_) => form.push(("client_secret", &secret)),
            ClientCredential::OidcToken(_) | ClientCredential::OidcRequest { .. } => {
                form.push(("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"));
                form.push(("client_assertion", &secret));
            }
        }
        Ok(ApiRequest::new("sign in to Azure", Method::POST, &cloud.login)
            .path([&self.tenant_id, "oauth2", "v2.0", "token"])
            .form(form)
            .redact(&secret))
    }
}

impl ManagedIdentity {
    async fn token_request(&self, resource: &str) -> Result<ApiRequest, Diagnostic> {
        let mut request = ApiRequest::new("get the managed identity's token", Method::GET, &self.endpoint);
        request = match &self.identity_header {
            Some(secret) => {
                request.query("api-version", "2019-08-01").header("x-identity-header", secret).redact(secret)
            }
            None => request.query("api-version", "2018-02-01").header("metadata", "true"),
        };
        request = request.query("resource", resource);
        if let Some(client_id) = &self.client_id {
            request = request.query("client_id", &client_id.read().await?);
        }
        Ok(request)
    }
}

impl ClientCredential {
    /// Returns the client secret or the ID token.
    async fn read(&self, context: &Context) -> Result<String, Diagnostic> {
        const PURPOSE: &str = "get an ID token from `oidc_request_url`";
        match self {
            Self::Secret(setting) | Self::OidcToken(setting) => setting.read().await,
            Self::OidcRequest { url, request_token, service_connection_id: None } => {
                let request = ApiRequest::new(PURPOSE, Method::GET, url)
                    .query("audience", "api://AzureADTokenExchange")
                    .bearer_token(request_token);
                request.send(context).await?.string("/value")
            }
            Self::OidcRequest { url, request_token, service_connection_id: Some(connection_id) } => {
                let request = ApiRequest::new(PURPOSE, Method::POST, url)
                    .header("content-type", "application/json")
                    .query("api-version", "7.1")
                    .query("serviceConnectionId", connection_id)
                    .bearer_token(request_token);
                request.send(context).await?.string("/oidcToken")
            }
        }
    }
}

impl ValueOrFile {
    /// Returns the value of the setting. If it is given both directly and in a file, the two must agree.
    async fn read(&self) -> Result<String, Diagnostic> {
        let Some(file) = &self.file else {
            return Ok(self.value.clone().unwrap_or_default());
        };
        let file_error = |problem: &str| invalid(format!("the file for `{}`, {file:?}, {problem}", self.name));
        let contents = match tokio::fs::read_to_string(file).await {
            Ok(contents) => contents,
            Err(error) => return Err(file_error(&format!("cannot be read: {error}"))),
        };
        let value_in_file = contents.trim();
        if value_in_file.is_empty() {
            return Err(file_error("is empty"));
        }
        if let Some(value) = &self.value
            && value != value_in_file
        {
            return Err(file_error("does not match the setting").hint("set only one"));
        }
        Ok(value_in_file.into())
    }
}
