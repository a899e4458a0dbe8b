//! One field of a struct that derives `Schema`.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, ExprLit, Ident, Lit, Type};

use crate::keys::{self, Given, Mistakes, Place};
use crate::refuse;

const FIELD: Place = Place {
    attribute: "schema",
    item: "a field",
    flags: &[
        "block",
        "computed",
        "flatten",
        "ignore_case",
        "json",
        "location",
        "replace",
        "sensitive",
        "stable",
        "write_only",
    ],
    valued: &[
        "default = VALUE",
        r#"deprecated = "advice""#,
        r#"echoes = "attribute""#,
        r#"env = "NAME""#,
        "max = 10",
        "min = 1",
        r#"name = "other_name""#,
        r#"pattern = "^[a-z]+$""#,
        r#"quotes = "attribute""#,
    ],
    repeatable: &["echoes", "env", "quotes"],
};

/// Keys that contradict each other, and why.
const CONFLICTS: [(&str, &str, &str); 4] = [
    ("write_only", "replace", "a change to what is never stored cannot be seen"),
    ("write_only", "computed", "what is never stored cannot be computed"),
    ("write_only", "default", "a default is filled in by the plan, which holds nothing write-only"),
    ("json", "ignore_case", "a string is compared in one way"),
];

/// The keys that suit only some types: each with the method of `Kind` that tells, and those types in words.
const NEEDS: [(&str, &str, &str); 8] = [
    ("pattern", "holds_strings", "a string or a collection of strings"),
    ("ignore_case", "holds_strings", "a string or a collection of strings"),
    ("json", "holds_strings", "a string or a collection of strings"),
    ("location", "holds_strings", "a string or a collection of strings"),
    ("quotes", "is_string", "a string"),
    ("min", "has_size", "a number, a string or a collection"),
    ("max", "has_size", "a number, a string or a collection"),
    ("env", "is_primitive", "a string, a number or a bool"),
];

/// The keys that concern what the user writes, and so do nothing in an `Output`.
const ONLY_IN_CONFIG: [&str; 5] = ["max", "min", "pattern", "replace", "write_only"];

pub(crate) struct Field {
    pub(crate) ident: Ident,
    pub(crate) ty: Type,
    pub(crate) name: String,
    /// An expression of its default, as JSON.
    pub(crate) default: Option<TokenStream>,
    given: Given,
    /// Expressions of `(key, JSON)` for the attribute's schema.
    keys: Vec<TokenStream>,
}

impl Field {
    pub(crate) fn parse(ident: &Ident, field: &syn::Field, mistakes: &mut Mistakes) -> Self {
        let (ty, mut name, mut keys) = (&field.ty, ident.unraw().to_string(), Vec::new());
        // The keys that can be repeated, each with the names that it was given.
        let mut lists = BTreeMap::<String, Vec<syn::LitStr>>::new();
        let mut fallback = None;
        let given = FIELD.parse(&field.attrs, mistakes, |key, meta| {
            let (key, value) = match key {
                "name" => return keys::name(meta).map(|given| name = given),
                "env" | "echoes" | "quotes" => {
                    return keys::text(meta).map(|name| lists.entry(key.to_owned()).or_default().push(name));
                }
                "block" | "flatten" => return Ok(()),
                "computed" if !is_option(ty) => {
                    return Err(
                        meta.error("`computed` needs an `Option`; what only the provider sets goes in `Output`")
                    );
                }
                "default" if is_option(ty) => {
                    return Err(meta.error("a field with a default always has a value, so it is not an `Option`"));
                }
                "computed" => ("presence", quote!("optional_computed")),
                "default" => (key, fallback.insert(default(ty, &meta.value()?.parse()?)).clone()),
                "json" | "ignore_case" => ("equivalence", quote!(#key)),
                "min" | "max" => match meta.value()?.parse()? {
                    bound if is_text(&bound) => return Err(syn::Error::new(bound.span(), "a bound is a number")),
                    bound => (key, quote!(#bound)),
                },
                "pattern" | "deprecated" => (key, keys::text(meta).map(|text| quote!(#text))?),
                _ => (key, quote!(true)),
            };
            keys.push(quote!((#key, ::bulkhead_sdk::serde_json::Value::from(#value))));
            Ok(())
        });
        keys.extend(lists.iter().map(|(key, names)| quote!((#key, [#(#names),*].as_slice().into()))));
        for (first, second, why) in CONFLICTS {
            if let Some((_, key)) = given.get(first).zip(given.get(second)) {
                mistakes.add(key, format!("`{second}` cannot go with `{first}`: {why}"));
            }
        }
        if let Some(flatten) = given.get("flatten").filter(|_| given.count() > 1) {
            mistakes.add(flatten, "`flatten` goes with no other key");
        }
        let description = keys::description(&field.attrs);
        keys.push(quote!(("description", #description.into())));
        Self { ident: ident.clone(), ty: ty.clone(), name, default: fallback, given, keys }
    }

    pub(crate) fn is_flattened(&self) -> bool {
        self.given.get("flatten").is_some()
    }

    /// `item` of the trait that the field's type must have. Every use has the type's own span, so
    /// that the compiler reports a type without it once.
    pub(crate) fn item(&self, item: &str) -> TokenStream {
        let (ty, item) = (&self.ty, Ident::new(item, self.ty.span()));
        let owner = Ident::new(if self.is_flattened() { "Schema" } else { "Attribute" }, ty.span());
        quote_spanned!(ty.span()=> <#ty as ::bulkhead_sdk::#owner>::#item)
    }

    /// A constant expression for whether only a provider can have this field.
    pub(crate) fn is_for_provider(&self) -> TokenStream {
        if self.given.get("env").is_some() || self.given.get("location").is_some() {
            quote!(true)
        } else {
            self.item("IS_FOR_PROVIDER")
        }
    }

    /// Items that fail to compile if one of the field's keys does nothing for its type.
    pub(crate) fn type_checks(&self) -> TokenStream {
        let mut checks = TokenStream::new();
        for (key, method, types) in NEEDS {
            let Some(given) = self.given.get(key).filter(|_| !self.is_flattened()) else { continue };
            let (kind, method) = (self.item("KIND"), format_ident!("{method}"));
            let message = format!("`{key}` is only for {types}");
            let mistake = quote!((if #kind.#method() { ::core::option::Option::None } else { ::core::option::Option::Some(#message) }));
            checks.extend(refuse(&mistake, given.span()));
        }
        checks
    }

    /// Why this field cannot be in a struct that the user configures, if it cannot.
    pub(crate) fn mistake_in_config(&self) -> Option<String> {
        let is_idle = self.given.get("stable").is_some() && self.given.get("computed").is_none();
        is_idle.then(|| format!("`stable` does nothing for `{}`, which is not `computed`", self.name))
    }

    /// Why this field cannot be in an `Output`, if it cannot.
    pub(crate) fn mistake_in_output(&self) -> Option<String> {
        let key = ONLY_IN_CONFIG.into_iter().find(|key| self.given.get(key).is_some())?;
        Some(format!("`{key}` does nothing for `{}`, which is in an `Output`", self.name))
    }

    /// An expression of `(name, JSON)` for the attributes of a block.
    pub(crate) fn schema(&self) -> TokenStream {
        let Self { ty, name, keys, .. } = self;
        let is_block = match self.given.get("block") {
            Some(_) => quote!(::bulkhead_sdk::__private::is_nested::<#ty>()),
            None => quote!(false),
        };
        let shape = self.item("shape");
        quote!((#name, ::bulkhead_sdk::__private::attribute(#shape(), #is_block, ::std::vec![#(#keys),*])))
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
    let value =
        if is_text(expr) { quote_spanned!(expr.span()=> ::std::string::String::from(#expr)) } else { quote!(#expr) };
    quote!({
        let default: #ty = #value;
        <#ty as ::bulkhead_sdk::Attribute>::to_json(&default)
    })
}

fn is_text(expr: &Expr) -> bool {
    matches!(expr, Expr::Lit(ExprLit { lit: Lit::Str(_), .. }))
}

fn is_option(ty: &Type) -> bool {
    match ty {
        // A type that comes through a `macro_rules!`.
        Type::Group(group) => is_option(&group.elem),
        Type::Path(ty) => ty.path.segments.last().is_some_and(|last| last.ident == "Option"),
        _ => false,
    }
}
