//! A real PostgreSQL on loopback, and a schema in it for each test.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use nix::unistd::geteuid;
use parking_lot::Mutex;
use tempfile::TempDir;

use super::{Expiry, Place};
use crate::{Authority, Process, Relay, required_path, wait_until};

const LEASE: Duration = Duration::from_secs(4);
/// The user that the server runs as if the tests run as root.
const NOBODY: u32 = 65534;

/// Runs the server until stdin closes, which it does however the tests end, and then clears up.
/// Each line on stdin ends the server as a crash would, and starts it again.
const SERVE: &str = r#"
    "$1/bin/initdb" --no-sync --no-locale --encoding=UTF8 --username=admin data >&2 || exit
    again=0
    while [ $again = 0 ]; do
        "$1/bin/postgres" -D data -p "$2" -h 127.0.0.1 -k "$PWD" -F -c max_connections=200 -c hba_file="$PWD/hba" \
            -c ssl=on -c ssl_cert_file="$PWD/cert" -c ssl_key_file="$PWD/key" -c ssl_ca_file="$PWD/ca" 2>&1 &
        read -r _; again=$?
        kill -QUIT $!; wait
    done
    rm -rf "$PWD""#;

const READY: &str = "ready to accept connections";

const ACCESS: &str = "
    local all all trust
    host all admin 127.0.0.1/32 trust
    hostssl all certified 127.0.0.1/32 scram-sha-256 clientcert=verify-ca
    hostssl all encrypted 127.0.0.1/32 scram-sha-256
    hostnossl all plain 127.0.0.1/32 scram-sha-256
    host all certified,encrypted,plain 127.0.0.1/32 reject
    host all all 127.0.0.1/32 scram-sha-256
";

/// A server, which most tests of a binary share. Its certificate is for `localhost`.
///
/// The role `tester` can always log in, `encrypted` only with TLS, `plain` only without, and
/// `certified` only with a certificate. They are superusers, and `guest` is not.
pub struct Postgres {
    /// Its port on `127.0.0.1`.
    pub port: u16,
    /// Who signed its certificate, and whose clients it accepts.
    pub authority: Authority,
    /// The directory of its Unix socket.
    pub home: PathBuf,
    console: Mutex<Psql>,
    process: Process,
}

impl Postgres {
    /// Every role's password.
    pub const PASSWORD: &str = "pg-canary";

    /// The server, which is started on first use.
    pub fn shared() -> &'static Self {
        static SERVER: LazyLock<Postgres> = LazyLock::new(Postgres::start);
        &SERVER
    }

    /// A server for one test alone.
    pub fn start() -> Self {
        let (home, authority) = (TempDir::new().expect("a temporary directory").keep(), Authority::generate());
        let (certificate, key) = authority.identity("localhost");
        for (name, text) in [("hba", ACCESS), ("cert", &certificate), ("key", &key), ("ca", &authority.pem())] {
            fs::write(home.join(name), text).expect("a writable directory");
            fs::set_permissions(home.join(name), fs::Permissions::from_mode(0o600)).expect("our own file");
        }
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|socket| socket.local_addr());
        let port = socket.expect("a free port on loopback").port();
        let (mut command, prefix) = (Command::new("/bin/sh"), required_path("BULKHEAD_TEST_POSTGRES"));
        if geteuid().is_root() {
            for name in ["", "hba", "cert", "key", "ca"] {
                chown(home.join(name), Some(NOBODY), Some(NOBODY)).expect("root's own file");
            }
            command.uid(NOBODY).gid(NOBODY);
        }
        command.args(["-c", SERVE, "sh"]).arg(prefix).arg(port.to_string()).current_dir(&home).process_group(0);
        let process = Process::start(command.env_clear().env("PATH", "/usr/bin:/bin"));
        process.wait_for(READY);

        let mut console = Psql::connect(port, "postgres");
        for role in ["tester SUPERUSER", "encrypted SUPERUSER", "plain SUPERUSER", "certified SUPERUSER", "guest"] {
            console.run(&format!("SET scram_iterations = 1000; CREATE USER {role} PASSWORD '{}'", Self::PASSWORD));
        }
        console.run("CREATE SEQUENCE public.global_states_id_seq AS bigint");
        Self { port, authority, home, console: Mutex::new(console), process }
    }

    /// Ends it as a crash would, and waits until it has recovered.
    pub fn restart(&mut self) {
        let starts = |process: &Process| process.stdout().matches(READY).count();
        let before = starts(&self.process);
        self.process.send("\n");
        wait_until("PostgreSQL to start again", || starts(&self.process) > before);
        self.console = Mutex::new(Psql::connect(self.port, "postgres"));
    }

    /// Runs statements in the database `postgres`, and gives what they print.
    pub fn sql(&self, statements: &str) -> String {
        self.console.lock().run(statements)
    }

    /// A session of one's own.
    pub fn session(&self, database: &str) -> Psql {
        Psql::connect(self.port, database)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.process.close_stdin();
        self.process.finish();
    }
}

/// A running `psql`, as a superuser. Its session ends when this is dropped.
pub struct Psql(Child);

impl Psql {
    fn connect(port: u16, database: &str) -> Self {
        let mut command = Command::new(required_path("BULKHEAD_TEST_POSTGRES").join("bin/psql"));
        command.env_clear().arg("-XqAt").arg(format!("host=127.0.0.1 port={port} user=admin dbname={database}"));
        Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("psql"))
    }

    /// Runs statements, of which the last must succeed, and gives what they print.
    pub fn run(&mut self, statements: &str) -> String {
        const END: &str = "-- failed:";
        let input = self.0.stdin.as_mut().expect("a pipe");
        writeln!(input, "{statements};\n\\echo {END} :ERROR :LAST_ERROR_MESSAGE").expect("a running psql");
        let mut printed = Vec::new();
        for line in BufReader::new(self.0.stdout.as_mut().expect("a pipe")).lines().map_while(Result::ok) {
            if let Some(outcome) = line.strip_prefix(END) {
                assert!(outcome.starts_with(" false"), "{statements}:{outcome}");
                return printed.join("\n");
            }
            printed.push(line);
        }
        panic!("psql ended during: {statements}")
    }
}

impl Drop for Psql {
    fn drop(&mut self) {
        // Waiting closes its stdin first.
        drop(self.0.wait());
    }
}

/// A schema with Terraform's table in it.
pub struct PgPlace {
    schema: String,
    relay: Relay,
}

impl PgPlace {
    /// The name of its schema.
    pub fn schema(&self) -> &str {
        &self.schema
    }

    /// Runs statements in which `states` and `states_journal` are its tables.
    pub fn sql(&self, statements: &str) -> String {
        Postgres::shared().sql(&format!("SET search_path = {}; {statements}", self.schema))
    }
}

impl Place for PgPlace {
    fn fresh() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let schema = format!("place_{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let place = Self { schema, relay: Relay::to(Postgres::shared().port) };
        let columns =
            "id bigint DEFAULT nextval('public.global_states_id_seq') PRIMARY KEY, name text UNIQUE, data text";
        place.sql(&format!("CREATE SCHEMA {}; CREATE TABLE states ({columns})", place.schema));
        place
    }

    fn block(&self) -> String {
        let url = format!("postgres://tester@127.0.0.1:{}/postgres?sslmode=disable", self.relay.port());
        format!("backend \"pg\" {{\n  conn_str    = {url:?}\n  schema_name = {:?}\n}}\n", self.schema)
    }

    fn variables(&self) -> Vec<(String, String)> {
        vec![
            ("PGPASSWORD".into(), Postgres::PASSWORD.into()),
            ("BULKHEAD_LEASE".into(), format!("{}s", LEASE.as_secs())),
        ]
    }

    fn expiry(&self) -> Expiry {
        Expiry::WithHolder
    }

    fn patience(&self) -> Option<Duration> {
        Some(LEASE)
    }

    fn relay(&self) -> Option<&Relay> {
        Some(&self.relay)
    }

    fn is_locked(&self) -> bool {
        let holders = "SELECT 1 FROM pg_locks JOIN states ON objid::bigint = id AND name = 'default'
            WHERE locktype = 'advisory' AND database = (SELECT oid FROM pg_database WHERE datname = 'postgres')";
        !self.sql(holders).is_empty()
    }

    /// The empty state of serial 0 that the first lock leaves counts as none.
    fn stored(&self) -> Option<Vec<u8>> {
        let data = self.sql(r#"SELECT data FROM states WHERE name = 'default' AND data !~ '"serial": ?0,'"#);
        (!data.is_empty()).then(|| data.into_bytes())
    }

    fn store(&self, state: Option<&[u8]>) {
        let upsert = |state| {
            let values = format!("('default', $state${}$state$)", String::from_utf8_lossy(state));
            format!(
                "INSERT INTO states (name, data) VALUES {values} ON CONFLICT (name) DO UPDATE SET data = excluded.data"
            )
        };
        self.sql(&state.map_or("DELETE FROM states WHERE name = 'default'".into(), upsert));
    }
}
