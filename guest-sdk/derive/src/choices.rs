//! `#[derive(Schema)]` on an enum.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DataEnum, DeriveInput};

use crate::keys::{self, Mistakes, Place};
use crate::snake_case;

const ENUM: Place = Place { attribute: "schema", item: "an enum", flags: &[], valued: &[], repeatable: &[] };
const VARIANT: Place = Place { item: "a variant", valued: &[r#"name = "other-name""#], ..ENUM };

pub(crate) fn derive(input: &DeriveInput, data: &DataEnum, mistakes: &mut Mistakes) -> TokenStream {
    let (ident, mut names, mut variants) = (&input.ident, Vec::new(), Vec::new());
    ENUM.parse(&input.attrs, mistakes, |_, _| Ok(()));
    if data.variants.is_empty() {
        mistakes.add(ident, "an enum stands for a string, so it needs a variant to choose");
    }
    for variant in &data.variants {
        let mut name = snake_case(&variant.ident);
        VARIANT.parse(&variant.attrs, mistakes, |_, meta| keys::text(meta).map(|text| name = text.value()));
        if !variant.fields.is_empty() {
            mistakes.add(&variant.fields, "an enum stands for a string, so it has no fields");
        } else if names.contains(&name) {
            mistakes.add(&variant.ident, format!("another variant is named {name:?} too"));
        } else {
            names.push(name);
            variants.push(&variant.ident);
        }
    }
    // This only keeps a mistake from causing another.
    let rest = (variants.len() < data.variants.len().max(1)).then(|| quote!(_ => ::core::unreachable!()));
    quote! {
        impl ::bulkhead_sdk::Attribute for #ident {
            const KIND: ::bulkhead_sdk::__private::Kind = ::bulkhead_sdk::__private::Kind::String;

            fn shape() -> ::bulkhead_sdk::__private::Shape {
                ::bulkhead_sdk::__private::Shape::of("string").with("one_of", &[#(#names),*] as &[&str])
            }

            fn from_json(json: ::bulkhead_sdk::serde_json::Value) -> ::bulkhead_sdk::Result<Self> {
                ::bulkhead_sdk::__private::read_variant(json, [#((#names, Self::#variants)),*])
            }

            fn to_json(&self) -> ::bulkhead_sdk::serde_json::Value {
                match self { #(Self::#variants => #names.into(),)* #rest }
            }
        }
    }
}
