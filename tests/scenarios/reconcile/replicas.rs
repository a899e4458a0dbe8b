//! Several replicas with the same directories, and a backend that fails.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_tests::{AzurermPlace, LocalPlace, PgPlace, Place, Postgres, S3Place};

use super::*;

const PROJECTS: usize = 30;

/// One whose creates the server cannot tell apart from their repeats, and one with a name to be repaired.
fn write_project(project: &Project, index: usize, postgres: &Postgres, tickets: usize) {
    let url = format!("postgres://admin@127.0.0.1:{}/postgres?sslmode=disable", postgres.port);
    let main = format!(
        r#"terraform {{
          backend "pg" {{
            conn_str    = "{url}"
            schema_name = "project_{index}"
          }}
        }}
        resource "tickets_ticket" "all" {{
          count = {tickets}
          label = "{index}-${{count.index}}"
        }}
        "#
    );
    let thing = object("things", &format!("p{index}"), "1");
    project.write(format!("{index}/bulkhead.toml"), project.read("bulkhead.toml"));
    project.write(
        format!("{index}/main.tf"),
        [main, thing, project.read("provider.tf"), project.read("tickets.tf")].concat(),
    );
}

/// Every pass that has ended: by project, when it began and ended, and the replica's position.
fn passes(replicas: &[Reconciler]) -> BTreeMap<String, Vec<(String, String, usize)>> {
    let mut passes = BTreeMap::<_, Vec<_>>::new();
    for (position, replica) in replicas.iter().enumerate() {
        let (log, mut began) = (replica.process.stdout(), BTreeMap::new());
        for entry in log.lines().filter_map(|line| serde_json::from_str::<Json>(line).ok()) {
            let [project, time] = ["project", "time"].map(|name| entry[name].as_str().unwrap_or_default().to_owned());
            match entry["event"].as_str() {
                Some("pass_began") => drop(began.insert(project, time)),
                Some("pass_ended") => {
                    passes.entry(project.clone()).or_default().push((began[&project].clone(), time, position))
                }
                _ => {}
            }
        }
    }
    passes.values_mut().for_each(|passes| passes.sort());
    passes
}

#[test]
fn three_replicas_share_thirty_projects_through_a_kill_and_a_restart_of_the_database() {
    let ((project, server), mut postgres) = (rest_project(""), Postgres::start());
    add_tickets(&project, &server);
    let deploy =
        |postgres: &Postgres, tickets| (0..PROJECTS).for_each(|it| write_project(&project, it, postgres, tickets));
    deploy(&postgres, 1);
    let dirs: Vec<_> = (0..PROJECTS).map(|index| index.to_string()).collect();
    let replicas = [(); 3].map(|()| Reconciler::start(&project, &format!("-interval=2s {}", dirs.join(" "))));
    let settle = |replicas: &[Reconciler], tickets: usize| {
        for replica in replicas {
            let expected = (PROJECTS * (tickets + 1)) as f64;
            replica.wait_until("every ticket", || replica.metric("bulkhead_resources", "in_sync") == expected);
        }
        let labels: Vec<_> = server.objects("/tickets").into_values().map(|it| it["label"].to_string()).collect();
        assert_eq!([labels.len(), BTreeSet::from_iter(&labels).len()], [PROJECTS * tickets; 2]);
    };
    settle(&replicas, 1);

    // They divide the passes: whoever makes the next one, it comes an interval after the last.
    let before = passes(&replicas);
    let since = |name: &String, all: &[(String, String, usize)]| all[before[name].len()..].to_vec();
    replicas[0]
        .wait_until("three more passes", || passes(&replicas).iter().all(|(name, all)| since(name, all).len() >= 3));
    let (at_rest, time) = (passes(&replicas), |text: &str| text.parse::<jiff::Timestamp>().unwrap());
    for (name, all) in &at_rest {
        for pair in since(name, all).windows(2) {
            assert!(time(&pair[1].0).duration_since(time(&pair[0].1)).as_millis() >= 1700, "{name}: {pair:?}");
        }
    }
    let workers: BTreeSet<_> = at_rest.iter().flat_map(|(name, all)| since(name, all)).map(|pass| pass.2).collect();
    assert_eq!(workers.len(), 3);

    // One is killed while the server has made a ticket for it, and not yet answered.
    let is_creating = |replica: &Reconciler| replica.metric("bulkhead_resources", "working") > 0.0;
    let answer = server.delay("POST /tickets");
    server.take_requests();
    deploy(&postgres, 2);
    server.wait_for("POST /tickets");
    let victim = replicas.iter().position(is_creating).expect("a replica that is creating");
    let mut replicas = replicas;
    replicas.swap(victim, 2);
    replicas[2].process.signal(Signal::SIGKILL);
    answer.open();
    server.behave();
    settle(&replicas[..2], 2);

    // And the database crashes at the same point.
    let answer = server.delay("POST /tickets");
    server.take_requests();
    deploy(&postgres, 3);
    server.wait_for("POST /tickets");
    postgres.restart();
    answer.open();
    server.behave();
    settle(&replicas[..2], 3);
    let things: Vec<_> = (0..PROJECTS).map(|index| format!("/things/p{index}")).collect();
    things.iter().for_each(|path| server.edit(path, |thing| thing["size"] = json!(2)));
    replicas[0].wait_until("all to be repaired", || things.iter().all(|path| size(&server, path) == 1));

    for (name, all) in passes(&replicas) {
        assert!(all.windows(2).all(|pair| pair[0].1 <= pair[1].0), "two passes over {name} at once: {all:?}");
    }
    let [first, second, _] = replicas;
    drop([first.stop(), second.stop()]);
    let stored = (0..PROJECTS).flat_map(|index| {
        let state: Json =
            serde_json::from_str(&project.run(&format!("-chdir={index} state pull")).exits(0).stdout).unwrap();
        let tickets = state["resources"].as_array().unwrap().iter().filter(|it| it["type"] == "tickets_ticket");
        let instances = tickets.flat_map(|it| it["instances"].as_array().unwrap());
        instances.map(|it| it["attributes"]["id"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    });
    assert_eq!(stored.collect::<BTreeSet<_>>(), server.objects("/tickets").into_keys().collect());
}

fn a_replica_knows_of_the_others_passes<P: Place>() {
    let (place, (project, server)) = (P::fresh(), rest_project(&object("things", "a", "1")));
    let project = project.kept_in(&place);
    server.intercept(|_| Some(Response::new(403, "")));
    let first = Reconciler::start(&project, "-interval=1h");
    first.wait_for("pass_ended", 1);
    let (name, failure) = (first.status()["replica"].take(), first.resource("restapi_object.a")["last_error"].take());

    // The second finds the lock taken, so all that it knows comes from the backend.
    server.behave();
    let apply = project.start("apply -lock-timeout=2m");
    apply.wait_for("Apply these changes?");
    let second = Reconciler::start(&project, "-interval=1h");
    second.wait_for("locked", 1);
    assert_eq!(second.status()["projects"]["."]["last_pass"]["by"], name);
    assert_eq!(second.resource("restapi_object.a")["last_error"], failure);
}

#[test]
fn every_backend_with_a_journal_carries_the_report() {
    a_replica_knows_of_the_others_passes::<LocalPlace>();
    a_replica_knows_of_the_others_passes::<PgPlace>();
    a_replica_knows_of_the_others_passes::<S3Place>();
    a_replica_knows_of_the_others_passes::<AzurermPlace>();
}

#[test]
fn an_id_that_the_backend_failed_to_take_is_recorded_once_it_is_back() {
    let unnamed = "resource \"restapi_object\" \"it\" {\npath = \"/things\"\ndata = \"{}\"\n}\n";
    let (place, (project, server)) = (PgPlace::fresh(), rest_project(unnamed));
    let project = project.kept_in(&place);
    let (answer, reconciler) = (server.delay("POST /things"), Reconciler::start(&project, QUICK));
    server.wait_for("POST /things");
    place.set_failing(true);
    answer.open();
    reconciler.wait_for("pass_failed", 3);
    assert_eq!(reconciler.status()["projects"]["."]["in_sync"], false);

    place.set_failing(false);
    reconciler.wait_for_sync();
    reconciler.stop();
    assert_eq!(writes(&server), ["POST /things"]);
    project.run(PLAN).exits(0);
}
