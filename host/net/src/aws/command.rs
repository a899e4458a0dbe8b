//! Gets AWS keys from a command that prints them, in the form that AWS defines for `credential_process`.

use bulkhead_model::Diagnostic;
use reqsign_aws_v4::Credential;
use reqsign_core::Context;
use serde::Deserialize;

use super::error::{credentials_error, source_error};

/// The JSON that a `credential_process` prints.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ProcessCredentials {
    version: u32,
    #[serde(alias = "AccessKeyID")]
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    expiration: Option<String>,
}

/// Runs a profile's `credential_process`. A shell interprets the command line, as it does in AWS's SDK for Go.
pub(super) async fn run_credential_process(context: &Context, command_line: &str) -> Result<Credential, Diagnostic> {
    run(context, "the profile's `credential_process`", "/bin/sh", &["-c", command_line]).await
}

/// Asks the AWS CLI for the keys of an `aws login`. The CLI made that session, so renewing it is left to the CLI.
pub(super) async fn export_from_cli(context: &Context, profile: &str) -> Result<Credential, Diagnostic> {
    let arguments = ["configure", "export-credentials", "--format=process", &format!("--profile={profile}")];
    run(context, "`aws configure export-credentials`", "aws", &arguments).await
}

/// Runs `program`, and parses the keys that it prints. Errors call the command by its `description`.
async fn run(
    context: &Context,
    description: &str,
    program: &str,
    arguments: &[&str],
) -> Result<Credential, Diagnostic> {
    let output = context.command_execute(program, arguments).await.map_err(|error| source_error(&error))?;
    if !output.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(credentials_error(format!("{description} exited with {}: {}", output.status, stderr.trim())));
    }
    let printed = match serde_json::from_slice::<ProcessCredentials>(&output.stdout) {
        Ok(printed) if printed.version == 1 => printed,
        // The parser's own message is left out, because it may quote a key.
        _ => {
            let cause = format!("{description} must print JSON with `Version` 1, `AccessKeyId` and `SecretAccessKey`");
            return Err(credentials_error(cause));
        }
    };
    let Ok(expires_in) = printed.expiration.map(|time| time.parse()).transpose() else {
        return Err(credentials_error(format!("{description} printed an invalid `Expiration`")));
    };
    Ok(Credential {
        access_key_id: printed.access_key_id,
        secret_access_key: printed.secret_access_key,
        session_token: printed.session_token.filter(|token| !token.is_empty()),
        expires_in,
    })
}
