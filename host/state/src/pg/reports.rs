//! The table in which `reconcile` keeps each workspace's report. It is made on first use.

use super::session::Argument::{Number, Text};
use super::session::Session;
use super::tables::{SETUP_KEY, Tables};
use crate::StateError;

const READ: &str = "read the report beside";
const WRITE: &str = "write the report beside";

async fn exists(session: &Session, tables: &Tables, action: &'static str) -> Result<bool, StateError> {
    let rows = session.query(action, "SELECT WHERE to_regclass($1) IS NOT NULL", &[Text(&tables.reports)]).await?;
    Ok(!rows.is_empty())
}

pub(super) async fn read(session: &Session, tables: &Tables) -> Result<Option<Vec<u8>>, StateError> {
    if !exists(session, tables, READ).await? {
        return Ok(None);
    }
    let statement = format!("SELECT report FROM {} WHERE name = $1", tables.reports);
    let rows = session.query(READ, &statement, &[Text(&tables.workspace)]).await?;
    rows.first().map(|row| Ok(session.get::<&str>(row, 0)?.into())).transpose()
}

pub(super) async fn write(session: &Session, tables: &Tables, report: &[u8]) -> Result<(), StateError> {
    let Tables { reports, workspace, .. } = tables;
    if !exists(session, tables, WRITE).await? {
        create(session, tables).await?;
    }
    let statement =
        format!("INSERT INTO {reports} (name, report) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET report = $2");
    session.query(WRITE, &statement, &[Text(workspace), Text(&String::from_utf8_lossy(report))]).await.map(drop)
}

async fn create(session: &Session, tables: &Tables) -> Result<(), StateError> {
    let statement =
        format!("CREATE TABLE IF NOT EXISTS {} (name text PRIMARY KEY, report text NOT NULL)", tables.reports);
    let refused = |cause: &str| StateError::Refused {
        action: WRITE,
        location: session.location.clone(),
        cause: format!("{cause}; have an owner run: {statement}"),
    };
    if !tables.may_be_created() {
        return Err(refused("`skip_table_creation` is set"));
    }
    session.query(WRITE, "BEGIN", &[]).await?;
    session.query(WRITE, "SELECT pg_advisory_xact_lock($1)", &[Number(SETUP_KEY)]).await?;
    session.query(WRITE, &statement, &[]).await.map_err(|error| match error {
        StateError::Refused { cause, .. } => refused(&cause),
        other => other,
    })?;
    session.query(WRITE, "COMMIT", &[]).await.map(drop)
}
