//! Implements `#[derive(Schema)]` for a struct.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::spanned::Spanned;
use syn::{DeriveInput, Fields, Ident, LitInt};

use crate::field::Field;
use crate::keys::{self, Errors, Syntax};
use crate::{const_check, snake_case};

/// The keys that `#[schema(…)]` accepts on a struct. `PROVIDER` shares the first three of `with_value`.
pub(crate) const STRUCT: Syntax = Syntax {
    attribute: "schema",
    item: "a struct",
    flags: &["announces_create", "disposable", "idempotent_create"],
    with_value: &[
        "at_most_one_of(a, b)",
        "exactly_one_of(a, b)",
        r#"name = "whole_name""#,
        "identity(a, b)",
        "identity_version = 1",
        "key(a, b)",
        "key_path(a)",
        r#"key_space = "name""#,
        r#"timeouts(create = "5m")"#,
        "version = 1",
    ],
    repeatable: &["at_most_one_of", "exactly_one_of"],
};

/// The keys that `#[schema(…)]` accepts on a provider, which has none of those that describe a resource type.
pub(crate) const PROVIDER: Syntax =
    Syntax { item: "a provider's schema", flags: &[], with_value: STRUCT.with_value.split_at(3).0, ..STRUCT };

/// The parsed `#[schema(…)]` of a struct.
#[derive(Default)]
struct Options {
    name: Option<String>,
    version: u64,
    exactly_one_of: Vec<Vec<String>>,
    at_most_one_of: Vec<Vec<String>>,
    /// The entries of a resource type's schema other than its block, each written as `"key": value` for `json!`.
    resource_entries: Vec<TokenStream>,
}

impl Options {
    fn parse(input: &DeriveInput, fields: &[Field], syntax: &Syntax, errors: &mut Errors) -> Self {
        let mut options = Self::default();
        let mut identity = Vec::new();
        let mut identity_version = 0;
        let mut key_attributes = Vec::new();
        let mut key_paths = Vec::new();
        let mut key_space = None;
        let given = syntax.parse(&input.attrs, errors, |key, meta| {
            let parse_number = || meta.value()?.parse::<LitInt>()?.base10_parse::<u64>();
            match key {
                "name" => options.name = Some(keys::parse_name(meta)?),
                "exactly_one_of" => options.exactly_one_of.push(own_attribute_names(meta, &input.ident, fields)?),
                "at_most_one_of" => options.at_most_one_of.push(own_attribute_names(meta, &input.ident, fields)?),
                "identity" => identity = attribute_names(meta, fields)?,
                "key" => key_attributes = attribute_names(meta, fields)?,
                "key_path" => key_paths = attribute_names(meta, fields)?,
                "key_space" => key_space = Some(keys::parse_name(meta)?),
                "identity_version" => identity_version = parse_number()?,
                "version" => {
                    let version = parse_number()?;
                    options.version = version;
                    options.resource_entries.push(quote!("version": #version));
                }
                "timeouts" => options.resource_entries.push(parse_timeouts(meta)?),
                _ => options.resource_entries.push(quote!(#key: true)),
            }
            Ok(())
        });
        if !identity.is_empty() {
            options
                .resource_entries
                .push(quote!("identity": { "version": #identity_version, "attributes": [#(#identity),*] }));
        } else if let Some(key) = given.get("identity_version") {
            errors.add(key, "`identity_version` needs an `identity(…)`");
        }
        if !key_attributes.is_empty() || !key_paths.is_empty() {
            let space = key_space.map(|space| quote!("space": #space));
            let entry = quote!("key": { "attributes": [#(#key_attributes),*], "paths": [#(#key_paths),*], #space });
            options.resource_entries.push(entry);
        } else if let Some(key) = given.get("key_space") {
            errors.add(key, "`key_space` needs a `key(…)` or a `key_path(…)`");
        }
        options
    }
}

/// Parses a list of fields, and returns their names in configuration.
///
/// A field that this struct lacks keeps its Rust name. It may be in the `Output`, where the derive cannot see it.
fn attribute_names(meta: &ParseNestedMeta, fields: &[Field]) -> syn::Result<Vec<String>> {
    let mut names = Vec::new();
    for ident in keys::parse_list::<Ident>(meta)? {
        match find_field(fields, &ident) {
            Some(field) => names.push(field.name.clone()),
            None => names.push(ident.unraw().to_string()),
        }
    }
    Ok(names)
}

/// Parses a list of fields that must all be in the struct `owner`, and returns their names in configuration.
fn own_attribute_names(meta: &ParseNestedMeta, owner: &Ident, fields: &[Field]) -> syn::Result<Vec<String>> {
    let mut names = Vec::new();
    for ident in keys::parse_list::<Ident>(meta)? {
        let Some(field) = find_field(fields, &ident) else {
            return Err(unknown_field_error(owner, &ident, fields));
        };
        names.push(field.name.clone());
    }
    Ok(names)
}

/// Finds the field with this Rust name. A flattened field is not an attribute, so it is never found.
fn find_field<'a>(fields: &'a [Field], ident: &Ident) -> Option<&'a Field> {
    fields.iter().find(|field| field.ident == *ident && !field.is_flattened())
}

fn unknown_field_error(owner: &Ident, ident: &Ident, fields: &[Field]) -> syn::Error {
    let candidates = fields.iter().filter(|field| !field.is_flattened()).map(|field| field.ident.to_string());
    let advice = match keys::closest_match(&ident.to_string(), candidates) {
        Some(suggestion) => format!("; did you mean `{suggestion}`?"),
        None => String::new(),
    };
    syn::Error::new(ident.span(), format!("`{owner}` has no attribute `{ident}`{advice}"))
}

/// Parses the list after `timeouts`, and generates its entry in the resource type's schema.
fn parse_timeouts(meta: &ParseNestedMeta) -> syn::Result<TokenStream> {
    let mut entries = Vec::new();
    for syn::MetaNameValue { path, value, .. } in keys::parse_list::<syn::MetaNameValue>(meta)? {
        let operation = ["create", "read", "update", "delete"].into_iter().find(|name| path.is_ident(name));
        let Some(operation) = operation else {
            return Err(syn::Error::new(path.span(), "timeouts are for create, read, update and delete"));
        };
        let duration = match syn::parse2::<syn::LitStr>(quote!(#value)) {
            Ok(duration) if humantime::parse_duration(&duration.value()).is_ok() => duration,
            _ => return Err(syn::Error::new(value.span(), r#"write a duration like "90s", "5m" or "1h30m""#)),
        };
        entries.push(quote!(#operation: #duration));
    }
    Ok(quote!("timeouts": { #(#entries),* }))
}

fn parse_fields(fields: &Fields, errors: &mut Errors) -> Vec<Field> {
    let mut parsed = Vec::<Field>::new();
    for field in fields {
        let Some(ident) = &field.ident else { continue };
        let field = Field::parse(ident, field, errors);
        if !field.is_flattened() && parsed.iter().any(|other| !other.is_flattened() && other.name == field.name) {
            errors.add(ident, format!("another field is named `{}` too", field.name));
        }
        parsed.push(field);
    }
    parsed
}

/// Generates a constant expression for the first error that `check` finds in a field. If it finds none, the expression
/// gives the first error that a flattened struct has in its own `constant`.
fn first_error(fields: &[Field], check: fn(&Field) -> Option<String>, constant: &str) -> TokenStream {
    if let Some(error) = fields.iter().find_map(check) {
        return quote!(::core::option::Option::Some(#error));
    }
    let inherited = fields.iter().filter(|field| field.is_flattened()).map(|field| field.trait_item(constant));
    quote!(#(if #inherited.is_some() { #inherited } else)* { ::core::option::Option::None })
}

/// Generates the SDK's `Names` for the struct `ident` with these fields.
fn attribute_list(ident: &Ident, own: &[&Field], flattened: &[&Field]) -> TokenStream {
    let own = own.iter().map(|Field { name, .. }| {
        let error = format!("the attribute `{name}` is declared twice");
        quote!((#name, #error))
    });
    let flattened = flattened.iter().map(|field| field.trait_item("NAMES"));
    quote! {
        &::bulkhead_sdk::__private::Names {
            path: ::core::concat!(::core::module_path!(), "::", ::core::stringify!(#ident)),
            own: &[#(#own),*],
            flattened: &[#(#flattened),*]
        }
    }
}

/// Generates a constant for each flattened field, which fails to compile if the field brings an attribute that the
/// struct itself or an earlier flattened field already has.
fn duplicate_checks(ident: &Ident, own: &[&Field], flattened: &[&Field]) -> TokenStream {
    let mut checks = TokenStream::new();
    for (index, field) in flattened.iter().enumerate() {
        let earlier = attribute_list(ident, own, &flattened[..index]);
        let added = field.trait_item("NAMES");
        let error = quote!(::bulkhead_sdk::__private::find_duplicate(#earlier, #added));
        checks.extend(const_check(&error, field.ty.span()));
    }
    checks
}

/// Generates the struct's `impl Schema` and `impl Attribute`, and a constant that names each attribute.
pub(crate) fn derive(input: &DeriveInput, fields: &Fields, syntax: &Syntax, errors: &mut Errors) -> TokenStream {
    let fields = parse_fields(fields, errors);
    let Options { name, version, exactly_one_of, at_most_one_of, resource_entries } =
        Options::parse(input, &fields, syntax, errors);
    let ident = &input.ident;
    let description = keys::description(&input.attrs);
    // The SDK puts the provider's name before a type name that starts with `_`.
    let type_name = name.unwrap_or_else(|| format!("_{}", snake_case(ident)));

    let (flattened, own): (Vec<&Field>, Vec<&Field>) = fields.iter().partition(|field| field.is_flattened());
    let constants = own.iter().map(|field| field.constant());
    let attributes = own.iter().map(|field| field.schema());
    let blocks = flattened.iter().map(|field| field.trait_item("block"));
    let names = attribute_list(ident, &own, &flattened);
    let takes = fields.iter().map(take_field);
    let puts = fields.iter().map(put_field);

    let is_for_provider = fields.iter().map(Field::is_for_provider);
    let duplicate_checks = duplicate_checks(ident, &own, &flattened);
    let type_checks = own.iter().map(|field| field.type_checks());
    let error_in_config = first_error(&fields, Field::error_in_config, "MISTAKE_IN_CONFIG");
    let error_in_output = first_error(&fields, Field::error_in_output, "MISTAKE_IN_OUTPUT");

    // Every path is written out, since the author may have a `Schema` or a `Value` of their own.
    quote! {
        #duplicate_checks
        #(#type_checks)*

        impl #ident {
            #(#constants)*
        }

        impl ::bulkhead_sdk::Schema for #ident {
            const TYPE_NAME: &'static str = #type_name;
            const NAMES: &'static ::bulkhead_sdk::__private::Names = #names;
            const IS_FOR_PROVIDER: bool = false #(| #is_for_provider)*;
            const STATE_VERSION: u64 = #version;
            const MISTAKE_IN_CONFIG: ::core::option::Option<&'static str> = #error_in_config;
            const MISTAKE_IN_OUTPUT: ::core::option::Option<&'static str> = #error_in_output;

            fn block() -> ::bulkhead_sdk::__private::JsonObject {
                let keys = ::std::vec![
                    ("description", #description.into()),
                    ("exactly_one_of", ::bulkhead_sdk::serde_json::json!([#([#(#exactly_one_of),*]),*])),
                    ("at_most_one_of", ::bulkhead_sdk::serde_json::json!([#([#(#at_most_one_of),*]),*])),
                ];
                ::bulkhead_sdk::__private::block(keys, ::std::vec![#(#attributes),*], ::std::vec![#(#blocks()),*])
            }

            fn options() -> ::bulkhead_sdk::__private::JsonObject {
                ::bulkhead_sdk::serde_json::json!({ #(#resource_entries),* }).as_object().cloned().unwrap_or_default()
            }

            fn take(fields: &mut ::bulkhead_sdk::__private::JsonObject) -> ::bulkhead_sdk::Result<Self> {
                ::core::result::Result::Ok(Self { #(#takes),* })
            }

            fn put(&self, fields: &mut ::bulkhead_sdk::__private::JsonObject) {
                #(#puts;)*
            }
        }

        impl ::bulkhead_sdk::Attribute for #ident {
            const IS_FOR_PROVIDER: bool = <Self as ::bulkhead_sdk::Schema>::IS_FOR_PROVIDER;

            fn shape() -> ::bulkhead_sdk::__private::Shape {
                ::bulkhead_sdk::__private::Shape::object::<Self>()
            }

            fn from_json(json: ::bulkhead_sdk::serde_json::Value) -> ::bulkhead_sdk::Result<Self> {
                ::bulkhead_sdk::__private::read_object(json)
            }

            fn to_json(&self) -> ::bulkhead_sdk::serde_json::Value {
                ::bulkhead_sdk::__private::write_object(self)
            }
        }
    }
}

/// Generates the field's initializer in `Schema::take`, which removes its value from the JSON object `fields`.
fn take_field(field: &Field) -> TokenStream {
    let Field { ident, name, .. } = field;
    if field.is_flattened() {
        let take = field.trait_item("take");
        return quote!(#ident: #take(fields)?);
    }
    let from_json = field.trait_item("from_json");
    let default = field.default.clone().unwrap_or_else(|| quote!(::bulkhead_sdk::serde_json::Value::Null));
    quote!(#ident: ::bulkhead_sdk::__private::read_field(fields, #name, || #default, #from_json)?)
}

/// Generates the field's statement in `Schema::put`, which adds its value to the JSON object `fields`.
fn put_field(field: &Field) -> TokenStream {
    let Field { ident, name, .. } = field;
    if field.is_flattened() {
        let put = field.trait_item("put");
        return quote!(#put(&self.#ident, fields));
    }
    let to_json = field.trait_item("to_json");
    quote!(fields.insert(#name.into(), #to_json(&self.#ident)))
}
