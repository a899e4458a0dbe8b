//! Keys from a command that prints them, in the form that AWS defines for `credential_process`.

use bulkhead_model::Diagnostic;
use reqsign_aws_v4::Credential;
use reqsign_core::Context;
use serde::Deserialize;

use super::chain::{failed, no_credentials};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Printed {
    version: u32,
    #[serde(alias = "AccessKeyID")]
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    expiration: Option<String>,
}

/// The line is for a shell, as it is in AWS's SDK for Go.
pub(super) async fn run_credential_process(context: &Context, line: &str) -> Result<Credential, Diagnostic> {
    run(context, "the profile's `credential_process`", "/bin/sh", &["-c", line]).await
}

/// The keys of an `aws login`. The AWS CLI made that session, so it is left to renew it.
pub(super) async fn export_from_cli(context: &Context, profile: &str) -> Result<Credential, Diagnostic> {
    let arguments = ["configure", "export-credentials", "--format=process", &format!("--profile={profile}")];
    run(context, "`aws configure export-credentials`", "aws", &arguments).await
}

async fn run(context: &Context, what: &str, program: &str, arguments: &[&str]) -> Result<Credential, Diagnostic> {
    let output = context.command_execute(program, arguments).await.map_err(|error| failed(&error))?;
    if !output.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(no_credentials(format!("{what} exited with {}: {}", output.status, said.trim())));
    }
    // The parser's own message may quote a key.
    let printed = serde_json::from_slice::<Printed>(&output.stdout).ok().filter(|printed| printed.version == 1);
    let printed = printed.ok_or_else(|| {
        no_credentials(format!("{what} must print JSON with `Version` 1, `AccessKeyId` and `SecretAccessKey`"))
    })?;
    let expires_in = printed.expiration.map(|time| time.parse()).transpose();
    Ok(Credential {
        access_key_id: printed.access_key_id,
        secret_access_key: printed.secret_access_key,
        session_token: printed.session_token.filter(|token| !token.is_empty()),
        expires_in: expires_in.map_err(|_| no_credentials(format!("{what} printed an invalid `Expiration`")))?,
    })
}
