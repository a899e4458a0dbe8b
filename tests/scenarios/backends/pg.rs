//! The suite on real PostgreSQL, and what is special to the `pg` backend.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use bulkhead_tests::{Authority, Finished, Openssl, PgPlace, Place, Postgres, Process, Project, Verdict};

use crate::support::*;

suite!(PgPlace);

/// It needs no provider, so runs are quick.
const OUTPUT: &str = "output \"greeting\" {\n  value = \"hello\"\n}\n";

fn at_the_prompt(project: &Project) -> Process {
    let apply = project.start("apply");
    apply.wait_for("Only `yes` approves");
    apply
}

fn lock_id(refused: &Finished) -> &str {
    refused.stderr.split_once("Lock ID: ").and_then(|(_, rest)| rest.split_whitespace().next()).expect("a lock's ID")
}

/// A project whose block is empty, so that variables decide everything.
fn from_variables() -> Project {
    project(&format!("terraform {{\n  backend \"pg\" {{}}\n}}\n{OUTPUT}"))
}

/// The connection string of a database that no other test uses. Terraform's creation key is one for a whole database.
fn own_database(name: &str) -> String {
    let server = Postgres::shared();
    server.sql(&format!("CREATE DATABASE {name}"));
    format!("postgres://tester:{}@127.0.0.1:{}/{name}?sslmode=disable", Postgres::PASSWORD, server.port)
}

#[test]
fn only_init_or_a_lock_creates_the_tables_and_their_names_stay_text() {
    let (project, url) = (from_variables(), own_database("odd_names"));
    let variables = [("PG_CONN_STR", &*url), ("PG_SCHEMA_NAME", "My \"schema\"; --"), ("PG_TABLE_NAME", "it's")];
    let run = |arguments| project.run_with_env(arguments, &variables).never_shows(Postgres::PASSWORD);
    let tables = || {
        let mut session = Postgres::shared().session("odd_names");
        session.run("SELECT schemaname, tablename FROM pg_tables WHERE schemaname LIKE 'My%' ORDER BY 2")
    };
    run("output").exits(1).reports("does not exist").reports("bulkhead init");
    let skipping = [&variables[..], &[("PG_SKIP_TABLE_CREATION", "true")]].concat();
    project.run_with_env("plan", &skipping).exits(1).reports("does not exist");
    assert_eq!(tables(), "");

    run("init").exits(0);
    assert_eq!(tables(), "My \"schema\"; --|it's\nMy \"schema\"; --|it's_journal");
    run(APPLY).exits(0);
    run("output -raw greeting").exits(0).prints("hello");
}

#[test]
fn both_tools_creation_keys_keep_a_run_out() {
    let (project, url) = (from_variables(), own_database("creation_keys"));
    project.write("backend.hcl", format!("conn_str = {url:?}"));
    project.tofu("init -backend-config=backend.hcl").exits(0);
    project.run("plan").exits(0);
    let mut session = Postgres::shared().session("creation_keys");
    // The second is the hash of the default table's name. That OpenTofu minds it shows that it is right.
    for (key, is_opentofus) in [("-1", false), ("-3797183428", true)] {
        session.run(&format!("SELECT pg_advisory_unlock_all(), pg_advisory_lock({key})"));
        project.run("plan").exits(1).reports("held by admin@127.0.0.1 since 2").reports("another tool (psql)");
        if is_opentofus {
            project.tofu("plan").exits(1).reports("workspace creation");
        }
    }
    let refused = project.run_with_env("plan", &[("TF_WORKSPACE", "new")]).exits(1);
    assert_eq!(session.run("SELECT name FROM terraform_remote_state.states"), "default");
    project.run(&format!("force-unlock -force {}", lock_id(&refused))).exits(0);
    project.run("plan").exits(0);
}

#[test]
fn the_first_run_in_a_workspace_holds_up_no_other_and_opentofu_can_follow_it() {
    let place = PgPlace::fresh();
    let project = project(OUTPUT).kept_in(&place);
    let mut first = at_the_prompt(&project);
    project.run_with_env(APPLY, &[("TF_WORKSPACE", "other")]).exits(0);
    first.close_stdin();
    first.finish().exits(1);
    project.tofu("init").exits(0);
    project.tofu(APPLY).exits(0);
    project.run(PLAN).exits(0);
}

#[test]
fn force_unlock_ends_no_session_of_another_workspace() {
    let place = PgPlace::fresh();
    let project = project(OUTPUT).kept_in(&place);
    let _holder = at_the_prompt(&project);
    let unlock = format!("force-unlock -force {}", lock_id(&project.run("plan").exits(1)));
    project.run_with_env(&unlock, &[("TF_WORKSPACE", "other")]).exits(1).reports("no session holds");
    assert!(place.is_locked());
}

#[test]
fn a_holder_that_is_cut_off_loses_its_lock_and_knows_it() {
    let place = PgPlace::fresh();
    let (project, relay) = (project(ONE_FILE).kept_in(&place), place.relay().expect("a relay"));
    let mut apply = at_the_prompt(&project);
    // Both sockets stay open and answer keepalives, as behind a proxy that hangs.
    relay.rule(|_| Verdict::Hold);
    wait_until("the server to end the silent session", || !place.is_locked());
    apply.send("yes\n");
    apply.finish().exits(1).reports("was lost");
    assert!(!project.path("motd.txt").exists());
}

#[test]
fn a_server_that_never_answers_is_given_up_on_for_the_next() {
    let (place, project) = (PgPlace::fresh(), from_variables());
    let relay = place.relay().expect("a relay");
    relay.rule(|_| Verdict::Hold);
    let run = |ports: String, hosts| {
        let text = format!("host={hosts} port={ports} user=admin dbname=postgres sslmode=disable connect_timeout=2");
        project.run_with_env("state list", &[("PG_CONN_STR", &text), ("PG_SCHEMA_NAME", place.schema())])
    };
    run(relay.port().to_string(), "127.0.0.1").exits(1).reports("did not answer in 2s");
    run(format!("{},{}", relay.port(), Postgres::shared().port), "127.0.0.1,127.0.0.1").exits(0);
}

#[test]
fn a_role_needs_no_more_than_the_documented_grants() {
    let place = PgPlace::fresh();
    let project = project(ONE_FILE).kept_in(&place);
    project.edit("backend.tf", "tester@", "guest@").edit(
        "backend.tf",
        "  schema",
        "  skip_index_creation = true\n  schema",
    );
    place.sql(&format!("GRANT USAGE ON SCHEMA {} TO guest", place.schema()));
    let refused = project.run("plan").exits(1).reports("permission denied");
    let statement = refused.stderr.split_once("have an owner run: ").expect("a statement").1;
    place.sql(statement);
    place.sql(
        "GRANT SELECT, INSERT, UPDATE ON states TO guest; GRANT SELECT, INSERT, DELETE ON states_journal TO guest",
    );
    place.sql("GRANT USAGE ON SEQUENCE public.global_states_id_seq TO guest");
    project.run(APPLY).exits(0);
    assert_eq!(place.sql("SELECT count(*) FROM states_journal"), "0");
}

#[test]
fn every_sslmode_means_what_it_does_to_libpq() {
    let (place, project, server) = (PgPlace::fresh(), from_variables(), Postgres::shared());
    let (certificate, key) = server.authority.client();
    project.write("ca", server.authority.pem()).write("other-ca", Authority::generate().pem());
    project.write("cert", &certificate).write("key", &key);
    let inline = format!("user=certified sslinline=true sslcert='{certificate}' sslkey='{key}'");
    for (parameters, refusal) in [
        ("user=encrypted", None),
        ("user=plain", Some("rejects connection")),
        ("user=encrypted sslmode=disable", Some("rejects connection")),
        ("user=encrypted sslmode=allow", None),
        ("user=plain sslmode=prefer", None),
        ("user=encrypted sslmode=require channel_binding=require", None),
        ("user=encrypted sslnegotiation=direct", None),
        ("sslmode=require sslrootcert=other-ca", Some("invalid peer certificate")),
        ("sslmode=verify-ca sslrootcert=ca", None),
        ("sslmode=verify-ca sslrootcert=other-ca", Some("invalid peer certificate")),
        ("sslmode=verify-ca", Some("`sslrootcert` must be set")),
        ("sslmode=verify-full sslrootcert=ca", Some("not valid for name")),
        ("sslmode=verify-full sslrootcert=ca host=localhost hostaddr=127.0.0.1", None),
        ("sslrootcert=system host=localhost hostaddr=127.0.0.1", Some("invalid peer certificate")),
        ("user=certified", Some("requires a valid client certificate")),
        ("user=certified sslcert=cert sslkey=key", None),
        (&inline, None),
        ("sslmode=sure", Some("`sslmode` must be one of")),
        ("sslcrl=list", Some("`sslcrl` (PGSSLCRL) is not supported")),
        ("sslmod=disable", Some("did you mean `sslmode`")),
    ] {
        let text = format!("host=127.0.0.1 port={} user=tester dbname=postgres {parameters}", server.port);
        let variables =
            [("PG_CONN_STR", &*text), ("PG_SCHEMA_NAME", place.schema()), ("PGPASSWORD", Postgres::PASSWORD)];
        let listed = project.run_with_env("state list", &variables);
        assert_eq!(listed.code, Some(refusal.is_some().into()), "{parameters}\n{listed}");
        listed.reports(refusal.unwrap_or_default()).never_shows(Postgres::PASSWORD);
    }
}

#[test]
fn variables_and_the_password_file_are_enough() {
    let (place, project, server) = (PgPlace::fresh(), from_variables(), Postgres::shared());
    let port = server.port.to_string();
    let list = |host: &str| {
        let variables = [("PGHOST", host), ("PGPORT", &port), ("PGUSER", "tester"), ("PGDATABASE", "postgres")];
        project.run_with_env("state list", &[&variables[..], &[("PG_SCHEMA_NAME", place.schema())]].concat())
    };
    list(&server.home.to_string_lossy()).exits(0);
    list("127.0.0.1").exits(1).reports("password missing");
    project.write("../home/.pgpass", format!("*:1:*:*:wrong\n127.0.0.1:{port}:*:tester:{}\n", Postgres::PASSWORD));
    for (mode, code, words) in [(0o644, 1, "only its owner"), (0o600, 0, "")] {
        fs::set_permissions(project.path("../home/.pgpass"), fs::Permissions::from_mode(mode)).expect("our own file");
        list("127.0.0.1").exits(code).reports(words);
    }
}

/// The recipe in PostgreSQL's manual makes such a certificate.
#[test]
fn a_certificate_of_version_1_passes_wherever_no_name_is_checked() {
    let (mut server, openssl, project) = (Postgres::start(), Openssl::shared(), from_variables());
    for (file, source) in [("cert", "v1.crt"), ("key", "v1.key")] {
        fs::write(server.home.join(file), openssl.pem(source)).unwrap();
    }
    server.restart();
    project.write("ca", openssl.pem("ca.crt")).write("impostor", openssl.pem("impostor-ca.crt"));
    let init = |parameters: &str| {
        let text = format!("host=127.0.0.1 port={} user=encrypted dbname=postgres {parameters}", server.port);
        project.run_with_env("init", &[("PG_CONN_STR", &text), ("PGPASSWORD", Postgres::PASSWORD)])
    };
    init("sslmode=require").exits(0);
    init("sslmode=verify-ca sslrootcert=ca").exits(0);
    init("sslmode=verify-ca sslrootcert=impostor").exits(1).reports("no trusted authority signed");
    init("sslmode=verify-full sslrootcert=ca").exits(1).reports("subjectAltName");
}

/// OpenTofu's manual describes the table so, and Terraform made it so up to 0.14.
#[test]
fn a_table_whose_ids_have_32_bits_is_locked_and_unlocked() {
    let place = PgPlace::fresh();
    place.sql("DROP TABLE states; CREATE TABLE states (id SERIAL PRIMARY KEY, name text UNIQUE, data text)");
    // Advisory locks are shared by a database's schemas, so the id must be one that no other test has.
    place.sql("ALTER SEQUENCE states_id_seq RESTART 2000000000");
    let project = project(OUTPUT).kept_in(&place);
    let apply = at_the_prompt(&project);
    let refused = project.run("plan").exits(1).reports("is locked");
    project.run(&format!("force-unlock -force {}", lock_id(&refused))).exits(0);
    drop(apply);
    converge(&project, "hello");
}

#[test]
fn outputs_are_read_with_no_right_to_the_journal() {
    let place = PgPlace::fresh();
    let project = project(OUTPUT).kept_in(&place);
    project.run(APPLY).exits(0);
    place.sql(&format!("GRANT USAGE ON SCHEMA {} TO guest; GRANT SELECT ON states TO guest", place.schema()));
    project.edit("backend.tf", "tester@", "guest@").run("init -reconfigure").exits(0);
    project.run("output").exits(0).prints("hello");
    project.run("state list").exits(1).reports("permission denied");
}
