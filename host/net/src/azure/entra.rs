//! The ways to get a token from Microsoft Entra ID.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use bulkhead_model::Diagnostic;
use http::Method;
use reqsign_core::Context;
use reqwest::Url;

use super::api::{Answer, Call, failed};
use super::cloud::Cloud;
use super::invalid;
use crate::credential_context::explain;

/// How long a token is trusted to last when its issuer does not say. The Azure CLI promises this much.
const SHORTEST_LIFE: Duration = Duration::from_secs(5 * 60);
const LONGEST_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

/// Who signs in, and how.
#[derive(Clone)]
pub(super) enum Source {
    Application {
        tenant: String,
        client: Text,
        credential: ClientCredential,
    },
    /// `secret` is what App Service and Container Apps ask of their callers.
    Managed {
        endpoint: Url,
        secret: Option<String>,
        client: Option<Text>,
    },
    Cli {
        tenant: Option<String>,
        subscription: Option<String>,
    },
}

/// How an application shows who it is.
#[derive(Clone)]
pub(super) enum ClientCredential {
    Secret(Text),
    /// An ID token from another issuer.
    Assertion(Text),
    /// The same, asked of GitHub Actions or, with a service connection, of Azure Pipelines.
    Requested {
        url: Url,
        bearer: String,
        connection: Option<String>,
    },
}

/// A setting that may be given directly, in a file, or both. The file is read each time, since
/// Kubernetes rotates it.
#[derive(Clone)]
pub(super) struct Text {
    pub(super) name: &'static str,
    pub(super) given: Option<String>,
    pub(super) file: Option<PathBuf>,
}

#[derive(Clone)]
pub(super) struct Token {
    pub(super) secret: String,
    pub(super) expires: Instant,
    renew_at: Instant,
}

impl Source {
    pub(super) async fn token(&self, context: &Context, cloud: &Cloud, resource: &str) -> Result<Token, Diagnostic> {
        let call = match self {
            Self::Application { tenant, client, credential } => {
                let (client, secret) = (client.read().await?, credential.read(context).await?);
                let scope = format!("{}/.default", resource.trim_end_matches('/'));
                let mut form = vec![("grant_type", "client_credentials"), ("client_id", &client), ("scope", &scope)];
                match credential {
                    ClientCredential::Secret(_) => form.push(("client_secret", &secret)),
                    ClientCredential::Assertion(_) | ClientCredential::Requested { .. } => form.extend([
                        ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
                        ("client_assertion", &secret),
                    ]),
                }
                let call = Call::new("sign in to Azure", Method::POST, &cloud.login);
                call.path([tenant, "oauth2", "v2.0", "token"]).form(form).hiding(&secret)
            }
            Self::Managed { endpoint, secret, client } => {
                let call = Call::new("get the managed identity's token", Method::GET, endpoint);
                let call = match secret {
                    Some(it) => call.query("api-version", "2019-08-01").header("x-identity-header", it).hiding(it),
                    None => call.query("api-version", "2018-02-01").header("metadata", "true"),
                };
                match client {
                    Some(client) => call.query("resource", resource).query("client_id", &client.read().await?),
                    None => call.query("resource", resource),
                }
            }
            Self::Cli { tenant, subscription } => {
                return cli_token(context, resource, tenant.as_deref(), subscription.as_deref()).await;
            }
        };
        Token::new(&call.send(context).await?, "/access_token")
    }
}

impl ClientCredential {
    async fn read(&self, context: &Context) -> Result<String, Diagnostic> {
        const PURPOSE: &str = "get an ID token from `oidc_request_url`";
        match self {
            Self::Secret(text) | Self::Assertion(text) => text.read().await,
            Self::Requested { url, bearer, connection: None } => {
                let call = Call::new(PURPOSE, Method::GET, url).query("audience", "api://AzureADTokenExchange");
                call.bearer(bearer).send(context).await?.text("/value")
            }
            Self::Requested { url, bearer, connection: Some(connection) } => {
                let call = Call::new(PURPOSE, Method::POST, url).header("content-type", "application/json");
                let call = call.query("api-version", "7.1").query("serviceConnectionId", connection);
                call.bearer(bearer).send(context).await?.text("/oidcToken")
            }
        }
    }
}

impl Text {
    async fn read(&self) -> Result<String, Diagnostic> {
        let (name, Some(file)) = (self.name, &self.file) else { return Ok(self.given.clone().unwrap_or_default()) };
        let unusable = |why: &str| invalid(format!("the file for `{name}`, {file:?}, {why}"));
        let text =
            tokio::fs::read_to_string(file).await.map_err(|error| unusable(&format!("cannot be read: {error}")))?;
        match (text.trim(), &self.given) {
            ("", _) => Err(unusable("is empty")),
            (text, Some(given)) if given != text => Err(unusable("does not match the setting").hint("set only one")),
            (text, _) => Ok(text.into()),
        }
    }
}

impl Token {
    fn new(answer: &Answer, pointer: &str) -> Result<Self, Diagnostic> {
        let left = |end: Duration| end.saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let life = answer.seconds("expires_in").or_else(|| answer.seconds("expires_on").map(left));
        let (now, life) = (Instant::now(), life.unwrap_or(SHORTEST_LIFE).min(LONGEST_LIFE));
        Ok(Self { secret: answer.text(pointer)?, expires: now + life * 9 / 10, renew_at: now + life / 2 })
    }

    /// Whether the caller is to get a new one. If that fails, another is told to in half the time left.
    pub(super) fn claim_renewal(&mut self) -> bool {
        let now = Instant::now();
        let is_due = self.renew_at <= now;
        if is_due {
            self.renew_at = now + self.expires.saturating_duration_since(now) / 2;
        }
        is_due
    }
}

/// The CLI takes a subscription or a tenant, but not both. A subscription implies its tenant, and works for every login.
async fn cli_token(
    context: &Context,
    resource: &str,
    tenant: Option<&str>,
    subscription: Option<&str>,
) -> Result<Token, Diagnostic> {
    /// What it says for a managed identity and in Cloud Shell, which have only one tenant.
    const TENANT_REFUSED: &str = "Tenant shouldn't be specified";
    let resource = format!("--resource={resource}");
    let ask = async |account: Option<String>| {
        az_account(context, ["get-access-token", &resource].into_iter().chain(account.as_deref()).collect()).await
    };
    let answer = match (subscription, tenant) {
        (Some(id), _) => ask(Some(format!("--subscription={id}"))).await,
        (None, Some(id)) => match ask(Some(format!("--tenant={id}"))).await {
            Err(error) if error.summary.contains(TENANT_REFUSED) => ask(None).await,
            answer => answer,
        },
        (None, None) => ask(None).await,
    };
    Token::new(&answer?, "/accessToken")
}

/// The subscription that the Azure CLI has selected.
pub(super) async fn cli_subscription(context: &Context) -> Result<String, Diagnostic> {
    az_account(context, vec!["show"]).await?.text("/id")
}

async fn az_account(context: &Context, arguments: Vec<&str>) -> Result<Answer, Diagnostic> {
    let purpose = "get credentials from the Azure CLI";
    let arguments = [&["account"], &arguments[..], &["--output=json"]].concat();
    let cause = match context.command_execute("az", &arguments).await {
        Ok(output) if output.success() => {
            return Ok(Answer { purpose, json: serde_json::from_slice(&output.stdout).unwrap_or_default() });
        }
        Ok(output) => format!("it exited with {}: {}", output.status, String::from_utf8_lossy(&output.stderr).trim()),
        Err(error) => explain(&error),
    };
    let hint =
        "run `az login`, or set one of ARM_ACCESS_KEY, ARM_SAS_TOKEN, ARM_CLIENT_SECRET, ARM_USE_OIDC and ARM_USE_MSI";
    Err(failed(purpose, &cause).hint(hint))
}
