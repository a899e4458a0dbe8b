//! A provider whose resources each work, panic, spin or wait, as their configuration says.

use bulkhead_sdk::prelude::*;

fn main() {}

#[derive(Provider)]
#[provider(resources(Thing))]
struct Flaky {
    /// A server that never answers `/silent`.
    endpoint: Option<String>,
}

#[derive(Schema)]
struct Thing {
    #[schema(replace)]
    name: String,
    #[schema(default = Behaviour::Ok)]
    on_create: Behaviour,
    #[schema(default = Behaviour::Ok)]
    on_read: Behaviour,
}

#[derive(Schema, Clone, Copy)]
enum Behaviour {
    Ok,
    Panic,
    Spin,
    Wait,
}

#[derive(Schema)]
struct Assigned {
    #[schema(stable)]
    id: String,
}

impl Thing {
    #[inline(never)]
    fn behave(&self, cx: &Context<Flaky>, behaviour: Behaviour) -> Result<()> {
        let get = |path| cx.http(cx.endpoint.as_deref().unwrap_or_default()).get([path]).send();
        match behaviour {
            Behaviour::Ok => Ok(()),
            Behaviour::Panic => panic!("flaky_thing {} was told to panic", self.name),
            Behaviour::Wait => get("silent").map(drop),
            Behaviour::Spin => {
                // This tells the test that the spinning begins.
                drop(get("spinning"));
                loop {
                    std::hint::spin_loop();
                }
            }
        }
    }
}

impl Resource for Thing {
    type Provider = Flaky;
    type Output = Assigned;

    fn create(&mut self, cx: &Context<Flaky>) -> Result<Assigned> {
        self.behave(cx, self.on_create)?;
        Ok(Assigned { id: self.name.clone() })
    }

    fn read(self, cx: &Context<Flaky>, assigned: Assigned) -> Result<Option<(Self, Assigned)>> {
        self.behave(cx, self.on_read)?;
        Ok(Some((self, assigned)))
    }

    fn delete(&self, _: &Context<Flaky>, _: &Assigned) -> Result<()> {
        Ok(())
    }
}

impl Update for Thing {
    fn update(&mut self, _: &Context<Flaky>, _: &Self, assigned: Assigned) -> Result<Assigned> {
        Ok(assigned)
    }
}
