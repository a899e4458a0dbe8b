//! `#[derive(Schema)]`.

use heck::ToSnakeCase;
use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Data, DataEnum, DeriveInput, Fields, Ident, LitInt};

use crate::field::Field;
use crate::{description, parse_keys, parse_list, parse_text};

const KEYS: &str = "announces_create, at_most_one_of, exactly_one_of, idempotent_create, identity, identity_version, name, \
    timeouts, version";

pub(crate) fn derive(input: &DeriveInput) -> syn::Result<TokenStream> {
    if !input.generics.params.is_empty() {
        return Err(syn::Error::new_spanned(&input.generics, "a schema cannot be generic"));
    }
    match &input.data {
        Data::Struct(data) => for_struct(input, &data.fields),
        Data::Enum(data) => for_enum(&input.ident, data),
        Data::Union(_) => Err(syn::Error::new(input.ident.span(), "only a struct or an enum can be a schema")),
    }
}

/// What `#[schema(…)]` says on a struct.
#[derive(Default)]
struct Options {
    name: Option<String>,
    exactly_one_of: Vec<Vec<String>>,
    at_most_one_of: Vec<Vec<String>>,
    /// Entries of the JSON object that stands beside a resource's block.
    keys: Vec<TokenStream>,
}

impl Options {
    fn parse(input: &DeriveInput, fields: &[Field]) -> syn::Result<Self> {
        let mut options = Self::default();
        let (mut identity, mut identity_version) = (Vec::new(), 0);
        let attribute_name = |ident: Ident| match fields.iter().find(|field| field.ident == ident) {
            Some(field) => Ok(field.name.clone()),
            None => Err(syn::Error::new(ident.span(), format!("`{}` has no field `{ident}`", input.ident))),
        };
        parse_keys(&input.attrs, "schema", |key, meta| {
            let number = || meta.value()?.parse::<LitInt>()?.base10_parse::<u64>();
            let group = || parse_list(meta)?.into_iter().map(attribute_name).collect::<syn::Result<_>>();
            match key {
                "name" => options.name = Some(parse_text(meta)?),
                "exactly_one_of" => options.exactly_one_of.push(group()?),
                "at_most_one_of" => options.at_most_one_of.push(group()?),
                "identity" => {
                    identity = parse_list::<Ident>(meta)?.iter().map(|name| name.unraw().to_string()).collect()
                }
                "identity_version" => identity_version = number()?,
                "version" => options.keys.push(number().map(|version| quote!("version": #version))?),
                "announces_create" => options.keys.push(quote!("announces_create": true)),
                "idempotent_create" => options.keys.push(quote!("idempotent_create": true)),
                "timeouts" => options.keys.push(timeouts(meta)?),
                _ => return Err(meta.error(format!("a struct has no `{key}`; it can have: {KEYS}"))),
            }
            Ok(())
        })?;
        if !identity.is_empty() {
            options.keys.push(quote!("identity": { "version": #identity_version, "attributes": [#(#identity),*] }));
        }
        Ok(options)
    }
}

fn timeouts(meta: &syn::meta::ParseNestedMeta) -> syn::Result<TokenStream> {
    let mut entries = Vec::new();
    meta.parse_nested_meta(|meta| {
        let operation = meta.path.require_ident()?.to_string();
        if !["create", "read", "update", "delete"].contains(&&*operation) {
            return Err(meta.error("timeouts are for create, read, update and delete"));
        }
        parse_text(&meta).map(|time| entries.push(quote!(#operation: #time)))
    })?;
    Ok(quote!("timeouts": { #(#entries),* }))
}

fn for_struct(input: &DeriveInput, fields: &Fields) -> syn::Result<TokenStream> {
    let fields = fields.iter().map(Field::parse).collect::<syn::Result<Vec<_>>>()?;
    let Options { name, exactly_one_of, at_most_one_of, keys } = Options::parse(input, &fields)?;
    let (ident, description) = (&input.ident, description(&input.attrs));
    let type_name = name.unwrap_or_else(|| format!("_{}", snake_case(ident)));

    let (flattened, own): (Vec<&Field>, Vec<&Field>) = fields.iter().partition(|field| field.is_flattened);
    let (constants, attributes) = (own.iter().map(|field| field.constant()), own.iter().map(|field| field.schema()));
    let (own, names): (Vec<_>, Vec<_>) = own.iter().map(|field| (&field.ident, &field.name)).unzip();
    let (flattened, flattened_types): (Vec<_>, Vec<_>) =
        flattened.iter().map(|field| (&field.ident, &field.ty)).unzip();
    Ok(quote! {
        const _: () = {
            use ::bulkhead_sdk::serde_json::{Value, json};
            use ::bulkhead_sdk::{__private as sdk, Attribute, Result, Schema};

            impl #ident {
                #(#constants)*
            }

            impl Schema for #ident {
                const TYPE_NAME: &'static str = #type_name;

                fn block() -> sdk::Keys {
                    let keys = vec![
                        ("description", json!(#description)),
                        ("exactly_one_of", json!([#([#(#exactly_one_of),*]),*])),
                        ("at_most_one_of", json!([#([#(#at_most_one_of),*]),*])),
                    ];
                    sdk::block(keys, vec![#(#attributes),*], vec![#(<#flattened_types as Schema>::block()),*])
                }

                fn options() -> sdk::Keys {
                    json!({ #(#keys),* }).as_object().cloned().unwrap_or_default()
                }

                fn take(fields: &mut sdk::Keys) -> Result<Self> {
                    Ok(Self { #(#own: sdk::read_field(fields, #names)?,)* #(#flattened: Schema::take(fields)?,)* })
                }

                fn put(&self, fields: &mut sdk::Keys) {
                    #(fields.insert(#names.into(), Attribute::to_json(&self.#own));)*
                    #(Schema::put(&self.#flattened, fields);)*
                }
            }

            impl Attribute for #ident {
                fn shape() -> sdk::Shape {
                    sdk::Shape::object::<Self>()
                }

                fn from_json(json: Value) -> Result<Self> {
                    sdk::read_object(json)
                }

                fn to_json(&self) -> Value {
                    sdk::write_object(self)
                }
            }
        };
    })
}

fn for_enum(ident: &Ident, data: &DataEnum) -> syn::Result<TokenStream> {
    let mut names = Vec::new();
    for variant in &data.variants {
        if !variant.fields.is_empty() {
            return Err(syn::Error::new_spanned(&variant.fields, "an enum stands for a string, so it has no fields"));
        }
        let mut name = snake_case(&variant.ident);
        parse_keys(&variant.attrs, "schema", |key, meta| match key {
            "name" => parse_text(meta).map(|text| name = text),
            _ => Err(meta.error(format!("a variant has no `{key}`; it can have: name"))),
        })?;
        names.push(name);
    }
    let variants: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
    Ok(quote! {
        impl ::bulkhead_sdk::Attribute for #ident {
            fn shape() -> ::bulkhead_sdk::__private::Shape {
                ::bulkhead_sdk::__private::Shape::of("string").with("one_of", [#(#names),*].as_slice())
            }

            fn from_json(json: ::bulkhead_sdk::serde_json::Value) -> ::bulkhead_sdk::Result<Self> {
                ::bulkhead_sdk::__private::read_variant(json, [#((#names, Self::#variants)),*])
            }

            fn to_json(&self) -> ::bulkhead_sdk::serde_json::Value {
                match self { #(Self::#variants => #names.into()),* }
            }
        }
    })
}

fn snake_case(ident: &Ident) -> String {
    ident.unraw().to_string().to_snake_case()
}
