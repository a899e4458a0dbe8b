use bulkhead_sdk::prelude::*;

#[derive(Schema)]
struct Fields {
    #[schema(repalce, optional)]
    //~ repalce ~ a field has no `repalce`; did you mean `replace`?
    //~ optional ~ a field has no `optional`; it can have: block, computed, default,
    a: String,
    #[schema(replace = true)]
    //~ replace ~ `replace` takes no value
    b: String,
    #[schema(default)]
    //~ default ~ write this as `default = VALUE`
    c: String,
    #[schema(min = 1, min = 2)]
    //~ min ~ `min` is given twice
    d: u8,
    #[schema(max = "9")]
    //~ "9" ~ a bound is a number
    e: u8,
    #[schema(computed)]
    //~ computed ~ `computed` needs an `Option`; what only the provider sets goes in `Output`
    f: String,
    #[schema(default = 1)]
    //~ default ~ a field with a default always has a value
    g: Option<u8>,
    #[schema(write_only, computed)]
    //~ computed ~ `computed` cannot go with `write_only`
    h: Option<String>,
    #[schema(write_only, default = "")]
    //~ default ~ `default` cannot go with `write_only`
    i: String,
    #[schema(json, ignore_case)]
    //~ ignore_case ~ `ignore_case` cannot go with `json`
    j: String,
    #[schema(flatten, replace)]
    //~ flatten ~ `flatten` cannot be combined with another key
    k: Rules,
    #[schema(name = "two words")]
    //~ "two words" ~ a name has ASCII letters
    l: String,
    #[schema(name = "a")]
    m: String,
    //~ m ~ another field is named `a` too
}

#[derive(Schema)]
#[schema(exactly_one_of(content, sorce))]
//~ sorce ~ `Rules` has no attribute `sorce`; did you mean `source`?
#[schema(timeouts(destroy = "1m"))]
//~ destroy ~ timeouts are for create, read, update and delete
#[schema(timeouts(create = "soon"))]
//~ "soon" ~ write a duration like "90s"
#[schema(identity = "content")]
//~ identity ~ write this as `identity(a, b)`
#[schema(identity_version = 1)]
//~ identity_version ~ `identity_version` needs an `identity(…)`
struct Rules {
    content: Option<String>,
    source: Option<String>,
}

#[derive(Schema)]
#[schema(name = "tier")]
//~ name ~ an enum has no `name`
enum Choices {
    Basic,
    Custom(String),
    //~ (String) ~ an enum stands for a string, so it has no fields
    #[schema(name = "basic")]
    Simple,
    //~ Simple ~ another variant is named "basic" too
}

#[derive(Schema)]
enum Never {}
//~ Never ~ it needs a variant

#[derive(Schema)]
struct Tuple(String);
//~ (String) ~ each attribute needs a name

#[derive(Schema)]
struct Generic<T>(T);
//~ <T> ~ a schema cannot be generic

#[derive(Provider)]
enum Clouds {}
//~ Clouds ~ a provider is a struct

#[derive(Provider)]
#[provider(resource(Fields))]
//~ resource ~ a provider has no `resource`; did you mean `resources`?
#[schema(version = 2)]
//~ version ~ a provider's schema has no `version`
struct Acme {}

// A mistake in a struct causes no error where it is used.
fn uses() -> Error {
    Fields::A.error("")
}
