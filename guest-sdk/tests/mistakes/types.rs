use std::collections::HashMap;

use bulkhead_sdk::prelude::*;

#[derive(Schema)]
struct Types {
    count: usize,
    //~ usize ~ `usize` cannot be an attribute
    tags: HashMap<String, String>,
    //~ HashMap<String, String> ~ cannot be an attribute
    rules: Vec<Underived>,
    //~ Vec<Underived> ~ `Underived` cannot be an attribute
    #[schema(block)]
    names: Vec<String>,
    //~ Vec<String> ~ cannot be written as blocks
    #[schema(flatten)]
    label: String,
    //~ String ~ is not a struct that derives `Schema`
    #[schema(default = "80")]
    //~ "80" ~ mismatched types
    port: u16,
}

struct Underived {}

#[derive(Schema)]
struct Queue {
    region: String,
}

fn misspelt() -> Error {
    Queue::REGOIN.error("")
    //~ REGOIN ~ REGOIN
}

#[derive(Provider)]
#[provider(resources(Queue))]
//~ Queue ~ `Queue` has no `impl Resource`
#[provider(data_sources(Queue))]
//~ Queue ~ `Queue` has no `impl DataSource`
struct Acme {}
