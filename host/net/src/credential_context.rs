//! What a search for credentials may use: variables, files, HTTP and helper commands.

use std::process::{Output, Stdio};
use std::time::Duration;

use bulkhead_model::Diagnostic;
use bulkhead_sys::process::{kill_group, start_own_group};
use bytes::Bytes;
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, Result, StaticEnv};
use tokio::process::Command;

use crate::client::variable;
use crate::crypto::Ring;
use crate::retry::{RetryPolicy, TransientFailure};
use crate::tls::{self, Trust};
use crate::{Env, http_client, root_cause};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// Plain HTTP goes only to metadata services, which are either next door or not there.
const METADATA_CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
struct CredentialContext(Env);

/// Variables hold secrets.
impl std::fmt::Debug for CredentialContext {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("CredentialContext")
    }
}

pub(crate) fn context(env: &Env) -> Context {
    let set = env.clone().into_iter().filter(|(_, value)| !value.is_empty());
    let credential_context = CredentialContext(env.clone());
    Context::new()
        .with_env(StaticEnv { home_dir: variable(env, "HOME").map(Into::into), envs: set.collect() })
        .with_file_read(credential_context.clone())
        .with_http_send(credential_context.clone())
        .with_command_execute(credential_context)
        .with_crypto(Ring)
}

impl FileRead for CredentialContext {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        tokio::fs::read(path)
            .await
            .map_err(|error| Error::unexpected(format!("cannot read `{path}`: {error}")).with_source(error))
    }
}

impl CredentialContext {
    fn client(&self, is_secure: bool) -> std::result::Result<reqwest::ClientBuilder, Diagnostic> {
        if is_secure {
            return http_client(&self.0, tls::config(Trust::System, None)?);
        }
        // A proxy would reach its own machine's metadata service, and so another identity.
        let client = http_client(&Env::new(), tls::config(Trust::Only(Vec::new()), None)?)?;
        Ok(client.connect_timeout(METADATA_CONNECT_TIMEOUT))
    }
}

/// A request for credentials changes nothing, so it is repeated after any transient failure.
impl HttpSend for CredentialContext {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let (host, is_secure) = (request.uri().host().unwrap_or_default(), request.uri().scheme_str() == Some("https"));
        let failed = |error: reqwest::Error| Error::unexpected(format!("{host}: {}", root_cause(&error.without_url())));
        let client = self.client(is_secure).map_err(|error| Error::config_invalid(error.summary))?;
        let client = client.timeout(REQUEST_TIMEOUT).build().map_err(failed)?;
        let mut retries = RetryPolicy::STANDARD.start();
        loop {
            let outcome = exchange(&client, request.clone()).await;
            let transient = match &outcome {
                Ok(response) => TransientFailure::of(response.status(), response.headers(), response.body()),
                // Off the cloud there is no metadata service, and waiting for one would delay every such run.
                Err(error) if !is_secure && (error.is_connect() || error.is_timeout()) => None,
                Err(error) if tls::certificate_hint(error).is_some() => None,
                Err(_) => Some(TransientFailure::UNANSWERED),
            };
            match transient.and_then(|transient| retries.next_pause(transient)) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return outcome.map_err(failed),
            }
        }
    }
}

async fn exchange(client: &reqwest::Client, request: http::Request<Bytes>) -> reqwest::Result<http::Response<Bytes>> {
    let response = client.execute(request.try_into()?).await?;
    let (status, headers) = (response.status(), response.headers().clone());
    let mut answer = http::Response::new(response.bytes().await?);
    (*answer.status_mut(), *answer.headers_mut()) = (status, headers);
    Ok(answer)
}

impl CommandExecute for CredentialContext {
    async fn command_execute<'a>(&'a self, program: &'a str, args: &'a [&'a str]) -> Result<CommandOutput> {
        let mut command = Command::new(program);
        command.args(args).env_clear().envs(&self.0).stdin(Stdio::null()).kill_on_drop(true);
        // Ctrl-C goes to the terminal's whole process group, and saving the state after it may need this command.
        start_own_group(command.as_std_mut());
        match tokio::time::timeout(COMMAND_TIMEOUT, output_of(command)).await {
            Ok(Ok(output)) => Ok(CommandOutput {
                status: output.status.code().unwrap_or(-1),
                stdout: output.stdout,
                stderr: output.stderr,
            }),
            Ok(Err(error)) => Err(Error::command_unavailable(format!("cannot run `{program}`: {error}"))),
            Err(_) => Err(Error::unexpected(format!("`{program}` did not finish in {COMMAND_TIMEOUT:?}"))),
        }
    }
}

/// Runs a command that leads a process group. If the wait is dropped, so is the group: a shell would leave its children.
async fn output_of(mut command: Command) -> std::io::Result<Output> {
    struct KillOnDrop(Option<u32>);
    impl Drop for KillOnDrop {
        fn drop(&mut self) {
            if let Some(group) = self.0 {
                kill_group(group);
            }
        }
    }
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut group = KillOnDrop(child.id());
    let output = child.wait_with_output().await;
    // A command that has finished may have left an agent running on purpose.
    group.0.take();
    output
}

/// An error of reqsign's with all that it knows, on one line.
pub(crate) fn explain(error: &Error) -> String {
    let cause = std::error::Error::source(error).map(root_cause).filter(|cause| !error.to_string().contains(cause));
    let parts = [error.to_string().trim().to_owned()].into_iter().chain(cause).chain(error.context().iter().cloned());
    parts.collect::<Vec<_>>().join("; ")
}
