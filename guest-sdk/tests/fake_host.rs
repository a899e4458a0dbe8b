//! The fake host, and through it the SDK's own logic.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{Map, Value as Json};
use bulkhead_sdk::testing::{Action, Host, Reply, UNKNOWN, json};
use bulkhead_sdk::{Dynamic, Level};

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Provider)]
#[provider(resources(Disk), data_sources(Echo))]
struct Acme {
    #[schema(default = "https://acme.test/v1")]
    endpoint: String,
    token: Secret,
}

#[derive(Schema)]
#[schema(version = 1, timeouts(create = "1m"))]
struct Disk {
    #[schema(replace, pattern = "^[a-z]+$")]
    name: String,
    #[schema(default = 10)]
    size: u32,
    #[schema(write_only)]
    key: Option<String>,
    #[schema(block)]
    mount: Vec<Mount>,
}

#[derive(Schema)]
struct Mount {
    #[schema(min = 1)]
    path: String,
}

#[derive(Schema)]
struct Assigned {
    #[schema(stable)]
    id: String,
}

fn api(cx: &Context<Acme>) -> http::Client {
    cx.http(&cx.endpoint).bearer(&cx.token)
}

impl Resource for Disk {
    type Provider = Acme;
    type Output = Assigned;

    fn create(&mut self, cx: &Context<Acme>) -> Result<Assigned> {
        let (_pool, assigned) = (cx.lock("pool")?, Assigned { id: self.name.clone() });
        cx.checkpoint(Stage::Intended, self, &assigned);
        let reply = api(cx).post(["disks"]).json(&json!({ "size": self.size, "key": self.key })).send()?;
        if reply.status() == 409 {
            return Err(Self::NAME.error("the name is taken").hint("import it").rejected());
        }
        self.size = reply.success()?.json()?;
        cx.set_private(format!("hidden: {}", cx.is_sensitive(Self::KEY)).into());
        cx.checkpoint(Stage::Exists, self, &assigned);
        cx.poll("the disk", || {
            let status = api(cx).get(["disks", &self.name, "status"]).send()?.text().into_owned();
            Ok(if status == "ready" { Poll::Ready(()) } else { Poll::Pending(status) })
        })?;
        Ok(assigned)
    }

    fn read(mut self, cx: &Context<Acme>, assigned: Assigned) -> Result<Option<(Self, Assigned)>> {
        cx.files().write("cache", b"", 0o666).unwrap_or_else(|error| cx.warn(error));
        let Some(reply) = api(cx).get(["disks", &assigned.id]).send()?.found(|_| true)? else { return Ok(None) };
        self.size = reply.json()?;
        Ok(Some((self, assigned)))
    }

    fn delete(&self, cx: &Context<Acme>, assigned: &Assigned) -> Result<()> {
        api(cx).delete(["disks", &assigned.id]).send()?.success().map(drop)
    }
}

impl Update for Disk {
    fn update(&mut self, cx: &Context<Acme>, _: &Self, assigned: Assigned) -> Result<Assigned> {
        api(cx).put(["disks", &assigned.id]).json(&self.size).send()?.success().map(|_| assigned)
    }
}

impl Validate for Disk {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        if config.get(Self::SIZE) == Some(13) {
            problems.error(Self::SIZE.error("this size is unlucky"));
        }
    }
}

impl Refine for Disk {
    fn refine(plan: &mut Plan<Self>, cx: Option<&Context<Acme>>) -> Result<()> {
        if plan.prior().is_some_and(|(prior, _)| plan.get(Self::SIZE).is_none_or(|size| size < prior.size)) {
            plan.replace(Self::SIZE);
        }
        if let Some((_, name)) = cx.zip(plan.get(Self::NAME)) {
            plan.set(Assigned::ID, name);
        }
        Ok(())
    }
}

impl Upgrade for Disk {
    fn upgrade(_: u64, attributes: &mut Map<String, Json>) -> Result<()> {
        let size = attributes.remove("gigabytes").unwrap_or_default();
        attributes.insert("size".into(), size);
        Ok(())
    }
}

#[derive(Schema)]
struct Echo {
    input: Dynamic,
    labels: Option<BTreeMap<String, Mount>>,
}

#[derive(Schema)]
struct Echoed {
    output: Dynamic,
}

impl DataSource for Echo {
    type Provider = Acme;
    type Output = Echoed;

    fn read(&mut self, _: &Context<Acme>) -> Result<Echoed> {
        Ok(Echoed { output: self.input.clone() })
    }
}

fn bare_host() -> Host<Acme> {
    Host::new(json!({ "token": "hunter2" }))
}

/// A host whose server does what it is asked.
fn host() -> Host<Acme> {
    let host = bare_host();
    host.serve(|request| match request.method() {
        "POST" => Reply::json(201, request.json()["size"].clone()),
        _ => Reply::text(200, "ready"),
    });
    host
}

#[test]
fn a_create_gets_defaults_and_write_only_values_and_leaves_its_steps() -> Result<()> {
    let host = host();
    host.on("GET /v1/disks/a/status", Reply::text(200, "formatting"));
    host.on("GET /v1/disks/a/status", Reply::text(200, "ready"));
    let disk = host.create::<Disk>(json!({ "name": "a", "key": "k" }))?;
    assert_eq!(*disk.json(), json!({ "id": "a", "name": "a", "size": 10, "key": null, "mount": [], "timeouts": null }));
    assert_eq!(disk.private(), b"hidden: true");
    assert_eq!(host.take_requests()[0].json(), json!({ "size": 10, "key": "k" }));
    assert_eq!(host.take_log(), ["waiting for the disk (formatting)"]);

    let (post, look) = ("POST /v1/disks", "GET /v1/disks/a/status");
    let steps =
        ["lock pool", "checkpoint intended", post, "checkpoint exists", look, "sleep 50ms", look, "unlock pool"];
    assert_eq!(host.take_steps(), steps);
    Ok(())
}

#[test]
fn apply_does_what_the_plan_says() -> Result<()> {
    let host = host();
    let disk = host.create::<Disk>(json!({ "name": "a" }))?;
    for (config, action, methods) in [
        (json!({ "name": "a", "size": 10 }), Action::None, ""),
        (json!({ "name": "a", "timeouts": { "create": "2m" } }), Action::Update, ""),
        (json!({ "name": "a", "size": 20 }), Action::Update, "PUT"),
        (json!({ "name": "a", "size": 5 }), Action::Replace, "DELETE POST GET"),
        (json!({ "name": "b" }), Action::Replace, "DELETE POST GET"),
    ] {
        host.take_requests();
        assert_eq!(host.plan(&disk, config.clone())?.action(), action, "{config}");
        assert_eq!(host.apply(&disk, config.clone())?["id"], config["name"]);
        assert_eq!(host.take_requests().iter().map(|sent| sent.method()).collect::<Vec<_>>().join(" "), methods);
    }
    Ok(())
}

#[test]
fn a_configuration_is_checked_by_the_schema_and_then_by_the_provider() {
    for (config, message) in [
        (json!({}), "name: `name` is required"),
        (json!({ "nmae": "a" }), "there is no attribute `nmae`\nhint: did you mean `name`?"),
        (json!({ "name": "A" }), "name: `name` must match the pattern ^[a-z]+$"),
        (json!({ "name": "a", "size": -1 }), "size: `size` must be at least 0"),
        (json!({ "name": "a", "size": true }), "size: number required, but have bool"),
        (json!({ "name": "a", "mount": [{}] }), "mount[0].path: `path` is required"),
        (json!({ "name": "a", "id": "b" }), "id: `id` is set by the provider and cannot be configured"),
        (json!({ "name": "a", "size": 13 }), "size: this size is unlucky"),
        (json!({ "name": UNKNOWN }), "name: only a plan can take an unknown value"),
    ] {
        assert_eq!(bare_host().create::<Disk>(config).unwrap_err().to_string(), message);
    }
    assert_eq!(Host::<Acme>::try_new(json!({})).unwrap_err().summary(), "`token` is required");
}

#[test]
fn a_plan_can_have_unknown_parts() -> Result<()> {
    let planned = host().plan_new::<Disk>(json!({ "name": "a", "size": UNKNOWN }))?;
    assert_eq!((planned.action(), &planned["id"], &planned["size"]), (Action::Create, &json!("a"), &json!(UNKNOWN)));
    let unconfigured = Host::<Acme>::new(json!({ "token": UNKNOWN }));
    assert_eq!(unconfigured.plan_new::<Disk>(json!({ "name": "a" }))?["id"], UNKNOWN);
    Ok(())
}

#[test]
fn a_result_that_breaks_the_plan_fails() {
    let host = host();
    host.on("POST /v1/disks", Reply::json(201, json!(16)));
    let failure = host.create::<Disk>(json!({ "name": "a" })).unwrap_err();
    assert_eq!(failure.summary(), "the provider broke the contract: `size`: 10 was planned, but it is now 16");
}

#[test]
fn the_last_checkpoint_outlives_an_interrupt_but_not_a_rejection() -> Result<()> {
    let (host, config) = (host(), json!({ "name": "a" }));
    let stage = || host.last_checkpoint::<Disk>().map(|(stage, _)| stage);
    for (step, reached) in [("GET", Some(Stage::Exists)), ("POST", Some(Stage::Intended)), ("lock", None)] {
        host.interrupt(step);
        assert_eq!(host.create::<Disk>(config.clone()).unwrap_err().summary(), "interrupted");
        assert_eq!(stage(), reached);
    }
    host.on("POST /v1/disks", Reply::text(409, ""));
    let failure = host.create::<Disk>(config).unwrap_err();
    assert_eq!(failure.to_string(), "name: the name is taken\nhint: import it");
    assert_eq!((failure.attribute().as_deref(), stage()), (Some("name"), None));
    Ok(())
}

#[test]
fn a_wait_ends_at_the_deadline_without_taking_that_long() {
    let host = host();
    host.on("GET /v1/disks/a/status", Reply::text(200, "formatting"));
    let failure = host.create::<Disk>(json!({ "name": "a" })).unwrap_err();
    assert_eq!(failure.summary(), "timed out waiting for the disk (formatting)");
    assert_eq!(host.elapsed(), MINUTE - Duration::from_millis(500));

    let slept = host.with_context(|cx| {
        cx.sleep(Duration::MAX);
        Ok(())
    });
    assert_eq!(slept.unwrap_err().summary(), "timed out after 1200s");
}

#[test]
fn a_read_sees_drift_and_cannot_write_files() -> Result<()> {
    let host = bare_host();
    let disk = host.load::<Disk>(0, json!({ "id": "a", "name": "a", "gigabytes": 7 }))?;
    assert_eq!(disk, host.load(1, json!({ "id": "a", "name": "a", "size": 7, "mount": [] }))?);
    assert!(
        host.load::<Disk>(2, json!({}))
            .unwrap_err()
            .summary()
            .ends_with("schema version 2, which the provider cannot read: its schema version is 1")
    );

    host.on("GET /v1/disks/a", Reply::json(200, json!(8)));
    assert_eq!(host.read(&disk)?.unwrap()["size"], 8);
    assert_eq!(host.take_warnings(), [r#"cannot write "cache": only create, update and delete can change files"#]);
    host.on("GET /v1/disks/a", Reply::text(404, ""));
    assert_eq!((host.read(&disk)?, host.read(&disk)?), (None, None));
    Ok(())
}

#[test]
fn dynamic_values_are_plain_json() -> Result<()> {
    let input = json!({ "ports": [80, "https"] });
    let echo = bare_host().read_data::<Echo>(json!({ "input": input, "labels": { "a": { "path": "/" } } }))?;
    assert_eq!((&echo["output"], &echo["labels"]["a"]["path"]), (&input, &json!("/")));
    Ok(())
}

#[test]
fn a_secret_reaches_the_server_but_not_the_provider() -> Result<()> {
    let host = host();
    host.with_context(|cx| {
        assert!(!format!("{:?}", cx.token).contains("hunter2"));
        assert_eq!(cx.token.reveal().unwrap_err().code(), Some("denied"));
        let client = cx.http(&cx.endpoint).basic(Some("ada"), &cx.token).secret_header("x-key", &cx.token);
        client.put(["a/b"]).query("q", "x&y").idempotent().send()
    })?;
    let sent = host.take_requests().remove(0);
    assert_eq!((sent.url(), sent.query("q").as_deref()), ("https://acme.test/v1/a%2Fb?q=x%26y", Some("x&y")));
    assert_eq!((sent.header("Authorization"), sent.header("x-key")), (Some("Basic YWRhOmh1bnRlcjI="), Some("hunter2")));
    assert!(sent.is_idempotent());

    host.allow_reveal("token");
    assert_eq!(host.with_context(|cx| cx.token.reveal())?, "hunter2");
    Ok(())
}

#[test]
fn a_request_has_one_content_type_and_one_credential() -> Result<()> {
    let (host, patch) = (Host::<Acme>::new(json!({ "token": "hunter2\n" })), "application/merge-patch+json");
    host.serve(|_| Reply::text(204, ""));
    host.with_context(|cx| {
        let request = cx.http(&cx.endpoint).basic(None, &cx.token).bearer(&cx.token).patch([]);
        request.clone().json(&1).send()?;
        request.clone().json(&1).header("Content-Type", patch).send()?;
        request.header("content-type", patch).json(&1).send()
    })?;
    let sent = host.take_requests();
    let types: Vec<_> = sent.iter().filter_map(|request| request.header("content-type")).collect();
    assert_eq!(types, ["application/json", patch, patch]);
    assert_eq!(sent[0].header("authorization"), Some("Bearer hunter2"));
    Ok(())
}

#[test]
fn a_request_fails_before_or_after_it_arrives() -> Result<()> {
    let host = bare_host();
    host.fail("POST /v1/disks", "connect");
    host.on("POST /v1/disks", Reply::lost());
    host.on("POST /v1/disks?dry=yes", Reply::text(204, "").header("ETag", "7"));
    host.with_context(|cx| {
        let request = api(cx).post(["disks"]);
        let errors = [request.clone().send().unwrap_err(), request.clone().query("dry", "no").send().unwrap_err()];
        let kinds = errors.each_ref().map(|error| (error.code(), error.is_outcome_unknown()));
        assert_eq!(kinds, [(Some("connect"), false), (Some("io"), true)]);
        assert_eq!(request.query("dry", "yes").send()?.header("etag"), Some("7"));
        assert_eq!(cx.http("acme.test").get([]).send().unwrap_err().code(), Some("invalid"));
        Ok(())
    })?;
    assert_eq!(host.take_requests().len(), 2);
    Ok(())
}

#[test]
#[should_panic(expected = "no reply is set up for `POST /v1/disks`")]
fn a_request_that_nothing_answers_fails_the_test() {
    bare_host().create::<Disk>(json!({ "name": "a" })).ok();
}

#[test]
#[should_panic(expected = r#"the fault at "PATCH" was never triggered"#)]
fn a_fault_that_never_strikes_fails_the_test() {
    bare_host().fail("PATCH", "io");
}

#[test]
fn files_need_their_directories_and_keep_their_modes() -> Result<()> {
    let host = bare_host();
    host.put_file("/etc/motd", "hello");
    host.with_context(|cx| {
        let files = cx.files();
        assert_eq!(files.write("out/a", b"", 0o666).unwrap_err().code(), Some("not-found"));
        files.create_directories("out/deep", 0o777)?;
        files.write("./out/deep/../a", b"one", 0o660)?;
        files.write("out/a", b"two", 0o777)?;
        assert_eq!(files.inspect("out/a")?.map(|file| (file.size, file.is_directory)), Some((3, false)));
        for refused in [files.remove("out"), files.write("out/a/b", b"", 0), files.create_directories("out/a/b", 0)] {
            assert_eq!(refused.unwrap_err().code(), Some("io"));
        }
        assert_eq!(files.read("/etc/motd")?.as_deref(), Some(&b"hello"[..]));
        files.remove("/etc/motd").and_then(|()| files.remove("/etc/motd"))
    })?;
    assert_eq!((host.file("out/a").as_deref(), host.file("/etc/motd")), (Some("two"), None));
    assert_eq!((host.file_mode("out/a"), host.file_mode("out")), (Some(0o640), Some(0o755)));
    Ok(())
}

#[test]
fn a_connection_is_reused_only_if_it_was_handed_back() -> Result<()> {
    let (host, mut count) = (bare_host(), 0);
    host.listen("broker.test:9092", move |bytes| {
        count += 1;
        (bytes != b"bye").then(|| vec![count])
    });
    let exchange = |note: Option<&str>| {
        host.with_context(|cx| {
            let mut connection = cx.connect("broker.test", 9092, None)?;
            connection.write(b"hello")?;
            let seen = (connection.note(), connection.read_exact(1)?[0]);
            if let Some(note) = note {
                connection.hand_back(note);
            }
            Ok(seen)
        })
    };
    assert_eq!(
        [exchange(Some("ready"))?, exchange(None)?, exchange(None)?],
        [(None, 1), (Some("ready".into()), 2), (None, 1)]
    );

    Ok(host.with_context(|cx| {
        assert!(cx.connect("broker.test", 1, None).is_err_and(|error| error.code() == Some("connect")));
        let mut connection = cx.connect("broker.test", 9092, None)?;
        assert_eq!(connection.read(1).unwrap_err().code(), Some("timeout"));
        connection.write(b"bye")?;
        assert_eq!(connection.read_exact(1).unwrap_err().code(), Some("io"));
        Ok(())
    })?)
}

#[test]
fn a_lock_taken_twice_is_a_deadlock_unless_it_is_shared() -> Result<()> {
    Ok(bare_host().with_context(|cx| {
        let shared = [cx.lock_shared("a")?, cx.lock_shared("a")?];
        assert!(cx.lock("a").is_err_and(|error| error.code() == Some("deadlock")));
        drop(shared);
        cx.lock("a").map(drop)
    })?)
}

#[test]
fn the_cache_and_the_clocks_follow_the_tests_time() -> Result<()> {
    let host = bare_host();
    let cached = |fresh: u8| host.with_context(|cx| cx.cached("key", MINUTE, || Ok(fresh)));
    assert_eq!([cached(1)?, cached(2)?], [1, 1]);
    host.advance(MINUTE);
    assert_eq!(cached(3)?, 3);
    host.with_context(|cx| {
        assert_eq!(cx.now(), SystemTime::UNIX_EPOCH + Duration::from_secs(1_893_456_060));
        assert_eq!((cx.monotonic(), cx.time_left()), (MINUTE, 20 * MINUTE));
        assert_ne!(cx.random(8), cx.random(8));
        cx.log(Level::Debug, "forgetting");
        cx.forget("key")
    })?;
    assert_eq!((cached(4)?, host.take_log()), (4, vec!["forgetting".to_owned()]));
    Ok(())
}
