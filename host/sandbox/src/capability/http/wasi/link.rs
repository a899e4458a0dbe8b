//! Links wasmtime's `wasi:http`, and replaces the functions that send a request or take text of any length.

use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, LinkerInstance, Resource, ResourceType};
use wasmtime_wasi_http::p2::HeaderResult;
use wasmtime_wasi_http::p2::bindings::http::types::{
    ErrorCode, HeaderError, HostFields, HostOutgoingRequest as _, Method, Scheme,
};
use wasmtime_wasi_http::p2::types::HostOutgoingRequest;
use wasmtime_wasi_http::{FieldMap, FieldMapError, WasiHttpView};

use super::FutureResponse;
use crate::net::request::{check_head_size, head_too_large, text_size};
use crate::store::StoreData;

/// The version of `wasi:http` that wasmtime links. A guest's import of any 0.2.x resolves to it.
const WASI_HTTP_VERSION: &str = "0.2.12";

type Store<'a> = StoreContextMut<'a, StoreData>;
type Fields = Resource<FieldMap>;
type OutgoingRequest = Resource<HostOutgoingRequest>;

/// Adds `wasi:http/types` and `wasi:http/outgoing-handler` to the linker.
pub(crate) fn add_wasi_http_to_linker(linker: &mut Linker<StoreData>) -> wasmtime::Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    linker.allow_shadowing(true);

    let mut handler = linker.instance(&format!("wasi:http/outgoing-handler@{WASI_HTTP_VERSION}"))?;
    handler.func_wrap_async("handle", |mut store: Store, (request, options)| {
        Box::new(async move {
            let future_response = store.data_mut().start_request(request, options).await?;
            Ok((Ok::<_, ErrorCode>(future_response),))
        })
    })?;

    let mut types = linker.instance(&format!("wasi:http/types@{WASI_HTTP_VERSION}"))?;
    replace_future_response(&mut types)?;
    // wasmtime would work through a field of any length, without a pause in which the guest could be stopped.
    bound_fields(&mut types)?;
    // wasmtime would keep a method or an authority of any length for each handle.
    bound_request_setters(&mut types)?;

    linker.allow_shadowing(false);
    Ok(())
}

/// Implements the resource `future-incoming-response` with [`FutureResponse`].
fn replace_future_response(types: &mut LinkerInstance<StoreData>) -> wasmtime::Result<()> {
    types.resource("future-incoming-response", ResourceType::host::<FutureResponse>(), |mut store, handle| {
        store.data_mut().drop_resource(Resource::<FutureResponse>::new_own(handle))
    })?;
    types.func_wrap("[method]future-incoming-response.subscribe", |mut store: Store, (handle,)| {
        Ok((wasmtime_wasi::p2::subscribe::<FutureResponse>(&mut store.data_mut().table, handle)?,))
    })?;
    types.func_wrap("[method]future-incoming-response.get", |mut store: Store, (handle,)| {
        Ok((store.data_mut().take_response(&handle)?,))
    })
}

/// Wraps wasmtime's functions of `fields`, which are headers, so that each first checks the size of its arguments.
fn bound_fields(types: &mut LinkerInstance<StoreData>) -> wasmtime::Result<()> {
    types.func_wrap("[static]fields.from-list", |mut store: Store, (entries,): (Vec<(String, Vec<u8>)>,)| {
        check_head_size(entries.iter().map(|(name, value)| name.len() + text_size(value)).sum())?;
        Ok((split_header_error(store.data_mut().http().from_list(entries))?,))
    })?;
    types.func_wrap("[method]fields.get", |mut store: Store, (fields, name): (Fields, String)| {
        check_head_size(name.len())?;
        Ok((store.data_mut().http().get(fields, name)?,))
    })?;
    types.func_wrap("[method]fields.has", |mut store: Store, (fields, name): (Fields, String)| {
        check_head_size(name.len())?;
        Ok((store.data_mut().http().has(fields, name)?,))
    })?;
    types.func_wrap("[method]fields.delete", |mut store: Store, (fields, name): (Fields, String)| {
        check_head_size(name.len())?;
        Ok((split_header_error(store.data_mut().http().delete(fields, name))?,))
    })?;
    types.func_wrap(
        "[method]fields.set",
        |mut store: Store, (fields, name, values): (Fields, String, Vec<Vec<u8>>)| {
            check_head_size(name.len() + values.iter().map(text_size).sum::<usize>())?;
            Ok((split_header_error(store.data_mut().http().set(fields, name, values))?,))
        },
    )?;
    types.func_wrap("[method]fields.append", |mut store: Store, (fields, name, value): (Fields, String, Vec<u8>)| {
        check_head_size(name.len() + value.len())?;
        Ok((split_header_error(store.data_mut().http().append(fields, name, value))?,))
    })
}

/// Wraps wasmtime's setters of `outgoing-request`, so that each first checks the length of its text.
fn bound_request_setters(types: &mut LinkerInstance<StoreData>) -> wasmtime::Result<()> {
    types.func_wrap(
        "[method]outgoing-request.set-method",
        |mut store: Store, (request, method): (OutgoingRequest, Method)| {
            if let Method::Other(text) = &method {
                check_head_size(text.len())?;
            }
            Ok((store.data_mut().http().set_method(request, method)?,))
        },
    )?;
    types.func_wrap(
        "[method]outgoing-request.set-scheme",
        |mut store: Store, (request, scheme): (OutgoingRequest, Option<Scheme>)| {
            if let Some(Scheme::Other(text)) = &scheme {
                check_head_size(text.len())?;
            }
            Ok((store.data_mut().http().set_scheme(request, scheme)?,))
        },
    )?;
    types.func_wrap(
        "[method]outgoing-request.set-authority",
        |mut store: Store, (request, authority): (OutgoingRequest, Option<String>)| {
            check_head_size(authority.as_ref().map_or(0, String::len))?;
            Ok((store.data_mut().http().set_authority(request, authority)?,))
        },
    )?;
    types.func_wrap(
        "[method]outgoing-request.set-path-with-query",
        |mut store: Store, (request, path): (OutgoingRequest, Option<String>)| {
            check_head_size(path.as_ref().map_or(0, String::len))?;
            Ok((store.data_mut().http().set_path_with_query(request, path)?,))
        },
    )
}

/// Separates an error that is returned to the guest from a trap, which ends it. A trap for fields that are too large
/// is replaced by the error that names the limit.
fn split_header_error<T>(result: HeaderResult<T>) -> wasmtime::Result<Result<T, HeaderError>> {
    let error = match result {
        Ok(value) => return Ok(Ok(value)),
        Err(error) => error,
    };
    match error.downcast() {
        Ok(header_error) => Ok(Err(header_error)),
        Err(trap) if trap.is::<FieldMapError>() => Err(head_too_large()),
        Err(trap) => Err(trap),
    }
}
