//! The `azurerm` backend on Azurite: the suite, and what is special to a blob and its lease.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bulkhead_tests::{AzurermPlace, Finished, Place, Process, Project, Traffic, Verdict};

use crate::support::*;

suite!(AzurermPlace);

const OTHERS_LEASE: &str = "7d9f1c52-3b0e-4a6f-9c11-5e2a8b4d7f60";

fn site() -> (Project, AzurermPlace) {
    let place = AzurermPlace::fresh();
    (project(ONE_FILE).kept_in(&place), place)
}

fn at_the_prompt(project: &Project) -> Process {
    let apply = project.start("apply");
    apply.wait_for("Only `yes` approves");
    apply
}

fn lease(place: &AzurermPlace, action: &str, headers: &[(&str, &str)]) {
    place.send("PUT", "main.tfstate?comp=lease", &[&[("x-ms-lease-action", action)], headers].concat()).success();
}

fn lock_id(refused: &Finished) -> &str {
    refused.stderr.split("Lock ID: ").nth(1).and_then(|rest| rest.split_whitespace().next()).expect("a lock's id")
}

/// Drops the answer to the first request that holds `text`.
fn lose_the_answer_to(place: &AzurermPlace, text: &'static str) {
    let (is_sent, is_lost) = (AtomicBool::new(false), AtomicBool::new(false));
    place.relay().expect("a relay").rule(move |traffic: Traffic<'_>| {
        is_sent.fetch_or(traffic.sends(text), Relaxed);
        let is_it = !traffic.is_request && is_sent.load(Relaxed) && !is_lost.swap(true, Relaxed);
        if is_it { Verdict::Cut } else { Verdict::Pass }
    });
}

#[test]
fn the_lock_is_a_finite_lease_with_terraforms_note_and_other_metadata_stays() {
    let (project, place) = site();
    place.store(Some(b""));
    place.send("PUT", "main.tfstate?comp=metadata", &[("x-ms-meta-owner", "platform team")]).success();

    let mut apply = at_the_prompt(&project);
    assert_eq!(place.send("HEAD", "main.tfstate", &[]).header("x-ms-lease-duration"), Some("fixed"));
    let note = place.note().expect("a note");
    assert_eq!(note["Path"], format!("{}/main.tfstate", place.container()));
    assert_eq!(note["Operation"], "OperationTypeApply");
    assert!(note["Expires"].as_str() > note["Created"].as_str(), "{note}");
    place.send("HEAD", "main.tfstate", &[("x-ms-lease-id", note["ID"].as_str().expect("an id"))]).success();

    apply.send("yes\n");
    apply.finish().exits(0);
    let after = place.send("HEAD", "main.tfstate", &[]);
    assert_eq!((place.note(), after.header("x-ms-meta-owner")), (None, Some("platform team")));
    assert_eq!(after.header("content-type"), Some("application/json"));
    assert_eq!(place.blobs(), ["main.tfstate"]);
}

#[test]
fn the_service_itself_refuses_the_writes_of_a_holder_whose_lease_was_broken() {
    let (project, place) = site();
    let mut apply = at_the_prompt(&project);
    lease(&place, "break", &[("x-ms-lease-break-period", "0")]);
    lease(&place, "acquire", &[("x-ms-lease-duration", "-1"), ("x-ms-proposed-lease-id", OTHERS_LEASE)]);
    apply.send("yes\n");
    apply.finish().exits(1).reports("its lease ran out or was broken");
    assert!(place.stored().is_none() && !project.path("motd.txt").exists());
    assert!(place.is_locked(), "the other's lease was ended");

    // The note that is left is about a lease that has gone, and must not be taken for this one's.
    let refused = project.run("plan").exits(1).reports("a client that left no lock info").never_shows("expires");
    project.run("force-unlock -force lease-0x0").exits(1).reports(lock_id(&refused));
    assert!(place.is_locked());
    project.run(&format!("force-unlock -force {}", lock_id(&refused))).exits(0);
    assert!(!place.is_locked());
}

#[test]
fn a_lost_answer_to_a_lease_or_a_write_costs_nothing() {
    for text in ["x-ms-lease-action: acquire", "\"serial\"", "x-ms-lease-action: release"] {
        let (project, place) = site();
        lose_the_answer_to(&place, text);
        project.run(APPLY).exits(0);
        place.relay().expect("a relay").wait_for_catch();
        assert!(!place.is_locked(), "{text}");
        assert_eq!(addresses(&project), ["local_file.motd"]);
    }
}

#[test]
fn snapshots_keep_what_each_write_replaces() {
    let (project, place) = site();
    project.run(APPLY).exits(0);
    assert_eq!(place.blobs().len(), 1);
    project.run_with_env("state rm local_file.motd", &[("ARM_SNAPSHOT", "true")]).exits(0);
    assert_eq!(place.blobs(), ["main.tfstate"; 2]);
}

#[test]
fn any_key_names_its_blob_and_a_workspace_is_named_as_in_terraform() {
    let (project, place) = site();
    project.edit("backend.tf", "main.tfstate", "a b/c+d#e?f=ü.tfstate");
    project.run_with_env(APPLY, &[("TF_WORKSPACE", "blue")]).exits(0);
    assert_eq!(place.blobs(), ["a b/c+d#e?f=ü.tfstateenv:blue"]);
}

#[test]
fn reading_creates_nothing_and_a_missing_container_is_not_a_missing_state() {
    let (project, place) = site();
    assert_eq!(addresses(&project), [""; 0]);
    assert_eq!(place.blobs(), [""; 0]);
    project.edit("backend.tf", place.container(), "absent");
    for command in ["state list", "plan"] {
        project.run(command).exits(1).reports("ContainerNotFound (create the container first)");
    }
}

#[test]
fn a_silent_service_is_given_up_on_at_the_users_limit() {
    let (project, place) = site();
    place.relay().expect("a relay").rule(|_| Verdict::Hold);
    project.run_with_env("state list", &[("ARM_TIMEOUT_SECONDS", "1")]).exits(1).reports("`timeout_seconds`");
}

#[test]
fn bad_settings_are_refused_by_name_before_any_request() {
    let (project, place) = site();
    let block = project.read("backend.tf");
    for (from, to, complaint) in [
        ("\"bulkhead\"", "\"evil.example/\"", "is not the name of a storage account"),
        (place.container(), "a/../b", "is not the name of a container"),
        ("main.tfstate", "../other/main.tfstate", "is not a usable `key`"),
        ("  key", "  endpoint = \"x\"\n  key", "endpoint"),
        ("  key", "  lookup_blob_endpoint = true\n  key", "cannot both be set"),
    ] {
        project.write("backend.tf", block.replace(from, to)).run("plan").exits(1).reports(complaint);
    }
    project.write("backend.tf", block);
    for (name, value, complaint) in [
        ("BULKHEAD_LEASE", "5s", "from 15s to 1m"),
        ("ARM_ACCESS_KEY", "canary!", "`access_key` is not in base64"),
        ("BULKHEAD_BLOB_ENDPOINT", "http://127.0.0.1/?sig=canary", "cannot have a user, a query"),
        ("ARM_METADATA_HOST", "https://127.0.0.1/", "with no scheme or path"),
    ] {
        project.run_with_env("plan", &[(name, value)]).exits(1).reports(complaint).never_shows("canary");
    }
    assert_eq!(place.relay().expect("a relay").bytes_sent(), 0);
}

#[test]
fn a_damaged_journal_blob_is_named_even_on_the_second_page() {
    let (project, place) = site();
    let put = |name: &str| {
        place.send("PUT", &format!("main.tfstate.journal/default/{name}"), &[("x-ms-blob-type", "BlockBlob")]).success()
    };
    // These sort first, and are not the journal's.
    (0..500).for_each(|number| drop(put(&format!("-{number}"))));
    let name = "000000000001-0123abcd-0000000001";
    put(name);
    project.run("state list").exits(1).reports(&format!("{name} is damaged"));
}

/// Azurite refuses these headers or, with `--loose`, ignores them, so the test reads the requests. Which operations take which is by the blob
/// service's REST reference, and OpenTofu's `azure/client.go` sends the same.
#[test]
fn a_customers_key_or_a_scope_goes_with_every_request_that_takes_it() {
    const KEY: &str = "4Dm1n4rphuFgawxuzY/bEfvLf6rYK0gIjfaDSLlfXNk=";
    let azurite = bulkhead_tests::Azurite::start(&["--loose"]);
    for (variable, value, header, methods) in [
        ("ARM_CUSTOMER_PROVIDED_KEY", KEY, "x-ms-encryption-key: ", &["PUT", "GET", "HEAD"][..]),
        ("ARM_ENCRYPTION_SCOPE", "states", "x-ms-encryption-scope: ", &["PUT"]),
    ] {
        let (place, (sent, heads)) = (AzurermPlace::fresh(), std::sync::mpsc::channel());
        azurite.send("PUT", &format!("{}?restype=container", place.container()), &[], b"").success();
        let relay = bulkhead_tests::Relay::to(azurite.port());
        let endpoint = format!("http://127.0.0.1:{}/{}", relay.port(), bulkhead_tests::Azurite::ACCOUNT);
        relay.rule(move |traffic| {
            if traffic.sends(" HTTP/1.1\r\n") {
                sent.send(String::from_utf8_lossy(traffic.bytes).into_owned()).ok();
            }
            Verdict::Pass
        });
        let project = project(ONE_FILE).kept_in(&place);
        project
            .run_with_env(APPLY, &[(variable, value), ("ARM_SNAPSHOT", "true"), ("BULKHEAD_BLOB_ENDPOINT", &endpoint)])
            .exits(0)
            .never_shows(KEY);
        let heads: Vec<_> = heads.try_iter().collect();
        assert!(heads.iter().any(|head| head.starts_with("PUT") && head.contains(".journal/")));
        for head in heads {
            let takes_it = methods.iter().any(|method| head.starts_with(method))
                && !head.contains("comp=lease")
                && !head.contains("comp=list");
            assert_eq!(head.contains(&format!("{header}{value}")), takes_it, "{head}");
        }
    }
    let project = project(ONE_FILE).kept_in(&AzurermPlace::fresh());
    project
        .run_with_env("init", &[("ARM_CUSTOMER_PROVIDED_KEY", "canary")])
        .exits(1)
        .reports("32 bytes")
        .never_shows("canary");
}
