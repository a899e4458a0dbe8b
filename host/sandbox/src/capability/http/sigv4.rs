//! Signs requests with AWS Signature Version 4, for the services that the policy grants.

use std::sync::Arc;

use bulkhead_net::aws::{self, Identity, RequestObserver};
use bulkhead_provider::audit::{Access, Entry};
use bulkhead_provider::policy::Endpoint;

use reqwest::header::HeaderMap;

use super::hop::Hop;
use crate::error::HostError;
use crate::net::request::SigningScope;
use crate::scope::ConfigScope;

/// Returns `headers` with the signature of `hop` added. Making the hop has checked the grant for that.
pub(super) async fn sign(
    scope: &ConfigScope,
    signing_scope: &SigningScope,
    hop: &Hop,
    headers: HeaderMap,
) -> Result<HeaderMap, HostError> {
    let SigningScope { service, region } = signing_scope;
    aws::check_region(region)?;
    let keys = identity(scope)?.keys().await?;
    for secret in keys.secrets() {
        scope.redactor().add_secret(secret);
    }
    Ok(keys.sign(service, region, &hop.request.method, &hop.request.url, headers, &hop.request.body).await?)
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
    let config = scope.known_config()?;
    let host = scope.host();
    scope.aws_identity(|| {
        // An untrusted configuration could choose a profile with more rights, or a shared file that runs a command.
        if let Some(attribute) = config.aws_identity_attribute()
            && host.policy().is_operator_policy()
        {
            let message = format!("an operator's policy does not let the configuration set `{attribute}`");
            return Err(HostError::denied(message).hint("choose the AWS identity with environment variables"));
        }
        Ok(Identity::observed(config.user_value(), host.env(), login_observer(scope))?)
    })
}

/// Returns the function that records the host's own requests for keys in the audit log, if there is a log.
fn login_observer(scope: &ConfigScope) -> Option<RequestObserver> {
    let log = scope.host().audit_log()?.clone();
    let provider = scope.grants().name.clone();
    Some(Arc::new(move |method, url| {
        // In a container, the path at which keys are served is itself what proves the right to them.
        let url = if url.starts_with("https://") {
            Some(url.to_owned())
        } else {
            Endpoint::parse(url).map(|to| to.to_string())
        };
        let access = Access::Login { method: method.to_owned(), url: url.unwrap_or_default() };
        log.record(&Entry::allowed(&provider, "", "login", access))
    }))
}
