//! Pushing a provider to a real registry, and getting, locking and upgrading it.

use std::sync::atomic::{AtomicUsize, Ordering};

use bulkhead_tests::{Process, Relay, Signal, Verdict};
use serde_json::Value as Json;

use super::*;
use crate::support::*;

#[test]
fn what_push_publishes_oras_reads_and_a_version_never_changes() {
    let registry = Registry::start();
    let project = client_of(&registry, "");
    project.write("a.wasm", component(b'a')).write("b.wasm", component(b'b')).write("text.wasm", "text");
    let push =
        |file: &str, tag: &str| project.run(&format!("plugin push {file} oci://{}/acme/flaky{tag}", registry.host()));
    let version = concat!(":", env!("CARGO_PKG_VERSION"));

    push("a.wasm", ":9.9.9").exits(1).reports("the tag is 9.9.9, but the component's version is");
    push("a.wasm", ":latest").exits(1).reports("is not a version");
    push("text.wasm", version).exits(1).reports("WebAssembly");
    let reference = push("a.wasm", version).exits(0).reports("Pushed").stdout;
    assert_eq!(push("a.wasm", "").exits(0).reports("already has these bytes").stdout, reference);
    push("b.wasm", version).exits(1).reports("with other bytes");
    push("b.wasm", &version.replace(':', ":v")).exits(1).reports("with other bytes");

    registry.oras(&format!("pull {reference}"));
    assert_eq!(fs::read(registry.path("flaky.wasm")).unwrap(), component(b'a'));
    let config: Json = registry.oras(&format!("manifest fetch-config {reference}")).stdout.parse().unwrap();
    assert_eq!((&config["architecture"], &config["os"]), (&"wasm".into(), &"wasip2".into()));
    assert_eq!(config["layerDigests"][0], format!("sha256:{}", sha256(component(b'a'))));
    assert!(config["component"]["exports"].to_string().contains("bulkhead:provider/resources@"), "{config}");
    project.run("init").exits(0).prints(&sha256(component(b'a')));
}

#[test]
fn init_locks_the_newest_version_that_fits_every_module_and_then_needs_no_network() {
    let registry = Registry::start();
    for (tag, mark) in [("1.2.0", b'a'), ("v1.10.0", b'b'), ("1.11.0", b'c'), ("1.10.1-rc.1", b'c'), ("latest", b'c')] {
        registry.publish(&format!("acme/flaky:{tag}"), &component(mark));
    }
    let project = client_of(&registry, "~> 1.2");
    project.write("call.tf", "module \"m\" { source = \"./m\" }").write("m/main.tf", requiring("acme/flaky", "< 1.11"));
    project.run("plan").exits(1).reports("bulkhead.lock has no version").reports("run `bulkhead init`");
    refuses(&project, "init -lockfile=readonly", "forbids adding it");

    project.run("init").exits(0).reports("Downloading provider flaky 1.10.0").prints("Provider flaky 1.10.0");
    let lock = project.read("bulkhead.lock");
    assert!(lock.contains("version = \"1.10.0\"") && lock.contains(&sha256(component(b'b'))), "{lock}");

    // A newer release changes nothing, here or on a teammate's machine, until somebody upgrades.
    registry.publish("acme/flaky:1.10.2", &component(b'a'));
    forget_downloads(&project);
    project.run("plan").exits(1).reports("has not been downloaded");
    assert!(downloaded_files(&project).is_empty());
    project.run("init -lockfile=readonly").exits(0).prints("flaky 1.10.0");
    project.run("init -upgrade -lockfile=readonly").exits(1).reports("would change bulkhead.lock");
    assert_eq!(project.read("bulkhead.lock"), lock);
    project.run("init -upgrade").exits(0).prints("flaky 1.10.2");

    project.write("versions.tf", requiring("acme/flaky", ">= 3"));
    for command in ["plan", "init"] {
        refuses(&project, command, "has flaky 1.10.2, which does not meet");
    }
    refuses(&project, "init -upgrade", "Its newest versions are 1.11.0, 1.10.2");
    project.write("versions.tf", requiring("acme/flaky", "~> 1.2"));

    drop(registry);
    project.run("init").exits(0).never_shows("Downloading").never_shows("Wrote");
    converge(&project, "1 added");
    // The state still needs the provider once the configuration no longer names it.
    project.write("main.tf", "").write("versions.tf", "").write("call.tf", "");
    project.run("init").exits(0).prints("flaky 1.10.2");
    converge(&project, "1 destroyed");
}

#[test]
fn a_swapped_blob_a_moved_tag_and_a_damaged_cache_are_refused() {
    let registry = Registry::start();
    registry.publish("acme/flaky:1.0.0", &component(b'a'));
    let project = client_of(&registry, "");
    let blob = registry.blob_path(&sha256(component(b'a')));
    fs::write(&blob, component(b'b')).unwrap();
    refuses(&project, "init", "sent a blob that does not match its digest");
    fs::write(&blob, component(b'a')).unwrap();
    project.run("init").exits(0);

    let cached = project.downloads().join(format!("components/{}.wasm", sha256(component(b'a'))));
    fs::write(&cached, component(b'b')).unwrap();
    project.run("plan").exits(1).reports("does not have the sha256 that bulkhead.lock records");
    fs::write(&cached, component(b'b')).unwrap();
    project.run("init").exits(0).reports("Downloading");
    project.run("plan").exits(0);

    registry.publish("acme/flaky:1.0.0", &component(b'b'));
    refuses(&project, "init -upgrade", "has moved since it was locked");
    forget_downloads(&project);
    refuses(&project, "init", "has moved since it was locked");
}

#[test]
fn a_download_that_is_cut_killed_or_interrupted_leaves_nothing_in_the_way() {
    let registry = Registry::start();
    registry.publish("acme/flaky:1.0.0", &component(b'a'));
    let relay = Relay::to(registry.port());
    let host = format!("127.0.0.1:{}", relay.port());
    let project = registry.admit(project_using(&host, ""));
    project.write("../home/.docker/config.json", Registry::login(&host));
    let halfway = |verdict| {
        let received = AtomicUsize::new(0);
        let half = component(b'a').len() / 2;
        relay.rule(move |traffic| {
            let total = received.fetch_add(traffic.bytes.len(), Ordering::SeqCst);
            if total > half && !traffic.is_request { verdict } else { Verdict::Pass }
        });
    };

    halfway(Verdict::Cut);
    refuses(&project, "init", "was cut off after");
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        halfway(Verdict::Hold);
        let mut init = project.start("init");
        relay.wait_for_catch();
        init.signal(signal);
        assert_ne!(init.finish().code, Some(0));
        assert!(!project.path("bulkhead.lock").exists() && downloaded_files(&project).is_empty());
    }

    relay.behave();
    let inits: Vec<Process> = (0..4).map(|_| project.start("init")).collect();
    for mut init in inits {
        init.finish().exits(0);
    }
    assert_eq!(downloaded_files(&project).len(), 2, "a component and its receipt");
    converge(&project, "1 added");
}

#[test]
fn an_init_that_fails_after_its_downloads_writes_no_lock_file() {
    let registry = Registry::start();
    registry.publish("acme/flaky:1.0.0", &component(b'a'));
    registry.publish("acme/flaky:2.0.0", b"not a component");
    let project = client_of(&registry, "");
    project.run("init").exits(1).reports("WebAssembly");
    project.write("versions.tf", requiring("acme/flaky", "1.0.0")).edit("main.tf", "name =", "nmae =");
    project.run("init").exits(1).reports("nmae");
    assert!(!project.path("bulkhead.lock").exists());

    forget_downloads(&project);
    project.write("bulkhead.toml", project.read("bulkhead.toml") + "limits.component = \"1KiB\"\n");
    refuses(&project, "init", "the component is over the limit of 1.0 KiB");
}

#[test]
fn it_needs_a_trusted_certificate_and_a_login_which_a_helper_can_give() {
    let registry = Registry::start();
    registry.publish("acme/flaky:1.0.0", &component(b'a'));
    refuses(&project_using(&registry.host(), ""), "init", "SSL_CERT_FILE");

    let project = client_of(&registry, "");
    project.write("../home/.docker/config.json", "{}");
    refuses(&project, "init", "docker login 127.0.0.1");

    let helper = "#!/bin/sh\ncat >/dev/null\necho '{\"Username\": \"ada\", \"Secret\": \"canary-password\"}'\n";
    project.write("../home/.docker/config.json", r#"{"credsStore": "test"}"#);
    refuses(&project, "init", "credential helper");
    project.write("../helper", helper).write("../bin/.keep", "");
    // A file that this process has written may still be open in a forked child, and could then not be run.
    let mut install = std::process::Command::new("install");
    Process::start(install.arg(project.path("../helper")).arg(project.path("../bin/docker-credential-test")))
        .finish()
        .exits(0);
    let path = format!("{}:/usr/bin:/bin", project.path("../bin").display());
    project.run_with_env("init", &[("PATH", &path)]).exits(0).never_shows("canary");

    project.edit("bulkhead.toml", "acme/flaky", "acme/other");
    project.run_with_env("init", &[("PATH", &path)]).exits(1).reports("acme/other does not exist");
}

#[test]
fn an_unmet_constraint_on_a_bundled_provider_is_a_warning() {
    let project = project(ONE_FILE);
    project.write("versions.tf", requiring("hashicorp/local", "~> 2.4").replace("flaky", "local"));
    project.run("init").exits(0).never_shows("warning");
    project.edit("versions.tf", "~> 2.4", "~> 1.4");
    project.run("plan").exits(0).reports("follows hashicorp/local 2.9.0, which does not meet \"~> 1.4\"");
    assert!(!project.path("bulkhead.lock").exists());
}

#[test]
fn a_lock_file_that_cannot_be_read_is_named_and_no_provider_can_write_one() {
    let project = project(ONE_FILE);
    for (text, cause) in [
        ("version = 2\nnew = true\n", "it has version 2"),
        ("version = 1\n<<<<<<< HEAD\n", "merge conflict"),
        ("version = 1\n[modules.m]\nsource = \"a\"\nsha256 = \"../x\"\n", "64 hexadecimal digits"),
    ] {
        project.write("bulkhead.lock", text).run("plan").exits(1).reports("cannot read bulkhead.lock").reports(cause);
    }
    project.write("bulkhead.lock", "\u{feff}version = 1\r\n").run("plan").exits(0);

    fs::remove_file(project.path("bulkhead.lock")).unwrap();
    project.edit("main.tf", "motd.txt", "bulkhead.lock").run(APPLY).exits(1).reports("no provider");
    std::os::unix::fs::symlink("../secret", project.write("../secret", "canary").path("bulkhead.lock")).unwrap();
    project.run("plan").exits(1).reports("symbolic link").never_shows("canary");
}
