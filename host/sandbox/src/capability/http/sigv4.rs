//! Signs requests with AWS Signature Version 4, for the services that the policy grants.

use bulkhead_net::aws::{self, Identity};
use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderMap, USER_AGENT};

use super::hop::Hop;
use crate::error::HostError;
use crate::net::request::SigningScope;
use crate::scope::ConfigScope;

/// Returns `headers` with the signature of `hop` added.
pub(super) async fn sign(
    scope: &ConfigScope,
    signing_scope: &SigningScope,
    hop: &Hop,
    headers: HeaderMap,
) -> Result<HeaderMap, HostError> {
    let SigningScope { service, region } = signing_scope;
    let grants = scope.grants();
    // Each service needs a grant, because one key opens them all, and an endpoint alone does not say which is meant.
    let may_get_caller_identity = !grants.allow.sigv4.is_empty() && service == "sts" && is_get_caller_identity(hop);
    if !grants.allow.sigv4.contains(service) && !may_get_caller_identity {
        let message = format!("the policy does not grant signing for the AWS service {service:?}");
        return Err(HostError::denied(message).hint(grants.hint_to_allow_item("sigv4", service)));
    }
    aws::check_region(region)?;
    let keys = identity(scope)?.keys().await?;
    for secret in keys.secrets() {
        scope.redactor().add_secret(secret);
    }
    Ok(keys.sign(service, region, &hop.method, &hop.url, headers, &hop.body).await?)
}

/// Returns whether `hop` is exactly STS's `GetCallerIdentity`, which gives an account's id and no keys. A provider
/// needs the id to tell an object that is gone from an object that the keys cannot see.
fn is_get_caller_identity(hop: &Hop) -> bool {
    hop.method == Method::POST
        && hop.url.query().is_none()
        && hop.body == "Action=GetCallerIdentity&Version=2011-06-15"
        && hop.headers.keys().all(|name| [CONTENT_TYPE, USER_AGENT].contains(name))
}

/// Returns the region that the user's AWS settings give, if the provider may sign for any service.
pub(super) async fn region(scope: &ConfigScope) -> Result<Option<String>, HostError> {
    if scope.grants().allow.sigv4.is_empty() {
        return Err(HostError::denied("the policy does not grant signing for any AWS service"));
    }
    Ok(identity(scope)?.region().await?)
}

/// Returns the source of the AWS keys for this provider configuration.
fn identity(scope: &ConfigScope) -> Result<&Identity, HostError> {
    let config = scope.known_config()?.user_value();
    let host = scope.host();
    scope.aws_identity(|| {
        // An untrusted configuration could choose a profile with more rights, or a shared file that runs a command.
        if let Some(attribute) = aws::identity_attribute(config)
            && host.policy().is_operator_policy()
        {
            let message = format!("an operator's policy does not let the configuration set `{attribute}`");
            return Err(HostError::denied(message).hint("choose the AWS identity with environment variables"));
        }
        Ok(Identity::new(config, host.env())?)
    })
}
