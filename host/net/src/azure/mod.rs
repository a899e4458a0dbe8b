//! An Azure storage account: where its blobs are, and how requests to it are authorised.
//!
//! reqsign signs. Its credential sources are not used, because they ask only for tokens to storage,
//! and looking up an account's key takes one to Resource Manager.

mod api;
mod cloud;
mod entra;
mod settings;

use std::path::Path;
use std::time::Instant;

use bulkhead_model::{Diagnostic, Value, codes};
use http::Method;
use http::request::Parts;
use parking_lot::Mutex;
use reqsign_azure_storage::{Credential, RequestSigner};
use reqsign_core::{Context, SignRequest};
use reqwest::Url;
use tokio::sync::OnceCell;

use self::api::Call;
use self::cloud::Cloud;
use self::entra::{Source, Token};
use self::settings::{Access, Endpoint, Settings};
use crate::{Env, credential_context};

/// What tokens for blobs are issued for, in every cloud.
const STORAGE: &str = "https://storage.azure.com";

/// The storage account that an `azurerm` backend's settings name.
pub struct Account {
    settings: Settings,
    context: Context,
    cloud: OnceCell<Cloud>,
    endpoint: OnceCell<Url>,
    key: OnceCell<String>,
    token: Mutex<Option<Token>>,
}

impl Account {
    /// Reads the settings in `block`, whose paths start at `project`. Nothing is looked up until it is needed.
    pub fn new(block: &Value, project: &Path, env: &Env) -> Result<Self, Diagnostic> {
        let (settings, context) = (Settings::read(block, project, env)?, credential_context::context(env));
        let (cloud, endpoint, key, token) = Default::default();
        Ok(Self { settings, context, cloud, endpoint, key, token })
    }

    /// The URL under which its containers are.
    pub async fn endpoint(&self) -> Result<&Url, Diagnostic> {
        let find = async || match &self.settings.endpoint {
            Endpoint::Named(url) => Ok(url.clone()),
            Endpoint::Usual => self.cloud().await?.blob_endpoint(&self.settings.account),
            Endpoint::LookedUp(source) => {
                let call = self.manage(source, "look up the blob endpoint", Method::GET, None).await?;
                let found = call.send(&self.context).await?.text("/properties/primaryEndpoints/blob")?;
                api::secure_url("the account's blob endpoint", &found)
            }
        };
        self.endpoint.get_or_try_init(find).await
    }

    /// Authorises a request, which must have all its other headers, `Content-Length` among them.
    pub async fn sign(&self, request: &mut Parts) -> Result<(), Diagnostic> {
        let shared = |key| Credential::with_shared_key(&self.settings.account, key);
        let credential = match &self.settings.access {
            Access::Key(key) => shared(key),
            Access::Sas(token) => Credential::with_sas_token(token),
            Access::Token(source) => Credential::with_bearer_token(&self.token(source).await?, None),
            Access::LookedUpKey(source) => shared(self.key.get_or_try_init(|| self.look_up_key(source)).await?),
        };
        // The signer's own errors may quote a header.
        let signed = RequestSigner::new().sign_request(&self.context, request, Some(&credential), None).await;
        signed.map_err(|_| invalid("the request cannot be signed: a header, key or token has invalid characters"))
    }

    async fn cloud(&self) -> Result<&Cloud, Diagnostic> {
        self.cloud.get_or_try_init(|| self.settings.cloud.find(&self.context)).await
    }

    /// One caller replaces a token that is half used up, while the others carry on with it: a lease
    /// must be renewed on time even if Entra is slow or down.
    async fn token(&self, source: &Source) -> Result<String, Diagnostic> {
        if let Some(token) = self.token.lock().as_mut().filter(|token| token.expires > Instant::now())
            && !token.claim_renewal()
        {
            return Ok(token.secret.clone());
        }
        match source.token(&self.context, self.cloud().await?, STORAGE).await {
            Ok(token) => Ok(self.token.lock().insert(token).secret.clone()),
            Err(error) => {
                self.token.lock().clone().filter(|old| old.expires > Instant::now()).map(|old| old.secret).ok_or(error)
            }
        }
    }

    async fn look_up_key(&self, source: &Source) -> Result<String, Diagnostic> {
        let call = self.manage(source, "look up the storage account's key", Method::POST, Some("listKeys")).await?;
        call.send(&self.context).await?.text("/keys/0/value")
    }

    /// A request to Resource Manager about the account.
    async fn manage(
        &self,
        source: &Source,
        purpose: &'static str,
        method: Method,
        action: Option<&str>,
    ) -> Result<Call, Diagnostic> {
        let (Settings { account, resource_group, subscription, .. }, cloud) = (&self.settings, self.cloud().await?);
        let subscription = match subscription {
            Some(subscription) => subscription.clone(),
            None => entra::cli_subscription(&self.context).await?,
        };
        let token = source.token(&self.context, cloud, &cloud.audience).await?;
        let group = ["subscriptions", &subscription, "resourceGroups", resource_group];
        let path =
            group.into_iter().chain(["providers", "Microsoft.Storage", "storageAccounts", account]).chain(action);
        let call = Call::new(purpose, method, &cloud.manager).path(path);
        Ok(call.query("api-version", "2023-01-01").bearer(&token.secret))
    }
}

fn invalid(summary: impl Into<String>) -> Diagnostic {
    Diagnostic::error(summary).code(codes::INVALID)
}
