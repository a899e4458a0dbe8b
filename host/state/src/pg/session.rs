//! One connection to a server. It never reconnects, because a lock lasts exactly as long as its session.

use std::error::Error as _;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bulkhead_net::tls::certificate_hint;
use tokio::task::AbortHandle;
use tokio::time::timeout;
use tokio_postgres::error::Severity;
use tokio_postgres::types::{FromSql, ToSql, Type};
use tokio_postgres::{Client, Error, Row};

use super::server::Server;
use crate::StateError;

/// The time that a statement may take, not counting the time to send a large state.
pub(super) const QUERY_TIMEOUT: Duration = Duration::from_secs(15);

/// The statement that configures a new session, and returns its process ID and whether the server is a standby.
///
/// It has the server end the session, and so its lock, after `$1` idle seconds, and it makes commits durable. Settings
/// that an older server lacks are left out.
const CONFIGURE_SESSION: &str = "
    SELECT pg_backend_pid(), pg_is_in_recovery(), count(set_config(name, wanted, false))
    FROM pg_settings JOIN (VALUES
        ('idle_session_timeout', $1 || 's'), ('lock_timeout', '10s'), ('tcp_user_timeout', $1 || 's'),
        ('tcp_keepalives_idle', $1), ('tcp_keepalives_interval', '1'), ('tcp_keepalives_count', '3'),
        ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'))
    ) AS ours (name, wanted) USING (name)";

/// The value of a statement's parameter.
pub(super) enum Argument<'a> {
    Text(&'a str),
    Number(i64),
}

/// An open session. Dropping it closes the connection.
pub(super) struct Session {
    client: Client,
    /// The task that does the connection's I/O.
    connection_task: AbortHandle,
    /// The reason why the connection is closed, once it is.
    close_cause: Arc<OnceLock<String>>,
    /// The location of the state, for errors.
    pub(super) location: String,
    /// The ID of the server process that the session started in. Behind a pooler, a later statement may run in another
    /// process, while the lock stays with the original process.
    pub(super) backend_pid: i32,
    pub(super) is_standby: bool,
}

impl Session {
    /// Connects and configures the session. `application_name` overrides the configured name. An error is a description
    /// of the cause.
    pub(super) async fn open(
        server: &Server,
        application_name: Option<&str>,
        location: &str,
        lease_duration: Duration,
    ) -> Result<Self, String> {
        let open = async {
            let mut session = Self::connect(server, application_name, location).await?;
            session.configure(lease_duration).await.map_err(|error| describe_error(&error))?;
            Ok(session)
        };
        match timeout(server.connect_timeout, open).await {
            Ok(result) => result,
            Err(_) => Err(describe_timeout(server.connect_timeout)),
        }
    }

    async fn connect(server: &Server, application_name: Option<&str>, location: &str) -> Result<Self, String> {
        let mut config = server.config.clone();
        if let Some(name) = application_name {
            config.application_name(name);
        }
        let mut errors = Vec::new();
        for ssl_mode in server.ssl_modes {
            match config.ssl_mode(*ssl_mode).connect(server.tls.clone()).await {
                Ok((client, connection)) => return Ok(Self::start(client, connection, location)),
                Err(error) => errors.push(error),
            }
        }
        Err(describe_failed_connection(server, &errors))
    }

    /// Spawns the task that drives `connection`, and returns the session, which is not configured yet.
    fn start(
        client: Client,
        connection: impl Future<Output = Result<(), Error>> + Send + 'static,
        location: &str,
    ) -> Self {
        let close_cause = Arc::new(OnceLock::new());
        let task_close_cause = close_cause.clone();
        let task = tokio::spawn(async move {
            let cause = match connection.await {
                Ok(()) => "connection closed".into(),
                Err(error) => describe_error(&error),
            };
            task_close_cause.get_or_init(|| cause);
        });
        Self {
            client,
            connection_task: task.abort_handle(),
            close_cause,
            location: location.into(),
            backend_pid: 0,
            is_standby: false,
        }
    }

    async fn configure(&mut self, lease_duration: Duration) -> Result<(), Error> {
        let idle_seconds = lease_duration.as_secs_f64().ceil().to_string();
        let row = self.client.query_typed_one(CONFIGURE_SESSION, &[(&idle_seconds, Type::TEXT)]).await?;
        self.backend_pid = row.try_get(0)?;
        self.is_standby = row.try_get(1)?;
        Ok(())
    }

    /// Runs one statement within [`QUERY_TIMEOUT`]. `action` is a verb for errors.
    pub(super) async fn query(
        &self,
        action: &'static str,
        statement: &str,
        arguments: &[Argument<'_>],
    ) -> Result<Vec<Row>, StateError> {
        self.query_with_timeout(QUERY_TIMEOUT, action, statement, arguments).await
    }

    /// Runs one statement within `time_limit`. Any failure other than a rejected statement closes the session.
    pub(super) async fn query_with_timeout(
        &self,
        time_limit: Duration,
        action: &'static str,
        statement: &str,
        arguments: &[Argument<'_>],
    ) -> Result<Vec<Row>, StateError> {
        let parameters: Vec<_> = arguments.iter().map(Argument::with_type).collect();
        let cause = match timeout(time_limit, self.client.query_typed(statement, &parameters)).await {
            Ok(Ok(rows)) => return Ok(rows),
            Ok(Err(error)) if is_statement_rejected(&error) => return Err(self.refused_error(action, &error)),
            Ok(Err(error)) => describe_error(&error),
            Err(_) => describe_timeout(time_limit),
        };
        let first_cause = self.close(&cause);
        Err(StateError::Unanswered { action, location: self.location.clone(), cause: first_cause.into() })
    }

    /// Returns a column of `row`. The server decides the column's type, so this fails if that type is not `T`.
    pub(super) fn column<'a, T: FromSql<'a>>(&self, row: &'a Row, index: usize) -> Result<T, StateError> {
        row.try_get(index).map_err(|error| self.refused_error("read", &error))
    }

    fn refused_error(&self, action: &'static str, error: &Error) -> StateError {
        StateError::Refused { action, location: self.location.clone(), cause: describe_error(error) }
    }

    /// Returns the reason why the connection is closed, or `None` while it is open.
    pub(super) fn close_cause(&self) -> Option<&str> {
        self.close_cause.get().map(String::as_str)
    }

    /// Closes the connection. Returns `cause`, or the earlier cause if the connection was already closed.
    pub(super) fn close(&self, cause: &str) -> &str {
        self.connection_task.abort();
        self.close_cause.get_or_init(|| cause.into())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.connection_task.abort();
    }
}

impl Argument<'_> {
    fn with_type(&self) -> (&(dyn ToSql + Sync), Type) {
        match self {
            Self::Text(text) => (text, Type::TEXT),
            Self::Number(number) => (number, Type::INT8),
        }
    }
}

/// Returns whether the server rejected only the statement, which leaves the session usable.
fn is_statement_rejected(error: &Error) -> bool {
    error.as_db_error().is_some_and(|db_error| db_error.parsed_severity() == Some(Severity::Error))
}

/// Describes the `errors` of all attempts to connect to `server`, followed by what the user can do about them.
fn describe_failed_connection(server: &Server, errors: &[Error]) -> String {
    let mut parts = Vec::new();
    let mut is_certificate_rejected = false;
    for error in errors {
        parts.push(describe_error(error));
        // There is a hint exactly when the error downcasts to rustls's error for an invalid certificate.
        if let Some(hint) = certificate_hint(error) {
            parts.push(hint.into());
            is_certificate_rejected = true;
        }
    }
    parts.dedup();
    if errors.last().is_some_and(is_tls_unsupported) {
        parts.push("set `sslmode=disable` to connect without TLS".into());
    }
    if is_certificate_rejected {
        parts.push("set `sslrootcert` to the CA's certificate, or `sslmode=require` to skip the check".into());
    }
    if let Some(problem) = &server.passfile_problem {
        parts.push(problem.clone());
    }
    parts.join("; ")
}

/// Returns whether the server declined to use TLS.
///
/// This has to compare text, because tokio-postgres offers no type for it: the error's kind is private, and its source
/// is a boxed string. Only a hint depends on the result.
fn is_tls_unsupported(error: &Error) -> bool {
    error.source().is_some_and(|source| source.to_string().contains("server does not support TLS"))
}

fn describe_timeout(time_limit: Duration) -> String {
    format!("the server did not answer in {}s", time_limit.as_secs())
}

/// Describes `error` without the server's detail field, which can quote a row, and so a state.
fn describe_error(error: &Error) -> String {
    if let Some(db_error) = error.as_db_error() {
        return db_error.message().into();
    }
    match error.source() {
        Some(source) => format!("{error}: {source}"),
        None => error.to_string(),
    }
}
