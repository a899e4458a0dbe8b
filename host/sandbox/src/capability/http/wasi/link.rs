//! Links wasmtime's `wasi:http`, and replaces the parts that send, or take text of any length.

use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, LinkerInstance, Resource, ResourceType};
use wasmtime_wasi_http::p2::HeaderResult;
use wasmtime_wasi_http::p2::bindings::http::types::{
    ErrorCode, HeaderError, HostFields, HostOutgoingRequest as _, Method, Scheme,
};
use wasmtime_wasi_http::p2::types::HostOutgoingRequest;
use wasmtime_wasi_http::{FieldMap, WasiHttpCtxView, WasiHttpView};

use super::Awaited;
use crate::net::request::{LARGEST_HEAD, TEXT_COST, head_too_large};
use crate::store::StoreData;

/// The version that wasmtime links. A guest's 0.2.x resolves to it.
const VERSION: &str = "0.2.12";

type Store<'a> = StoreContextMut<'a, StoreData>;

pub(crate) fn add_to_linker(linker: &mut Linker<StoreData>) -> wasmtime::Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    linker.allow_shadowing(true);

    let mut handler = linker.instance(&format!("wasi:http/outgoing-handler@{VERSION}"))?;
    handler.func_wrap_async("handle", |mut store: Store, (request, options)| {
        Box::new(async move { Ok((Ok::<_, ErrorCode>(store.data_mut().start_request(request, options).await?),)) })
    })?;

    let mut types = linker.instance(&format!("wasi:http/types@{VERSION}"))?;
    types.resource("future-incoming-response", ResourceType::host::<Awaited>(), |mut store, handle| {
        store.data_mut().discard(Resource::<Awaited>::new_own(handle))
    })?;
    types.func_wrap("[method]future-incoming-response.subscribe", |mut store: Store, (this,)| {
        Ok((wasmtime_wasi::p2::subscribe::<Awaited>(&mut store.data_mut().table, this)?,))
    })?;
    types.func_wrap("[method]future-incoming-response.get", |mut store: Store, (this,)| {
        Ok((store.data_mut().take_response(&this)?,))
    })?;
    bound_texts(&mut types)?;

    linker.allow_shadowing(false);
    Ok(())
}

/// wasmtime would keep a method or an authority of any length for each handle, and would work
/// through a field of any length without a pause in which the guest could be stopped.
fn bound_texts(types: &mut LinkerInstance<StoreData>) -> wasmtime::Result<()> {
    macro_rules! bounded {
        ($name:literal, |$($argument:ident: $ty:ty),+| $bytes:expr, |$http:ident| $call:expr) => {
            types.func_wrap($name, |mut store: Store, ($($argument,)+): ($($ty,)+)| {
                if $bytes > LARGEST_HEAD {
                    return Err(head_too_large());
                }
                let mut $http = store.data_mut().http();
                Ok(($call?,))
            })?
        };
    }
    type Fields = Resource<FieldMap>;
    type Request = Resource<HostOutgoingRequest>;

    bounded!(
        "[static]fields.from-list",
        |all: Vec<(String, Vec<u8>)>| all.iter().map(|(name, it)| name.len() + it.len() + TEXT_COST).sum::<usize>(),
        |http| lowered(http.from_list(all))
    );
    bounded!("[method]fields.get", |this: Fields, name: String| name.len(), |http| http.get(this, name));
    bounded!("[method]fields.has", |this: Fields, name: String| name.len(), |http| http.has(this, name));
    bounded!("[method]fields.delete", |this: Fields, name: String| name.len(), |http| lowered(http.delete(this, name)));
    bounded!(
        "[method]fields.set",
        |this: Fields, name: String, all: Vec<Vec<u8>>| all.iter().fold(name.len(), |n, it| n + it.len() + TEXT_COST),
        |http| lowered(http.set(this, name, all))
    );
    bounded!("[method]fields.append", |this: Fields, name: String, value: Vec<u8>| name.len() + value.len(), |http| {
        lowered(http.append(this, name, value))
    });
    bounded!(
        "[method]outgoing-request.set-method",
        |this: Request, method: Method| if let Method::Other(text) = &method { text.len() } else { 0 },
        |http| http.set_method(this, method)
    );
    bounded!(
        "[method]outgoing-request.set-scheme",
        |this: Request, scheme: Option<Scheme>| if let Some(Scheme::Other(text)) = &scheme { text.len() } else { 0 },
        |http| http.set_scheme(this, scheme)
    );
    bounded!(
        "[method]outgoing-request.set-authority",
        |this: Request, text: Option<String>| text.as_ref().map_or(0, String::len),
        |http| http.set_authority(this, text)
    );
    bounded!(
        "[method]outgoing-request.set-path-with-query",
        |this: Request, text: Option<String>| text.as_ref().map_or(0, String::len),
        |http| http.set_path_with_query(this, text)
    );
    Ok(())
}

/// Tells an error for the guest from a trap, and names the limit if that is what the trap is for.
fn lowered<T>(result: HeaderResult<T>) -> wasmtime::Result<Result<T, HeaderError>> {
    match result.map_err(|error| error.downcast()) {
        Ok(value) => Ok(Ok(value)),
        Err(Ok(refusal)) => Ok(Err(refusal)),
        Err(Err(trap)) if trap.is::<wasmtime_wasi_http::FieldMapError>() => Err(head_too_large()),
        Err(Err(trap)) => Err(trap),
    }
}

impl WasiHttpView for StoreData {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.wasi_http.types, hooks: &mut self.wasi_http.hooks, table: &mut self.table }
    }
}
