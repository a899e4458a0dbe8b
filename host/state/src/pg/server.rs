//! The settings for connecting and logging in to one server. The defaults are those of Terraform's driver.

use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use bulkhead_model::Diagnostic;
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::parameters::{Parameters, SERVER_SETTINGS, invalid_parameter};
use super::passfile;
use super::tls::{self, TlsMode};
use crate::BackendSetup;

const DEFAULT_PORT: u16 = 5432;
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(5);

/// One of the servers that the connection string names.
pub(super) struct Server {
    address: String,
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    /// The ways to connect, with or without TLS, in the order in which they are tried.
    pub(super) ssl_modes: &'static [SslMode],
    /// The time limit for connecting and logging in together.
    pub(super) connect_timeout: Duration,
    /// The reason why the password file was not used, which is shown if connecting fails.
    pub(super) passfile_problem: Option<String>,
}

impl Server {
    /// Returns one server for each host in `parameters`.
    pub(super) fn for_each_host(parameters: &Parameters, setup: &BackendSetup<'_>) -> Result<Vec<Self>, Diagnostic> {
        let hosts = parameters.list("host");
        let ip_addresses = parameters.list("hostaddr");
        let ports = parameters.list("port");
        let count = hosts.len().max(ip_addresses.len()).max(1);
        let is_empty_or_complete = |list: &[&str]| list.is_empty() || list.len() == count;
        let do_ports_match = ports.len() == 1 || is_empty_or_complete(&ports);
        if !is_empty_or_complete(&hosts) || !is_empty_or_complete(&ip_addresses) || !do_ports_match {
            return Err(Diagnostic::error("the connection's `host`, `hostaddr` and `port` differ in number"));
        }

        let mut servers = Vec::new();
        for index in 0..count {
            let host = item_for_server(&hosts, index);
            let ip_address = item_for_server(&ip_addresses, index);
            let port = match item_for_server(&ports, index) {
                Some(port) => port.parse().map_err(|_| invalid_parameter("port", "a number up to 65535"))?,
                None => DEFAULT_PORT,
            };
            let is_on_loopback = ip_address.or(host).is_none_or(is_loopback);
            let host = host.or(ip_address).unwrap_or("localhost");
            let mut server = Self::new(host, port, is_on_loopback, parameters, setup)?;
            if let Some(ip_address) = ip_address {
                let ip_address = ip_address.parse().map_err(|_| invalid_parameter("hostaddr", "an IP address"))?;
                server.config.hostaddr(ip_address);
            }
            servers.push(server);
        }
        Ok(servers)
    }

    fn new(
        host: &str,
        port: u16,
        is_on_loopback: bool,
        parameters: &Parameters,
        setup: &BackendSetup<'_>,
    ) -> Result<Self, Diagnostic> {
        let mut config = common_config(parameters)?;
        config.host(host).port(port).user(parameters.user()).dbname(parameters.database());

        let mut passfile_problem = None;
        if let Some(password) = parameters.get("password") {
            config.password(password);
        } else if let Some(path) = parameters.file_path(setup, "passfile", ".pgpass") {
            match password_from_file(&path, host, port, parameters) {
                Ok(Some(password)) => {
                    config.password(password);
                }
                Ok(None) => {}
                Err(error) => passfile_problem = Some(format!("{} was not used: {error}", path.display())),
            }
        }

        let configured_tls_mode = TlsMode::from_parameters(parameters, is_on_loopback)?;
        let tls_mode = if is_unix_socket(host) { TlsMode::Disable } else { configured_tls_mode };
        let connect_timeout = connect_timeout(parameters)?;
        // A name can have several addresses, and a dead address must leave time to try the next.
        config.connect_timeout(connect_timeout / 2);
        let address = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        let tls = tls::connector(tls_mode, parameters, setup)?;
        Ok(Self { address, config, tls, ssl_modes: tls_mode.attempts(), connect_timeout, passfile_problem })
    }

    /// Returns the host and the port, for messages.
    pub(super) fn address(&self) -> &str {
        &self.address
    }
}

/// Returns the item of a list for the server at `index`. A single item applies to all servers, and an empty item counts
/// as not set.
fn item_for_server<'a>(list: &[&'a str], index: usize) -> Option<&'a str> {
    let item = *list.get(index).or(list.first())?;
    if item.is_empty() { None } else { Some(item) }
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn is_unix_socket(host: &str) -> bool {
    host.starts_with('/')
}

/// Looks a server up in the password file. A Unix socket that has no line of its own uses the line for `localhost`.
fn password_from_file(path: &Path, host: &str, port: u16, parameters: &Parameters) -> io::Result<Option<String>> {
    let port = port.to_string();
    let database = parameters.database();
    let user = parameters.user();
    let password = passfile::look_up(path, [host, &port, &database, &user])?;
    if password.is_none() && is_unix_socket(host) {
        return passfile::look_up(path, ["localhost", &port, &database, &user]);
    }
    Ok(password)
}

fn connect_timeout(parameters: &Parameters) -> Result<Duration, Diagnostic> {
    let Some(text) = parameters.get("connect_timeout") else { return Ok(DEFAULT_CONNECT_TIMEOUT) };
    match text.parse::<u16>() {
        // To libpq, 0 means no limit, but a backend never waits without one.
        Ok(0) => Ok(DEFAULT_CONNECT_TIMEOUT),
        Ok(seconds) => Ok(Duration::from_secs(seconds.into())),
        Err(_) => Err(invalid_parameter("connect_timeout", "a number of seconds")),
    }
}

/// Returns the part of the driver's configuration that is the same for every host.
fn common_config(parameters: &Parameters) -> Result<Config, Diagnostic> {
    let mut config = Config::new();
    config.keepalives_idle(KEEPALIVE_INTERVAL).keepalives_interval(KEEPALIVE_INTERVAL).keepalives_retries(4);
    let application_name = parameters.get("application_name").or(parameters.get("fallback_application_name"));
    config.application_name(application_name.unwrap_or("bulkhead"));

    let options = server_options(parameters);
    if !options.is_empty() {
        config.options(options.join(" "));
    }

    // The driver always uses UTF-8, so this parameter is only checked.
    let encodings = [("UTF8", ()), ("UTF-8", ()), ("utf8", ()), ("utf-8", ())];
    parameters.choice("client_encoding", &encodings)?;

    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    let binding = parameters.choice("channel_binding", &bindings)?;
    config.channel_binding(binding.unwrap_or(ChannelBinding::Prefer));

    let targets = [
        ("any", TargetSessionAttrs::Any),
        ("read-write", TargetSessionAttrs::ReadWrite),
        ("read-only", TargetSessionAttrs::ReadOnly),
    ];
    let target = parameters.choice("target_session_attrs", &targets)?;
    config.target_session_attrs(target.unwrap_or(TargetSessionAttrs::Any));

    let negotiations = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
    let negotiation = parameters.choice("sslnegotiation", &negotiations)?;
    config.ssl_negotiation(negotiation.unwrap_or(SslNegotiation::Postgres));
    Ok(config)
}

/// Returns the command-line options for the server: the parameter `options`, and a `-c` for each server setting.
fn server_options(parameters: &Parameters) -> Vec<String> {
    let mut options = Vec::new();
    if let Some(configured) = parameters.get("options") {
        options.push(configured.to_owned());
    }
    for name in SERVER_SETTINGS {
        if let Some(value) = parameters.get(name) {
            let escaped = value.replace('\\', r"\\").replace(char::is_whitespace, r"\ ");
            options.push(format!("-c {name}={escaped}"));
        }
    }
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tls_mode(conn_str: &str, host: &str) -> TlsMode {
        let parameters = Parameters::parse(conn_str, &Default::default()).unwrap();
        TlsMode::from_parameters(&parameters, is_loopback(host)).unwrap()
    }

    #[test]
    fn a_server_on_another_machine_is_verified_unless_sslmode_says_otherwise() {
        for host in ["db.example", "10.0.0.1", "localhost.example"] {
            assert!(matches!(tls_mode("", host), TlsMode::VerifyFull));
            assert!(matches!(tls_mode("sslmode=require", host), TlsMode::Require));
        }
        for host in ["localhost", "127.0.0.2", "::1"] {
            assert!(matches!(tls_mode("", host), TlsMode::Require));
        }
    }
}
