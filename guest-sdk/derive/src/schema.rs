//! `#[derive(Schema)]` on a struct.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::spanned::Spanned;
use syn::{DeriveInput, Fields, Ident, LitInt};

use crate::field::Field;
use crate::keys::{self, Mistakes, Place};
use crate::{refuse, snake_case};

pub(crate) const STRUCT: Place = Place {
    attribute: "schema",
    item: "a struct",
    flags: &["announces_create", "disposable", "idempotent_create"],
    valued: &[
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

/// The `provider` block has none of the keys that describe a resource type.
pub(crate) const PROVIDER: Place =
    Place { item: "a provider's schema", flags: &[], valued: STRUCT.valued.split_at(3).0, ..STRUCT };

/// What `#[schema(…)]` says on a struct.
#[derive(Default)]
struct Options {
    name: Option<String>,
    version: u64,
    exactly_one_of: Vec<Vec<String>>,
    at_most_one_of: Vec<Vec<String>>,
    /// Entries of the JSON object that stands beside a resource's block.
    keys: Vec<TokenStream>,
}

impl Options {
    fn parse(input: &DeriveInput, fields: &[Field], place: &Place, mistakes: &mut Mistakes) -> Self {
        let mut options = Self::default();
        let (mut identity, mut identity_version) = (Vec::new(), 0);
        let (mut key_attributes, mut key_paths, mut key_space) = (Vec::new(), Vec::new(), None);
        let given = place.parse(&input.attrs, mistakes, |key, meta| {
            let number = || meta.value()?.parse::<LitInt>()?.base10_parse::<u64>();
            match key {
                "name" => options.name = Some(keys::name(meta)?),
                "exactly_one_of" => options.exactly_one_of.push(group(meta, &input.ident, fields)?),
                "at_most_one_of" => options.at_most_one_of.push(group(meta, &input.ident, fields)?),
                "identity" => identity = attribute_names(meta, fields)?,
                "key" => key_attributes = attribute_names(meta, fields)?,
                "key_path" => key_paths = attribute_names(meta, fields)?,
                "key_space" => key_space = Some(keys::name(meta)?),
                "identity_version" => identity_version = number()?,
                "version" => {
                    let version = number()?;
                    options.version = version;
                    options.keys.push(quote!("version": #version));
                }
                "timeouts" => options.keys.push(timeouts(meta)?),
                _ => options.keys.push(quote!(#key: true)),
            }
            Ok(())
        });
        if !identity.is_empty() {
            options.keys.push(quote!("identity": { "version": #identity_version, "attributes": [#(#identity),*] }));
        } else if let Some(key) = given.get("identity_version") {
            mistakes.add(key, "`identity_version` needs an `identity(…)`");
        }
        if !key_attributes.is_empty() || !key_paths.is_empty() {
            let space = key_space.map(|space| quote!("space": #space));
            options
                .keys
                .push(quote!("key": { "attributes": [#(#key_attributes),*], "paths": [#(#key_paths),*], #space }));
        } else if let Some(key) = given.get("key_space") {
            mistakes.add(key, "`key_space` needs a `key(…)` or a `key_path(…)`");
        }
        options
    }
}

/// The names of the attributes in a list. They may be in `Output`, where the derive cannot see them.
fn attribute_names(meta: &ParseNestedMeta, fields: &[Field]) -> syn::Result<Vec<String>> {
    let name = |ident| find(fields, ident).map_or(ident.unraw().to_string(), |own| own.name.clone());
    Ok(keys::list::<Ident>(meta)?.iter().map(name).collect())
}

/// A constant expression for the first mistake that `own` finds in a field, or else the `constant` of a flattened one.
fn first_mistake(fields: &[Field], own: fn(&Field) -> Option<String>, constant: &str) -> TokenStream {
    if let Some(mistake) = fields.iter().find_map(own) {
        return quote!(::core::option::Option::Some(#mistake));
    }
    let inner = fields.iter().filter(|field| field.is_flattened()).map(|field| field.item(constant));
    quote!(#(if #inner.is_some() { #inner } else)* { ::core::option::Option::None })
}

fn find<'a>(fields: &'a [Field], ident: &Ident) -> Option<&'a Field> {
    fields.iter().find(|field| field.ident == *ident && !field.is_flattened())
}

/// The names of the attributes that a rule lists.
fn group(meta: &ParseNestedMeta, owner: &Ident, fields: &[Field]) -> syn::Result<Vec<String>> {
    let name = |ident: Ident| {
        find(fields, &ident).map(|field| field.name.clone()).ok_or_else(|| {
            let own = fields.iter().filter(|field| !field.is_flattened()).map(|field| field.ident.to_string());
            let advice = keys::nearest(&ident.to_string(), own).map(|near| format!("; did you mean `{near}`?"));
            syn::Error::new(ident.span(), format!("`{owner}` has no attribute `{ident}`{}", advice.unwrap_or_default()))
        })
    };
    keys::list(meta)?.into_iter().map(name).collect()
}

fn timeouts(meta: &ParseNestedMeta) -> syn::Result<TokenStream> {
    let entry = |syn::MetaNameValue { path, value, .. }| {
        let operation = ["create", "read", "update", "delete"].into_iter().find(|name| path.is_ident(name));
        let operation = operation
            .ok_or_else(|| syn::Error::new(path.span(), "timeouts are for create, read, update and delete"))?;
        match syn::parse2::<syn::LitStr>(quote!(#value)) {
            Ok(time) if humantime::parse_duration(&time.value()).is_ok() => Ok(quote!(#operation: #time)),
            _ => Err(syn::Error::new(value.span(), r#"write a duration like "90s", "5m" or "1h30m""#)),
        }
    };
    let entries = keys::list(meta)?.into_iter().map(entry).collect::<syn::Result<Vec<_>>>()?;
    Ok(quote!("timeouts": { #(#entries),* }))
}

fn parse_fields(fields: &Fields, mistakes: &mut Mistakes) -> Vec<Field> {
    let mut parsed = Vec::<Field>::new();
    for (ident, field) in fields.iter().filter_map(|field| Some((field.ident.as_ref()?, field))) {
        let field = Field::parse(ident, field, mistakes);
        if !field.is_flattened() && parsed.iter().any(|other| !other.is_flattened() && other.name == field.name) {
            mistakes.add(ident, format!("another field is named `{}` too", field.name));
        }
        parsed.push(field);
    }
    parsed
}

/// The constant that lists the struct's attributes, and checks that no flattened one is there twice.
fn names(ident: &Ident, own: &[&Field], flattened: &[&Field]) -> (TokenStream, TokenStream) {
    let own = own.iter().map(|Field { name, .. }| {
        let error = format!("the attribute `{name}` is declared twice");
        quote!((#name, #error))
    });
    let own =
        quote!(path: ::core::concat!(::core::module_path!(), "::", ::core::stringify!(#ident)), own: &[#(#own),*]);
    let inner: Vec<_> = flattened.iter().map(|field| field.item("NAMES")).collect();
    let checks = flattened.iter().enumerate().map(|(index, field)| {
        let earlier = &inner[..index];
        let earlier = quote!(&::bulkhead_sdk::__private::Names { #own, flattened: &[#(#earlier),*] });
        let this = &inner[index];
        refuse(&quote!(::bulkhead_sdk::__private::clash(#earlier, #this)), field.ty.span())
    });
    (quote!(&::bulkhead_sdk::__private::Names { #own, flattened: &[#(#inner),*] }), checks.collect())
}

pub(crate) fn derive(input: &DeriveInput, fields: &Fields, place: &Place, mistakes: &mut Mistakes) -> TokenStream {
    let fields = parse_fields(fields, mistakes);
    let Options { name, version, exactly_one_of, at_most_one_of, keys } =
        Options::parse(input, &fields, place, mistakes);
    let (ident, description) = (&input.ident, keys::description(&input.attrs));
    let type_name = name.unwrap_or_else(|| format!("_{}", snake_case(ident)));

    let (flattened, own): (Vec<&Field>, Vec<&Field>) = fields.iter().partition(|field| field.is_flattened());
    let (constants, attributes) = (own.iter().map(|field| field.constant()), own.iter().map(|field| field.schema()));
    let (blocks, is_for_provider) =
        (flattened.iter().map(|field| field.item("block")), fields.iter().map(Field::is_for_provider));
    let (names, checks) = names(ident, &own, &flattened);
    let (takes, puts): (Vec<_>, Vec<_>) = fields.iter().map(take_and_put).unzip();
    let type_checks = own.iter().map(|field| field.type_checks());
    let mistake_in_config = first_mistake(&fields, Field::mistake_in_config, "MISTAKE_IN_CONFIG");
    let mistake_in_output = first_mistake(&fields, Field::mistake_in_output, "MISTAKE_IN_OUTPUT");
    // Every path is written out, since the author may have a `Schema` or a `Value` of their own.
    quote! {
        #checks
        #(#type_checks)*

        impl #ident {
            #(#constants)*
        }

        impl ::bulkhead_sdk::Schema for #ident {
            const TYPE_NAME: &'static str = #type_name;
            const NAMES: &'static ::bulkhead_sdk::__private::Names = #names;
            const IS_FOR_PROVIDER: bool = false #(| #is_for_provider)*;
            const STATE_VERSION: u64 = #version;
            const MISTAKE_IN_CONFIG: ::core::option::Option<&'static str> = #mistake_in_config;
            const MISTAKE_IN_OUTPUT: ::core::option::Option<&'static str> = #mistake_in_output;

            fn block() -> ::bulkhead_sdk::__private::Keys {
                let keys = ::std::vec![
                    ("description", #description.into()),
                    ("exactly_one_of", ::bulkhead_sdk::serde_json::json!([#([#(#exactly_one_of),*]),*])),
                    ("at_most_one_of", ::bulkhead_sdk::serde_json::json!([#([#(#at_most_one_of),*]),*])),
                ];
                ::bulkhead_sdk::__private::block(keys, ::std::vec![#(#attributes),*], ::std::vec![#(#blocks()),*])
            }

            fn options() -> ::bulkhead_sdk::__private::Keys {
                ::bulkhead_sdk::serde_json::json!({ #(#keys),* }).as_object().cloned().unwrap_or_default()
            }

            fn take(fields: &mut ::bulkhead_sdk::__private::Keys) -> ::bulkhead_sdk::Result<Self> {
                ::core::result::Result::Ok(Self { #(#takes),* })
            }

            fn put(&self, fields: &mut ::bulkhead_sdk::__private::Keys) {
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

/// How a field comes out of the JSON object `fields`, and how it goes back in.
fn take_and_put(field: &Field) -> (TokenStream, TokenStream) {
    let Field { ident, name, .. } = field;
    if field.is_flattened() {
        let (take, put) = (field.item("take"), field.item("put"));
        return (quote!(#ident: #take(fields)?), quote!(#put(&self.#ident, fields)));
    }
    let (read, write) = (field.item("from_json"), field.item("to_json"));
    let default = field.default.clone().unwrap_or_else(|| quote!(::bulkhead_sdk::serde_json::Value::Null));
    (
        quote!(#ident: ::bulkhead_sdk::__private::read_field(fields, #name, || #default, #read)?),
        quote!(fields.insert(#name.into(), #write(&self.#ident))),
    )
}
