//! The derive macros of `bulkhead-sdk`. Use them through that crate.

mod field;
mod provider;
mod schema;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

/// Makes a struct's fields into attributes, or an enum's variants into the choices of a string.
///
/// Doc comments become descriptions, and each field gets a constant that names it, such as
/// `Queue::REGION`. A field is required unless it is an `Option` or has a default.
///
/// | On a field | Meaning |
/// |---|---|
/// | `default = EXPR` | Its value when the user sets none: `"west"`, `30`, `Tier::Basic`. |
/// | `computed` | If the user sets none, the provider does. The field is an `Option`. |
/// | `replace` | A change to it replaces the object. |
/// | `stable` | Its computed value survives an update, as an id does. |
/// | `sensitive` | It is hidden from output. |
/// | `write_only` | The provider gets it in create and update, but it is never planned or stored. So a change to it alone is not seen: give it a `…_version` attribute for the user to raise. |
/// | `echoes = "other"` | It may repeat the attribute `other`, and is sensitive whenever that is. It can be repeated. |
/// | `quotes = "other"` | Like `echoes`, for an id or a name: this string is sensitive only when it contains a sensitive string of `other`. |
/// | `json`, `ignore_case` | Another spelling of the same JSON, or another case, is no change. |
/// | `min = N`, `max = N` | Bounds on a number, on a string's length, or on a count of items. |
/// | `pattern = "…"` | A regular expression that a string must match. |
/// | `block` | It is written as nested blocks, not with `=`. |
/// | `env = "NAME"` | In a provider: a variable to fall back on. It can be repeated. |
/// | `deprecated = "…"` | Setting it gives a warning with this advice. |
/// | `name = "…"` | Its name in configuration. This also goes on a variant. |
/// | `flatten` | The attributes of this field's struct are this struct's own. |
///
/// | On a struct | Meaning |
/// |---|---|
/// | `name = "acme_queue"` | The whole name of the resource type or provider. |
/// | `exactly_one_of(a, b)`, `at_most_one_of(a, b)` | Rules among its fields. They can be repeated. |
/// | `timeouts(create = "5m", …)` | Default deadlines, and a `timeouts` block to change them. |
/// | `version = N` | The version of its stored form. See `Upgrade`. |
/// | `identity(a, b)`, `identity_version = N` | The attributes that identify an object. |
/// | `announces_create` | A create changes nothing before its first checkpoint, though it may POST or use TCP to look. |
/// | `idempotent_create` | Repeating a create with one token makes no second object. |
#[proc_macro_derive(Schema, attributes(schema))]
pub fn derive_schema(input: TokenStream) -> TokenStream {
    schema::derive(&parse_macro_input!(input as DeriveInput)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Makes a struct the `provider` block of this component, and exports the provider.
///
/// It derives `Schema` too, and takes `#[provider(resources(A, B), data_sources(C))]`.
#[proc_macro_derive(Provider, attributes(provider, schema))]
pub fn derive_provider(input: TokenStream) -> TokenStream {
    provider::derive(&parse_macro_input!(input as DeriveInput)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// The text of the doc comments among `attributes`, with each paragraph on one line.
fn description(attributes: &[syn::Attribute]) -> String {
    let lines = attributes.iter().filter(|attribute| attribute.path().is_ident("doc")).filter_map(|attribute| {
        let syn::Expr::Lit(literal) = &attribute.meta.require_name_value().ok()?.value else { return None };
        if let syn::Lit::Str(text) = &literal.lit { Some(text.value().trim().to_owned()) } else { None }
    });
    let text = lines.collect::<Vec<_>>().join("\n");
    text.split("\n\n").map(|paragraph| paragraph.replace('\n', " ")).collect::<Vec<_>>().join("\n\n")
}

/// Calls `each` for every key in the `#[name(…)]` among `attributes`.
fn parse_keys(
    attributes: &[syn::Attribute],
    name: &str,
    mut each: impl FnMut(&str, &syn::meta::ParseNestedMeta) -> syn::Result<()>,
) -> syn::Result<()> {
    attributes.iter().filter(|attribute| attribute.path().is_ident(name)).try_for_each(|attribute| {
        attribute.parse_nested_meta(|meta| each(&meta.path.require_ident()?.to_string(), &meta))
    })
}

/// The comma-separated list in parentheses after a key.
fn parse_list<T: syn::parse::Parse>(meta: &syn::meta::ParseNestedMeta) -> syn::Result<Vec<T>> {
    let list;
    syn::parenthesized!(list in meta.input);
    Ok(list.parse_terminated(T::parse, syn::Token![,])?.into_iter().collect())
}

fn parse_text(meta: &syn::meta::ParseNestedMeta) -> syn::Result<String> {
    Ok(meta.value()?.parse::<syn::LitStr>()?.value())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mistake_is_named() {
        for (item, message) in [
            ("struct Q { #[schema(repalce)] a: String }", "a field has no `repalce`; it can have: block,"),
            ("struct Q { #[schema(computed)] a: String }", "`computed` needs an `Option`"),
            ("struct Q { #[schema(default = 1)] a: Option<u32> }", "a field with a default need not be an `Option`"),
            ("struct Q { #[schema(flatten, replace)] a: A }", "`flatten` goes with no other key"),
            ("#[schema(exactly_one_of(a, b))] struct Q { a: A }", "`Q` has no field `b`"),
            (r#"#[schema(timeouts(destroy = "1m"))] struct Q {}"#, "timeouts are for create, read, update and delete"),
            ("struct Q(String);", "an attribute needs a name"),
            ("struct Q<T> { a: T }", "a schema cannot be generic"),
            ("enum Q { A(String) }", "an enum stands for a string"),
        ] {
            let error = crate::schema::derive(&syn::parse_str(item).unwrap()).unwrap_err().to_string();
            assert!(error.starts_with(message), "{item}: {error}");
        }
    }
}
