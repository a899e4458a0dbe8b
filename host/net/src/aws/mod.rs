//! AWS credentials by the standard chain, and Signature Version 4.
//!
//! The AWS provider and the S3 backend give their settings the same names, so both come here as
//! the value of their block.

mod chain;
mod command;
mod endpoint;
mod error;
mod profile;
mod settings;
mod shared_file;

use std::sync::Arc;
use std::time::Instant;

use bulkhead_model::{Diagnostic, Value, codes};
pub use endpoint::{EndpointVariant, is_partition_domain, service_host};
pub use error::ServiceError;
use http::{HeaderMap, HeaderValue, Method};
use profile::Profiles;
use reqsign_aws_v4::{Credential, PercentEncodingMode, RequestSigner};
use reqsign_core::{Context, SignRequest, SigningCredential};
use reqwest::Url;
use ring::digest::{SHA256, digest};
use settings::Settings;
pub use settings::chooses_identity;
use tokio::sync::{Mutex, OnceCell};

use crate::crypto::Ring;
use crate::{Env, credential_context};

/// Whom the user's settings and environment say that requests come from.
pub struct Identity {
    settings: Settings,
    context: Context,
    region: OnceCell<Option<String>>,
    /// Locked during a search, so that many callers make one.
    found: Mutex<Option<(Instant, Result<Keys, Diagnostic>)>>,
}

/// Keys that were valid when they were asked for.
#[derive(Clone)]
pub struct Keys(Arc<Credential>);

impl Identity {
    /// Reads the settings in `block`. Nothing is looked up until it is needed.
    pub fn new(block: &Value, env: &Env) -> Result<Self, Diagnostic> {
        let mut env = env.clone();
        let settings = Settings::read(block, &mut env)?;
        Ok(Self {
            settings,
            context: credential_context::context(&env),
            region: OnceCell::new(),
            found: Mutex::default(),
        })
    }

    /// The region that the block, a variable or the profile names.
    pub async fn region(&self) -> Result<Option<String>, Diagnostic> {
        let read = async || match self.context.env_var("AWS_REGION").or(self.context.env_var("AWS_DEFAULT_REGION")) {
            Some(region) => Ok(Some(region)),
            None => Ok(Profiles::load(&self.context).await?.setting("region").map(Into::into)),
        };
        self.region.get_or_try_init(read).await.cloned()
    }

    /// The keys, which are searched for again shortly before they expire.
    pub async fn keys(&self) -> Result<Keys, Diagnostic> {
        let asked = Instant::now();
        let mut found = self.found.lock().await;
        match &*found {
            Some((_, Ok(keys))) if keys.0.is_valid() => Ok(keys.clone()),
            // Those who waited for a search share its result, rather than each repeating it in turn.
            Some((at, result)) if *at > asked => result.clone(),
            _ => {
                // The search is rare and its future is large, so every request must not carry room for it.
                let result = Box::pin(chain::search(self)).await.map(|keys| Keys(Arc::new(keys)));
                found.insert((Instant::now(), result)).1.clone()
            }
        }
    }
}

impl Keys {
    /// What must not appear in any output.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        [&self.0.secret_access_key].into_iter().chain(&self.0.session_token).map(String::as_str)
    }

    /// The `headers` of a request, with its signature.
    pub async fn sign(
        &self,
        service: &str,
        region: &str,
        method: &Method,
        url: &Url,
        mut headers: HeaderMap,
        body: &[u8],
    ) -> Result<HeaderMap, Diagnostic> {
        // The signer's own errors may quote a header.
        let unsigned = || {
            Diagnostic::error("the request cannot be signed: a header or key has invalid characters")
                .code(codes::INVALID)
        };
        // The signer would keep a date that is already there.
        headers.remove("x-amz-date");
        let hash = HeaderValue::try_from(hex::encode(digest(&SHA256, body))).map_err(|_| unsigned())?;
        headers.insert("x-amz-content-sha256", hash);
        let request = http::Request::builder().method(method).uri(url.as_str()).body(());
        let (mut request, ()) = request.map_err(|_| unsigned())?.into_parts();
        request.headers = headers;

        let encoding = if service == "s3" { PercentEncodingMode::Single } else { PercentEncodingMode::Double };
        let signer = RequestSigner::new(service, region).with_percent_encoding_mode(encoding);
        let context = Context::new().with_crypto(Ring);
        signer.sign_request(&context, &mut request, Some(&self.0), None).await.map_err(|_| unsigned())?;
        Ok(request.headers)
    }
}

/// A region becomes part of host names and of the signature's scope, so it must be a plain word.
pub fn check_region(region: &str) -> Result<(), Diagnostic> {
    if region.is_empty() || !region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return Err(Diagnostic::error(format!("{region:?} is not an AWS region")).code(codes::INVALID));
    }
    Ok(())
}
