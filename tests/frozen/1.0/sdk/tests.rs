//! The provider's unit tests, which use the breadth of the fake host.

use bulkhead_sdk::testing::{Action, Failure, Host, Object, Planned, Reply, Request, UNKNOWN, json};

use super::*;

fn farm() -> Host<Homestead> {
    let headers = json!({ "x-key": "open" });
    Host::new(json!({ "endpoint": "https://farm.test", "token": "t0k", "password": "pw", "headers": headers }))
}

fn stalls(count: u32) -> Reply {
    Reply::json(200, json!({ "stalls": count }))
}

fn build(host: &Host<Homestead>, config: Json) -> Result<Object<Barn>, Failure> {
    for reply in [Reply::text(404, ""), Reply::text(404, ""), Reply::text(500, ""), stalls(4)] {
        host.on("GET /barns/red", reply);
    }
    host.on("POST /barns", Reply::text(201, ""));
    host.create(config)
}

#[test]
fn a_create_takes_its_steps_in_order() -> Result<()> {
    let (host, wide) = (farm(), exact("123456789012345678901234567890.5"));
    let config = json!({
        "name": "red", "phrase": "sesame", "motto": "moo", "hay": 0.5, "grains": wide, "breeds": ["jersey"],
        "gates": [{ "width": 9 }], "small": [1, null], "sundries": { "rope": 2 },
        "door": [{}], "loft": { "width": 1 }, "window": [{ "width": 3 }], "pen": { "pigs": {} },
    });
    let barn = build(&host, config)?;
    let all = barn.json();
    assert_eq!(json!([all["id"], all["sign"], all["plot"], all["roof"]]), json!(["red", "moo", 7, "thatch"]));
    assert_eq!(json!([barn["phrase"], barn["grains"], barn["small"]]), json!([null, wide, [1, null]]));
    assert_eq!(json!([barn["door"], barn["pen"]]), json!([[{ "width": 2 }], { "pigs": { "width": 2 } }]));
    assert_eq!(barn.private(), b"planned, built");

    let steps: Vec<_> = host.take_steps().into_iter().filter(|step| !step.starts_with("sleep")).collect();
    let get = "GET /barns/red";
    assert_eq!(steps[..4], ["lock yard", get, "checkpoint intended", "POST /barns"]);
    assert_eq!(steps[4..], ["checkpoint exists", "checkpoint complete", get, get, get, "unlock yard"]);
    assert_eq!(host.take_warnings(), ["roof: thatch burns"]);

    let post: Request = host.take_requests().remove(1);
    assert_eq!((post.method(), post.url(), post.path()), ("POST", "https://farm.test/barns", "/barns"));
    let headers = ["authorization", "x-key", "x-farm"].map(|name| post.header(name));
    assert_eq!(headers, [Some("Bearer t0k"), Some("open"), Some("1")]);
    assert_eq!(post.json(), json!({ "id": "red", "stalls": 4, "phrase": "sesame", "sundries": { "rope": 2 } }));
    Ok(())
}

fn exact(text: &str) -> Json {
    bulkhead_sdk::serde_json::from_str(text).unwrap()
}

#[test]
fn plans_follow_the_schema_and_the_refinement() -> Result<()> {
    let host = farm();
    let new: Planned<Barn> = host.plan_new(json!({ "name": "red", "motto": UNKNOWN }))?;
    assert_eq!((new.action(), &new["id"], &new["sign"]), (Action::Create, &json!("red"), &json!(UNKNOWN)));

    let config = json!({ "name": "red", "plan": r#"{"a":1}"#, "county": "Kent", "type": "tithe" });
    let barn = build(&host, config.clone())?;
    for (name, value, action) in [
        ("plan", json!(r#"{ "a": 1 }"#), Action::None),
        ("county", json!("KENT"), Action::None),
        ("type", json!("tithe "), Action::None),
        ("type", json!("dutch"), Action::Update),
        ("roof", json!("corrugated_iron"), Action::Update),
        ("stalls", json!(3), Action::Replace),
        ("name", json!("blue"), Action::Replace),
    ] {
        let mut changed = config.clone();
        changed[name] = value;
        assert_eq!(host.plan(&barn, changed)?.action(), action, "{name}");
    }
    Ok(())
}

#[test]
fn mistakes_name_their_attribute() {
    let refusal = Host::<Homestead>::try_new(json!({ "endpoint": "farm", "token": "t" })).unwrap_err();
    assert_eq!((refusal.summary(), refusal.attribute().as_deref()), ("this is no URL", Some("endpoint")));

    let host = farm();
    for (name, value) in [
        ("name", json!("shed")),
        ("name", json!("R2")),
        ("stalls", json!(51)),
        ("stalls", json!(1.5)),
        ("roof", json!("slate")),
        ("weathervane", json!(true)),
    ] {
        let mut config = json!({ "name": "red" });
        config[name] = value;
        assert_eq!(host.plan_new::<Barn>(config).unwrap_err().attribute().as_deref(), Some(name));
    }
    assert!(host.plan_new::<Barn>(json!({ "name": "red", "plan": "1", "colour": "red" })).is_err());
    assert!(host.read_data::<Weather>(json!({})).is_err());
    host.take_warnings();
    host.plan_new::<Barn>(json!({ "name": "palace", "colour": "gold" })).unwrap();
    let warnings = host.take_warnings().join("\n");
    assert!(warnings.contains("paint it yourself") && warnings.contains("too grand"), "{warnings}");

    host.on("GET /barns/red", stalls(4));
    let taken = host.create::<Barn>(json!({ "name": "red" })).unwrap_err().to_string();
    assert!(["it is taken", "By a neighbour.", "import it"].iter().all(|part| taken.contains(part)), "{taken}");
}

#[test]
fn a_barn_is_upgraded_read_updated_imported_and_deleted() -> Result<()> {
    let host = farm();
    host.serve(|request: &Request| if request.path().ends_with("red") { stalls(6) } else { Reply::text(404, "") });
    let stored = json!({ "id": "red", "name": "red", "boxes": 5, "roof": "SLATE", "plot": 7, "sign": "" });
    let old = host.load::<Barn>(0, stored)?;
    assert_eq!(old["stalls"], 5);
    let barn = host.read(&old)?.unwrap();
    assert_eq!(barn["stalls"], 6);

    let grown = host.apply(&barn, json!({ "name": "red", "stalls": 8 }))?;
    let put = host.take_requests().pop().unwrap();
    assert_eq!((put.method(), put.query("was").as_deref(), put.is_idempotent()), ("PUT", Some("6"), true));
    assert_eq!(host.import::<Barn>("red")?.unwrap()["sundries"], json!(["rope"]));
    assert_eq!(host.import::<Barn>("blue")?, None);
    host.delete(&grown)?;
    assert_eq!(host.take_steps().last().unwrap(), "DELETE /barns/red");
    Ok(())
}

#[test]
fn faults_strike_where_they_are_aimed() {
    let host = farm();
    host.interrupt("sleep");
    assert!(build(&host, json!({ "name": "red" })).is_err());
    let (stage, barn) = host.last_checkpoint::<Barn>().unwrap();
    assert_eq!((stage, &barn["id"]), (Stage::Complete, &json!("red")));

    host.fail("GET /a", "connect");
    host.on("GET /b", Reply::lost());
    let errors = host.with_context(|cx| {
        let never = cx.poll_within(Duration::from_secs(9), "rain", || Ok(Poll::<()>::Pending(String::new())));
        Ok([api(cx).get(["a"]).send().unwrap_err(), api(cx).get(["b"]).send().unwrap_err(), never.unwrap_err()])
    });
    let [refused, lost, never] = errors.unwrap();
    assert_eq!((refused.code(), never.code()), (Some("connect"), Some("timeout")));
    assert!(lost.is_outcome_unknown() && !refused.is_outcome_unknown());
}

#[test]
fn files_are_in_memory() -> Result<()> {
    let host = farm();
    let paper = host.create::<Receipt>(json!({ "path": "papers/a" }))?;
    assert_eq!((host.file_mode("papers"), host.file_mode("papers/a")), (Some(0o750), Some(0o640)));
    assert!(!host.file("papers/a").unwrap().is_empty());
    assert_eq!(host.plan(&paper, json!({ "path": "papers/b" }))?.action(), Action::Replace);
    host.remove_file("papers/a");
    assert_eq!(host.read(&paper)?, None);
    host.put_file("papers/a", "again");
    assert_eq!(host.read(&paper)?, Some(paper.clone()));
    host.delete(&paper)?;
    assert_eq!(host.file_bytes("papers/a"), None);
    Ok(())
}

#[test]
fn the_cache_and_the_clock_move_together() -> Result<()> {
    let host = farm();
    host.on("GET /weather/top%20field", Reply::text(200, "rain"));
    host.on("GET /weather/top%20field", Reply::text(200, "sun"));
    let outlook = || host.read_data::<Weather>(json!({ "field": "top field" })).unwrap()["outlook"].clone();
    assert_eq!([outlook(), outlook()], ["rain", "rain"]);
    host.advance(Duration::from_secs(61));
    assert_eq!(outlook(), "sun");

    let (slept, now) = host.with_context(doze)?;
    assert_eq!((slept.as_secs(), host.elapsed().as_secs()), (3, 64));
    assert_eq!(now.duration_since(SystemTime::UNIX_EPOCH)?.as_secs(), 1_893_456_000 + 64);
    assert!(host.take_log().iter().any(|line| line.contains("dozing")));
    Ok(())
}

#[test]
fn credentials_and_connections_are_the_hosts() -> Result<()> {
    let host = farm();
    host.serve(|_| Reply::text(200, "who?").header("x-who", "ann"));
    assert!(host.with_context(knock_every_way).is_err());
    host.allow_reveal("password");
    assert_eq!(host.with_context(knock_every_way)?[0], (Some("ann".into()), b"who?".to_vec()));
    let requests = host.take_requests();
    let sent: Vec<_> = requests.iter().filter_map(|request| request.header("authorization")).collect();
    assert_eq!(sent, ["Basic YW5uOnB3", "Bearer oauth:ann", "AWS4-HMAC-SHA256 north-1/sqs", "pw"]);
    assert_eq!(requests[0].body(), b"knock");

    host.listen("bell.test:7", |bytes| Some(bytes.to_ascii_uppercase()));
    assert_eq!(host.with_context(ring)?, (None, b"DING".to_vec()));
    assert_eq!(host.with_context(ring)?.0.as_deref(), Some("rung"));
    Ok(())
}
