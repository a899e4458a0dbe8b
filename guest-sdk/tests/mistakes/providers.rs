use bulkhead_sdk::prelude::*;

#[derive(Provider)]
#[provider(data_sources(Twice))]
//~ Twice ~ the attribute `id` is declared twice
#[provider(data_sources(Login))]
//~ Login ~ only the provider can have a `Secret`, `env` or `location`
#[provider(data_sources(Region))]
//~ Region ~ only the provider can have a `Secret`, `env` or `location`
#[provider(data_sources(Region))]
//~ Region ~ this type is listed twice
struct Acme {
    token: Secret,
}

#[derive(Schema)]
struct Assigned {
    id: String,
}

#[derive(Schema)]
struct Twice {
    id: String,
}

#[derive(Schema)]
struct Flattened {
    id: String,
    #[schema(flatten)]
    assigned: Assigned,
    //~ Assigned ~ the attribute `id` is declared twice
}

#[derive(Schema)]
struct Login {
    passwords: Option<Vec<Secret>>,
}

#[derive(Schema)]
struct Region {
    #[schema(env = "REGION")]
    name: String,
}

macro_rules! data_sources {
    ($($ty:ty)*) => {$(
        impl DataSource for $ty {
            type Provider = Acme;
            type Output = Assigned;

            fn read(&mut self, _: &Context<Acme>) -> Result<Assigned> {
                todo!()
            }
        }
    )*};
}

data_sources!(Twice Login Region);

/// These names are the author's to use.
mod own_names {
    #[derive(bulkhead_sdk::Schema)]
    struct Schema {
        value: Value,
        attribute: Attribute,
        result: Result,
    }

    #[derive(bulkhead_sdk::Schema)]
    struct Value {}

    #[derive(bulkhead_sdk::Schema)]
    struct Attribute {}

    #[derive(bulkhead_sdk::Schema)]
    enum Result {
        Ok,
    }
}
