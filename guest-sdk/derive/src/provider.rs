//! Implements `#[derive(Provider)]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{DeriveInput, Fields, Ident, LitStr, Path};

use crate::keys::{self, Errors, Syntax};
use crate::{const_check, schema};

/// The keys that `#[provider(…)]` accepts.
const PROVIDER_KEYS: Syntax = Syntax {
    attribute: "provider",
    item: "a provider",
    flags: &[],
    with_value: &["data_sources(A, B)", "http_read(\"POST /search\")", "resources(A, B)"],
    repeatable: &["data_sources", "http_read", "resources"],
};

/// Generates the struct's `impl Schema` and `impl Provider`, and the component's exports.
pub(crate) fn derive(input: &DeriveInput, fields: &Fields, errors: &mut Errors) -> TokenStream {
    let mut resources = Vec::<Path>::new();
    let mut data_sources = Vec::<Path>::new();
    let mut http_read = Vec::<LitStr>::new();
    PROVIDER_KEYS.parse(&input.attrs, errors, |key, meta| {
        if key == "http_read" {
            http_read.extend(keys::parse_list::<LitStr>(meta)?);
            return Ok(());
        }
        let listed = if key == "resources" { &mut resources } else { &mut data_sources };
        for ty in keys::parse_list::<Path>(meta)? {
            if listed.iter().any(|other| is_same_path(other, &ty)) {
                return Err(syn::Error::new_spanned(ty, "this type is listed twice"));
            }
            listed.push(ty);
        }
        Ok(())
    });

    let ident = &input.ident;
    let schema = schema::derive(input, fields, &schema::PROVIDER, errors);
    let resource_checks = definition_checks(ident, &quote!(RESOURCES), &resources);
    let data_source_checks = definition_checks(ident, &quote!(DATA_SOURCES), &data_sources);
    quote! {
        #schema
        #resource_checks
        #data_source_checks

        const _: () = {
            use ::bulkhead_sdk::__private::{self as __sdk, Absent as _};

            impl ::bulkhead_sdk::Provider for #ident {
                const VERSION: &'static str = ::core::env!("CARGO_PKG_VERSION");
                const HTTP_READ: &'static [&'static str] = &[#(#http_read),*];
                const VALIDATE: ::core::option::Option<__sdk::ValidateFn> = __sdk::Probe::<#ident, #ident>::VALIDATE;
                const RESOURCES: &'static [__sdk::ResourceType<Self>] = &[#(
                    __sdk::ResourceType::new::<#resources>(
                        __sdk::Probe::<#resources, #ident>::UPDATE,
                        __sdk::Probe::<#resources, #ident>::IMPORT,
                        __sdk::Probe::<#resources, #ident>::VALIDATE,
                        __sdk::Probe::<#resources, #ident>::REFINE,
                        __sdk::Probe::<#resources, #ident>::UPGRADE,
                    )
                ),*];
                const DATA_SOURCES: &'static [__sdk::DataType<Self>] = &[#(
                    __sdk::DataType::new::<#data_sources>(__sdk::Probe::<#data_sources, #ident>::VALIDATE)
                ),*];
            }

            type BulkheadExports = __sdk::Exports<#ident>;

            // Native linkers reject the names of the exports, so only a Wasm build has them. In a native
            // build, the reference to `describe` keeps the provider from counting as dead code.
            #[cfg(target_family = "wasm")]
            __sdk::bindings::export!(BulkheadExports);
            const _: fn() -> ::std::string::String = <BulkheadExports as __sdk::Guest>::describe;
        };
    }
}

/// Generates a constant for each of the `types` in the provider's `table`, which fails to compile if the SDK finds an
/// error in that type's definition. The error underlines the type in `#[provider(…)]`.
fn definition_checks(provider: &Ident, table: &TokenStream, types: &[Path]) -> TokenStream {
    let mut checks = TokenStream::new();
    for (index, ty) in types.iter().enumerate() {
        let error = quote!(<#provider as ::bulkhead_sdk::Provider>::#table[#index].definition_error);
        checks.extend(const_check(&error, ty.span()));
    }
    checks
}

fn is_same_path(left: &Path, right: &Path) -> bool {
    left.to_token_stream().to_string() == right.to_token_stream().to_string()
}
