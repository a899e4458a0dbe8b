//! `#[derive(Provider)]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{DeriveInput, Fields, Path};

use crate::keys::{self, Mistakes, Place};
use crate::{refuse, schema};

const LISTS: Place = Place {
    attribute: "provider",
    item: "a provider",
    flags: &[],
    valued: &["data_sources(A, B)", "resources(A, B)"],
    repeatable: &["data_sources", "resources"],
};

pub(crate) fn derive(input: &DeriveInput, fields: &Fields, mistakes: &mut Mistakes) -> TokenStream {
    let (mut resources, mut data_sources) = (Vec::<Path>::new(), Vec::<Path>::new());
    LISTS.parse(&input.attrs, mistakes, |key, meta| {
        let listed = if key == "resources" { &mut resources } else { &mut data_sources };
        keys::list::<Path>(meta)?.into_iter().try_for_each(|ty| {
            let text = |ty: &Path| ty.to_token_stream().to_string();
            if listed.iter().any(|other| text(other) == text(&ty)) {
                return Err(syn::Error::new_spanned(ty, "this type is listed twice"));
            }
            listed.push(ty);
            Ok(())
        })
    });

    let (ident, schema) = (&input.ident, schema::derive(input, fields, &schema::PROVIDER, mistakes));
    let checks = [(quote!(RESOURCES), &resources), (quote!(DATA_SOURCES), &data_sources)].map(|(table, types)| {
        let check = |(index, ty): (usize, &Path)| {
            refuse(&quote!(<#ident as ::bulkhead_sdk::Provider>::#table[#index].mistake), ty.span())
        };
        types.iter().enumerate().map(check).collect::<TokenStream>()
    });
    quote! {
        #schema
        #(#checks)*

        const _: () = {
            use ::bulkhead_sdk::__private::{self as __sdk, Absent as _};

            impl ::bulkhead_sdk::Provider for #ident {
                const VERSION: &'static str = ::core::env!("CARGO_PKG_VERSION");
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

            // Native linkers refuse the names of the exports. There, naming one keeps the provider
            // from counting as dead code.
            #[cfg(target_family = "wasm")]
            __sdk::bindings::export!(BulkheadExports);
            const _: fn() -> ::std::string::String = <BulkheadExports as __sdk::Guest>::describe;
        };
    }
}
