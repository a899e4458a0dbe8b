//! A provider that behaves gets all that the SDK offers, from its struct to the host and back.

use bulkhead_model::schema::Block;
use bulkhead_model::{Encoded, Mode, Path, Value};
use bulkhead_sandbox::{Action, Call, Configured, Object, Outcome, Planned, Written};
use serde_json::{Value as Json, json};

use bulkhead_tests::harness::{Case, Ran};

const SHIP: &str = "yard_ship";
const TONNAGE: &str = "123456789012345678901234567890.000000000000000000001";

struct Yard(Case);

fn call() -> Call {
    Call::new("yard_ship.it").idempotency_token("once".into())
}

fn complete(written: Written) -> Object {
    assert!(written.diagnostics.is_empty(), "{}", written.diagnostics);
    let Outcome::Complete(object) = written.outcome else { panic!("{:?}", written.outcome) };
    object
}

fn plain(value: &Value) -> Json {
    value.to_json(&value.ty())
}

fn log(ship: &Object) -> Json {
    ship.value.field("log").as_str().unwrap().parse().unwrap()
}

impl Yard {
    fn open() -> Self {
        Self(Case::of("whole_sdk").start())
    }

    fn block(&self) -> &Block {
        &self.0.guest().provider().schema().resources[SHIP].block
    }

    /// A configuration as the language would decode it, with these pointers unknown.
    fn config(&self, mut json: Json, unknown: &[&str]) -> Value {
        for blocks in ["mast", "hatch"] {
            json.as_object_mut().unwrap().entry(blocks).or_insert(json!([]));
        }
        let unknown = unknown.iter().map(ToString::to_string).collect();
        Encoded { json: json.to_string(), unknown }.decode(self.block().ty(), 1000).unwrap()
    }

    fn validate(&self, json: Json, unknown: &[&str]) -> Ran {
        let config = self.config(json, unknown);
        Ran::of(self.0.block_on(self.0.guest().provider().validate(&call(), Mode::Managed, SHIP, &config)))
    }

    fn plan_with(&self, yard: &Configured, prior: Option<&Object>, config: &Value) -> Planned {
        self.0.block_on(yard.plan(&call(), SHIP, prior, config)).into_result().unwrap()
    }

    fn plan(&self, prior: Option<&Object>, json: Json) -> Planned {
        self.plan_with(self.0.guest(), prior, &self.config(json, &[]))
    }

    fn apply(&self, prior: Option<&Object>, json: Json) -> Written {
        let (planned, config) = (self.plan(prior, json.clone()).object, self.config(json, &[]));
        self.0.watch(|| match prior {
            None => self.0.block_on(self.0.guest().create(&call(), SHIP, &config, &planned)),
            Some(prior) => self.0.block_on(self.0.guest().update(&call(), SHIP, &config, prior, &planned)),
        })
    }

    fn read(&self, ship: &Object) -> Object {
        self.0.block_on(self.0.guest().read(&call(), SHIP, ship)).into_result().unwrap().unwrap()
    }

    fn upgrade(&self, version: u64, stored: Json) -> Ran {
        let answer = self.0.block_on(self.0.guest().provider().upgrade(&call(), SHIP, version, &stored));
        Ran { value: answer.value, ..Ran::of(answer.diagnostics) }
    }
}

#[test]
fn every_kind_of_value_survives_a_whole_life() {
    let yard = Yard::open();
    let tonnage: Json = TONNAGE.parse().unwrap();
    let config = json!({
        "name": "Beagle",
        "rig": "topsail_schooner",
        "tonnage": tonnage,
        "flags": ["red", "blue", "red"],
        "crew": { "a/b~c": { "pay": 12 }, "robert": { "rank": "captain" } },
        "cargo": { "type": ["set", "number"], "value": [2, tonnage] },
        "mast": [{ "height": 30 }, { "height": 20, "sails": 5 }],
        "hatch": [{ "deck": "fore" }, { "deck": "aft", "width": 3 }],
        "engine": { "settings": r#"{"a": 1, "b": 2}"# },
    });
    yard.validate(config.clone(), &[]).succeeds();
    let planned = yard.plan(None, config.clone());
    assert_eq!(Encoded::new(&planned.object.value, yard.block().ty()).unknown, ["/berth", "/log", "/mast/0/sails"]);

    let ship = complete(yard.apply(None, config.clone()));
    let expected = json!({
        "id": "kiel/Beagle",
        "name": "Beagle",
        "rig": "topsail_schooner",
        "tonnage": tonnage,
        "flags": ["blue", "red"],
        "crew": { "a/b~c": { "pay": 12, "rank": "hand" }, "robert": { "pay": null, "rank": "captain" } },
        "cargo": [2, tonnage],
        "berth": 7,
        "mast": [{ "height": 30, "sails": 3, "key": null }, { "height": 20, "sails": 5, "key": null }],
        "hatch": [{ "deck": "aft", "width": 3 }, { "deck": "fore", "width": 2 }],
    });
    for (name, json) in expected.as_object().unwrap() {
        assert_eq!(&plain(ship.value.field(name)), json, "{name}");
    }
    assert!(ship.value.field("crew").field("a/b~c").field("pay").is_sensitive());
    assert_eq!(yard.read(&ship), ship);

    let mut respelt = config.clone();
    respelt["engine"]["settings"] = r#"{"b":2,"a":1}"#.into();
    assert_eq!(yard.plan(Some(&ship), respelt).action, Action::None);

    let mut changed = config;
    changed["flags"] = json!(["black"]);
    let planned = yard.plan(Some(&ship), changed.clone());
    assert_eq!(planned.action, Action::Update);
    assert_eq!(Encoded::new(&planned.object.value, yard.block().ty()).unknown, ["/log", "/mast/0/sails"]);
    let ship = complete(yard.apply(Some(&ship), changed));
    assert_eq!(plain(ship.value.field("flags")), json!(["black"]));
    assert_eq!(yard.0.block_on(yard.0.guest().delete(&call(), SHIP, &ship)).outcome, Outcome::Gone);
}

#[test]
fn write_only_values_reach_the_provider_and_no_further() {
    let yard = Yard::open();
    let masts = json!([{ "height": 30, "key": "canary" }, { "height": 20 }, { "height": 10, "key": "canary too" }]);
    let config = json!({ "name": "Beagle", "password": "a canary", "mast": masts });
    let ship = complete(yard.apply(None, config.clone()));
    assert_eq!((&log(&ship)["password"], &log(&ship)["keys"]), (&json!(8), &json!([6, null, 10])));
    for object in [&yard.plan(None, config.clone()).object, &ship] {
        assert!(!plain(&object.value).to_string().contains("canary"));
    }
    assert_eq!(yard.plan(Some(&ship), config).action, Action::None);
}

#[test]
fn the_context_knows_the_call() {
    let yard = Yard::open();
    let ship = complete(yard.apply(None, json!({ "name": "Beagle" })));
    let (log, private) = (log(&ship), yard.read(&ship).private);
    assert_eq!((&log["notes"], &*private), (&json!("planned"), &b"planned, launched"[..]));
    assert_eq!([&log["token"], &log["chose_rig"], &log["minutes"]], [&json!("once"), &json!(false), &json!(5)]);
}

#[test]
fn a_timeouts_block_moves_the_deadline_within_the_policy() {
    let yard = Yard::open();
    let within = |name, limit| yard.apply(None, json!({ "name": name, "timeouts": { "create": limit } }));
    let ship = complete(within("Beagle", "10h"));
    assert_eq!((&log(&ship)["minutes"], plain(ship.value.field("timeouts"))), (&json!(20), json!({ "create": "10h" })));

    let ran = Ran::of(within("Becalmed", "200ms").diagnostics);
    let error = ran.fails("deadline", "the create did not finish in 200ms");
    assert_eq!(error.hint.as_deref(), Some("the setting is `create` in the resource's `timeouts` block"));
}

#[test]
fn validation_points_at_the_attribute() {
    let yard = Yard::open();
    let mistakes = [
        (json!({ "name": "B52" }), "name", "`name` must match the pattern ^[A-Za-z]+$"),
        (json!({ "name": "A", "rig": "raft" }), "rig", r#"`rig` must be one of "sloop", "topsail_schooner""#),
        (json!({ "name": "A", "mast": [{ "height": 91 }] }), "mast[0].height", "`height` must be at most 90"),
        (json!({ "name": "A", "berth": 70000 }), "berth", "`berth` must be at most 65535"),
        (json!({ "name": "A", "berth": 1.5 }), "berth", "`berth` must be a whole number"),
        (json!({ "name": "A", "flags": [null] }), "flags[0]", "`flags` cannot hold null"),
        (json!({ "name": "A", "figurehead": "lion" }), "figurehead", "`figurehead` is not supported by this provider"),
        (json!({ "name": "A", "rig": "topsail_schooner" }), "mast", "a schooner has two masts"),
    ];
    for (config, path, summary) in mistakes {
        assert_eq!(yard.validate(config, &[]).fails("", summary).path.as_ref().unwrap().to_string(), path);
    }
    yard.validate(json!({ "name": null, "rig": "topsail_schooner", "mast": null }), &["/name", "/mast"]).succeeds();
    assert_eq!(yard.validate(json!({ "name": "Titanic" }), &[]).warnings(), [("", "that name is unlucky")]);

    let sunk = Value::object([("port", Value::from("atlantis"))]);
    Ran::of(yard.0.block_on(yard.0.guest().provider().configure(&call(), &sunk)).diagnostics)
        .fails("", "that port has sunk");
}

#[test]
fn a_plan_is_refined() {
    let yard = Yard::open();
    let ship = complete(yard.apply(None, json!({ "name": "Beagle", "rig": "topsail_schooner" })));
    let plan = |name, rig| yard.plan(Some(&ship), json!({ "name": name, "rig": rig }));
    assert_eq!(plan("BEAGLE", "topsail_schooner").action, Action::None);
    for (planned, cause) in [(plan("Beagle", "sloop"), "rig"), (plan("Fram", "topsail_schooner"), "name")] {
        assert_eq!((planned.action, planned.replace), (Action::Replace, vec![Path::attribute(cause)]));
    }
    assert_eq!(plan("Fram", "sloop").object.value.field("id").as_str(), Some("kiel/Fram"));
}

#[test]
fn a_plan_carries_unknown_values() {
    let yard = Yard::open();
    let json = json!({ "name": null, "flags": ["red", null], "crew": { "a/b": { "pay": null } }, "cargo": null });
    let config = yard.config(json, &["/name", "/flags/1", "/crew/a~1b/pay", "/cargo"]);
    let planned = yard.plan_with(yard.0.guest(), None, &config).object.value;
    for name in ["name", "flags", "crew", "cargo", "id"] {
        assert!(!planned.field(name).is_wholly_known(), "{name}");
    }
    assert_eq!(planned.field("crew").field("a/b").field("rank").as_str(), Some("hand"));
}

#[test]
fn an_unknown_provider_block_can_only_plan() {
    let yard = Yard::open();
    let block = Value::object([("port", Value::Unknown(bulkhead_model::Type::String))]);
    let unknown = yard.0.block_on(yard.0.guest().provider().configure(&call(), &block)).into_result().unwrap();
    let config = yard.config(json!({ "name": "Beagle" }), &[]);
    let planned = yard.plan_with(&unknown, None, &config).object;
    assert!(planned.value.field("id").is_unknown());

    let ran = Ran::of(yard.0.block_on(unknown.create(&call(), SHIP, &config, &planned)).diagnostics);
    ran.fails("unknown-configuration", "cannot create: the provider's configuration is not known until apply");
}

#[test]
fn an_object_is_imported_and_a_data_source_read() {
    let yard = Yard::open();
    let import = |id| yard.0.block_on(yard.0.guest().import(&call(), SHIP, id));
    let ship = import("kiel/Fram").into_result().unwrap();
    assert_eq!(plain(ship.value.field("cargo")), json!({ "tea": [1, "chest"] }));
    let identity = yard.0.guest().provider().schema().resources[SHIP].identity_of(&ship.value).unwrap();
    assert_eq!(plain(&identity), json!({ "name": "Fram" }));
    Ran::of(import("Fram").diagnostics).fails("not-found", r#"there is no `yard_ship` with the id "Fram""#);

    let config = yard.0.guest().provider().schema().data_sources["yard_tide"].block.empty();
    let tide = yard.0.block_on(yard.0.guest().read_data(&call(), "yard_tide", &config)).into_result().unwrap();
    assert_eq!(plain(&tide), json!({ "hour": 6, "metres": 1.5 }));
}

#[test]
fn old_state_is_upgraded_and_keeps_what_is_unsupported() {
    let yard = Yard::open();
    let stored = json!({ "title": "Fram", "rig": "sloop", "berth": 3, "id": "kiel/Fram", "figurehead": "lion" });
    let ran = yard.upgrade(1, stored.clone());
    ran.succeeds();
    let ship = yard.read(&Object::new(ran.value.unwrap(), Vec::new()));
    let ship = complete(yard.apply(Some(&ship), json!({ "name": "Fram", "flags": ["red"] })));
    assert_eq!(["name", "figurehead"].map(|name| ship.value.field(name).as_str()), [Some("Fram"), Some("lion")]);

    yard.upgrade(0, stored.clone()).fails("", "this state is too old");
    yard.upgrade(3, stored)
        .fails("state", "the state has schema version 3, which the provider cannot read: its schema version is 2");
}

#[test]
fn a_float_keeps_the_plan_and_what_cannot_be_updated_is_replaced() {
    const FLARE: &str = "yard_sos_flare";
    let yard = Yard::open();
    let (case, guest) = (&yard.0, yard.0.guest());
    let third: Json = format!("0.{}", "3".repeat(100)).parse().unwrap();
    let config = Value::from_json(&json!({ "charge": third }), guest.provider().schema().resources[FLARE].block.ty());
    let config = config.unwrap();
    let plan = |prior| case.block_on(guest.plan(&call(), FLARE, prior, &config)).into_result().unwrap();

    let flare = complete(case.block_on(guest.create(&call(), FLARE, &config, &plan(None).object)));
    assert_eq!(plain(flare.value.field("charge")), third);
    let again = plan(Some(&flare));
    assert_eq!((again.action, again.replace), (Action::Replace, vec![Path::attribute("metres")]));
}
