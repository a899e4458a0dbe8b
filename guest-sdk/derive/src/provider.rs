//! `#[derive(Provider)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Path};

use crate::{parse_keys, parse_list, schema};

pub(crate) fn derive(input: &DeriveInput) -> syn::Result<TokenStream> {
    if !matches!(input.data, Data::Struct(_)) {
        return Err(syn::Error::new(input.ident.span(), "a provider is a struct"));
    }
    let (mut resources, mut data_sources) = (Vec::<Path>::new(), Vec::<Path>::new());
    parse_keys(&input.attrs, "provider", |key, meta| match key {
        "resources" => parse_list(meta).map(|types| resources.extend(types)),
        "data_sources" => parse_list(meta).map(|types| data_sources.extend(types)),
        _ => Err(meta.error(format!("a provider has no `{key}`; it can have: resources, data_sources"))),
    })?;

    let (ident, schema) = (&input.ident, schema::derive(input)?);
    Ok(quote! {
        #schema

        const _: () = {
            use ::bulkhead_sdk::__private::{self as sdk, Absent as _};

            impl ::bulkhead_sdk::Provider for #ident {
                const VERSION: &'static str = env!("CARGO_PKG_VERSION");
                const VALIDATE: Option<sdk::ValidateFn> = sdk::Probe::<#ident, #ident>::VALIDATE;
                const RESOURCES: &'static [sdk::ResourceType<Self>] = &[#(
                    sdk::ResourceType::new::<#resources>(
                        sdk::Probe::<#resources, #ident>::UPDATE,
                        sdk::Probe::<#resources, #ident>::IMPORT,
                        sdk::Probe::<#resources, #ident>::VALIDATE,
                        sdk::Probe::<#resources, #ident>::REFINE,
                        sdk::Probe::<#resources, #ident>::UPGRADE,
                    )
                ),*];
                const DATA_SOURCES: &'static [sdk::DataType<Self>] = &[#(
                    sdk::DataType::new::<#data_sources>(sdk::Probe::<#data_sources, #ident>::VALIDATE)
                ),*];
            }

            type BulkheadExports = sdk::Exports<#ident>;

            // Native linkers refuse the names of the exports. There, naming one keeps the provider
            // from counting as dead code.
            #[cfg(target_family = "wasm")]
            sdk::bindings::export!(BulkheadExports);
            const _: fn() -> String = <BulkheadExports as sdk::Guest>::describe;
        };
    })
}
