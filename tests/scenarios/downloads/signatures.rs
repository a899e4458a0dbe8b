//! Providers that real `cosign` has signed, and those that it has not.

use bulkhead_tests::{Process, required_path};

use super::*;
use crate::support::*;

const RELEASE: &str = "acme/flaky:1.0.0";

fn trusting(registry: &Registry, keys: &str) -> String {
    format!("[providers.flaky]\nsource = \"oci://{}/acme/flaky\"\nkeys = [{keys}]\n", registry.host())
}

#[test]
fn only_a_trusted_keys_signature_counts_in_either_format() {
    for as_bundle in [true, false] {
        let registry = Registry::start();
        registry.publish(RELEASE, &component(b'a'));
        let project = client_of(&registry, "");
        project
            .write("ours.pub", registry.generate_key("ours"))
            .write("bulkhead.toml", trusting(&registry, "'ours.pub'"));
        refuses(&project, "init", "1.0.0 has no signature");

        let strangers_key = registry.generate_key("stranger");
        registry.sign(RELEASE, "stranger", as_bundle);
        refuses(&project, "init", "is not signed by any key that the policy trusts");

        registry.sign(RELEASE, "ours", as_bundle);
        project.run("init").exits(0);
        assert!(project.read("bulkhead.lock").contains("signer = "));
        let retired_key = registry.generate_key("retired");
        let inline = |key: &str| trusting(&registry, &format!("'''\n{key}'''"));
        let (also_signed, never_signed) = (inline(&strangers_key), inline(&retired_key));

        // The signature is checked again at each load, with no registry, against the keys of that day.
        drop(registry);
        converge(&project, "1 added");
        project.write("bulkhead.toml", also_signed).run(PLAN).exits(0);
        project.write("bulkhead.toml", never_signed).run(PLAN).exits(1).reports("not signed by any key");
    }
}

#[test]
fn a_signature_of_something_else_does_not_count() {
    let registry = Registry::start();
    let project = client_of(&registry, "");
    project.write("ours.pub", registry.generate_key("ours")).write("bulkhead.toml", trusting(&registry, "'ours.pub'"));
    registry.publish(RELEASE, &component(b'a'));
    registry.sign(RELEASE, "ours", false);

    registry.publish("acme/flaky:2.0.0", &component(b'b'));
    let tag_of =
        |version: &str| registry.oras(&format!("resolve HOST/acme/flaky:{version}")).stdout.trim().replace(':', "-");
    registry.oras(&format!("tag HOST/acme/flaky:{}.sig {}.sig", tag_of("1.0.0"), tag_of("2.0.0")));
    refuses(&project, "init", "2.0.0 has a trusted key's signature, but of something else");

    // A signed report on a component is not an approval of it.
    registry.publish("acme/flaky:3.0.0", &component(b'c'));
    fs::write(registry.path("report.json"), "{}").unwrap();
    let offline = "--use-signing-config=false --tlog-upload=false";
    registry.cosign(&format!("attest --yes --key ours.key {offline} --predicate report.json HOST/acme/flaky:3.0.0"));
    refuses(&project, "init", "3.0.0 has a trusted key's signature, but of something else");
}

#[test]
fn a_changes_own_lock_file_cannot_weaken_the_operators_policy() {
    let registry = Registry::start();
    registry.publish(RELEASE, &component(b'a'));
    registry.publish("acme/flaky:1.1.0", &component(b'b'));
    registry.publish("evil/flaky:1.0.0", &component(b'c'));
    let project = client_of(&registry, "1.0.0");
    project
        .write("../ours.pub", registry.generate_key("ours"))
        .write("../operator.toml", trusting(&registry, "'ours.pub'"));
    registry.sign(RELEASE, "ours", true);
    project.run(&format!("init {OPERATOR}")).exits(0);
    let honest_lock = project.read("bulkhead.lock");

    // Runs under the project's own policy put an unsigned version and a stranger's provider in the shared cache.
    project.write("versions.tf", requiring("acme/flaky", "")).run("init -upgrade").exits(0);
    let unsigned_lock = project.read("bulkhead.lock");
    project.edit("bulkhead.toml", "acme/flaky", "evil/flaky").run("init").exits(0);
    let strangers_lock = project.read("bulkhead.lock");

    let signer = honest_lock.lines().find(|line| line.starts_with("signer")).unwrap();
    let strangers_digest = honest_lock.replace(&sha256(component(b'a')), &sha256(component(b'c')));
    for (lock, cause) in [
        (format!("{unsigned_lock}{signer}\n"), "has no signature"),
        (strangers_lock, "bulkhead.lock has no version of"),
        (strangers_digest.clone(), "has not been downloaded"),
    ] {
        project.write("bulkhead.lock", lock);
        project.run(&format!("plan {OPERATOR}")).exits(1).reports(cause);
        project.run(&format!("init -lockfile=readonly {OPERATOR}")).exits(1);
    }

    project.write("bulkhead.lock", honest_lock.replace(signer, ""));
    project.run(&format!("init -lockfile=readonly {OPERATOR}")).exits(0);
    project.run(&format!("plan {OPERATOR}")).exits(0);
    project.write("../operator.toml", project.read("../operator.toml") + "version = \">= 1.1\"\n");
    project.run(&format!("plan {OPERATOR}")).exits(1).reports("does not meet \">= 1.1\"");

    // Even with no keys, a lock file cannot give the provider's grants to another one from the cache.
    project
        .write("../operator.toml", project.read("bulkhead.toml").replace("evil", "acme"))
        .write("bulkhead.lock", strangers_digest);
    project.run(&format!("plan {OPERATOR}")).exits(1).reports("has not been downloaded");
}

#[test]
fn an_rsa_key_works_and_what_is_no_public_key_is_named() {
    let registry = Registry::start();
    registry.publish(RELEASE, &component(b'a'));
    let mut openssl = std::process::Command::new(required_path("BULKHEAD_TEST_OPENSSL"));
    Process::start(openssl.args(["genrsa", "-out"]).arg(registry.path("rsa.pem")).arg("2048")).finish().exits(0);
    registry.cosign("import-key-pair --key rsa.pem --output-key-prefix rsa");
    registry.sign(RELEASE, "rsa", true);

    let project = client_of(&registry, "");
    for (keys, cause) in [
        (format!("{:?}", registry.path("rsa.key")), "it is not a public key"),
        ("'missing.pub'".to_owned(), "cannot use the key `missing.pub`"),
        (String::new(), "`keys` is empty"),
    ] {
        refuses(project.write("bulkhead.toml", trusting(&registry, &keys)), "init", cause);
    }
    let key = format!("{:?}", registry.path("rsa.pub"));
    project.write("bulkhead.toml", format!("[providers.flaky]\nsource = \"flaky.wasm\"\nkeys = [{key}]\n"));
    refuses(project.write("flaky.wasm", component(b'a')), "plan", "only a provider from a registry can have `keys`");
    project.write("bulkhead.toml", trusting(&registry, &key)).run("init").exits(0);
}
