//! Terraform's table of states and Bulkhead's table of journals: their names, making them, and reading them.

use std::fmt;
use std::time::Duration;

use bulkhead_model::Diagnostic;

use super::session::Argument::{Number, Text};
use super::session::Session;
use super::setting;
use crate::store::Contents;
use crate::{BackendSetup, FormatError, StateError};

const SEQUENCE: &str = "global_states_id_seq";
const JOURNAL: &str = "_journal";
/// No longer than `JOURNAL`, which bounds the name of the table.
const REPORTS: &str = "_reports";
/// The server cuts a longer name short, without an error.
const LONGEST_NAME: usize = 63;
/// The size of a state is not known before it is read.
const READING: Duration = Duration::from_secs(120);
/// The advisory lock under which Bulkhead creates tables: `IF NOT EXISTS` alone fails in a race.
pub(super) const SETUP_KEY: i64 = -i64::from_be_bytes(*b"bulkhead");

/// Where one workspace is in the database.
#[derive(Clone)]
pub(super) struct Tables {
    schema: String,
    table: String,
    index: String,
    /// Which of the schema, the tables and the index may be created.
    creates: [bool; 3],
    pub(super) workspace: String,
    /// The tables, as a statement names them.
    pub(super) states: String,
    pub(super) journal: String,
    pub(super) reports: String,
}

/// Which of the things that are needed exist.
struct Found {
    schema: bool,
    sequence: bool,
    states: bool,
    index: bool,
    journal: bool,
}

impl Tables {
    pub(super) fn new(setup: &BackendSetup<'_>) -> Result<Self, Diagnostic> {
        let name = |name, default, longest| match setting(setup, name).unwrap_or(default) {
            text if text.len() <= longest && !text.contains('\0') => Ok(text.to_owned()),
            _ => Err(Diagnostic::error(format!("`{name}` must be at most {longest} bytes, with no NUL"))),
        };
        let creates = |name: &str| match (setup.settings.field(name).as_bool(), setting(setup, name)) {
            (Some(skip), _) => Ok(!skip),
            (_, None | Some("0" | "f" | "F" | "false" | "False" | "FALSE")) => Ok(true),
            (_, Some("1" | "t" | "T" | "true" | "True" | "TRUE")) => Ok(false),
            _ => Err(Diagnostic::error(format!("PG_{} must be `true` or `false`", name.to_uppercase()))),
        };
        let schema = name("schema_name", "terraform_remote_state", LONGEST_NAME)?;
        let table = name("table_name", "states", LONGEST_NAME - JOURNAL.len())?;
        Ok(Self {
            index: name("index_name", "states_by_name", LONGEST_NAME)?,
            creates: [
                creates("skip_schema_creation")?,
                creates("skip_table_creation")?,
                creates("skip_index_creation")?,
            ],
            workspace: setup.workspace.as_str().into(),
            states: format!("{}.{}", quoted(&schema), quoted(&table)),
            journal: format!("{}.{}", quoted(&schema), quoted(&format!("{table}{JOURNAL}"))),
            reports: format!("{}.{}", quoted(&schema), quoted(&format!("{table}{REPORTS}"))),
            schema,
            table,
        })
    }

    pub(super) fn may_be_created(&self) -> bool {
        self.creates[1]
    }

    /// The advisory locks under which a row is added: Terraform's, and OpenTofu's, which is made
    /// from the 32-bit FNV-1 hash of the table's name.
    pub(super) fn creation_keys(&self) -> [i64; 2] {
        let name = self.schema.bytes().chain([0]).chain(self.table.bytes());
        let hash = name.fold(0x811c_9dc5_u32, |hash, byte| hash.wrapping_mul(0x0100_0193) ^ u32::from(byte));
        [-1, -i64::from(hash)]
    }

    /// Asks the catalogue, which needs no privilege.
    async fn find(&self, session: &Session) -> Result<Found, StateError> {
        let statement = "
            SELECT nspname = $1, nspname = 'public', relname::text
            FROM pg_namespace LEFT JOIN pg_class ON relnamespace = pg_namespace.oid AND relname IN ($2, $3, $4, $5)
            WHERE nspname IN ($1, 'public')";
        let journal = format!("{}{JOURNAL}", self.table);
        let names = [&self.schema, &self.table, &self.index, &journal, SEQUENCE].map(Text);
        let mut found = Found { schema: false, sequence: false, states: false, index: false, journal: false };
        for row in session.query("read", statement, &names).await? {
            let (is_ours, is_public): (bool, bool) = (session.get(&row, 0)?, session.get(&row, 1)?);
            let name = session.get::<Option<&str>>(&row, 2)?.unwrap_or_default();
            found.schema |= is_ours;
            found.sequence |= is_public && name == SEQUENCE;
            found.states |= is_ours && name == self.table;
            found.index |= is_ours && name == self.index;
            found.journal |= is_ours && name == journal;
        }
        Ok(found)
    }

    /// Creates what is missing, and only that: even `IF NOT EXISTS` needs the privilege.
    pub(super) async fn create(&self, session: &Session) -> Result<(), StateError> {
        let (found, Self { states, journal, .. }) = (self.find(session).await?, self);
        let [schema, tables, index] = self.creates;
        let create_journal = format!(
            "CREATE TABLE IF NOT EXISTS {journal} (name text, position bigint GENERATED ALWAYS AS IDENTITY, \
             line text NOT NULL, PRIMARY KEY (name, position))"
        );
        let by_hand = format!("have an owner run: {create_journal}");
        if !tables && !found.states {
            return Err(self.missing(session).hint("check `schema_name`, or do without `skip_table_creation`").into());
        }
        if !tables && !found.journal {
            let error = format!("the table {journal} does not exist, and `skip_table_creation` is set");
            return Err(Diagnostic::error(error).detail("It keeps Bulkhead's journal.").hint(by_hand).into());
        }
        let columns =
            format!("id bigint NOT NULL DEFAULT nextval('public.{SEQUENCE}') PRIMARY KEY, name text UNIQUE, data text");
        let steps = [
            (schema && !found.schema, format!("CREATE SCHEMA IF NOT EXISTS {}", quoted(&self.schema))),
            (!found.states && !found.sequence, format!("CREATE SEQUENCE IF NOT EXISTS public.{SEQUENCE} AS bigint")),
            (!found.states, format!("CREATE TABLE IF NOT EXISTS {states} ({columns})")),
            (
                index && !found.index,
                format!("CREATE UNIQUE INDEX IF NOT EXISTS {} ON {states} (name)", quoted(&self.index)),
            ),
            (!found.journal, create_journal),
        ];
        if steps.iter().all(|(is_needed, _)| !is_needed) {
            return Ok(());
        }
        session.query("set up", "BEGIN", &[]).await?;
        session.query("set up", "SELECT pg_advisory_xact_lock($1)", &[Number(SETUP_KEY)]).await?;
        for (_, statement) in steps.iter().filter(|(is_needed, _)| *is_needed) {
            session.query("set up", statement, &[]).await.map_err(|error| match error {
                StateError::Refused { .. } => {
                    Diagnostic::from(error).hint(format!("have an owner run: {statement}")).into()
                }
                other => other,
            })?;
        }
        session.query("set up", "COMMIT", &[]).await.map(drop)
    }

    fn missing(&self, session: &Session) -> Diagnostic {
        Diagnostic::error(format!("cannot read {}: the table {} does not exist", session.location, self.states))
    }

    pub(super) async fn read_unlocked(&self, session: &Session, with_journal: bool) -> Result<Contents, StateError> {
        let found = self.find(session).await?;
        if !found.states {
            return Err(self.missing(session).hint("check `schema_name`; if it is right, run `bulkhead init`").into());
        }
        self.read(session, with_journal && found.journal).await
    }

    /// One statement, so the state and its journal are of the same moment.
    pub(super) async fn read(&self, session: &Session, has_journal: bool) -> Result<Contents, StateError> {
        let Self { states, journal, workspace, .. } = self;
        let mut statement = format!("SELECT NULL::bigint, coalesce(data, '') FROM {states} WHERE name = $1");
        if has_journal {
            statement += &format!(" UNION ALL SELECT position, line FROM {journal} WHERE name = $1 ORDER BY 1");
        }
        let mut contents = Contents::default();
        for row in session.query_within(READING, "read", &statement, &[Text(workspace)]).await? {
            match (session.get::<Option<i64>>(&row, 0)?, session.get::<&str>(&row, 1)?) {
                (Some(_), line) => contents.journal.extend(line.as_bytes()),
                // Neither tool ever leaves a row like that.
                (None, "") => {
                    let problem = FormatError::Invalid("its row has no data".into());
                    return Err(StateError::Format { location: session.location.clone(), problem });
                }
                (None, state) => contents.state = state.into(),
            }
        }
        Ok(contents)
    }
}

/// `schema.table/workspace`.
impl fmt::Display for Tables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}/{}", self.schema, self.table, self.workspace)
    }
}

fn quoted(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}
