//! OAuth's client credentials grant (RFC 6749, section 4.4). The token stays in the host.

use std::time::Duration;

use bulkhead_model::codes;
use bulkhead_model::encoding::BYTE_ORDER_MARK;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use serde_json::Value as Json;
use tokio::time::Instant;
use url::form_urlencoded;

use super::credentials::{self};
use super::exchange::Exchange;
use super::hop::Hop;
use crate::bindings::http::Response;
use crate::error::HostError;
use crate::net::oauth_tokens::{Fetched, OAuthClient};
use crate::net::request::{Credential, Request};

const LARGEST_ANSWER: usize = 1 << 20;
/// How long a token is kept when its server does not say, and at most.
const LIFETIME: Duration = Duration::from_secs(3600);

impl Exchange<'_> {
    /// Sends `hop` with its credentials. A token that the server turns down is replaced once.
    pub(super) async fn send_with(&mut self, hop: &Hop, credentials: &[Credential]) -> Result<Response, HostError> {
        let Some(Credential::OAuth(client)) = credentials.iter().find(|c| matches!(c, Credential::OAuth(_))) else {
            return self.retrying(hop, credentials).await;
        };
        let (mut hop, mut refused) = (hop.clone(), None);
        loop {
            let token = self.token(client, &hop, refused.as_ref()).await?;
            hop.headers.insert(AUTHORIZATION, token.clone());
            let response = self.retrying(&hop, credentials).await?;
            if response.status != 401 || refused.replace(token).is_some() {
                return Ok(response);
            }
        }
    }

    async fn token(
        &self,
        client: &OAuthClient,
        hop: &Hop,
        refused: Option<&HeaderValue>,
    ) -> Result<HeaderValue, HostError> {
        let (slot, asked) = (self.scope().tokens.slot(client), Instant::now());
        let mut slot = self.activity.wait("an OAuth token".into(), slot.lock()).await;
        match &*slot {
            Some(Fetched::Token { token, expiry }) if *expiry > Instant::now() && refused != Some(token) => {
                return Ok(token.clone());
            }
            // Those who waited for a fetch share its failure, rather than each repeating it in turn.
            Some(Fetched::Failure { error, at }) if *at > asked => return Err(error.clone()),
            _ => {}
        }
        let fetched = self.fetch(client, hop).await;
        *slot = Some(match fetched.clone() {
            Ok((token, expiry)) => Fetched::Token { token, expiry },
            Err(error) => Fetched::Failure { error, at: Instant::now() },
        });
        Ok(fetched?.0)
    }

    async fn fetch(&self, client: &OAuthClient, hop: &Hop) -> Result<(HeaderValue, Instant), HostError> {
        let scope = self.scope();
        let (id, secret) = (&*client.client_id, scope.given(&client.client_secret)?.0.trim());
        let request = Request {
            method: "POST".into(),
            url: client.token_url.clone(),
            headers: vec![
                ("accept".into(), "application/json".into()),
                ("content-type".into(), "application/x-www-form-urlencoded".into()),
            ],
            tls: hop.tls.clone(),
            idempotent: true,
            ..Request::default()
        };
        let form = |extra: &[(&str, &str)]| {
            let mut form = form_urlencoded::Serializer::new(String::new());
            form.append_pair("grant_type", "client_credentials").extend_pairs(&client.parameters).extend_pairs(extra);
            Hop::new(scope, &request, form.finish().into()).map(|hop| Hop { is_change: false, ..hop })
        };
        let escape = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();

        // Servers must take the secret in a header, yet some take it only in the form.
        let mut ask = form(&[])?;
        ask.headers.insert(AUTHORIZATION, credentials::basic(scope, &format!("{}:{}", escape(id), escape(secret)))?);
        let mut exchange = Exchange::new(self.operation, self.activity);
        let mut response = exchange.retrying(&ask, &[]).await;
        if response.as_ref().is_ok_and(|response| matches!(response.status, 400 | 401)) {
            response = exchange.retrying(&form(&[("client_id", id), ("client_secret", secret)])?, &[]).await;
        }

        let Response { status, body, .. } = response?;
        let answer = token_answer(body.get(..LARGEST_ANSWER).unwrap_or(&body));
        let Some(token) =
            answer["access_token"].as_str().filter(|token| (200..300).contains(&status) && !token.is_empty())
        else {
            // The guest sees this message, so of the body it holds only a plain error code.
            let is_code = |code: &&str| code.len() < 40 && code.chars().all(|c| c.is_ascii_lowercase() || c == '_');
            let code = answer["error"].as_str().filter(is_code).map(|code| format!(" ({code})")).unwrap_or_default();
            let message = format!("{} gave no OAuth token: it answered {status}{code}", ask.granted.endpoint());
            return Err(HostError::new(codes::IO, self.operation.clean(&message)));
        };
        scope.redactor.learn(token);
        let seconds = answer["expires_in"].as_u64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
        let lifetime = seconds.map_or(LIFETIME, Duration::from_secs).min(LIFETIME).mul_f32(0.9);
        Ok((credentials::sensitive(&format!("Bearer {token}"), "the OAuth token")?, Instant::now() + lifetime))
    }
}

/// The fields of a token endpoint's answer. It should be JSON, but some answer with a form, which Go's client takes.
fn token_answer(body: &[u8]) -> Json {
    let body = body.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(body).trim_ascii();
    serde_json::from_slice(body).unwrap_or_else(|_| form_urlencoded::parse(body).into_owned().collect())
}
