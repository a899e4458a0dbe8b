//! OAuth's client credentials grant (RFC 6749, section 4.4). The token stays in the host.

use std::time::Duration;

use bulkhead_model::codes;
use bulkhead_model::encoding::BYTE_ORDER_MARK;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use serde_json::Value as Json;
use tokio::time::Instant;
use url::form_urlencoded;

use super::credentials::{basic_header_value, sensitive_header_value};
use super::exchange::Exchange;
use super::hop::Hop;
use crate::bindings::http::Response;
use crate::error::HostError;
use crate::net::BodyReservation;
use crate::net::oauth_tokens::OAuthClient;
use crate::net::request::Credential;

/// The number of bytes that are parsed of a token endpoint's response.
const MAX_RESPONSE_BYTES: usize = 1 << 20;
/// The longest lifetime of a token, which is also assumed when its server gives none.
const MAX_TOKEN_LIFETIME: Duration = Duration::from_secs(3600);

impl Exchange<'_> {
    /// Sends `hop` with its credentials, after fetching an OAuth token if they ask for one. A token that the server
    /// refuses is replaced once.
    pub(super) async fn send_with_oauth(&mut self, hop: &Hop) -> Result<Response, HostError> {
        let Some(client) = find_oauth_client(hop) else {
            return self.send_with_retries(hop).await;
        };
        let mut hop = hop.clone();
        let mut refused = None;
        loop {
            let token = self.token(client, &hop, refused.as_ref()).await?;
            hop.request.headers.insert(AUTHORIZATION, token.clone());
            let response = self.send_with_retries(&hop).await?;
            if response.status != 401 || refused.is_some() {
                return Ok(response);
            }
            refused = Some(token);
        }
    }

    /// Returns the `Authorization` header for `client`. A token is fetched unless a cached token has not expired and
    /// differs from the token that the server has `refused`.
    async fn token(
        &self,
        client: &OAuthClient,
        hop: &Hop,
        refused: Option<&HeaderValue>,
    ) -> Result<HeaderValue, HostError> {
        let slot = self.scope().oauth_tokens().slot(client);
        let guard = self.activity.wait("an OAuth token".into(), slot.lock()).await;
        let is_usable = |(token, expiry): &(HeaderValue, Instant)| *expiry > Instant::now() && refused != Some(token);
        let (token, _expiry) = guard.get_or_fetch(is_usable, || self.fetch(client, hop)).await?;
        Ok(token)
    }

    /// Requests a new token, with the TLS settings of `hop`. Returns its `Authorization` header and its expiry.
    async fn fetch(&self, client: &OAuthClient, hop: &Hop) -> Result<(HeaderValue, Instant), HostError> {
        let scope = self.scope();
        let client_id = client.client_id.as_str();
        let (client_secret, _) = scope.config_string(&client.client_secret)?;
        let client_secret = client_secret.trim();

        // With this parameter, a form makes many web frameworks treat a POST as any other method.
        if client.parameters.iter().any(|(name, _)| name.trim().replace('.', "_").starts_with("_method")) {
            return Err(HostError::invalid("a request for an OAuth token cannot have the parameter `_method`"));
        }
        let token_hop = |extra_parameters: &[(&str, &str)]| {
            let body = token_form(client, extra_parameters);
            Hop::for_token(self.operation, client, &hop.request.tls, body.into())
        };

        // Servers must accept the secret in a header, yet some accept it only in the form.
        let mut secret_in_header = token_hop(&[])?;
        let id_and_secret = format!("{}:{}", form_encode(client_id), form_encode(client_secret));
        secret_in_header.request.headers.insert(AUTHORIZATION, basic_header_value(scope, &id_and_secret)?);
        let mut exchange = Exchange::new(self.operation, self.activity, BodyReservation::default());
        let mut response = exchange.send_with_retries(&secret_in_header).await?;
        if matches!(response.status, 400 | 401) {
            let secret_in_form = token_hop(&[("client_id", client_id), ("client_secret", client_secret)])?;
            response = exchange.send_with_retries(&secret_in_form).await?;
        }

        let status = response.status;
        let fields = parse_token_response(&response.body);
        let token = fields["access_token"].as_str().unwrap_or_default();
        if token.is_empty() || !(200..300).contains(&status) {
            // The guest sees this message, so it quotes nothing of the body but a plain error code.
            let code = plain_error_code(&fields).map(|code| format!(" ({code})")).unwrap_or_default();
            let endpoint = secret_in_header.granted().endpoint();
            let message = format!("{endpoint} gave no OAuth token: it answered {status}{code}");
            return Err(HostError::new(codes::IO, self.operation.sanitize(&message)));
        }
        scope.redactor().add_secret(token);
        let header = sensitive_header_value(&format!("Bearer {token}"), "the OAuth token")?;
        Ok((header, Instant::now() + usable_lifetime(&fields)))
    }
}

pub(super) fn find_oauth_client(hop: &Hop) -> Option<&OAuthClient> {
    hop.request.credentials.iter().find_map(|credential| match credential {
        Credential::OAuth(client) => Some(client),
        _ => None,
    })
}

/// Returns the body of a request for a token.
fn token_form(client: &OAuthClient, extra_parameters: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new())
        .append_pair("grant_type", "client_credentials")
        .extend_pairs(&client.parameters)
        .extend_pairs(extra_parameters)
        .finish()
}

fn form_encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// Returns the fields of a token endpoint's response. It should be JSON, but some servers answer with a form, which
/// Go's client accepts.
fn parse_token_response(body: &[u8]) -> Json {
    let body = body.get(..MAX_RESPONSE_BYTES).unwrap_or(body);
    let body = body.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(body).trim_ascii();
    serde_json::from_slice(body).unwrap_or_else(|_| form_urlencoded::parse(body).into_owned().collect())
}

/// Returns the `error` field of a response, if it is a short code such as `invalid_client`.
fn plain_error_code(fields: &Json) -> Option<&str> {
    let code = fields["error"].as_str()?;
    let is_plain = code.len() < 40 && code.chars().all(|character| character.is_ascii_lowercase() || character == '_');
    if is_plain { Some(code) } else { None }
}

/// Returns the time for which a token is used, which is a little less than its `expires_in`.
fn usable_lifetime(fields: &Json) -> Duration {
    let seconds = match &fields["expires_in"] {
        Json::String(text) => text.parse().ok(),
        other => other.as_u64(),
    };
    let lifetime = seconds.map_or(MAX_TOKEN_LIFETIME, Duration::from_secs);
    lifetime.min(MAX_TOKEN_LIFETIME).mul_f32(0.9)
}
