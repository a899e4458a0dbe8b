//! Answers a registry's request for a login, with what `docker login` or a credential helper has stored.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bulkhead_model::Diagnostic;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use serde::Deserialize;
use url::form_urlencoded;

use crate::downloader::blocking;
use crate::http::{Http, Request, Response, credentials};

/// The time that a credential helper may take, which includes asking the user to unlock a keychain.
const HELPER_TIMEOUT: Duration = Duration::from_secs(2 * 60);

#[derive(Deserialize)]
struct TokenResponse {
    token: Option<String>,
    access_token: Option<String>,
}

/// Returns the `Authorization` header that `refusal` asks for. `scope` says what a token has to allow.
pub(super) async fn answer_challenge(
    http: &Http,
    host: &str,
    scope: &str,
    refusal: &Response,
) -> Result<Option<HeaderValue>, Diagnostic> {
    let challenges =
        http_auth::parse_challenges(refusal.header(WWW_AUTHENTICATE).unwrap_or_default()).unwrap_or_default();
    let login = stored_login(host).await?;
    let basic = match &login {
        Some(DockerCredential::UsernamePassword(user, password)) => {
            Some(credentials("Basic", &BASE64_STANDARD.encode(format!("{user}:{password}")))?)
        }
        _ => None,
    };
    let Some(bearer) = challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer")) else {
        return Ok(basic);
    };

    let parameter = |wanted: &str| {
        let (_, value) = bearer.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
        Some(value.to_unescaped())
    };
    let mut realm = refusal.resolve(&parameter("realm").ok_or_else(|| refusal.invalid("it names no token server"))?)?;
    let mut fields = vec![("scope", scope.to_owned())];
    fields.extend(parameter("service").map(|service| ("service", service)));
    let request = if let Some(DockerCredential::IdentityToken(token)) = login {
        fields.extend([
            ("grant_type", "refresh_token".into()),
            ("client_id", "bulkhead".into()),
            ("refresh_token", token),
        ]);
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Request::new(Method::POST, realm).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
    } else {
        realm.query_pairs_mut().extend_pairs(fields);
        Request::get(realm).authorization(basic)
    };

    let response = http.send(request).await?.require_success_or_login(login_hint(host)).await?;
    let has_no_token = response.invalid("it has no token");
    let TokenResponse { token, access_token } = response.json().await?;
    credentials("Bearer", &token.or(access_token).ok_or(has_no_token)?).map(Some)
}

pub(super) fn login_hint(host: &str) -> String {
    format!("check the repository's name, and log in with `docker login {host}` or `oras login {host}`")
}

async fn stored_login(host: &str) -> Result<Option<DockerCredential>, Diagnostic> {
    let server = if host == "docker.io" { "https://index.docker.io/v1/".to_owned() } else { host.to_owned() };
    let failure = |cause: &str| Diagnostic::error(format!("cannot get Docker's login for {host}: {cause}"));
    let lookup = tokio::time::timeout(HELPER_TIMEOUT, blocking(move || docker_credential::get_credential(&server)));
    match lookup.await.map_err(|_| failure("the credential helper did not answer"))? {
        Ok(login) => Ok(Some(login)),
        // A helper says this when it merely has no login for the host. Its other output could hold a secret.
        Err(CredentialRetrievalError::HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => {
            Ok(None)
        }
        Err(CredentialRetrievalError::HelperFailure { helper, .. }) => {
            Err(failure(&format!("`{helper}` failed")).hint(format!("to see why, run `echo {host} | {helper} get`")))
        }
        Err(CredentialRetrievalError::HelperCommunicationError) => {
            Err(failure("the credential helper that Docker's config.json names cannot be run"))
        }
        Err(
            CredentialRetrievalError::NoCredentialConfigured
            | CredentialRetrievalError::ConfigNotFound
            | CredentialRetrievalError::ConfigReadError,
        ) => Ok(None),
        Err(other) => Err(failure(&other.to_string())),
    }
}
