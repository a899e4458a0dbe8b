//! One field of a struct that derives `Schema`.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, Ident, Lit, Type};

use crate::{description, parse_keys, parse_text};

const KEYS: &str = "block, computed, default, deprecated, echoes, env, flatten, ignore_case, json, max, min, name, \
                    pattern, quotes, replace, sensitive, stable, write_only";

pub(crate) struct Field {
    pub(crate) ident: Ident,
    pub(crate) ty: Type,
    pub(crate) name: String,
    pub(crate) is_flattened: bool,
    is_block: bool,
    /// Expressions of `(key, JSON)` for the attribute's schema.
    keys: Vec<TokenStream>,
}

impl Field {
    pub(crate) fn parse(field: &syn::Field) -> syn::Result<Self> {
        let ident = field.ident.clone().ok_or_else(|| syn::Error::new(field.span(), "an attribute needs a name"))?;
        let (ty, name) = (&field.ty, ident.unraw().to_string());
        let mut parsed = Self { ident, ty: ty.clone(), name, is_flattened: false, is_block: false, keys: Vec::new() };
        // The keys that can be repeated, each with the names that it was given.
        let mut lists = BTreeMap::<String, Vec<String>>::new();
        parse_keys(&field.attrs, "schema", |key, meta| {
            let (key, value) = match key {
                "name" => return parse_text(meta).map(|name| parsed.name = name),
                "env" | "echoes" | "quotes" => {
                    return parse_text(meta).map(|name| lists.entry(key.to_owned()).or_default().push(name));
                }
                "block" | "flatten" => {
                    *(if key == "block" { &mut parsed.is_block } else { &mut parsed.is_flattened }) = true;
                    return Ok(());
                }
                "computed" if !is_option(ty) => {
                    return Err(
                        meta.error("`computed` needs an `Option`; what only the provider sets goes in `Output`")
                    );
                }
                "default" if is_option(ty) => return Err(meta.error("a field with a default need not be an `Option`")),
                "computed" => ("presence", quote!("optional_computed")),
                "default" => (key, default(ty, &meta.value()?.parse()?)),
                "json" | "ignore_case" => ("equivalence", quote!(#key)),
                "replace" | "stable" | "sensitive" | "write_only" => (key, quote!(true)),
                "min" | "max" => (key, meta.value()?.parse::<Expr>().map(|bound| quote!(#bound))?),
                "pattern" | "deprecated" => (key, parse_text(meta).map(|text| quote!(#text))?),
                _ => return Err(meta.error(format!("a field has no `{key}`; it can have: {KEYS}"))),
            };
            parsed.keys.push(quote!((#key, ::bulkhead_sdk::serde_json::Value::from(#value))));
            Ok(())
        })?;
        parsed.keys.extend(lists.iter().map(|(key, names)| quote!((#key, [#(#names),*].as_slice().into()))));
        if parsed.is_flattened && (parsed.is_block || !parsed.keys.is_empty()) {
            return Err(syn::Error::new(parsed.ident.span(), "`flatten` goes with no other key"));
        }
        let description = description(&field.attrs);
        parsed.keys.push(quote!(("description", #description.into())));
        Ok(parsed)
    }

    /// An expression of `(name, JSON)` for the attributes of a block.
    pub(crate) fn schema(&self) -> TokenStream {
        let Self { ty, name, is_block, keys, .. } = self;
        quote_spanned!(ty.span()=> (#name, ::bulkhead_sdk::__private::attribute::<#ty>(#is_block, vec![#(#keys),*])))
    }

    /// The constant that names this attribute.
    pub(crate) fn constant(&self) -> TokenStream {
        let Self { ty, name, .. } = self;
        let constant = format_ident!("{}", self.ident.unraw().to_string().to_uppercase());
        let doc = format!("The attribute `{name}`.");
        quote! {
            #[doc = #doc]
            pub(crate) const #constant: ::bulkhead_sdk::Attr<Self, #ty> = ::bulkhead_sdk::Attr::named(#name);
        }
    }
}

/// The default as JSON. It passes through the field's type, so that a wrong one does not compile.
fn default(ty: &Type, expr: &Expr) -> TokenStream {
    let is_text = matches!(expr, Expr::Lit(literal) if matches!(literal.lit, Lit::Str(_)));
    let value = if is_text { quote!(<#ty as ::core::convert::From<&str>>::from(#expr)) } else { quote!(#expr) };
    quote!(<#ty as ::bulkhead_sdk::Attribute>::to_json(&#value))
}

fn is_option(ty: &Type) -> bool {
    matches!(ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == "Option"))
}
