//! What a provider is told about its attributes, when they are nested, unknown, write-only or new.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{Map, Value as Json};
use bulkhead_sdk::testing::{Host, UNKNOWN, json};

#[derive(Provider)]
#[provider(resources(Wall))]
struct Acme {
    /// Where to name an attribute of the wrong struct.
    #[schema(default = "")]
    blunder: String,
}

#[derive(Schema)]
#[schema(version = 1, timeouts(create = "1h"))]
struct Wall {
    #[schema(block)]
    rule: BTreeSet<Rule>,
    #[schema(block)]
    gate: Vec<Gate>,
    #[schema(block)]
    door: BTreeMap<String, Gate>,
    #[schema(default = Verdict::Drop)]
    fallback: Verdict,
    #[schema(flatten)]
    place: Place,
}

#[derive(Schema)]
struct Place {
    zones: Option<Vec<String>>,
}

#[derive(Schema, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rule {
    #[schema(default = 1)]
    level: u8,
    note: Option<String>,
}

#[derive(Schema)]
struct Gate {
    #[schema(write_only)]
    key: Option<String>,
    /// The wall has one of this name too.
    zones: Option<Vec<String>>,
}

#[derive(Schema)]
enum Verdict {
    Pass,
    Drop,
}

impl Resource for Wall {
    type Provider = Acme;
    type Output = ();

    fn create(&mut self, cx: &Context<Acme>) -> Result<()> {
        let keys: Vec<_> = self.gate.iter().chain(self.door.values()).map(|gate| gate.key.as_deref()).collect();
        cx.set_private(format!("{keys:?} in {:?}", cx.time_left()).into());
        Ok(())
    }

    fn read(self, cx: &Context<Acme>, (): ()) -> Result<Option<(Self, ())>> {
        if cx.blunder == "read" {
            cx.is_sensitive(Gate::KEY);
        }
        Ok(Some((self, ())))
    }

    fn delete(&self, _: &Context<Acme>, (): &()) -> Result<()> {
        Ok(())
    }
}

impl Refine for Wall {
    fn refine(plan: &mut Plan<Self>, cx: Option<&Context<Acme>>) -> Result<()> {
        let Some(cx) = cx else { return Ok(()) };
        if cx.blunder == "plan" {
            plan.replace(Gate::ZONES);
        }
        let configured = [cx.is_configured(Place::ZONES), cx.is_configured(Self::GATE), cx.is_configured(Self::DOOR)];
        cx.warn(Error::new(format!("{configured:?}")));
        Ok(())
    }
}

impl Upgrade for Wall {
    fn upgrade(_: u64, _: &mut Map<String, Json>) -> Result<()> {
        Ok(())
    }
}

fn host() -> Host<Acme> {
    Host::new(json!({}))
}

#[test]
fn the_elements_of_a_set_stay_apart_when_a_default_reorders_them() -> Result<()> {
    for level in [0, 9] {
        let wall = host().create::<Wall>(json!({ "rule": [{}, { "level": level, "note": "x" }] }))?;
        assert!(wall["rule"].as_array().unwrap().contains(&json!({ "level": 1, "note": null })), "{wall:?}");
    }
    Ok(())
}

#[test]
fn a_create_gets_nested_write_only_values_and_no_more_time_than_the_policy_gives() -> Result<()> {
    let wall = host().create::<Wall>(json!({ "gate": [{}, { "key": "a" }], "door": { "back": { "key": "b" } } }))?;
    assert_eq!(String::from_utf8_lossy(wall.private()), r#"[None, Some("a"), Some("b")] in 1200s"#);
    assert_eq!([&wall["gate"][1]["key"], &wall["door"]["back"]["key"]], [&Json::Null; 2]);
    Ok(())
}

#[test]
fn what_is_unknown_or_empty_is_configured_but_no_blocks_are_not() -> Result<()> {
    for (config, configured) in [
        (json!({}), "[false, false, false]"),
        (json!({ "zones": [], "gate": [{}] }), "[true, true, false]"),
        (json!({ "zones": UNKNOWN, "door": UNKNOWN }), "[true, false, true]"),
    ] {
        let host = host();
        host.plan_new::<Wall>(config)?;
        assert_eq!(host.take_warnings(), [configured]);
    }
    Ok(())
}

#[test]
fn an_object_from_before_an_enum_was_added_can_be_read_and_deleted() -> Result<()> {
    let host = host();
    let old = host.load::<Wall>(1, json!({}))?;
    assert_eq!(host.read(&old)?.unwrap()["fallback"], "pass");
    Ok(host.delete(&old)?)
}

#[test]
fn an_upgrade_keeps_the_timeouts() -> Result<()> {
    let upgraded = host().load::<Wall>(0, json!({ "fallback": "drop", "timeouts": { "create": "5m" } }))?;
    assert_eq!(upgraded["timeouts"]["create"], "5m");
    Ok(())
}

#[test]
#[should_panic(expected = "`zones` is taken from a struct that is neither this type nor its output")]
fn a_plan_refuses_a_nested_attribute() {
    Host::<Acme>::new(json!({ "blunder": "plan" })).plan_new::<Wall>(json!({})).ok();
}

#[test]
#[should_panic(expected = "`key` is taken from a struct that is neither this type nor its output")]
fn a_nested_attribute_is_never_called_harmless() {
    let host = Host::<Acme>::new(json!({ "blunder": "read" }));
    host.read(&host.create::<Wall>(json!({})).unwrap()).ok();
}
