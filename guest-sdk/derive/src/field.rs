//! Parses one field of a struct that derives `Schema`, and generates the code for its attribute.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::spanned::Spanned;
use syn::{Expr, ExprLit, Ident, Lit, Type};

use crate::const_check;
use crate::keys::{self, Errors, GivenKeys, Syntax};

/// The keys that `#[schema(…)]` accepts on a field.
const FIELD: Syntax = Syntax {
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
    with_value: &[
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

/// The pairs of keys that contradict each other, each with the reason.
const CONFLICTS: [(&str, &str, &str); 4] = [
    ("write_only", "replace", "a write-only value is never stored, so a change to it cannot be detected"),
    ("write_only", "computed", "a write-only value is never stored, so it cannot be computed"),
    ("write_only", "default", "defaults are filled in by the plan, and a plan never holds a write-only value"),
    ("json", "ignore_case", "a string can be compared in only one of these ways"),
];

/// The keys that apply only to some types. Each entry has the key, the method of the SDK's `Kind` that accepts those
/// types, and the words for those types in an error message.
const TYPE_REQUIREMENTS: [(&str, &str, &str); 8] = [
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

/// A field of a struct, with its `#[schema(…)]` parsed.
pub(crate) struct Field {
    pub(crate) ident: Ident,
    pub(crate) ty: Type,
    /// The attribute's name in configuration.
    pub(crate) name: String,
    /// An expression that evaluates to the field's default, as JSON.
    pub(crate) default: Option<TokenStream>,
    given: GivenKeys,
    /// The entries of the attribute's schema, each an expression that evaluates to `(key, JSON)`.
    schema_entries: Vec<TokenStream>,
}

impl Field {
    pub(crate) fn parse(ident: &Ident, field: &syn::Field, errors: &mut Errors) -> Self {
        let ty = &field.ty;
        let mut name = ident.unraw().to_string();
        let mut default = None;
        let mut schema_entries = Vec::new();
        // The keys that can be repeated, each with all the values that it was given.
        let mut repeated = BTreeMap::<String, Vec<syn::LitStr>>::new();

        let given = FIELD.parse(&field.attrs, errors, |key, meta| {
            match key {
                "name" => name = keys::parse_name(meta)?,
                "env" | "echoes" | "quotes" => {
                    let value = keys::parse_string(meta)?;
                    repeated.entry(key.to_owned()).or_default().push(value);
                }
                // These two change which code is generated, and add no entry here.
                "block" | "flatten" => {}
                "default" => {
                    let value = parse_default(ty, meta)?;
                    schema_entries.push(schema_entry(key, &value));
                    default = Some(value);
                }
                _ => schema_entries.push(parse_schema_entry(key, ty, meta)?),
            }
            Ok(())
        });
        check_conflicts(&given, errors);

        for (key, values) in &repeated {
            schema_entries.push(quote!((#key, [#(#values),*].as_slice().into())));
        }
        let description = keys::description(&field.attrs);
        schema_entries.push(quote!(("description", #description.into())));
        Self { ident: ident.clone(), ty: ty.clone(), name, default, given, schema_entries }
    }

    pub(crate) fn is_flattened(&self) -> bool {
        self.given.contains("flatten")
    }

    /// Generates the path to `item` in the trait that the field's type must implement: `Schema` if the field is
    /// flattened, and otherwise `Attribute`.
    ///
    /// Every such path has the span of the type, so that the compiler reports a missing implementation only once.
    pub(crate) fn trait_item(&self, item: &str) -> TokenStream {
        let ty = &self.ty;
        let item = Ident::new(item, ty.span());
        let trait_name = Ident::new(if self.is_flattened() { "Schema" } else { "Attribute" }, ty.span());
        quote_spanned!(ty.span()=> <#ty as ::bulkhead_sdk::#trait_name>::#item)
    }

    /// Generates a constant expression that is true if only a provider can have this field.
    pub(crate) fn is_for_provider(&self) -> TokenStream {
        if self.given.contains("env") || self.given.contains("location") {
            quote!(true)
        } else {
            self.trait_item("IS_FOR_PROVIDER")
        }
    }

    /// Generates constants that fail to compile if one of the field's keys does not apply to its type.
    pub(crate) fn type_checks(&self) -> TokenStream {
        let mut checks = TokenStream::new();
        if self.is_flattened() {
            return checks;
        }
        for (key, method, types) in TYPE_REQUIREMENTS {
            let Some(given) = self.given.get(key) else { continue };
            let kind = self.trait_item("KIND");
            let method = format_ident!("{method}");
            let message = format!("`{key}` is only for {types}");
            let error = quote! {
                (if #kind.#method() { ::core::option::Option::None } else { ::core::option::Option::Some(#message) })
            };
            checks.extend(const_check(&error, given.span()));
        }
        checks
    }

    /// Returns the reason, if any, why this field cannot be in a struct that the user configures.
    pub(crate) fn error_in_config(&self) -> Option<String> {
        if self.given.contains("stable") && !self.given.contains("computed") {
            return Some(format!("`stable` does nothing for `{}`, which is not `computed`", self.name));
        }
        None
    }

    /// Returns the reason, if any, why this field cannot be in an `Output`.
    pub(crate) fn error_in_output(&self) -> Option<String> {
        let key = ONLY_IN_CONFIG.into_iter().find(|key| self.given.contains(key))?;
        Some(format!("`{key}` does nothing for `{}`, which is in an `Output`", self.name))
    }

    /// Generates an expression that evaluates to the attribute's name and its schema as JSON.
    pub(crate) fn schema(&self) -> TokenStream {
        let Self { ty, name, schema_entries, .. } = self;
        let is_block = match self.given.get("block") {
            Some(_) => quote!(::bulkhead_sdk::__private::is_nested::<#ty>()),
            None => quote!(false),
        };
        let shape = self.trait_item("shape");
        quote!((#name, ::bulkhead_sdk::__private::attribute(#shape(), #is_block, ::std::vec![#(#schema_entries),*])))
    }

    /// Generates the constant that names this attribute, such as `Queue::REGION`.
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

/// Parses a key that does nothing but add one entry to the attribute's schema, and generates that entry.
fn parse_schema_entry(key: &str, ty: &Type, meta: &ParseNestedMeta) -> syn::Result<TokenStream> {
    match key {
        "computed" => {
            if !is_option(ty) {
                return Err(meta.error("`computed` needs an `Option`; what only the provider sets goes in `Output`"));
            }
            Ok(schema_entry("presence", &quote!("optional_computed")))
        }
        "json" | "ignore_case" => Ok(schema_entry("equivalence", &quote!(#key))),
        "min" | "max" => {
            let bound: Expr = meta.value()?.parse()?;
            if is_string_literal(&bound) {
                return Err(syn::Error::new(bound.span(), "a bound is a number"));
            }
            Ok(schema_entry(key, &quote!(#bound)))
        }
        "pattern" | "deprecated" => {
            let text = keys::parse_string(meta)?;
            Ok(schema_entry(key, &quote!(#text)))
        }
        flag => Ok(schema_entry(flag, &quote!(true))),
    }
}

/// Generates an expression that evaluates to `(key, JSON)`.
fn schema_entry(key: &str, value: &TokenStream) -> TokenStream {
    quote!((#key, ::bulkhead_sdk::serde_json::Value::from(#value)))
}

/// Reports the keys that cannot be used together.
fn check_conflicts(given: &GivenKeys, errors: &mut Errors) {
    for (first, second, reason) in CONFLICTS {
        if given.contains(first)
            && let Some(key) = given.get(second)
        {
            errors.add(key, format!("`{second}` cannot go with `{first}`: {reason}"));
        }
    }
    if given.count() > 1
        && let Some(flatten) = given.get("flatten")
    {
        errors.add(flatten, "`flatten` cannot be combined with another key");
    }
}

/// Parses the `= EXPR` after `default`, and generates an expression that evaluates to the default as JSON.
///
/// The value passes through the field's type, so that a default of another type does not compile.
fn parse_default(ty: &Type, meta: &ParseNestedMeta) -> syn::Result<TokenStream> {
    if is_option(ty) {
        return Err(meta.error("a field with a default always has a value, so it is not an `Option`"));
    }
    let expr: Expr = meta.value()?.parse()?;
    let value = if is_string_literal(&expr) {
        quote_spanned!(expr.span()=> ::std::string::String::from(#expr))
    } else {
        quote!(#expr)
    };
    Ok(quote!({
        let default: #ty = #value;
        <#ty as ::bulkhead_sdk::Attribute>::to_json(&default)
    }))
}

fn is_string_literal(expr: &Expr) -> bool {
    matches!(expr, Expr::Lit(ExprLit { lit: Lit::Str(_), .. }))
}

fn is_option(ty: &Type) -> bool {
    match ty {
        // A type that comes through a `macro_rules!` is wrapped in an invisible group.
        Type::Group(group) => is_option(&group.elem),
        Type::Path(ty) => ty.path.segments.last().is_some_and(|last| last.ident == "Option"),
        _ => false,
    }
}
