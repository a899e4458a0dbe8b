//! The host's side of the provider contract in `wit/`, as wasmtime generates it.

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "provider",
    imports: {
        "bulkhead:provider/operation.checkpoint": async | trappable,
        "bulkhead:provider/http.aws-region": async | trappable,
        "bulkhead:provider/http.send": async | trappable,
        "bulkhead:provider/tcp.connect": async | trappable,
        "bulkhead:provider/tcp.[method]connection.read": async | trappable,
        "bulkhead:provider/tcp.[method]connection.write": async | trappable,
        "bulkhead:provider/lock.acquire": async | trappable,
        "bulkhead:provider/cache.set": async | trappable,
        "bulkhead:provider/files": async | trappable,
        default: trappable,
    },
    exports: { default: async },
    with: {
        "bulkhead:provider/tls.options": crate::net::TlsOptions,
        "bulkhead:provider/http.request": crate::net::request::Request,
        "bulkhead:provider/tcp.connection": crate::net::tcp::ConnectionResource,
        "bulkhead:provider/lock.guard": crate::locks::LockGuard,
    },
});

pub(crate) use self::bulkhead::provider::{cache, files, http, lock, operation, tcp, tls, types};
pub(crate) use self::exports::bulkhead::provider::resources;

/// The host's side of the contract with Go providers, in `wit/go/`.
pub(crate) mod go {
    wasmtime::component::bindgen!({
        path: ["../../wit", "../../wit/go"],
        world: "bulkhead:go/go-provider",
        imports: { default: async | trappable },
        exports: { default: async },
        with: {
            "bulkhead:provider/files": super::bulkhead::provider::files,
            "bulkhead:provider/types": super::bulkhead::provider::types,
        },
    });

    pub(crate) use self::bulkhead::go::host;
}
