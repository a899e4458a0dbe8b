//! An Azure storage account: where its blobs are, and how requests to it are authorised.
//!
//! The reqsign library signs the requests. Its credential sources are not used, because they ask only for tokens to
//! storage, and looking up an account's key needs a token to Resource Manager.

mod api;
mod cli;
mod cloud;
mod entra;
mod error;
mod settings;
mod token;

use std::path::Path;

use bulkhead_model::{Diagnostic, Value};
use http::Method;
use http::request::Parts;
use parking_lot::Mutex;
use reqsign_azure_storage::{Credential, RequestSigner};
use reqsign_core::{Context, SignRequest};
use reqwest::Url;
use tokio::sync::OnceCell;

use self::api::{ApiRequest, parse_secure_url};
use self::cloud::Cloud;
use self::entra::TokenSource;
use self::error::invalid;
use self::settings::{Authorization, BlobEndpoint, Settings};
use self::token::Token;
use crate::credential_context;
use crate::env::Env;

/// The resource that tokens for blobs are issued for, in every cloud.
const STORAGE_RESOURCE: &str = "https://storage.azure.com";

/// The storage account that an `azurerm` backend's settings name.
pub struct Account {
    settings: Settings,
    context: Context,
    cloud: OnceCell<Cloud>,
    endpoint: OnceCell<Url>,
    looked_up_key: OnceCell<String>,
    storage_token: Mutex<Option<Token>>,
}

impl Account {
    /// Reads the settings in `block`, whose paths are relative to `project`. Nothing is looked up until it is needed.
    pub fn new(block: &Value, project: &Path, env: &Env) -> Result<Self, Diagnostic> {
        Ok(Self {
            settings: Settings::read(block, project, env)?,
            context: credential_context::context(env),
            cloud: OnceCell::new(),
            endpoint: OnceCell::new(),
            looked_up_key: OnceCell::new(),
            storage_token: Mutex::new(None),
        })
    }

    /// Returns the URL under which the account's containers are.
    pub async fn endpoint(&self) -> Result<&Url, Diagnostic> {
        self.endpoint.get_or_try_init(|| self.find_endpoint()).await
    }

    /// Authorises a request, which must have all its other headers, `Content-Length` among them.
    pub async fn sign(&self, request: &mut Parts) -> Result<(), Diagnostic> {
        let account_name = &self.settings.account_name;
        let credential = match &self.settings.authorization {
            Authorization::AccessKey(key) => Credential::with_shared_key(account_name, key),
            Authorization::SasToken(token) => Credential::with_sas_token(token),
            Authorization::EntraToken(source) => {
                let token = self.storage_token(source).await?;
                Credential::with_bearer_token(&token, None)
            }
            Authorization::LookedUpKey(source) => {
                let key = self.looked_up_key.get_or_try_init(|| self.look_up_key(source)).await?;
                Credential::with_shared_key(account_name, key)
            }
        };
        let result = RequestSigner::new().sign_request(&self.context, request, Some(&credential), None).await;
        // The signer's own error is left out, because it may quote a header.
        result.map_err(|_| invalid("the request cannot be signed: a header, key or token has invalid characters"))
    }

    async fn cloud(&self) -> Result<&Cloud, Diagnostic> {
        self.cloud.get_or_try_init(|| self.settings.cloud.resolve(&self.context)).await
    }

    async fn find_endpoint(&self) -> Result<Url, Diagnostic> {
        match &self.settings.endpoint {
            BlobEndpoint::Explicit(url) => Ok(url.clone()),
            BlobEndpoint::Default => self.cloud().await?.blob_endpoint(&self.settings.account_name),
            BlobEndpoint::LookedUp(source) => {
                let request = self.resource_manager_request(source, "look up the blob endpoint", Method::GET).await?;
                let response = request.send(&self.context).await?;
                let url = response.string("/properties/primaryEndpoints/blob")?;
                parse_secure_url("the account's blob endpoint", &url)
            }
        }
    }

    /// Returns a token for the blob service.
    ///
    /// One caller renews a token that is half used up, while the others go on using it. They must not wait for that
    /// caller, as they would with a [`SharedFetch`](crate::SharedFetch), because the lease on the state has to be
    /// renewed on time even if Entra is slow or down.
    async fn storage_token(&self, source: &TokenSource) -> Result<String, Diagnostic> {
        if let Some(token) = &mut *self.storage_token.lock()
            && !token.is_expired()
            && !token.claim_renewal()
        {
            return Ok(token.secret.clone());
        }
        let fetched = source.token(&self.context, self.cloud().await?, STORAGE_RESOURCE).await;

        let mut cached = self.storage_token.lock();
        match fetched {
            Ok(token) => Ok(cached.insert(token).secret.clone()),
            Err(error) => match &*cached {
                Some(old_token) if !old_token.is_expired() => Ok(old_token.secret.clone()),
                _ => Err(error),
            },
        }
    }

    async fn look_up_key(&self, source: &TokenSource) -> Result<String, Diagnostic> {
        let request = self.resource_manager_request(source, "look up the storage account's key", Method::POST).await?;
        let response = request.path(["listKeys"]).send(&self.context).await?;
        response.string("/keys/0/value")
    }

    /// Returns an authorised request for the account's URL at Resource Manager.
    async fn resource_manager_request(
        &self,
        source: &TokenSource,
        purpose: &'static str,
        method: Method,
    ) -> Result<ApiRequest, Diagnostic> {
        let cloud = self.cloud().await?;
        let subscription_id = match &self.settings.subscription_id {
            Some(id) => id.clone(),
            None => cli::selected_subscription(&self.context).await?,
        };
        let token = source.token(&self.context, cloud, &cloud.audience).await?;
        let Settings { resource_group, account_name, .. } = &self.settings;
        let path = [
            "subscriptions",
            &subscription_id,
            "resourceGroups",
            resource_group,
            "providers",
            "Microsoft.Storage",
            "storageAccounts",
            account_name,
        ];
        Ok(ApiRequest::new(purpose, method, &cloud.resource_manager)
            .path(path)
            .query("api-version", "2023-01-01")
            .bearer_token(&token.secret))
    }
}
