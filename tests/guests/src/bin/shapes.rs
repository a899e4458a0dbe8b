//! A provider with every shape that Terraform's protocol can carry, and a create that stops half-way.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_sdk::Dynamic;
use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{Number, json};

fn main() {}

#[derive(Provider)]
#[provider(resources(Parcel, Pallet, Order))]
struct Shapes {
    /// A server that never answers `/silent`.
    endpoint: Option<String>,
}

type Cx = Context<Shapes>;

#[derive(Schema, Default)]
#[schema(identity(name), identity_version = 1)]
struct Parcel {
    #[schema(replace)]
    name: String,
    anything: Option<Dynamic>,
    numbers: Option<Vec<Number>>,
    tags: Option<BTreeSet<String>>,
    one: Option<Part>,
    list: Option<Vec<Part>>,
    set: Option<BTreeSet<Part>>,
    map: Option<BTreeMap<String, Part>>,
    #[schema(block)]
    one_block: Option<Part>,
    #[schema(block)]
    list_block: Vec<Part>,
    #[schema(block)]
    set_block: BTreeSet<Part>,
    #[schema(block)]
    map_block: BTreeMap<String, Part>,
    notes: Option<Vec<Note>>,
}

#[derive(Schema, PartialEq, Eq, PartialOrd, Ord)]
struct Part {
    #[schema(min = 1)]
    size: u32,
    #[schema(default = "wood", replace)]
    material: String,
}

#[derive(Schema)]
struct Note {
    says: Option<Dynamic>,
}

#[derive(Schema)]
struct Assigned {
    #[schema(stable)]
    id: String,
}

impl Resource for Parcel {
    type Provider = Shapes;
    type Output = Assigned;

    fn create(&mut self, cx: &Cx) -> Result<Assigned> {
        cx.set_private([&cx.private()[..], b", made"].concat());
        Ok(Assigned { id: self.name.clone() })
    }

    fn read(self, _: &Cx, assigned: Assigned) -> Result<Option<(Self, Assigned)>> {
        Ok(Some((self, assigned)))
    }

    fn delete(&self, cx: &Cx, _: &Assigned) -> Result<()> {
        cx.warn(Error::new(format!("deleted with the notes: {}", String::from_utf8_lossy(&cx.private()))));
        Ok(())
    }
}

impl Update for Parcel {
    fn update(&mut self, _: &Cx, _: &Self, assigned: Assigned) -> Result<Assigned> {
        Ok(assigned)
    }
}

impl Refine for Parcel {
    fn refine(plan: &mut Plan<Self>, _: Option<&Cx>) -> Result<()> {
        if plan.prior().is_none() {
            plan.set_private(format!("planned {}", plan.get(Self::NAME).unwrap_or_default()).into());
        }
        Ok(())
    }
}

impl Import for Parcel {
    fn import(_: &Cx, id: &str) -> Result<Option<(Self, Assigned)>> {
        let name = id.to_lowercase();
        Ok((id != "lost").then(|| (Self { name: name.clone(), ..Self::default() }, Assigned { id: name })))
    }
}

/// It has blocks that the provider may add, and blocks that only the provider writes.
#[derive(Schema)]
struct Pallet {
    load: u32,
    #[schema(block, computed)]
    strap: Option<Vec<Length>>,
    #[schema(write_only)]
    secret_sizes: Option<BTreeSet<Length>>,
}

#[derive(Schema)]
struct Measured {
    #[schema(block)]
    side: Vec<Length>,
}

#[derive(Schema, PartialEq, Eq, PartialOrd, Ord)]
struct Length {
    metres: u32,
}

impl Resource for Pallet {
    type Provider = Shapes;
    type Output = Measured;

    fn create(&mut self, _: &Cx) -> Result<Measured> {
        if self.strap.as_ref().is_none_or(Vec::is_empty) {
            self.strap = Some(vec![Length { metres: 5 }]);
        }
        Ok(Measured { side: vec![Length { metres: self.load }] })
    }

    fn read(self, _: &Cx, measured: Measured) -> Result<Option<(Self, Measured)>> {
        Ok(Some((self, measured)))
    }

    fn delete(&self, _: &Cx, _: &Measured) -> Result<()> {
        Ok(())
    }
}

impl Update for Pallet {
    fn update(&mut self, cx: &Cx, _: &Self, _: Measured) -> Result<Measured> {
        self.create(cx)
    }
}

/// Its create reaches the checkpoint that it is named after. Then it waits, or else it fails.
#[derive(Schema)]
struct Order {
    name: String,
    #[schema(default = false)]
    waits: bool,
}

impl Resource for Order {
    type Provider = Shapes;
    type Output = Assigned;

    fn create(&mut self, cx: &Cx) -> Result<Assigned> {
        let (api, assigned) = (cx.http(cx.endpoint.as_deref().unwrap_or_default()), Assigned { id: self.name.clone() });
        cx.checkpoint(Stage::Intended, self, &assigned);
        api.post(["orders"]).json(&json!({ "id": self.name })).send()?;
        match &*self.name {
            "exists" => cx.checkpoint(Stage::Exists, self, &assigned),
            "complete" => cx.checkpoint(Stage::Complete, self, &assigned),
            _ => {}
        }
        if self.waits {
            api.get(["silent"]).send()?;
        }
        Err(Error::new("the order failed"))
    }

    fn read(self, _: &Cx, assigned: Assigned) -> Result<Option<(Self, Assigned)>> {
        Ok(Some((self, assigned)))
    }

    fn delete(&self, _: &Cx, _: &Assigned) -> Result<()> {
        Ok(())
    }
}
