//! A provider that behaves, and uses all that the SDK can declare.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bulkhead_sdk::Dynamic;
use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{Map, Number, Value as Json, json};

fn main() {}

/// A shipyard.
#[derive(Provider)]
#[provider(resources(Ship, SOSFlare), data_sources(Tide))]
struct Yard {
    #[schema(default = "kiel")]
    port: String,
}

impl Validate for Yard {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        if config.get(Self::PORT).is_some_and(|port| port == "atlantis") {
            problems.error(Self::PORT.error("that port has sunk"));
        }
    }
}

/// A ship.
#[derive(Schema)]
#[schema(version = 2, identity(name), timeouts(create = "5m"), at_most_one_of(berth, cargo))]
struct Ship {
    /// What is painted on it.
    #[schema(replace, pattern = "^[A-Za-z]+$")]
    name: String,
    #[schema(default = Rig::Sloop)]
    rig: Rig,
    tonnage: Option<Number>,
    flags: Option<BTreeSet<String>>,
    crew: Option<BTreeMap<String, Sailor>>,
    cargo: Option<Dynamic>,
    #[schema(computed, stable)]
    berth: Option<u16>,
    #[schema(write_only)]
    password: Option<String>,
    figurehead: Unsupported<String>,
    #[schema(block)]
    mast: Vec<Mast>,
    #[schema(block)]
    hatch: BTreeSet<Hatch>,
    #[schema(block)]
    engine: Option<Engine>,
}

#[derive(Schema, Clone, Copy, PartialEq)]
enum Rig {
    Sloop,
    TopsailSchooner,
}

#[derive(Schema)]
struct Sailor {
    #[schema(default = "hand")]
    rank: String,
    #[schema(sensitive)]
    pay: Option<u32>,
}

#[derive(Schema)]
struct Mast {
    #[schema(min = 1, max = 90)]
    height: u32,
    #[schema(computed)]
    sails: Option<u32>,
    #[schema(write_only)]
    key: Option<String>,
}

#[derive(Schema, PartialEq, Eq, PartialOrd, Ord)]
struct Hatch {
    deck: String,
    #[schema(default = 2)]
    width: u32,
}

#[derive(Schema)]
struct Engine {
    #[schema(json)]
    settings: String,
}

#[derive(Schema)]
struct Launched {
    #[schema(stable)]
    id: String,
    /// What the last write saw that no plan shows.
    log: String,
}

impl Ship {
    fn launch(&mut self, cx: &Context<Yard>) -> Launched {
        self.berth.get_or_insert(7);
        self.mast.iter_mut().for_each(|mast| _ = mast.sails.get_or_insert(mast.height / 10));
        let keys: Vec<_> = self.mast.iter().map(|mast| mast.key.as_ref().map(String::len)).collect();
        let log = json!({
            "password": self.password.as_ref().map(String::len),
            "keys": keys,
            "notes": String::from_utf8_lossy(&cx.private()),
            "minutes": cx.time_left().as_secs().div_ceil(60),
            "chose_rig": cx.is_configured(Self::RIG),
            "token": cx.idempotency_token(),
        });
        cx.set_private([&cx.private()[..], b", launched"].concat());
        Launched { id: format!("{}/{}", cx.port, self.name), log: log.to_string() }
    }
}

impl Resource for Ship {
    type Provider = Yard;
    type Output = Launched;

    fn create(&mut self, cx: &Context<Yard>) -> Result<Launched> {
        if self.name == "Becalmed" {
            cx.sleep(Duration::MAX);
        }
        Ok(self.launch(cx))
    }

    fn read(self, _: &Context<Yard>, launched: Launched) -> Result<Option<(Self, Launched)>> {
        Ok(Some((self, launched)))
    }

    fn delete(&self, _: &Context<Yard>, _: &Launched) -> Result<()> {
        Ok(())
    }
}

impl Update for Ship {
    fn update(&mut self, cx: &Context<Yard>, _: &Self, _: Launched) -> Result<Launched> {
        Ok(self.launch(cx))
    }
}

impl Validate for Ship {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        let masts = config.get(Self::MAST).map(|masts| masts.len());
        if config.get(Self::RIG) == Some(Rig::TopsailSchooner) && masts.is_some_and(|masts| masts < 2) {
            problems.error(Self::MAST.error("a schooner has two masts").hint("add a `mast` block"));
        }
        if config.get(Self::NAME).is_some_and(|name| name == "Titanic") {
            problems.warn(Self::NAME.error("that name is unlucky"));
        }
    }
}

impl Refine for Ship {
    fn refine(plan: &mut Plan<Self>, cx: Option<&Context<Yard>>) -> Result<()> {
        let name = plan.get(Self::NAME);
        plan.set_private(b"planned".into());
        match (plan.prior(), name, cx) {
            (None, Some(name), Some(cx)) => plan.set(Launched::ID, format!("{}/{name}", cx.port)),
            (Some((prior, _)), Some(name), _) if prior.name.eq_ignore_ascii_case(&name) => plan.keep(Self::NAME),
            _ => {}
        }
        // A rig can be added to, but not cut down.
        if plan.get(Self::RIG) == Some(Rig::Sloop) {
            plan.replace(Self::RIG);
        }
        Ok(())
    }
}

impl Import for Ship {
    fn import(cx: &Context<Yard>, id: &str) -> Result<Option<(Self, Launched)>> {
        let Some(name) = id.strip_prefix(&format!("{}/", cx.port)) else { return Ok(None) };
        let (tonnage, flags, crew, berth, password, figurehead, mast, hatch, engine) = Default::default();
        let (name, rig, cargo) = (name.into(), Rig::Sloop, Some(json!({ "tea": [1, "chest"] }).into()));
        let ship = Self { name, rig, tonnage, flags, crew, cargo, berth, password, figurehead, mast, hatch, engine };
        Ok(Some((ship, Launched { id: id.into(), log: String::new() })))
    }
}

impl Upgrade for Ship {
    fn upgrade(version: u64, attributes: &mut Map<String, Json>) -> Result<()> {
        let title = attributes.remove("title").filter(|_| version == 1);
        attributes.insert("name".into(), title.ok_or_else(|| Error::new("this state is too old"))?);
        Ok(())
    }
}

#[derive(Schema)]
struct Tide {
    #[schema(default = 6)]
    hour: u16,
}

#[derive(Schema)]
struct Water {
    metres: f64,
}

impl DataSource for Tide {
    type Provider = Yard;
    type Output = Water;

    fn read(&mut self, _: &Context<Yard>) -> Result<Water> {
        Ok(Water { metres: f64::from(self.hour) / 4.0 })
    }
}

/// It has no `Update`, and is spent as soon as it exists.
#[derive(Schema)]
struct SOSFlare {
    charge: f64,
}

impl Resource for SOSFlare {
    type Provider = Yard;
    type Output = Water;

    fn create(&mut self, _: &Context<Yard>) -> Result<Water> {
        Ok(Water { metres: self.charge })
    }

    fn read(self, _: &Context<Yard>, fell: Water) -> Result<Option<(Self, Water)>> {
        Ok(Some((self, fell)))
    }

    fn delete(&self, _: &Context<Yard>, _: &Water) -> Result<()> {
        Ok(())
    }
}

impl Refine for SOSFlare {
    fn refine(plan: &mut Plan<Self>, _: Option<&Context<Yard>>) -> Result<()> {
        plan.recompute(Water::METRES);
        Ok(())
    }
}
