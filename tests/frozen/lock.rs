//! Lock file 1 opens whole. `1.1-lock/README.md` says how each fixture came to be as it is.

use std::fs;

use bulkhead_packages::LockFile;
use bulkhead_tests::{Project, Registry};

use super::{files, fixture, thawed};

/// The frozen project, with its modules in place and with none of its providers.
fn installed() -> Project {
    let project = thawed("1.1-lock/project").with_own_downloads();
    for module in ["archive", "git", "registry"] {
        for (name, bytes) in files(&fixture("1.1-lock/package")) {
            project.write(format!(".terraform/modules/{module}/{name}"), bytes);
        }
    }
    project
}

#[test]
fn nothing_in_it_is_lost_or_written_differently() {
    let text = fs::read_to_string(fixture("1.1-lock/project/bulkhead.lock")).unwrap();
    assert_eq!(LockFile::parse(&text).unwrap().to_text(), text);
}

#[test]
fn its_modules_still_have_their_digests() {
    let project = installed();
    project.write("main.tf", "").run("init -lockfile=readonly").exits(0).never_shows("Downloading");
    assert_eq!(project.run("plan").exits(0).stdout.matches("\"frozen\"").count(), 3);
}

#[test]
fn its_provider_is_still_the_one_that_is_downloaded() {
    let registry = Registry::start();
    registry.publish("acme/tickets:1.0.0", &fs::read(fixture("1.1-audit/tickets.wasm")).unwrap());
    registry.publish("acme/tickets:1.1.0", super::COMPONENT);
    let project = registry.admit(installed());
    for file in ["bulkhead.toml", "bulkhead.lock"] {
        project.edit(file, "127.0.0.1:5000", &registry.host());
    }
    project.edit("main.tf", "things ", "# things ");
    project.run("init -lockfile=readonly").exits(1).reports("has no signature");
    project.edit("bulkhead.toml", "keys =", "# keys =");
    project.run("init -lockfile=readonly").exits(0).prints("Provider tickets 1.0.0");
}
