//! Finds AWS credentials by the standard chain of sources, and signs requests with Signature Version 4.
//!
//! The AWS provider and the S3 backend give their settings the same names, so this module reads the
//! value of either one's block.

mod chain;
mod command;
mod endpoint;
mod error;
mod profile;
mod settings;
mod shared_file;

use std::sync::Arc;

use bulkhead_model::{Diagnostic, Value, codes};
use http::{HeaderMap, HeaderValue, Method};
use reqsign_aws_v4::{Credential, PercentEncodingMode, RequestSigner};
use reqsign_core::{Context, SignRequest, SigningCredential};
use reqwest::Url;
use ring::digest::{SHA256, digest};
use tokio::sync::OnceCell;

pub use self::endpoint::{EndpointVariant, check_region, is_partition_domain, service_host};
use self::profile::Profiles;
use self::settings::Settings;
pub use self::settings::identity_attribute;
pub use crate::aws_error::ServiceError;
use crate::credential_context;
pub use crate::credential_context::RequestObserver;
use crate::crypto::Ring;
use crate::env::Env;
use crate::shared_fetch::SharedFetch;

/// The region whose STS endpoint is used if the user names no region.
const DEFAULT_REGION: &str = "us-east-1";

/// The AWS identity that requests are made as, according to the user's settings and environment.
pub struct Identity {
    settings: Settings,
    context: Context,
    region: OnceCell<Option<String>>,
    keys: SharedFetch<Keys, Diagnostic>,
}

/// AWS access keys, which were valid when [`Identity::keys`] returned them.
#[derive(Clone)]
pub struct Keys(Arc<Credential>);

impl Identity {
    /// Reads the settings in `block`. Nothing is looked up until it is needed.
    pub fn new(block: &Value, env: &Env) -> Result<Self, Diagnostic> {
        Self::observed(block, env, None)
    }

    /// Reads the settings as [`new`](Self::new) does. Each request for keys is first shown to the `observer`.
    pub fn observed(block: &Value, env: &Env, observer: Option<RequestObserver>) -> Result<Self, Diagnostic> {
        let mut env = env.clone();
        let settings = Settings::read(block, &mut env)?;
        Ok(Self {
            settings,
            context: credential_context::observed_context(&env, observer),
            region: OnceCell::new(),
            keys: SharedFetch::default(),
        })
    }

    /// Returns the region that the block, an environment variable or the profile names.
    pub async fn region(&self) -> Result<Option<String>, Diagnostic> {
        self.region.get_or_try_init(|| self.find_region()).await.cloned()
    }

    async fn find_region(&self) -> Result<Option<String>, Diagnostic> {
        for variable in ["AWS_REGION", "AWS_DEFAULT_REGION"] {
            if let Some(region) = self.context.env_var(variable) {
                return Ok(Some(region));
            }
        }
        let profiles = Profiles::load(&self.context).await?;
        Ok(profiles.setting("region").map(Into::into))
    }

    /// Returns the identity's keys. They are cached, and searched for again shortly before they expire.
    pub async fn keys(&self) -> Result<Keys, Diagnostic> {
        let cached = self.keys.lock().await;
        // Keys that were just found are used even if they expire soon, or each waiting caller would repeat the search.
        let were_just_found = cached.waited_for_fetch();
        let is_usable = |keys: &Keys| were_just_found || keys.0.is_valid();
        // The search is rare and its future is large. Boxing it keeps the future of every request small.
        cached.get_or_fetch(is_usable, || Box::pin(self.find_keys())).await
    }

    async fn find_keys(&self) -> Result<Keys, Diagnostic> {
        let region = self.region().await?.unwrap_or_else(|| DEFAULT_REGION.into());
        check_region(&region)?;
        let credential = chain::find_keys(&self.settings, &self.context, region).await?;
        Ok(Keys(Arc::new(credential)))
    }
}

impl Keys {
    /// Returns the secret key and any session token, which must not appear in any output.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let secret_key = self.0.secret_access_key.as_str();
        [Some(secret_key), self.0.session_token.as_deref()].into_iter().flatten()
    }

    /// Signs a request, and returns its `headers` with the signature added.
    pub async fn sign(
        &self,
        service: &str,
        region: &str,
        method: &Method,
        url: &Url,
        mut headers: HeaderMap,
        body: &[u8],
    ) -> Result<HeaderMap, Diagnostic> {
        // The signer would keep a date that is already there.
        headers.remove("x-amz-date");
        let body_hash = hex::encode(digest(&SHA256, body));
        headers.insert("x-amz-content-sha256", HeaderValue::try_from(body_hash).map_err(signing_error)?);
        let request = http::Request::builder().method(method).uri(url.as_str()).body(()).map_err(signing_error)?;
        let (mut request, ()) = request.into_parts();
        request.headers = headers;

        let encoding = if service == "s3" { PercentEncodingMode::Single } else { PercentEncodingMode::Double };
        let signer = RequestSigner::new(service, region).with_percent_encoding_mode(encoding);
        let context = Context::new().with_crypto(Ring);
        signer.sign_request(&context, &mut request, Some(&self.0), None).await.map_err(signing_error)?;
        Ok(request.headers)
    }
}

/// Returns the diagnostic for a request that cannot be signed. It leaves out the cause, which may quote a header.
fn signing_error<E>(_cause: E) -> Diagnostic {
    Diagnostic::error("the request cannot be signed: a header or key has invalid characters").code(codes::INVALID)
}
