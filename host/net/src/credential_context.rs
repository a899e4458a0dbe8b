//! Gives a search for cloud credentials its environment variables, files, HTTP requests and helper commands.
//!
//! reqsign, the library that finds credentials and signs requests, does all of its I/O through a [`Context`].

use std::process::{Output, Stdio};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use bulkhead_model::Diagnostic;
use bulkhead_sys::process::{kill_group, start_own_group};
use bytes::Bytes;
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, Result, StaticEnv};
use tokio::process::Command;

use crate::client::{http_client, root_cause};
use crate::crypto::Ring;
use crate::env::{Env, variable};
use crate::retry::{RetryPolicy, TransientFailure};
use crate::tls::{self, Trust};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// The time limit for connecting over plain HTTP. Only metadata services are reached that way, and such a service is
/// either very near or absent.
const METADATA_CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

/// A function that is told the method and the URL of each request before it is sent. The URL has no query. An error
/// keeps the request from being sent.
pub type RequestObserver = Arc<dyn Fn(&str, &str) -> std::result::Result<(), Diagnostic> + Send + Sync>;

/// Returns a context that sees only the variables in `env`, and not those of the process.
pub(crate) fn context(env: &Env) -> Context {
    observed_context(env, None)
}

/// Returns a context as [`context`] does, whose requests are first shown to the `observer`.
pub(crate) fn observed_context(env: &Env, observer: Option<RequestObserver>) -> Context {
    let home_dir = variable(env, "HOME").map(Into::into);
    let non_empty_variables = env.clone().into_iter().filter(|(_, value)| !value.is_empty()).collect();
    let io = CredentialIo { env: env.clone(), observer };
    Context::new()
        .with_env(StaticEnv { home_dir, envs: non_empty_variables })
        .with_file_read(io.clone())
        .with_http_send(io.clone())
        .with_command_execute(io)
        .with_crypto(Ring)
}

/// Returns the message of a reqsign error, followed by its root cause and its context.
pub(crate) fn describe_error(error: &Error) -> String {
    let message = error.to_string();
    let mut parts = vec![message.trim().to_owned()];
    if let Some(source) = std::error::Error::source(error) {
        let cause = root_cause(source);
        if !message.contains(&cause) {
            parts.push(cause);
        }
    }
    parts.extend_from_slice(error.context());
    parts.join("; ")
}

/// The implementation of reqsign's traits for files, HTTP and commands.
#[derive(Clone)]
struct CredentialIo {
    env: Env,
    observer: Option<RequestObserver>,
}

/// The output leaves out the variables, because they hold secrets.
impl fmt::Debug for CredentialIo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CredentialIo")
    }
}

impl FileRead for CredentialIo {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        tokio::fs::read(path)
            .await
            .map_err(|error| Error::unexpected(format!("cannot read `{path}`: {error}")).with_source(error))
    }
}

impl CredentialIo {
    fn notify_observer(&self, request: &http::Request<Bytes>) -> Result<()> {
        let Some(observer) = &self.observer else { return Ok(()) };
        let origin = reqwest::Url::parse(&request.uri().to_string()).map(|url| url.origin().ascii_serialization());
        let url = origin.unwrap_or_default() + request.uri().path();
        observer(request.method().as_str(), &url).map_err(|error| Error::unexpected(error.summary))
    }

    fn client_builder(&self, is_https: bool) -> std::result::Result<reqwest::ClientBuilder, Diagnostic> {
        if is_https {
            return http_client(&self.env, tls::config(Trust::System, None)?);
        }
        // No proxy is used. It would reach the metadata service of its own machine, and so get another identity.
        let builder = http_client(&Env::new(), tls::config(Trust::Only(Vec::new()), None)?)?;
        Ok(builder.connect_timeout(METADATA_CONNECT_TIMEOUT))
    }
}

/// A request for credentials changes nothing, so it is repeated after any transient failure.
impl HttpSend for CredentialIo {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let host = request.uri().host().unwrap_or_default();
        let is_https = request.uri().scheme_str() == Some("https");
        let request_error =
            |error: reqwest::Error| Error::unexpected(format!("{host}: {}", root_cause(&error.without_url())));

        let builder = self.client_builder(is_https).map_err(|error| Error::config_invalid(error.summary))?;
        let client = builder.timeout(REQUEST_TIMEOUT).build().map_err(request_error)?;
        let mut retries = RetryPolicy::STANDARD.start();
        loop {
            self.notify_observer(&request)?;
            let result = send_once(&client, request.clone()).await;
            if let Some(failure) = transient_failure(&result, is_https)
                && let Some(pause) = retries.next_pause(failure)
            {
                tokio::time::sleep(pause).await;
            } else {
                return result.map_err(request_error);
            }
        }
    }
}

async fn send_once(client: &reqwest::Client, request: http::Request<Bytes>) -> reqwest::Result<http::Response<Bytes>> {
    let streaming = client.execute(request.try_into()?).await?;
    let status = streaming.status();
    let headers = streaming.headers().clone();
    let mut response = http::Response::new(streaming.bytes().await?);
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    Ok(response)
}

/// Returns the failure in `result`, if it is worth another try.
fn transient_failure(result: &reqwest::Result<http::Response<Bytes>>, is_https: bool) -> Option<TransientFailure> {
    match result {
        Ok(response) => TransientFailure::of(response.status(), response.headers(), response.body()),
        // Outside a cloud there is no metadata service, and waiting for one would delay every run there.
        Err(error) if !is_https && (error.is_connect() || error.is_timeout()) => None,
        Err(error) if tls::certificate_hint(error).is_some() => None,
        Err(_) => Some(TransientFailure::UNANSWERED),
    }
}

impl CommandExecute for CredentialIo {
    async fn command_execute<'a>(&'a self, program: &'a str, args: &'a [&'a str]) -> Result<CommandOutput> {
        let mut command = Command::new(program);
        command.args(args).env_clear().envs(&self.env).stdin(Stdio::null()).kill_on_drop(true);
        // Ctrl-C goes to the terminal's whole process group, and saving the state after it may need this command.
        start_own_group(command.as_std_mut());
        match tokio::time::timeout(COMMAND_TIMEOUT, run_group_leader(command)).await {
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

/// Runs a command that leads a process group, and returns its output.
///
/// Dropping the future kills the whole group, because killing only a shell would leave its children running.
async fn run_group_leader(mut command: Command) -> io::Result<Output> {
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut guard = KillGroupOnDrop { leader: child.id() };
    let output = child.wait_with_output().await;
    // A command that has finished may have left an agent running on purpose.
    guard.disarm();
    output
}

struct KillGroupOnDrop {
    leader: Option<u32>,
}

impl KillGroupOnDrop {
    fn disarm(&mut self) {
        self.leader = None;
    }
}

impl Drop for KillGroupOnDrop {
    fn drop(&mut self) {
        if let Some(leader) = self.leader {
            kill_group(leader);
        }
    }
}
