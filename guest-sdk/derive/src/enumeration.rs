//! Implements `#[derive(Schema)]` for an enum, which becomes a string with one allowed value for each variant.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DataEnum, DeriveInput};

use crate::keys::{self, Errors, Syntax};
use crate::snake_case;

const ENUM: Syntax = Syntax { attribute: "schema", item: "an enum", flags: &[], with_value: &[], repeatable: &[] };
const VARIANT: Syntax = Syntax { item: "a variant", with_value: &[r#"name = "other-name""#], ..ENUM };

/// Generates the enum's `impl Attribute`.
pub(crate) fn derive(input: &DeriveInput, data: &DataEnum, errors: &mut Errors) -> TokenStream {
    let ident = &input.ident;
    let mut names = Vec::new();
    let mut variants = Vec::new();
    // An enum takes no keys, so this only reports those that it was given.
    ENUM.parse(&input.attrs, errors, |_, _| Ok(()));
    if data.variants.is_empty() {
        errors.add(ident, "an enum stands for a string, so it needs a variant to choose");
    }
    for variant in &data.variants {
        let mut name = snake_case(&variant.ident);
        VARIANT.parse(&variant.attrs, errors, |_, meta| {
            name = keys::parse_string(meta)?.value();
            Ok(())
        });
        if !variant.fields.is_empty() {
            errors.add(&variant.fields, "an enum stands for a string, so it has no fields");
        } else if names.contains(&name) {
            errors.add(&variant.ident, format!("another variant is named {name:?} too"));
        } else {
            names.push(name);
            variants.push(&variant.ident);
        }
    }
    // An invalid variant or an empty enum was reported above. The extra arm prevents a second error, about the `match`.
    let is_exhaustive = !variants.is_empty() && variants.len() == data.variants.len();
    let fallback_arm = if is_exhaustive { TokenStream::new() } else { quote!(_ => ::core::unreachable!()) };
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
                match self { #(Self::#variants => #names.into(),)* #fallback_arm }
            }
        }
    }
}
