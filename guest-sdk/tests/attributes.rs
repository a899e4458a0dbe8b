//! What a provider is told about its attributes, when they are nested, unknown, write-only or new.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{Map, Value as Json};
use bulkhead_sdk::testing::{Action, Host, UNKNOWN, json};

#[derive(Provider)]
#[provider(resources(Wall))]
struct Acme {
    /// Which mistake the provider is to make.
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
    #[schema(block)]
    tower: Vec<Tower>,
    #[schema(default = Verdict::Drop)]
    fallback: Verdict,
    label: Option<String>,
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
struct Tower {
    height: u8,
    #[schema(computed)]
    status: Option<String>,
}

/// It is just like a `Place`.
#[derive(Schema)]
struct Route {
    zones: Option<Vec<String>>,
}

#[derive(Schema)]
struct Gate {
    #[schema(write_only)]
    key: Option<String>,
    route: Option<Route>,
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
        self.tower.iter_mut().for_each(|tower| tower.status = Some("built".into()));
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

impl Update for Wall {
    fn update(&mut self, cx: &Context<Acme>, _: &Self, (): ()) -> Result<()> {
        self.create(cx)
    }
}

impl Validate for Wall {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        let is_guarded = config.get(Self::RULE).is_none_or(|rules| rules.iter().any(|rule| rule.level > 0));
        if config.get(Place::ZONES) == Some(Some(vec!["wild".into()])) && !is_guarded {
            problems.error(Self::RULE.error("the wild needs a rule"));
        }
    }
}

impl Refine for Wall {
    fn refine(plan: &mut Plan<Self>, cx: Option<&Context<Acme>>) -> Result<()> {
        let Some(cx) = cx else { return Ok(()) };
        match &*cx.blunder {
            "replace" => plan.replace(Route::ZONES),
            "keep" => plan.keep(Self::GATE),
            _ => plan.replace(Self::TOWER),
        }
        let label = plan.get(Self::LABEL).flatten().map(|label| label.to_lowercase());
        if plan.prior().is_some_and(|(prior, ())| prior.label == label) {
            plan.keep(Self::LABEL);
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
fn an_object_from_before_an_attribute_was_added_has_its_default() -> Result<()> {
    let host = host();
    let old = host.load::<Wall>(1, json!({}))?;
    assert_eq!(host.read(&old)?.unwrap()["fallback"], "drop");
    Ok(host.delete(&old)?)
}

#[test]
fn validation_sees_flattened_attributes_and_nested_defaults() {
    let plan = |rule| host().plan_new::<Wall>(json!({ "zones": ["wild"], "rule": [rule] }));
    assert_eq!(plan(json!({ "level": 0 })).unwrap_err().summary(), "the wild needs a rule");
    assert_eq!(plan(json!({})).unwrap().action(), Action::Create);
}

#[test]
fn what_the_host_recomputes_inside_a_block_is_no_change_to_it() -> Result<()> {
    let (host, config) = (host(), |label, height| json!({ "label": label, "tower": [{ "height": height }] }));
    let wall = host.create::<Wall>(config("north", json!(1)))?;
    for (label, height, action) in [
        ("NORTH", json!(1), Action::None),
        ("south", json!(1), Action::Update),
        ("NORTH", json!(2), Action::Replace),
        ("north", json!(UNKNOWN), Action::Replace),
    ] {
        assert_eq!(host.plan(&wall, config(label, height.clone()))?.action(), action, "{label} {height}");
    }
    Ok(())
}

#[test]
#[should_panic(expected = "`gate` cannot be kept: its write-only values could reach the wrong objects")]
fn a_list_with_write_only_values_cannot_be_kept() {
    let host = Host::<Acme>::new(json!({ "blunder": "keep" }));
    host.plan(&host.create::<Wall>(json!({})).unwrap(), json!({})).ok();
}

#[test]
fn an_upgrade_keeps_the_timeouts() -> Result<()> {
    let upgraded = host().load::<Wall>(0, json!({ "fallback": "drop", "timeouts": { "create": "5m" } }))?;
    assert_eq!(upgraded["timeouts"]["create"], "5m");
    Ok(())
}

#[test]
#[should_panic(expected = "`zones` belongs to attributes::Route, which is not at the top level of this object")]
fn a_plan_refuses_a_nested_attribute() {
    Host::<Acme>::new(json!({ "blunder": "replace" })).plan_new::<Wall>(json!({})).ok();
}

#[test]
#[should_panic(expected = "`key` belongs to attributes::Gate, which is not at the top level of this object")]
fn a_nested_attribute_is_never_called_harmless() {
    let host = Host::<Acme>::new(json!({ "blunder": "read" }));
    host.read(&host.create::<Wall>(json!({})).unwrap()).ok();
}
