//! Turns the secrets that a guest names into headers, once the endpoint is known to be granted.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};

use super::hop::{Hop, parse_header_name};
use super::sigv4;
use crate::activity::Activity;
use crate::error::HostError;
use crate::net::request::Credential;
use crate::scope::ConfigScope;

/// Returns the headers of `hop` with its credentials added. An OAuth token must be among the headers already.
pub(super) async fn headers_with_credentials(
    scope: &ConfigScope,
    activity: &Activity,
    hop: &Hop,
) -> Result<HeaderMap, HostError> {
    let credentials = &hop.request.credentials;
    let mut headers = hop.request.headers.clone();
    for credential in credentials {
        match credential {
            Credential::Header { name, prefix, secret } => {
                headers.insert(parse_header_name(name)?, secret_header_value(scope, prefix, secret)?);
            }
            Credential::Bearer { token } => {
                headers.insert(AUTHORIZATION, secret_header_value(scope, "Bearer ", token)?);
            }
            Credential::Basic { user, password } => {
                let (password, _) = scope.config_string(password)?;
                // Without a user, the secret holds the user and the password together.
                let user_and_password = match user {
                    Some(user) => format!("{user}:{password}"),
                    None => password.to_owned(),
                };
                headers.insert(AUTHORIZATION, basic_header_value(scope, &user_and_password)?);
            }
            Credential::OAuth(_) | Credential::SigV4(_) => {}
        }
    }
    // A signature covers the other headers, so it comes last.
    for credential in credentials {
        if let Credential::SigV4(signing_scope) = credential {
            let sign = Box::pin(sigv4::sign(scope, signing_scope, hop, headers));
            headers = activity.wait("AWS credentials".into(), sign).await?;
        }
    }
    Ok(headers)
}

/// Returns `prefix` followed by the secret at `pointer`. The secret is trimmed, because a token that was read from a
/// file tends to end in a newline.
fn secret_header_value(scope: &ConfigScope, prefix: &str, pointer: &str) -> Result<HeaderValue, HostError> {
    let (secret, attribute) = scope.config_string(pointer)?;
    sensitive_header_value(&format!("{prefix}{}", secret.trim()), &format!("`{attribute}`"))
}

/// Returns the value of a basic `Authorization` header, and has its encoded form redacted from then on.
pub(super) fn basic_header_value(scope: &ConfigScope, user_and_password: &str) -> Result<HeaderValue, HostError> {
    let encoded = BASE64_STANDARD.encode(user_and_password);
    scope.redactor().add_secret(&encoded);
    sensitive_header_value(&format!("Basic {encoded}"), "the password")
}

/// Returns `text` as a header's value that is marked as sensitive. An error names `origin`, and never quotes the text.
pub(super) fn sensitive_header_value(text: &str, origin: &str) -> Result<HeaderValue, HostError> {
    let mut value = HeaderValue::from_str(text).map_err(|_| {
        HostError::invalid(format!("{origin} has a line break or control character, so no header can hold it"))
    })?;
    value.set_sensitive(true);
    Ok(value)
}
