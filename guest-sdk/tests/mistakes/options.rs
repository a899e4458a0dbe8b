use std::collections::BTreeSet;

use bulkhead_sdk::prelude::*;

#[derive(Schema)]
struct Team {
    #[schema(pattern = "^[a-z]+$", ignore_case)]
    members: BTreeSet<String>,
    #[schema(pattern = "^[0-9]+$")]
    //~ pattern ~ `pattern` is only for a string or a collection of strings
    ports: Vec<u16>,
    #[schema(ignore_case)]
    //~ ignore_case ~ `ignore_case` is only for a string or a collection of strings
    size: u32,
    #[schema(min = 1)]
    //~ min ~ `min` is only for a number, a string or a collection
    is_private: bool,
}

#[derive(Schema)]
#[schema(version = 1)]
struct Renamed {
    title: String,
}

#[derive(Schema)]
struct Idle {
    #[schema(stable)]
    name: String,
}

#[derive(Schema)]
struct Assigned {
    id: String,
}

#[derive(Provider)]
#[provider(resources(Renamed))]
//~ Renamed ~ a `version` above 0 needs an `impl Upgrade`
#[provider(resources(Idle))]
//~ Idle ~ `stable` does nothing for `name`, which is not `computed`
struct Acme {}

macro_rules! resources {
    ($($ty:ty)*) => {$(
        impl Resource for $ty {
            type Provider = Acme;
            type Output = Assigned;

            fn create(&mut self, _: &Context<Acme>) -> Result<Assigned> {
                todo!()
            }

            fn read(self, _: &Context<Acme>, _: Assigned) -> Result<Option<(Self, Assigned)>> {
                todo!()
            }

            fn delete(&self, _: &Context<Acme>, _: &Assigned) -> Result<()> {
                todo!()
            }
        }
    )*};
}

resources!(Renamed Idle);
