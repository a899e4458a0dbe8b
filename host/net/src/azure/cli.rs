//! Gets tokens and the selected subscription from the Azure CLI, for a user who has run `az login`.

use bulkhead_model::Diagnostic;
use reqsign_core::Context;

use super::api::ApiResponse;
use super::error::request_failed;
use super::token::Token;
use crate::credential_context::describe_error;

const PURPOSE: &str = "get credentials from the Azure CLI";

/// The words with which the CLI refuses `--tenant` for a managed identity and in Cloud Shell, which have only one
/// tenant.
const TENANT_REFUSED: &str = "Tenant shouldn't be specified";

/// The ways in which a run of the CLI can fail.
enum CliError {
    /// The CLI could not be started, or did not finish in time.
    DidNotRun(reqsign_core::Error),
    /// The CLI ran, and reported an error.
    Exited { status: i32, stderr: String },
}

impl CliError {
    fn is_tenant_refused(&self) -> bool {
        match self {
            Self::Exited { stderr, .. } => stderr.contains(TENANT_REFUSED),
            Self::DidNotRun(_) => false,
        }
    }
}

impl From<CliError> for Diagnostic {
    fn from(error: CliError) -> Self {
        let cause = match error {
            CliError::DidNotRun(error) => describe_error(&error),
            CliError::Exited { status, stderr } => format!("it exited with {status}: {}", stderr.trim()),
        };
        let hint = "run `az login`, or set one of ARM_ACCESS_KEY, ARM_SAS_TOKEN, ARM_CLIENT_SECRET, ARM_USE_OIDC and \
                    ARM_USE_MSI";
        request_failed(PURPOSE, &cause).hint(hint)
    }
}

/// Returns a token for `resource`.
///
/// The CLI takes a subscription or a tenant, but not both. The subscription is preferred, because it implies its tenant
/// and works for every kind of login.
pub(super) async fn token(
    context: &Context,
    resource: &str,
    tenant: Option<&str>,
    subscription: Option<&str>,
) -> Result<Token, Diagnostic> {
    let response = if let Some(subscription) = subscription {
        get_access_token(context, resource, Some(&format!("--subscription={subscription}"))).await?
    } else if let Some(tenant) = tenant {
        match get_access_token(context, resource, Some(&format!("--tenant={tenant}"))).await {
            Ok(response) => response,
            Err(error) if error.is_tenant_refused() => get_access_token(context, resource, None).await?,
            Err(error) => return Err(error.into()),
        }
    } else {
        get_access_token(context, resource, None).await?
    };
    Token::from_response(&response, "/accessToken")
}

/// Returns the ID of the subscription that the CLI has selected.
pub(super) async fn selected_subscription(context: &Context) -> Result<String, Diagnostic> {
    let response = run(context, &["account", "show", "--output=json"]).await?;
    response.string("/id")
}

async fn get_access_token(
    context: &Context,
    resource: &str,
    account_flag: Option<&str>,
) -> Result<ApiResponse, CliError> {
    let resource_flag = format!("--resource={resource}");
    let mut arguments = vec!["account", "get-access-token", &resource_flag];
    if let Some(flag) = account_flag {
        arguments.push(flag);
    }
    arguments.push("--output=json");
    run(context, &arguments).await
}

async fn run(context: &Context, arguments: &[&str]) -> Result<ApiResponse, CliError> {
    let output = context.command_execute("az", arguments).await.map_err(CliError::DidNotRun)?;
    if !output.success() {
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        return Err(CliError::Exited { status: output.status, stderr });
    }
    Ok(ApiResponse::parse(PURPOSE, &output.stdout))
}
