//! The derive macros of `bulkhead-sdk`. Use them through that crate.

mod enumeration;
mod field;
mod keys;
mod provider;
mod schema;

use heck::ToSnakeCase;
use proc_macro::TokenStream;
use proc_macro2::{Span, TokenStream as TokenStream2};
use syn::ext::IdentExt;
use syn::{Data, DataStruct, DeriveInput, Fields, parse_macro_input};

use crate::keys::Errors;

/// Makes a struct's fields into attributes, or an enum's variants into the allowed values of a string.
///
/// Doc comments become descriptions, and each field gets a constant that names it, such as
/// `Queue::REGION`. A field is required unless it is an `Option` or has a default.
///
/// | On a field | Meaning |
/// |---|---|
/// | `default = EXPR` | The value to use when the user sets none, or a stored object has none: `"west"`, `30`, `Tier::Basic`. |
/// | `computed` | If the user sets no value, the provider chooses one. The field is an `Option`. |
/// | `replace` | A change to the attribute replaces the object. |
/// | `stable` | The computed value survives an update, as an id does. |
/// | `sensitive` | The value is hidden from output. |
/// | `write_only` | The provider gets the value in create and update, but it is never planned or stored. So a change to it alone is not seen: give it a `…_version` attribute for the user to raise. |
/// | `echoes = "other"` | The value may include that of the attribute `other`, so it is sensitive whenever `other` is. The key can be repeated. |
/// | `quotes = "other"` | Like `echoes`, for an id or a name: this string is sensitive only when it contains a sensitive string of `other`. |
/// | `json`, `ignore_case` | Another spelling of the same JSON, or another case, is no change. In a collection, this holds for each string. |
/// | `min = N`, `max = N` | Bounds on a number, on a string's length, or on a count of items. |
/// | `pattern = "…"` | A regular expression that a string must match, or each string of a collection. |
/// | `block` | The attribute is written as nested blocks, not with `=`. |
/// | `env = "NAME"` | In a provider: an environment variable to fall back on. The key can be repeated. |
/// | `location` | In a provider: the attribute says where the objects live, as an endpoint or a region does. The strings of a list are alternatives. |
/// | `deprecated = "…"` | Setting the attribute gives a warning with this advice. |
/// | `name = "…"` | The attribute's name in configuration. An enum's variant can have this key too. |
/// | `flatten` | The attributes of this field's struct are this struct's own. |
///
/// | On a struct | Meaning |
/// |---|---|
/// | `name = "acme_queue"` | The whole name of the resource type or provider. |
/// | `exactly_one_of(a, b)`, `at_most_one_of(a, b)` | Exactly one, or at most one, of these fields may be set. Both keys can be repeated. |
/// | `timeouts(create = "5m", …)` | Default deadlines, and a `timeouts` block to change them. |
/// | `version = N` | The schema version that the state records. A version above 0 needs an `impl Upgrade`. |
/// | `identity(a, b)`, `identity_version = N` | The attributes that identify an object. |
/// | `key(a, b)`, `key_path(c)` | The attributes that name one real object, so that none is deleted while another resource has it. Those in `key_path` are compared as paths. |
/// | `key_space = "file"` | Types with the same space manage the same kind of object, so their keys are compared too. |
/// | `disposable` | An object holds no data, so `reconcile` may replace it to repair drift. |
/// | `announces_create` | A create changes nothing before its first checkpoint, though it may use POST or TCP to read. |
/// | `idempotent_create` | Repeating a create with the same idempotency token makes no second object. |
#[proc_macro_derive(Schema, attributes(schema))]
pub fn derive_schema(input: TokenStream) -> TokenStream {
    expand(input, |input, errors| match &input.data {
        Data::Struct(data) => schema::derive(input, &data.fields, &schema::STRUCT, errors),
        Data::Enum(data) => enumeration::derive(input, data, errors),
        Data::Union(_) => syn::Error::new(input.ident.span(), "a schema is a struct or an enum").into_compile_error(),
    })
}

/// Makes a struct the `provider` block of this component, and exports the provider.
///
/// This derives `Schema` too, and takes `#[provider(resources(A, B), data_sources(C))]`.
/// `http_read("POST /search")` there suggests a rule for requests that change nothing. The provider
/// is named after the struct, and has the version of its crate. A component has one provider.
#[proc_macro_derive(Provider, attributes(provider, schema))]
pub fn derive_provider(input: TokenStream) -> TokenStream {
    expand(input, |input, errors| match &input.data {
        Data::Struct(data) => provider::derive(input, &data.fields, errors),
        _ => syn::Error::new(input.ident.span(), "a provider is a struct").into_compile_error(),
    })
}

/// Returns the code that `derive` generates for an item, followed by a `compile_error!` for each error in the item.
fn expand(input: TokenStream, derive: impl FnOnce(&DeriveInput, &mut Errors) -> TokenStream2) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    let mut errors = Errors::default();
    let mut output = TokenStream2::new();
    match &input.data {
        _ if !input.generics.params.is_empty() => errors.add(&input.generics, "a schema cannot be generic"),
        Data::Struct(DataStruct { fields: Fields::Unnamed(fields), .. }) => {
            errors.add(fields, "each attribute needs a name, so a schema cannot be a tuple struct");
        }
        _ => output = derive(&input, &mut errors),
    }
    output.extend(errors.into_tokens());
    output.into()
}

/// Generates a constant that fails to compile, at `span`, if the constant expression `error` is `Some(message)`.
///
/// This is for the checks that depend on types, which a macro cannot see.
fn const_check(error: &TokenStream2, span: Span) -> TokenStream2 {
    quote::quote_spanned! {span=>
        const _: () = if let ::core::option::Option::Some(message) = #error {
            ::core::panic!("{}", message)
        };
    }
}

fn snake_case(ident: &syn::Ident) -> String {
    ident.unraw().to_string().to_snake_case()
}
