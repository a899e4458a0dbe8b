//! Terraform's table of states and Bulkhead's table of journal lines: their names, creating them, and reading them.

use std::fmt;
use std::time::Duration;

use bulkhead_model::Diagnostic;

use super::session::Argument::{Number, Text};
use super::session::Session;
use super::setting_or_env_var;
use crate::store::StoreContents;
use crate::{BackendSetup, FormatError, StateError};

/// The sequence in the schema `public` from which the rows of all state tables get their `id`.
const ID_SEQUENCE: &str = "global_states_id_seq";
const JOURNAL_SUFFIX: &str = "_journal";
/// This suffix must not be longer than [`JOURNAL_SUFFIX`], which sets the limit on `table_name`.
const REPORTS_SUFFIX: &str = "_reports";
/// The longest name that the server accepts. It truncates a longer name without an error.
const MAX_IDENTIFIER_BYTES: usize = 63;
/// The time limit for reading a state. It is long, because the size of a state is not known before it is read.
const READ_TIMEOUT: Duration = Duration::from_secs(120);
/// The key of the advisory lock under which Bulkhead creates tables. `IF NOT EXISTS` alone fails in a race.
const SETUP_LOCK_KEY: i64 = -i64::from_be_bytes(*b"bulkhead");
const SETUP_ACTION: &str = "set up";

const FNV_OFFSET_BASIS: u32 = 0x811c_9dc5;
const FNV_PRIME: u32 = 0x0100_0193;

/// The names under which one workspace is stored in the database.
#[derive(Clone)]
pub(super) struct Tables {
    schema_name: String,
    table_name: String,
    index_name: String,
    skip_schema_creation: bool,
    pub(super) skip_table_creation: bool,
    skip_index_creation: bool,
    /// The workspace's name, which is the `name` of its rows in each table.
    pub(super) workspace: String,
    /// The table of states, qualified and quoted for use in a statement.
    pub(super) states: String,
    /// The table of journal lines, qualified and quoted for use in a statement.
    pub(super) journal: String,
    /// The table of reports, qualified and quoted for use in a statement.
    pub(super) reports: String,
}

/// Whether each of the database objects that the backend needs exists.
#[derive(Default)]
struct ExistingObjects {
    schema: bool,
    sequence: bool,
    states: bool,
    index: bool,
    journal: bool,
}

impl Tables {
    pub(super) fn new(setup: &BackendSetup<'_>) -> Result<Self, Diagnostic> {
        let schema_name = identifier_setting(setup, "schema_name", "terraform_remote_state", MAX_IDENTIFIER_BYTES)?;
        let table_name =
            identifier_setting(setup, "table_name", "states", MAX_IDENTIFIER_BYTES - JOURNAL_SUFFIX.len())?;
        let index_name = identifier_setting(setup, "index_name", "states_by_name", MAX_IDENTIFIER_BYTES)?;
        let qualified = |suffix: &str| format!("{}.{}", quote(&schema_name), quote(&format!("{table_name}{suffix}")));
        Ok(Self {
            skip_schema_creation: boolean_setting(setup, "skip_schema_creation")?,
            skip_table_creation: boolean_setting(setup, "skip_table_creation")?,
            skip_index_creation: boolean_setting(setup, "skip_index_creation")?,
            workspace: setup.workspace.as_str().into(),
            states: qualified(""),
            journal: qualified(JOURNAL_SUFFIX),
            reports: qualified(REPORTS_SUFFIX),
            schema_name,
            table_name,
            index_name,
        })
    }

    /// Returns the keys of the advisory locks under which a row is added to the table of states.
    ///
    /// The first is Terraform's. The second is OpenTofu's, which is made from the 32-bit FNV-1 hash of the table's
    /// name.
    pub(super) fn creation_keys(&self) -> [i64; 2] {
        let mut hash = FNV_OFFSET_BASIS;
        for byte in self.schema_name.bytes().chain([0]).chain(self.table_name.bytes()) {
            hash = hash.wrapping_mul(FNV_PRIME) ^ u32::from(byte);
        }
        [-1, -i64::from(hash)]
    }

    /// Looks the objects up in the system catalog, which needs no privilege.
    async fn find_existing(&self, session: &Session) -> Result<ExistingObjects, StateError> {
        let statement = "
            SELECT nspname = $1, nspname = 'public', relname::text
            FROM pg_namespace LEFT JOIN pg_class ON relnamespace = pg_namespace.oid AND relname IN ($2, $3, $4, $5)
            WHERE nspname IN ($1, 'public')";
        let journal_name = format!("{}{JOURNAL_SUFFIX}", self.table_name);
        let names = [&self.schema_name, &self.table_name, &self.index_name, &journal_name, ID_SEQUENCE].map(Text);
        let mut existing = ExistingObjects::default();
        for row in session.query("read", statement, &names).await? {
            let is_in_our_schema: bool = session.column(&row, 0)?;
            let is_in_public: bool = session.column(&row, 1)?;
            let name = session.column::<Option<&str>>(&row, 2)?.unwrap_or_default();
            existing.schema |= is_in_our_schema;
            existing.sequence |= is_in_public && name == ID_SEQUENCE;
            existing.states |= is_in_our_schema && name == self.table_name;
            existing.index |= is_in_our_schema && name == self.index_name;
            existing.journal |= is_in_our_schema && name == journal_name;
        }
        Ok(existing)
    }

    /// Creates the objects that are missing. It sends no statement for the others, since even `IF NOT EXISTS` needs the
    /// privilege to create.
    pub(super) async fn create_missing(&self, session: &Session) -> Result<(), StateError> {
        let existing = self.find_existing(session).await?;
        if self.skip_table_creation {
            self.require_tables(session, &existing)?;
        }
        let statements = self.create_statements(&existing);
        if statements.is_empty() {
            return Ok(());
        }
        begin_setup_transaction(session, SETUP_ACTION).await?;
        for statement in &statements {
            match session.query(SETUP_ACTION, statement, &[]).await {
                Ok(_) => {}
                Err(error @ StateError::Refused { .. }) => {
                    return Err(Diagnostic::from(error).hint(format!("have an owner run: {statement}")).into());
                }
                Err(error) => return Err(error),
            }
        }
        session.query(SETUP_ACTION, "COMMIT", &[]).await?;
        Ok(())
    }

    /// Fails unless both tables exist, as they must with `skip_table_creation`.
    fn require_tables(&self, session: &Session, existing: &ExistingObjects) -> Result<(), Diagnostic> {
        if !existing.states {
            return Err(self.missing_table_error(session).hint("check `schema_name`, or unset `skip_table_creation`"));
        }
        if !existing.journal {
            let summary = format!("the table {} does not exist, and `skip_table_creation` is set", self.journal);
            return Err(Diagnostic::error(summary)
                .detail("It keeps Bulkhead's journal.")
                .hint(format!("have an owner run: {}", self.create_journal_statement())));
        }
        Ok(())
    }

    /// Returns the statements that create the missing objects, in the order in which they must run.
    fn create_statements(&self, existing: &ExistingObjects) -> Vec<String> {
        let states = &self.states;
        let mut statements = Vec::new();
        if !existing.schema && !self.skip_schema_creation {
            statements.push(format!("CREATE SCHEMA IF NOT EXISTS {}", quote(&self.schema_name)));
        }
        if !existing.states {
            if !existing.sequence {
                statements.push(format!("CREATE SEQUENCE IF NOT EXISTS public.{ID_SEQUENCE} AS bigint"));
            }
            let columns = format!(
                "id bigint NOT NULL DEFAULT nextval('public.{ID_SEQUENCE}') PRIMARY KEY, name text UNIQUE, data text"
            );
            statements.push(format!("CREATE TABLE IF NOT EXISTS {states} ({columns})"));
        }
        if !existing.index && !self.skip_index_creation {
            statements
                .push(format!("CREATE UNIQUE INDEX IF NOT EXISTS {} ON {states} (name)", quote(&self.index_name)));
        }
        if !existing.journal {
            statements.push(self.create_journal_statement());
        }
        statements
    }

    fn create_journal_statement(&self) -> String {
        format!(
            "CREATE TABLE IF NOT EXISTS {} (name text, position bigint GENERATED ALWAYS AS IDENTITY, \
             line text NOT NULL, PRIMARY KEY (name, position))",
            self.journal
        )
    }

    fn missing_table_error(&self, session: &Session) -> Diagnostic {
        Diagnostic::error(format!("cannot read {}: the table {} does not exist", session.location, self.states))
    }

    /// Returns the name of each row in the table of states, which may not exist yet.
    pub(super) async fn workspace_names(&self, session: &Session) -> Result<Vec<String>, StateError> {
        if !self.find_existing(session).await?.states {
            return Ok(Vec::new());
        }
        let statement = format!("SELECT name FROM {} WHERE name IS NOT NULL", self.states);
        let rows = session.query("list the workspaces of", &statement, &[]).await?;
        rows.iter().map(|row| session.column(row, 0)).collect()
    }

    /// Reads as [`read`](Self::read) does, for a reader that has not created the tables. The journal's may be missing.
    pub(super) async fn read_unlocked(
        &self,
        session: &Session,
        with_journal: bool,
    ) -> Result<StoreContents, StateError> {
        let existing = self.find_existing(session).await?;
        if !existing.states {
            let hint = "check `schema_name`; if it is right, run `bulkhead init`";
            return Err(self.missing_table_error(session).hint(hint).into());
        }
        self.read(session, with_journal && existing.journal).await
    }

    /// Reads the state and, if asked to, its journal. It uses one statement, so both are from the same moment.
    pub(super) async fn read(&self, session: &Session, with_journal: bool) -> Result<StoreContents, StateError> {
        let Self { states, journal, workspace, .. } = self;
        let mut statement = format!("SELECT NULL::bigint, coalesce(data, '') FROM {states} WHERE name = $1");
        if with_journal {
            statement += &format!(" UNION ALL SELECT position, line FROM {journal} WHERE name = $1 ORDER BY 1");
        }
        let mut contents = StoreContents::default();
        for row in session.query_with_timeout(READ_TIMEOUT, "read", &statement, &[Text(workspace)]).await? {
            let journal_position: Option<i64> = session.column(&row, 0)?;
            let text: &str = session.column(&row, 1)?;
            if journal_position.is_some() {
                contents.journal.extend(text.as_bytes());
            } else if text.is_empty() {
                // Neither Terraform nor Bulkhead ever leaves a row with no data.
                let problem = FormatError::Invalid("its row has no data".into());
                return Err(StateError::Format { location: session.location.clone(), problem });
            } else {
                contents.state = text.into();
            }
        }
        Ok(contents)
    }
}

/// Shows the workspace's place in the database, as `schema.table/workspace`.
impl fmt::Display for Tables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}/{}", self.schema_name, self.table_name, self.workspace)
    }
}

/// Begins a transaction in which no other Bulkhead creates tables. The caller commits it.
pub(super) async fn begin_setup_transaction(session: &Session, action: &'static str) -> Result<(), StateError> {
    session.query(action, "BEGIN", &[]).await?;
    session.query(action, "SELECT pg_advisory_xact_lock($1)", &[Number(SETUP_LOCK_KEY)]).await?;
    Ok(())
}

/// Returns a setting that names a database object.
fn identifier_setting(
    setup: &BackendSetup<'_>,
    name: &str,
    default: &str,
    max_bytes: usize,
) -> Result<String, Diagnostic> {
    let identifier = setting_or_env_var(setup, name).unwrap_or(default);
    if identifier.len() > max_bytes || identifier.contains('\0') {
        return Err(Diagnostic::error(format!("`{name}` must be at most {max_bytes} bytes, with no NUL")));
    }
    Ok(identifier.to_owned())
}

/// Returns a boolean setting, or else its environment variable, or else false.
fn boolean_setting(setup: &BackendSetup<'_>, name: &str) -> Result<bool, Diagnostic> {
    if let Some(value) = setup.boolean(name) {
        return Ok(value);
    }
    match setting_or_env_var(setup, name) {
        None | Some("0" | "f" | "F" | "false" | "False" | "FALSE") => Ok(false),
        Some("1" | "t" | "T" | "true" | "True" | "TRUE") => Ok(true),
        Some(_) => Err(Diagnostic::error(format!("PG_{} must be `true` or `false`", name.to_uppercase()))),
    }
}

fn quote(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}
