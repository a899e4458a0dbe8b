//! One connection, which is never made again: a lock lasts exactly as long as its session.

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

/// How long a statement may go unanswered, beside the time that its data takes.
pub(super) const SILENCE: Duration = Duration::from_secs(15);

/// Has the server end a session, and so its lock, that has been silent for `$1` seconds, and makes
/// commits durable. Settings that an older server lacks are left out.
const SETTINGS: &str = "
    SELECT pg_backend_pid(), pg_is_in_recovery(), count(set_config(name, wanted, false))
    FROM pg_settings JOIN (VALUES
        ('idle_session_timeout', $1 || 's'), ('lock_timeout', '10s'), ('tcp_user_timeout', $1 || 's'),
        ('tcp_keepalives_idle', $1), ('tcp_keepalives_interval', '1'), ('tcp_keepalives_count', '3'),
        ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'))
    ) AS ours (name, wanted) USING (name)";

/// A parameter of a statement. The types that are needed are few.
pub(super) enum Argument<'a> {
    Text(&'a str),
    Number(i64),
}

pub(super) struct Session {
    client: Client,
    driver: AbortHandle,
    /// Why the connection is gone, once it is.
    ended: Arc<OnceLock<String>>,
    pub(super) location: String,
    /// The server's process. Behind a pooler it may change, and the lock stays with the old one.
    pub(super) pid: i32,
    pub(super) is_standby: bool,
}

impl Session {
    /// Connects, under the name `note` if there is one. An error is the cause in words.
    pub(super) async fn open(
        server: &Server,
        note: Option<&str>,
        location: &str,
        lease: Duration,
    ) -> Result<Self, String> {
        let open = async {
            let mut session = Self::connect(server, note, location).await?;
            let seconds = lease.as_secs_f64().ceil().to_string();
            let row = session.client.query_typed_one(SETTINGS, &[(&seconds, Type::TEXT)]).await;
            let facts = row.and_then(|row| Ok((row.try_get(0)?, row.try_get(1)?)));
            (session.pid, session.is_standby) = facts.map_err(|error| explain(&error))?;
            Ok(session)
        };
        timeout(server.patience, open).await.unwrap_or_else(|_| Err(silent_for(server.patience)))
    }

    async fn connect(server: &Server, note: Option<&str>, location: &str) -> Result<Self, String> {
        let (mut config, mut causes) = (server.config.clone(), Vec::new());
        if let Some(note) = note {
            config.application_name(note);
        }
        for mode in server.modes {
            match config.ssl_mode(*mode).connect(server.tls.clone()).await {
                Ok((client, connection)) => {
                    let ended = Arc::<OnceLock<String>>::default();
                    let report = ended.clone();
                    let driver = tokio::spawn(async move {
                        let cause = connection.await.err().map_or("connection closed".into(), |it| explain(&it));
                        report.get_or_init(|| cause);
                    });
                    let (driver, location) = (driver.abort_handle(), location.into());
                    return Ok(Self { client, driver, ended, location, pid: 0, is_standby: false });
                }
                Err(error) => {
                    causes.push(explain(&error));
                    causes.extend(certificate_hint(&error).map(Into::into));
                }
            }
        }
        causes.dedup();
        if causes.last().is_some_and(|cause| cause.contains("server does not support TLS")) {
            causes.push("`sslmode=disable` goes without".into());
        }
        if causes.iter().any(|cause| cause.contains("invalid peer certificate")) {
            causes.push("`sslrootcert` names the CA, and `sslmode=require` goes without the check".into());
        }
        causes.extend(server.remark.clone());
        Err(causes.join("; "))
    }

    /// Runs one statement. `action` is a verb, for errors.
    pub(super) async fn query(
        &self,
        action: &'static str,
        statement: &str,
        arguments: &[Argument<'_>],
    ) -> Result<Vec<Row>, StateError> {
        self.query_within(SILENCE, action, statement, arguments).await
    }

    /// The same for one that may take another time. Silence ends the session.
    pub(super) async fn query_within(
        &self,
        patience: Duration,
        action: &'static str,
        statement: &str,
        arguments: &[Argument<'_>],
    ) -> Result<Vec<Row>, StateError> {
        let typed = arguments.iter().map(|argument| match argument {
            Argument::Text(text) => (text as &(dyn ToSql + Sync), Type::TEXT),
            Argument::Number(number) => (number as _, Type::INT8),
        });
        let (typed, location): (Vec<_>, _) = (typed.collect(), self.location.clone());
        let cause = match timeout(patience, self.client.query_typed(statement, &typed)).await {
            Ok(Ok(rows)) => return Ok(rows),
            Ok(Err(error)) if error.as_db_error().is_some_and(|it| it.parsed_severity() == Some(Severity::Error)) => {
                return Err(StateError::Refused { action, location, cause: explain(&error) });
            }
            Ok(Err(error)) => explain(&error),
            Err(_) => silent_for(patience),
        };
        Err(StateError::Unanswered { action, location, cause: self.close(&cause).into() })
    }

    /// A column of a row. The server decides its type, so that can be wrong.
    pub(super) fn get<'a, T: FromSql<'a>>(&self, row: &'a Row, column: usize) -> Result<T, StateError> {
        let refused =
            |error| StateError::Refused { action: "read", location: self.location.clone(), cause: explain(&error) };
        row.try_get(column).map_err(refused)
    }

    /// Why the connection is gone, if it is.
    pub(super) fn ended(&self) -> Option<&str> {
        self.ended.get().map(String::as_str)
    }

    /// Ends the connection, and gives the first cause that it had to end.
    pub(super) fn close(&self, cause: &str) -> &str {
        self.driver.abort();
        self.ended.get_or_init(|| cause.into())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

fn silent_for(patience: Duration) -> String {
    format!("the server did not answer in {}s", patience.as_secs())
}

/// Leaves out the server's detail, which can quote a row, and so a state.
fn explain(error: &Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}
