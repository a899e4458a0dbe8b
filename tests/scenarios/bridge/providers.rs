//! The life of every bundled resource under each tool, against the real servers.

use bulkhead_tests::{Kafka, Nomad, Project, Sqs, Tool};
use serde_json::json;

use crate::nomad::{LOGIN, TEAM, WEB};
use crate::support::*;

macro_rules! under_both_tools {
    ($($scenario:ident),*) => {
        mod opentofu {
            $(#[test] fn $scenario() { super::$scenario(super::Tool::OpenTofu) })*
        }
        mod terraform {
            $(#[test] fn $scenario() { super::$scenario(super::Tool::Terraform) })*
        }
    };
}

under_both_tools!(
    aws,
    kafka,
    local,
    nomad,
    restapi_beside_a_go_provider,
    moving_over_and_back,
    moved_blocks,
    generated_queue_configuration,
    sensitive_inside_sensitive,
    what_can_repeat_an_input_is_hidden
);

/// A project that one tool runs.
struct Run {
    project: Project,
    tool: Tool,
}

impl Run {
    /// Takes `project` as far as its first apply, from a saved plan.
    #[track_caller]
    fn create(tool: Tool, project: Project, count: usize) -> Self {
        project.tool(tool, "init").exits(0);
        project.tool(tool, "validate").exits(0).never_shows("Warning");
        project.tool(tool, "plan -detailed-exitcode -out=saved").exits(2).prints(&format!("{count} to add"));
        let run = Self { project, tool };
        run.converge("apply saved", &format!("{count} added"));
        run
    }

    #[track_caller]
    fn converge(&self, command: &str, summary: &str) {
        self.project.tool(self.tool, command).exits(0).prints(summary).never_shows("-canary");
        self.project.tool(self.tool, PLAN).exits(0);
    }

    /// Forgets objects and imports them, the first by command and the rest by `import` blocks.
    #[track_caller]
    fn reimport(&self, objects: &[(&str, &str)]) {
        let addresses: Vec<_> = objects.iter().map(|(address, _)| *address).collect();
        self.project.tool(self.tool, &format!("state rm {}", addresses.join(" "))).exits(0);
        self.project.tool(self.tool, &format!("import {} {}", objects[0].0, objects[0].1)).exits(0);
        let blocks = objects[1..].iter().map(|(address, id)| format!("import {{\nto = {address}\nid = {id:?}\n}}\n"));
        self.project.write("imports.tf", String::from_iter(blocks));
        let summary = format!("{} imported, 0 added, 0 changed, 0 destroyed", objects.len() - 1);
        self.project.tool(self.tool, APPLY).exits(0).prints(&summary);
        self.project.write("imports.tf", "");
    }

    /// Checks that the engine finds nothing to do either, and then destroys everything.
    #[track_caller]
    fn destroy(&self, count: usize) {
        self.project.run(PLAN).exits(0);
        self.project.tool(self.tool, "destroy -auto-approve").exits(0).prints(&format!("{count} destroyed"));
    }
}

fn aws_provider(sqs: &Sqs) -> String {
    Sqs::provider(&sqs.proxy().url(), r#"default_tags { tags = { team = "shop" } }"#)
}

fn aws(tool: Tool) {
    let sqs = Sqs::start();
    let project = project(
        r#"
        resource "aws_sqs_queue" "dead" { name = "dead" }
        resource "aws_sqs_queue" "orders" {
          name           = "orders"
          delay_seconds  = 5
          tags           = { tier = "gold" }
          redrive_policy = jsonencode({ deadLetterTargetArn = aws_sqs_queue.dead.arn, maxReceiveCount = 4 })
        }
        resource "aws_sqs_queue_policy" "orders" {
          queue_url = aws_sqs_queue.orders.url
          policy    = jsonencode({ Statement = [{ Effect = "Deny", Principal = "*", Action = "sqs:PurgeQueue" }] })
        }
        data "aws_sqs_queue" "dead" { name = aws_sqs_queue.dead.name }
        "#,
    );
    project.requiring(&["aws"]).write("provider.tf", aws_provider(&sqs));
    let run = Run::create(tool, project, 3);
    assert_eq!(sqs.tags("orders"), json!({ "tier": "gold", "team": "shop" }));

    run.project.edit("main.tf", "= 5", "= 7").edit("main.tf", "PurgeQueue", "TagQueue");
    run.converge(APPLY, "0 added, 2 changed");
    let live = sqs.attributes("orders");
    assert!(live["DelaySeconds"] == "7" && live["Policy"].to_string().contains("TagQueue"), "{live}");

    let url = sqs.url_of("orders");
    run.reimport(&[("aws_sqs_queue.orders", &url), ("aws_sqs_queue_policy.orders", &url)]);
    run.destroy(3);
    assert!(sqs.names().is_empty());
}

fn generated_queue_configuration(tool: Tool) {
    let (sqs, project) = (Sqs::start(), project(""));
    project.requiring(&["aws"]).write("provider.tf", Sqs::provider(&sqs.proxy().url(), ""));
    let mut imports = String::new();
    for (index, (name, attributes)) in [
        ("plain", json!({})),
        ("shop-20240101000000000000000001", json!({ "KmsMasterKeyId": "alias/it", "SqsManagedSseEnabled": "false" })),
        ("ordered.fifo", json!({ "FifoQueue": "true" })),
    ]
    .into_iter()
    .enumerate()
    {
        sqs.call("CreateQueue", &json!({ "QueueName": name, "Attributes": attributes }));
        imports += &format!("import {{\nto = aws_sqs_queue.q{index}\nid = {:?}\n}}\n", sqs.url_of(name));
    }
    project.write("main.tf", imports).tool(tool, "init").exits(0);
    project.tool(tool, "plan -generate-config-out=generated.tf").exits(0);
    Run { project, tool }.converge(APPLY, "3 imported, 0 added, 0 changed, 0 destroyed");
}

/// `items` is sensitive by its schema, and one of them by its value too. The tools store both marks.
fn sensitive_inside_sensitive(tool: Tool) {
    let nomad = Nomad::start();
    let project =
        project("resource \"nomad_variable\" \"it\" {\npath = \"app\"\nitems = { a = sensitive(\"x\"), b = 1 }\n}\n");
    project.requiring(&["nomad"]).write("provider.tf", format!("provider \"nomad\" {{ address = {:?} }}", nomad.url()));
    project.tool(tool, "init").exits(0);
    for value in ["b = 1", "b = 2"] {
        project.edit("main.tf", "b = 1", value).run(APPLY).exits(0);
        project.tool(tool, PLAN).exits(0);
    }
}

fn kafka(tool: Tool) {
    let (kafka, name) = (Kafka::shared(), format!("bridged-{tool:?}"));
    let project = project(&format!(
        r#"
        resource "kafka_topic" "it" {{
          name               = "{name}"
          partitions         = 2
          replication_factor = 1
          config             = {{ "cleanup.policy" = "compact, delete" }}
        }}
        resource "kafka_acl" "it" {{
          resource_type       = "Topic"
          resource_name       = kafka_topic.it.name
          acl_principal       = "User:alice"
          acl_host            = "*"
          acl_operation       = "Read"
          acl_permission_type = "Allow"
        }}
        "#
    ));
    project.requiring(&["kafka"]).write("provider.tf", Kafka::provider(&kafka.ports.open, "tls_enabled = false"));
    let run = Run::create(tool, project, 2);

    run.project.edit("main.tf", "= 2", "= 3").edit("main.tf", "Read", "Write");
    run.converge(APPLY, "1 added, 1 changed, 1 destroyed");
    let described = kafka.topics(&format!("--describe --topic {name}"));
    assert!(described.contains("PartitionCount: 3") && described.contains("compact,delete"), "{described}");

    let acl = format!("User:alice|*|Write|Allow|Topic|{name}|Literal");
    run.reimport(&[("kafka_topic.it", &name), ("kafka_acl.it", &acl)]);
    run.destroy(2);
    run.project.tool(tool, &format!("import kafka_topic.it {name}")).exits(1).reports("there is no `kafka_topic`");
}

const FILES: &str = r#"
resource "local_file" "plain" {
  count    = 2
  filename = "out/${count.index}.txt"
  content  = "hello, wörld"
}
resource "local_sensitive_file" "key" {
  filename = "out/key"
  content  = "key-canary ${local_file.plain[0].id}"
}
data "local_file" "back" { filename = local_file.plain[1].filename }
output "text" { value = data.local_file.back.content }
"#;

fn local(tool: Tool) {
    let project = project(FILES);
    project.requiring(&["local"]);
    let run = Run::create(tool, project, 3);
    assert_eq!(run.project.read("out/1.txt"), "hello, wörld");

    run.project.edit("main.tf", "hello", "goodbye");
    run.converge(APPLY, "text = \"goodbye, wörld\"");

    // The Go provider imports no files either.
    run.project.write("more.tf", "resource \"local_file\" \"more\" {\nfilename = \"more\"\ncontent = \"\"\n}\n");
    run.project.tool(tool, "import local_file.more more").exits(1).reports("cannot be imported");
    run.project.write("more.tf", "");
    run.destroy(3);
    assert!(run.project.list("out").is_empty());
}

fn nomad(tool: Tool) {
    let nomad = Nomad::start();
    let unseen = r#"
        resource "nomad_variable" "unseen" {
          path             = "app/unseen"
          items_wo         = jsonencode({ password = "write-only-canary" })
          items_wo_version = 1
        }
        "#;
    let project = project(&[TEAM, LOGIN, unseen, WEB].concat());
    project.requiring(&["nomad"]).write("provider.tf", format!("provider \"nomad\" {{ address = {:?} }}", nomad.url()));
    let run = Run::create(tool, project, 4);
    assert_eq!(nomad.get("var/app/unseen").expect("the variable")["Items"]["password"], "write-only-canary");
    assert!(!run.project.read("terraform.tfstate").contains("write-only-canary"));

    run.project.edit("main.tf", "ann", "bob").edit("main.tf", "first", "second").edit("main.tf", "= 2", "= 3");
    run.converge(APPLY, "0 added, 3 changed");
    assert_eq!(nomad.get("job/web").expect("the job")["TaskGroups"][0]["Count"], 3);

    // A saved plan is no licence to overwrite what has happened since.
    run.project.edit("main.tf", "web:1", "web:2").tool(tool, "plan -out=saved").exits(0);
    let mut job = nomad.get("job/web").expect("the job");
    job["TaskGroups"][0]["Count"] = 7.into();
    nomad.call("PUT", "jobs", &json!({ "Job": job }));
    run.project.tool(tool, "apply saved").exits(1).reports("was changed in Nomad");
    run.converge(APPLY, "0 added, 1 changed");

    let (job, variable) = (("nomad_job.web", "web@default"), ("nomad_variable.login", "app/login@default"));
    run.reimport(&[variable, job, ("nomad_namespace.team", "team")]);
    run.destroy(4);
    assert_eq!(nomad.get("job/web").expect("the job")["Stop"], true);
    assert!(nomad.get("namespace/team").is_none() && nomad.get("var/app/login").is_none());
}

/// Values pass from the Go provider to the Wasm one and back, unknown until the apply.
fn restapi_beside_a_go_provider(tool: Tool) {
    let (project, server) = rest_project(
        r#"
        terraform {
          required_providers {
            local   = { source = "registry.terraform.io/hashicorp/local" }
            restapi = { source = "bulkhead.local/wasm/restapi" }
          }
        }
        resource "local_file" "seed" {
          filename = "seed.txt"
          content  = "seed"
        }
        resource "restapi_object" "user" {
          path = "/users"
          data = jsonencode({ id = "ada", role = "guest", seed = local_file.seed.id })
        }
        resource "restapi_object" "group" {
          path = "/groups"
          data = jsonencode({ id = "staff" })
        }
        data "restapi_object" "found" {
          path         = "/users"
          search_key   = "id"
          search_value = restapi_object.user.id
        }
        resource "local_file" "report" {
          filename = "report.txt"
          content  = data.restapi_object.found.id
        }
        "#,
    );
    let run = Run::create(tool, project, 4);
    assert!(run.project.read(".terraform.lock.hcl").contains("registry.terraform.io/hashicorp/local"));
    assert_eq!(run.project.read("report.txt"), "ada");

    run.project.edit("main.tf", "guest", "admin");
    run.converge(APPLY, "1 changed");
    let user = server.object("/users/ada").expect("the user");
    assert!(user["role"] == "admin" && user["seed"].as_str().is_some_and(|id| id.len() == 40), "{user}");

    run.reimport(&[("restapi_object.user", "/users/ada"), ("restapi_object.group", "/groups/staff")]);
    run.destroy(4);
    assert!(server.objects("/users").is_empty() && server.objects("/groups").is_empty());
}

fn moving_over_and_back(tool: Tool) {
    let (go, wasm) = ("registry.terraform.io/hashicorp/local", "bulkhead.local/wasm/local");
    let module = r#"
        resource "terraform_data" "seed" { input = { names = ["a", 1] } }
        module "files" { source = "./files" }
    "#;
    let project = project(module);
    project.requiring(&["local"]).edit("providers.tf", wasm, go);
    project.write("files/main.tf", FILES).write("files/providers.tf", project.read("providers.tf"));
    project.tool(tool, "init").exits(0);
    project.tool(tool, APPLY).exits(0);

    let change_over = |from: &str, to: &str, greeting: &str| {
        project.edit("providers.tf", from, to).edit("files/providers.tf", from, to);
        project.tool(tool, &format!("state replace-provider -auto-approve {from} {to}")).exits(0);
        project.tool(tool, "init").exits(0);
        assert!(!project.read(".terraform.lock.hcl").contains(from));
        project.tool(tool, PLAN).exits(0);
        project.run(PLAN).exits(0);
        // So that the next reader meets objects which this provider wrote.
        project.edit("files/main.tf", "wörld", greeting).tool(tool, APPLY).exits(0).prints("3 added");
        project.run(PLAN).exits(0);
    };
    change_over(go, wasm, "Wasm wörld");
    change_over(wasm, go, "and Go");
    assert_eq!(project.read("out/0.txt"), "hello, Wasm and Go");
}

/// An object leaves a module that stays on the Go provider.
fn moved_blocks(tool: Tool) {
    let file = "resource \"local_file\" \"it\" {\nfilename = \"it\"\ncontent = \"it\"\n}\n";
    let moved = |from: &str, to: &str| format!("moved {{\nfrom = {from}.it\nto = {to}.it\n}}\n");
    let project = project(r#"module "old" { source = "./old" }"#);
    let go = project.requiring(&["local"]).read("providers.tf");
    let go = go.replace("bulkhead.local/wasm", "registry.terraform.io/hashicorp");
    project.write("old/providers.tf", go).write("old/main.tf", file);
    project.tool(tool, "init").exits(0);
    project.tool(tool, APPLY).exits(0);

    project.write("old/main.tf", "").write("new.tf", file.to_owned() + &moved("module.old.local_file", "local_file"));
    project.tool(tool, APPLY).exits(0).prints("has moved to local_file.it").prints("0 added, 0 changed, 0 destroyed");
    assert_eq!(project.state()["resources"][0]["provider"], r#"provider["bulkhead.local/wasm/local"]"#);

    let other = "local_sensitive_file";
    project.write("new.tf", file.replace("local_file", other) + &moved("local_file", other));
    project.tool(tool, PLAN).exits(1).reports("cannot move a `local_file` to the type `local_sensitive_file`");
}

/// Terraform plans again during an apply, and refuses a second plan that does not keep the first.
#[test]
fn values_that_are_unknown_until_the_apply_may_turn_out_new_or_the_same() {
    let (sqs, nomad, kafka) = (Sqs::start(), Nomad::start(), Kafka::shared());
    let (project, server) = rest_project(
        r#"
        resource "terraform_data" "late" {
          input            = "60000"
          triggers_replace = "first"
        }
        locals { late = terraform_data.late.output }

        resource "aws_sqs_queue" "it" {
          name                      = "late"
          message_retention_seconds = local.late
          tags                      = { late = local.late }
          policy = jsonencode({ Statement = [{ Sid = local.late, Effect = "Deny", Principal = "*", Action = "*" }] })
        }
        resource "kafka_topic" "it" {
          name               = "bridged-late"
          partitions         = length(local.late)
          replication_factor = 1
          config             = { "retention.ms" = local.late }
        }
        resource "nomad_namespace" "it" {
          name = "late"
          meta = { late = local.late }
        }
        resource "nomad_variable" "it" {
          path  = "late"
          items = { late = local.late }
        }
        resource "nomad_job" "it" {
          json = true
          jobspec = jsonencode({ Job = {
            ID         = "late"
            Meta       = { late = local.late }
            TaskGroups = [{ Name = "g", Tasks = [{ Name = "t", Driver = "exec", Config = { command = "true" } }] }]
          } })
        }
        resource "restapi_object" "it" {
          path = "/things"
          data = jsonencode({ id = "it", late = local.late })
        }
        "#,
    );
    let nomad_provider = format!("provider \"nomad\" {{ address = {:?} }}\n", nomad.url());
    let providers = [aws_provider(&sqs), nomad_provider, Kafka::provider(&kafka.ports.open, "tls_enabled = false")];
    project.requiring(&["aws", "kafka", "nomad", "restapi"]).write("others.tf", providers.concat());
    let run = Run::create(Tool::Terraform, project, 7);
    for (from, to) in [("first", "second"), ("60000", "120000")] {
        run.project.edit("main.tf", from, to);
        run.converge(APPLY, "Apply complete");
    }
    assert_eq!(sqs.tags("late")["late"], "120000");
    assert_eq!(nomad.get("job/late").expect("the job")["Meta"]["late"], "120000");
    assert_eq!(server.object("/things/it").expect("the object")["late"], "120000");
}

fn what_can_repeat_an_input_is_hidden(tool: Tool) {
    let (project, _server) = rest_project(
        r#"
        terraform {
          required_providers {
            restapi = { source = "bulkhead.local/wasm/restapi" }
          }
        }
        resource "restapi_object" "user" {
          path = "/users"
          data = sensitive(jsonencode({ id = "ada", password = "first-canary" }))
        }
        "#,
    );
    let run = Run::create(tool, project, 1);
    run.project.tool(tool, "show").exits(0).never_shows("-canary");
    run.project.edit("main.tf", "first", "second");
    run.converge(APPLY, "1 changed");
    run.destroy(1);
}
