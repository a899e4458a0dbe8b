//! The `tcp` interface, which gives a guest byte streams to the endpoints that it is granted.

use bulkhead_provider::audit::{self, Access, Outcome};
use bulkhead_provider::policy::{Endpoint, Limit, Scheme, merge_denials};
use url::Host;
use wasmtime::component::Resource;

use super::check_name_length;
use super::tls::{check_verification, tls_config};
use crate::activity::Activity;
use crate::bindings::tcp as wit;
use crate::error::HostError;
use crate::net::tcp::{Connection, ConnectionResource};
use crate::net::{GrantedEndpoint, TlsOptions};
use crate::operation::{HostFunction, Operation};
use crate::scope::ConfigScope;
use crate::store::{HostCallResult, StoreData};

impl wit::Host for StoreData {
    async fn connect(
        &mut self,
        host: String,
        port: u16,
        tls: Option<Resource<TlsOptions>>,
    ) -> HostCallResult<Resource<ConnectionResource>> {
        self.check_not_interrupted()?;
        check_name_length("a host name", &host)?;
        let tls = match tls {
            Some(options) => Some(self.table.get(&options)?.clone()),
            None => None,
        };
        let scope = self.operation.scope();
        let activity = &self.activity;
        let is_at_limit = self.open_sockets() as u64 >= self.limits().sockets;
        let work = async {
            if is_at_limit {
                return Err(scope.grants().limit_exceeded(Limit::Sockets, "the number of open connections").into());
            }
            connect(&self.operation, activity, &host, port, tls).await
        };

        let function = HostFunction { name: "tcp.connect", is_change: false };
        let target = || format!("{host}:{port}");
        let summarize = |connection: &Connection| match connection.note() {
            Some(_) => "reused".to_owned(),
            None => "opened".to_owned(),
        };
        match self.operation.with_tap(activity, function, target, work, summarize).await {
            Ok(connection) => {
                let resource = ConnectionResource::new(connection, self.count_socket());
                Ok(Ok(self.table.push(resource)?))
            }
            Err(error) => self.return_to_guest(Err(error)),
        }
    }

    fn hand_back(&mut self, handle: Resource<ConnectionResource>, note: String) -> wasmtime::Result<()> {
        check_name_length("a note", &note)?;
        let connection = self.table.delete(handle)?.into_connection();
        let scope = self.scope();
        scope.tcp_pool().hand_back(scope.host().connection_pools(), connection, note);
        Ok(())
    }
}

impl wit::HostConnection for StoreData {
    fn note(&mut self, handle: Resource<ConnectionResource>) -> wasmtime::Result<Option<String>> {
        Ok(self.table.get(&handle)?.connection().note().map(str::to_owned))
    }

    async fn read(&mut self, handle: Resource<ConnectionResource>, max_bytes: u32) -> HostCallResult<Vec<u8>> {
        let activity = &self.activity;
        let may_answer_write = activity.has_written();
        let connection = self.table.get_mut(&handle)?.connection_mut();
        let granted = connection.granted().clone();
        let description = format!("an answer from {}", granted.endpoint());
        let read = connection.read(max_bytes as usize);
        let read = async {
            // The answer to a write is awaited even if the endpoint is found dead, or the run is interrupted.
            if may_answer_write {
                activity.wait_for_write(description, read).await
            } else {
                activity.wait(description, unless_endpoint_dies(&granted, read)).await
            }
        };

        let function = HostFunction { name: "tcp.read", is_change: false };
        let target = || granted.endpoint().to_string();
        let summarize = |bytes: &Vec<u8>| format!("{} bytes", bytes.len());
        let result = self.operation.with_tap(activity, function, target, read, summarize).await;
        if result.is_err() {
            connection.mark_failed();
        }
        self.return_to_guest(result)
    }

    async fn write(&mut self, handle: Resource<ConnectionResource>, bytes: Vec<u8>) -> HostCallResult<()> {
        if let Err(error) = self.activity.authorize_change().await {
            return self.return_to_guest(Err(error));
        }
        self.check_not_interrupted()?;
        let connection = self.table.get_mut(&handle)?.connection_mut();
        let granted = connection.granted().clone();
        let description = format!("{} to accept a request", granted.endpoint());
        let write = self.activity.wait_for_write(description, connection.write(&bytes));

        let function = HostFunction { name: "tcp.write", is_change: true };
        let target = || granted.endpoint().to_string();
        let summarize = |(): &()| format!("{} bytes", bytes.len());
        let result = self.operation.with_tap(&self.activity, function, target, write, summarize).await;
        if result.is_err() {
            connection.mark_failed();
        }
        self.return_to_guest(result)
    }

    fn drop(&mut self, handle: Resource<ConnectionResource>) -> wasmtime::Result<()> {
        self.drop_resource(handle)
    }
}

/// Checks and records a connection, and then makes it.
pub(super) async fn connect(
    operation: &Operation,
    activity: &Activity,
    host: &str,
    port: u16,
    tls: Option<TlsOptions>,
) -> Result<Connection, HostError> {
    operation.end_dry_run_at_placeholder(host).await;
    let endpoint = parse_endpoint(host, port)?;
    let access = |connection| Access::Tcp { endpoint: operation.sanitize(&endpoint.to_string()), connection };
    if let Err(denial) = operation.check_no_secret_in(host, "the name of a host") {
        let denial = denial.into();
        let endpoint = "tcp://(redacted)".to_owned();
        operation.audit_denial(&denial, || Access::Tcp { endpoint, connection: audit::Connection::default() });
        return Err(denial);
    }
    let (granted, connection) = authorize(operation, &endpoint, tls.as_ref())
        .inspect_err(|denial| operation.audit_denial(denial, || access(audit::Connection::default())))?;

    // The host cannot tell a read from a write in a stream of bytes, so a dry run sends none.
    if let Some(dry_run) = operation.dry_run() {
        return dry_run.finish().await;
    }
    let audited = operation.audit(|| access(connection))?;
    let result = reuse_or_open(operation.scope(), activity, granted, tls).await;
    audited.finish(&result, |_| Outcome::Done);
    result
}

/// Checks every grant that a connection needs. A denial names all that are missing.
pub(super) fn authorize(
    operation: &Operation,
    endpoint: &Endpoint,
    tls: Option<&TlsOptions>,
) -> Result<(GrantedEndpoint, audit::Connection), HostError> {
    let mut credentials = operation.block_credentials(tls.and_then(TlsOptions::key_pointer).into_iter())?;
    credentials.extend(operation.input_variables().iter().cloned());

    let granted = operation.scope().judge_tcp(endpoint);
    let mut denials = Vec::from_iter(granted.as_ref().err().cloned());
    denials.extend(tls.and_then(|options| check_verification(operation.grants(), options).err()));
    denials.extend(operation.credential_denials(&credentials, endpoint));
    merge_denials(denials)?;

    let unverified_tls = tls.is_some_and(TlsOptions::skips_verification);
    Ok((granted?, audit::Connection { credentials: Vec::from_iter(credentials), unverified_tls }))
}

/// Parses the `host` that a guest gives: a name or an IP address. An IPv6 address needs no brackets.
fn parse_endpoint(host: &str, port: u16) -> Result<Endpoint, HostError> {
    let invalid = || HostError::invalid(format!("{host:?} is not a host name or an address"));
    let parsed = match host.parse() {
        Ok(address) => Host::Ipv6(address),
        Err(_) => Host::parse(host).map_err(|_| invalid())?,
    };
    Endpoint::new(Scheme::Tcp, parsed, port).ok_or_else(invalid)
}

/// Takes a connection that an earlier operation has handed back, or else opens a new one.
async fn reuse_or_open(
    scope: &ConfigScope,
    activity: &Activity,
    granted: GrantedEndpoint,
    tls: Option<TlsOptions>,
) -> Result<Connection, HostError> {
    granted.health().check_alive()?;
    if let Some(connection) = scope.tcp_pool().take(granted.endpoint(), &tls) {
        return Ok(connection);
    }
    let open = async {
        let config = match &tls {
            Some(options) => Some(tls_config(scope, options)?),
            None => None,
        };
        Connection::open(granted.clone(), scope.host().resolver().as_ref(), tls, config).await
    };
    let description = format!("a connection to {}", granted.endpoint());
    activity.wait(description, unless_endpoint_dies(&granted, open)).await
}

/// Runs `work`, but gives up as soon as the timeouts of other calls make the endpoint count as dead.
pub(super) async fn unless_endpoint_dies<T>(
    granted: &GrantedEndpoint,
    work: impl Future<Output = Result<T, HostError>>,
) -> Result<T, HostError> {
    tokio::select! {
        biased;
        error = granted.health().wait_until_dead() => Err(error),
        result = work => result,
    }
}
