//! The derive macros of `bulkhead-sdk`. Use them through that crate.

mod choices;
mod field;
mod keys;
mod provider;
mod schema;

use heck::ToSnakeCase;
use proc_macro::TokenStream;
use proc_macro2::{Span, TokenStream as TokenStream2};
use syn::ext::IdentExt;
use syn::{Data, DataStruct, DeriveInput, Fields, parse_macro_input};

use crate::keys::Mistakes;

/// Makes a struct's fields into attributes, or an enum's variants into the choices of a string.
///
/// Doc comments become descriptions, and each field gets a constant that names it, such as
/// `Queue::REGION`. A field is required unless it is an `Option` or has a default.
///
/// | On a field | Meaning |
/// |---|---|
/// | `default = EXPR` | Its value when the user sets none, or a stored object has none: `"west"`, `30`, `Tier::Basic`. |
/// | `computed` | If the user sets none, the provider does. The field is an `Option`. |
/// | `replace` | A change to it replaces the object. |
/// | `stable` | Its computed value survives an update, as an id does. |
/// | `sensitive` | It is hidden from output. |
/// | `write_only` | The provider gets it in create and update, but it is never planned or stored. So a change to it alone is not seen: give it a `…_version` attribute for the user to raise. |
/// | `echoes = "other"` | It may repeat the attribute `other`, and is sensitive whenever that is. It can be repeated. |
/// | `quotes = "other"` | Like `echoes`, for an id or a name: this string is sensitive only when it contains a sensitive string of `other`. |
/// | `json`, `ignore_case` | Another spelling of the same JSON, or another case, is no change. In a collection, this holds for each string. |
/// | `min = N`, `max = N` | Bounds on a number, on a string's length, or on a count of items. |
/// | `pattern = "…"` | A regular expression that a string must match, or each string of a collection. |
/// | `block` | It is written as nested blocks, not with `=`. |
/// | `env = "NAME"` | In a provider: a variable to fall back on. It can be repeated. |
/// | `location` | In a provider: it says where the objects live, as an endpoint or a region does. The strings of a list are alternatives. |
/// | `deprecated = "…"` | Setting it gives a warning with this advice. |
/// | `name = "…"` | Its name in configuration. This also goes on a variant. |
/// | `flatten` | The attributes of this field's struct are this struct's own. |
///
/// | On a struct | Meaning |
/// |---|---|
/// | `name = "acme_queue"` | The whole name of the resource type or provider. |
/// | `exactly_one_of(a, b)`, `at_most_one_of(a, b)` | Rules among its fields. They can be repeated. |
/// | `timeouts(create = "5m", …)` | Default deadlines, and a `timeouts` block to change them. |
/// | `version = N` | The version of its stored form. Above 0, it needs an `impl Upgrade`. |
/// | `identity(a, b)`, `identity_version = N` | The attributes that identify an object. |
/// | `key(a, b)`, `key_path(c)` | The attributes that name one real object, so that none is deleted while another resource has it. Those in `key_path` are compared as paths. |
/// | `key_space = "file"` | Types with the same space manage the same kind of object, so their keys are compared too. |
/// | `disposable` | An object holds no data, so `reconcile` may replace it to repair drift. |
/// | `announces_create` | A create changes nothing before its first checkpoint, though it may POST or use TCP to look. |
/// | `idempotent_create` | Repeating a create with one token makes no second object. |
#[proc_macro_derive(Schema, attributes(schema))]
pub fn derive_schema(input: TokenStream) -> TokenStream {
    expand(input, |input, mistakes| match &input.data {
        Data::Struct(data) => schema::derive(input, &data.fields, &schema::STRUCT, mistakes),
        Data::Enum(data) => choices::derive(input, data, mistakes),
        Data::Union(_) => syn::Error::new(input.ident.span(), "a schema is a struct or an enum").into_compile_error(),
    })
}

/// Makes a struct the `provider` block of this component, and exports the provider.
///
/// It derives `Schema` too, and takes `#[provider(resources(A, B), data_sources(C))]`. The provider
/// is named after the struct, and has the version of its crate. A component has one provider.
#[proc_macro_derive(Provider, attributes(provider, schema))]
pub fn derive_provider(input: TokenStream) -> TokenStream {
    expand(input, |input, mistakes| match &input.data {
        Data::Struct(data) => provider::derive(input, &data.fields, mistakes),
        _ => syn::Error::new(input.ident.span(), "a provider is a struct").into_compile_error(),
    })
}

/// What `derive` makes of an item, and an error for each mistake in it.
fn expand(input: TokenStream, derive: impl FnOnce(&DeriveInput, &mut Mistakes) -> TokenStream2) -> TokenStream {
    let (input, mut mistakes) = (parse_macro_input!(input as DeriveInput), Mistakes::default());
    let mut output = TokenStream2::new();
    match &input.data {
        _ if !input.generics.params.is_empty() => mistakes.add(&input.generics, "a schema cannot be generic"),
        Data::Struct(DataStruct { fields: Fields::Unnamed(fields), .. }) => {
            mistakes.add(fields, "each attribute needs a name, so a schema cannot be a tuple struct");
        }
        _ => output = derive(&input, &mut mistakes),
    }
    output.extend(mistakes.into_tokens());
    output.into()
}

/// An item that fails to compile, at `span`, if the constant `mistake` holds a message.
fn refuse(mistake: &TokenStream2, span: Span) -> TokenStream2 {
    quote::quote_spanned! {span=>
        const _: () = if let ::core::option::Option::Some(message) = #mistake {
            ::core::panic!("{}", message)
        };
    }
}

fn snake_case(ident: &syn::Ident) -> String {
    ident.unraw().to_string().to_snake_case()
}
