//! AWS Signature Version 4, for the services that the policy grants.

use bulkhead_net::aws::{self, Identity};
use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderMap, USER_AGENT};

use super::hop::Hop;
use crate::error::HostError;
use crate::net::request::Signer;
use crate::scope::Scope;

impl Signer {
    pub(super) async fn sign(&self, scope: &Scope, hop: &Hop, headers: HeaderMap) -> Result<HeaderMap, HostError> {
        // One key opens every service, and an endpoint alone does not say which is meant.
        let (grants, service) = (scope.grants(), &self.service);
        let may_ask_identity = !grants.allow.sigv4.is_empty() && service == "sts" && only_asks_identity(hop);
        if !grants.allow.sigv4.contains(service) && !may_ask_identity {
            let denial =
                HostError::denied(format!("the policy does not grant signing for the AWS service {service:?}"));
            return Err(denial.hint(grants.allowing("sigv4", service)));
        }
        aws::check_region(&self.region)?;
        let keys = identity(scope)?.keys().await?;
        keys.secrets().for_each(|secret| scope.redactor.learn(secret));
        Ok(keys.sign(service, &self.region, &hop.method, &hop.url, headers, &hop.body).await?)
    }
}

/// Whether this is STS's `GetCallerIdentity`, which gives an account's id and no keys. A provider needs
/// it to tell an object that is gone from one that the keys cannot see.
fn only_asks_identity(hop: &Hop) -> bool {
    hop.method == Method::POST
        && hop.url.query().is_none()
        && hop.body == "Action=GetCallerIdentity&Version=2011-06-15"
        && hop.headers.keys().all(|name| [CONTENT_TYPE, USER_AGENT].contains(name))
}

pub(super) async fn region(scope: &Scope) -> Result<Option<String>, HostError> {
    if scope.grants().allow.sigv4.is_empty() {
        return Err(HostError::denied("the policy does not grant signing for any AWS service"));
    }
    Ok(identity(scope)?.region().await?)
}

fn identity(scope: &Scope) -> Result<&Identity, HostError> {
    let (given, host) = (&scope.settings()?.given, &scope.plugin.host);
    let identity = scope.aws.get_or_init(|| match aws::chooses_identity(given) {
        // A profile may be a stronger one, and a shared file may name a command to run.
        Some(name) if host.policy.is_operators() => {
            let denial = format!("an operator's policy does not let the configuration set `{name}`");
            Err(HostError::denied(denial).hint("choose the AWS identity with environment variables"))
        }
        _ => Ok(Identity::new(given, &host.env)?),
    });
    identity.as_ref().map_err(Clone::clone)
}
