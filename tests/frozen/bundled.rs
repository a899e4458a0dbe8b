//! The bundled providers keep all that a configuration or a state can rely on.

use std::collections::BTreeMap;
use std::fs;

use bulkhead_sandbox::schema::{Block, Hook, Presence, ProviderSchema};
use bulkhead_sandbox::{Policy, Sandbox};
use bulkhead_tests::{Kafka, Nomad, Sqs};

use super::{fixture, parse};
use crate::support::{APPLY, DESTROY, PLAN, addresses, project, rest_project};

/// What is true of each block and attribute, by its path. More may become true, but nothing may cease to be.
#[derive(Default)]
struct Facts(BTreeMap<String, Vec<String>>);

impl Facts {
    fn note(&mut self, path: &str, facts: impl IntoIterator<Item = (bool, String)>) {
        self.0.entry(path.into()).or_default().extend(facts.into_iter().filter_map(|(holds, it)| holds.then_some(it)));
    }

    fn provider(&mut self, schema: &ProviderSchema) {
        self.block(&format!("provider.{}", schema.name), &schema.provider);
        for (prefix, types) in [("", &schema.resources), ("data.", &schema.data_sources)] {
            for (name, it) in types {
                let path = format!("{prefix}{name}");
                let identity = it.identity.iter().map(|it| (true, format!("identity {}", it.attributes.join(","))));
                self.note(&path, identity.chain([(it.implements.contains(&Hook::Import), "import".into())]));
                self.block(&path, &it.block);
            }
        }
    }

    fn block(&mut self, path: &str, block: &Block) {
        let required = block.attributes().iter().filter(|(_, it)| it.presence == Presence::Required);
        let required: Vec<&str> = required.map(|(name, _)| &**name).collect();
        self.note(path, [(true, format!("requires [{}]", required.join(",")))]);
        for (name, it) in block.attributes() {
            let path = format!("{path}.{name}");
            let form = match &it.nested {
                Some(nested) => format!("{:?} {}", nested.nesting, if nested.is_block { "block" } else { "object" }),
                None => serde_json::to_string(&it.ty).unwrap(),
            };
            let is_settable = !matches!(it.presence, Presence::Computed | Presence::Unsupported);
            let hidden = (it.sensitive || it.secret || it.write_only, "hidden".into());
            self.note(&path, [(true, form), (is_settable, "settable".into()), hidden]);
            self.note(&path, it.default.iter().map(|value| (true, format!("default {}", value.to_json(&it.ty)))));
            self.note(&path, it.env.iter().map(|name| (true, format!("${name}"))));
            it.nested.iter().for_each(|nested| self.block(&path, &nested.block));
        }
    }
}

#[tokio::test]
async fn no_type_attribute_default_or_import_is_lost() {
    let (project, mut facts) = (project(""), Facts::default());
    for name in ["aws", "kafka", "local", "nomad", "restapi", "terraform"] {
        let source = fixture(&format!("../../host/cli/providers/{name}.wasm"));
        project.write("bulkhead.toml", format!("providers.it.source = {source:?}"));
        let sandbox = Sandbox::builder(Policy::for_project(&project.path("")).unwrap()).build().unwrap();
        facts.provider(sandbox.provider("it").await.unwrap().schema());
    }
    let today: String = facts.0.iter().map(|(path, facts)| format!("{path}\t{}\n", facts.join("\t"))).collect();
    // For the next release to freeze.
    fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/bundled.tsv"), today).unwrap();

    for line in fs::read_to_string(fixture("1.0/bundled.tsv")).unwrap().lines() {
        let (path, frozen) = line.split_once('\t').unwrap();
        let now = facts.0.get(path).unwrap_or_else(|| panic!("{path} is gone"));
        assert!(
            frozen.split('\t').all(|fact| now.iter().any(|it| it == fact)),
            "{path} was {frozen:?}, and is {now:?}"
        );
    }
}

/// Servers cannot be frozen, so today's providers make the objects again, and the frozen state takes them over.
#[test]
fn a_stored_object_of_each_type_is_up_to_date_and_can_be_destroyed() {
    let read = |name| fs::read_to_string(fixture("1.0/bundled").join(name)).unwrap();
    let ((project, rest), sqs, kafka, nomad) =
        (rest_project(&read("main.tf")), Sqs::start(), Kafka::shared(), Nomad::start());
    project.write("aws.tf", Sqs::provider(&sqs.proxy().url(), ""));
    project.write("kafka.tf", Kafka::provider(&kafka.ports.open, "tls_enabled = false"));
    project.write("nomad.tf", format!("provider \"nomad\" {{ address = {:?} }}", nomad.url()));
    project.run(APPLY).exits(0).prints("12 added");

    // The queues' server has another port and account in each run.
    let frozen = read("terraform.tfstate");
    let url = parse(&frozen)["resources"][0]["instances"][0]["attributes"]["url"].as_str().unwrap().to_owned();
    let (server, account) = url.strip_suffix("/frozen-failed.fifo").unwrap().rsplit_once('/').unwrap();
    project.forget_state();
    project.write("terraform.tfstate", frozen.replace(server, &sqs.proxy().url()).replace(account, sqs.account()));
    assert_eq!(addresses(&project).len(), 12);
    project.run("show").exits(0).never_shows("hush");
    project.run(&format!("{PLAN} -refresh=false")).exits(0);
    project.run(PLAN).exits(0);

    project.run(DESTROY).exits(0).prints("12 destroyed");
    assert!(sqs.names().is_empty() && rest.objects("/things").is_empty() && project.list("things").is_empty());
    assert!(nomad.get("namespace/frozen").is_none());
    assert!(!kafka.topics("--list").contains("frozen") && !kafka.acls("--list").contains("frozen"));
}
