//! The table in which `reconcile` keeps each workspace's report. It is created when the first report is written.

use super::session::Argument::Text;
use super::session::Session;
use super::tables::{Tables, begin_setup_transaction};
use crate::StateError;

const READ_ACTION: &str = "read the report beside";
const WRITE_ACTION: &str = "write the report beside";

pub(super) async fn read(session: &Session, tables: &Tables) -> Result<Option<Vec<u8>>, StateError> {
    if !table_exists(session, tables, READ_ACTION).await? {
        return Ok(None);
    }
    let statement = format!("SELECT report FROM {} WHERE name = $1", tables.reports);
    let rows = session.query(READ_ACTION, &statement, &[Text(&tables.workspace)]).await?;
    let Some(row) = rows.first() else { return Ok(None) };
    let report: &str = session.column(row, 0)?;
    Ok(Some(report.into()))
}

pub(super) async fn write(session: &Session, tables: &Tables, report: &[u8]) -> Result<(), StateError> {
    let Tables { reports, workspace, .. } = tables;
    if !table_exists(session, tables, WRITE_ACTION).await? {
        create_table(session, tables).await?;
    }
    let statement =
        format!("INSERT INTO {reports} (name, report) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET report = $2");
    let report = String::from_utf8_lossy(report);
    session.query(WRITE_ACTION, &statement, &[Text(workspace), Text(&report)]).await?;
    Ok(())
}

async fn table_exists(session: &Session, tables: &Tables, action: &'static str) -> Result<bool, StateError> {
    let rows = session.query(action, "SELECT WHERE to_regclass($1) IS NOT NULL", &[Text(&tables.reports)]).await?;
    Ok(!rows.is_empty())
}

async fn create_table(session: &Session, tables: &Tables) -> Result<(), StateError> {
    let statement =
        format!("CREATE TABLE IF NOT EXISTS {} (name text PRIMARY KEY, report text NOT NULL)", tables.reports);
    let refused = |cause: &str| StateError::Refused {
        action: WRITE_ACTION,
        location: session.location.clone(),
        cause: format!("{cause}; have an owner run: {statement}"),
    };
    if tables.skip_table_creation {
        return Err(refused("`skip_table_creation` is set"));
    }
    begin_setup_transaction(session, WRITE_ACTION).await?;
    match session.query(WRITE_ACTION, &statement, &[]).await {
        Ok(_) => {}
        Err(StateError::Refused { cause, .. }) => return Err(refused(&cause)),
        Err(error) => return Err(error),
    }
    session.query(WRITE_ACTION, "COMMIT", &[]).await?;
    Ok(())
}
