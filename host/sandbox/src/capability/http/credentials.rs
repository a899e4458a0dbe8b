//! Turns the secrets that a guest names into headers, once the endpoint is known to be granted.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};

use super::exchange::Exchange;
use super::hop::{Hop, header_name};
use crate::error::HostError;
use crate::net::request::Credential;
use crate::scope::Scope;

/// The headers of `hop` with its credentials added. OAuth's token is in `hop` already.
pub(super) async fn apply(
    exchange: &Exchange<'_>,
    hop: &Hop,
    credentials: &[Credential],
) -> Result<HeaderMap, HostError> {
    let scope = exchange.scope();
    let mut headers = hop.headers.clone();
    for credential in credentials {
        match credential {
            Credential::Header { name, prefix, secret } => {
                headers.insert(header_name(name)?, text(scope, prefix, secret)?);
            }
            Credential::Bearer { token } => _ = headers.insert(AUTHORIZATION, text(scope, "Bearer ", token)?),
            Credential::Basic { user, password } => {
                let user = user.as_ref().map(|user| format!("{user}:")).unwrap_or_default();
                headers.insert(AUTHORIZATION, basic(scope, &format!("{user}{}", scope.given(password)?.0))?);
            }
            Credential::OAuth(_) | Credential::SigV4(_) => {}
        }
    }
    // A signature covers the other headers, so it comes last.
    for credential in credentials {
        if let Credential::SigV4(signer) = credential {
            headers =
                exchange.activity.wait("AWS credentials".into(), Box::pin(signer.sign(scope, hop, headers))).await?;
        }
    }
    Ok(headers)
}

/// A secret as a header. Tokens read from files tend to end in a newline, which is dropped.
fn text(scope: &Scope, prefix: &str, pointer: &str) -> Result<HeaderValue, HostError> {
    let (secret, path) = scope.given(pointer)?;
    sensitive(&format!("{prefix}{}", secret.trim()), &format!("`{path}`"))
}

pub(super) fn basic(scope: &Scope, user_and_password: &str) -> Result<HeaderValue, HostError> {
    let encoded = BASE64_STANDARD.encode(user_and_password);
    scope.redactor.learn(&encoded);
    sensitive(&format!("Basic {encoded}"), "the password")
}

/// The error names `origin`, and never the text.
pub(super) fn sensitive(text: &str, origin: &str) -> Result<HeaderValue, HostError> {
    let mut value = HeaderValue::from_str(text).map_err(|_| {
        HostError::invalid(format!("{origin} has a line break or control character, so no header can hold it"))
    })?;
    value.set_sensitive(true);
    Ok(value)
}
