//! How to reach one server and log in to it. Defaults are those of Terraform's driver.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use bulkhead_model::Diagnostic;
use bulkhead_net::tls::{self, Trust};
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::parameters::{Parameters, SERVER_SETTINGS, invalid};
use super::passfile;
use crate::BackendSetup;

const CONNECT: Duration = Duration::from_secs(10);
const KEEPALIVE: Duration = Duration::from_secs(5);

pub(super) struct Server {
    address: String,
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    /// The ways to connect, in the order in which they are tried.
    pub(super) modes: &'static [SslMode],
    /// For all of connecting and logging in.
    pub(super) patience: Duration,
    /// Why the password file was passed over, in case logging in fails.
    pub(super) remark: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Security {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Server {
    /// One for each host in `parameters`.
    pub(super) fn all(parameters: &Parameters, setup: &BackendSetup<'_>) -> Result<Vec<Self>, Diagnostic> {
        let list = |name| parameters.get(name).map(|it| it.split(',').collect::<Vec<_>>()).unwrap_or_default();
        let (hosts, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
        let count = hosts.len().max(addresses.len()).max(1);
        if [hosts.len(), addresses.len()].iter().any(|it| ![0, count].contains(it))
            || ![0, 1, count].contains(&ports.len())
        {
            return Err(Diagnostic::error("the connection's `host`, `hostaddr` and `port` differ in number"));
        }
        let server = |index: usize| {
            let [host, address, port] = [&hosts, &addresses, &ports]
                .map(|all| all.get(index).or(all.first()).copied().filter(|it| !it.is_empty()));
            let port = port.map_or(Ok(5432), str::parse).map_err(|_| invalid("port", "a number up to 65535"))?;
            let is_on_loopback = address.or(host).is_none_or(is_loopback);
            let mut server =
                Self::new(host.or(address).unwrap_or("localhost"), port, is_on_loopback, parameters, setup)?;
            if let Some(address) = address {
                server.config.hostaddr(address.parse().map_err(|_| invalid("hostaddr", "an IP address"))?);
            }
            Ok(server)
        };
        (0..count).map(server).collect()
    }

    fn new(
        host: &str,
        port: u16,
        is_on_loopback: bool,
        parameters: &Parameters,
        setup: &BackendSetup<'_>,
    ) -> Result<Self, Diagnostic> {
        let (mut config, files) = (session_config(parameters)?, Files { parameters, setup });
        let (user, database, is_socket) = (parameters.user(), parameters.database(), host.starts_with('/'));
        config.host(host).port(port).user(&user).dbname(&database);

        let mut remark = None;
        if let Some(password) = parameters.get("password") {
            config.password(password);
        } else if let Some(path) = files.path("passfile", ".pgpass") {
            let look_up = |host| passfile::look_up(&path, [host, &port.to_string(), &database, &user]);
            match look_up(host)
                .and_then(|found| if found.is_none() && is_socket { look_up("localhost") } else { Ok(found) })
            {
                Ok(password) => password.into_iter().for_each(|password| _ = config.password(password)),
                Err(error) => remark = Some(format!("{} was not used: {error}", path.display())),
            }
        }

        let security = Security::of(parameters, is_on_loopback)?;
        let security = if is_socket { Security::Disable } else { security };
        let patience = match parameters.get("connect_timeout").map(str::parse::<u16>) {
            // To libpq, 0 is for ever, and nothing here waits for ever.
            None | Some(Ok(0)) => CONNECT,
            Some(Ok(seconds)) => Duration::from_secs(seconds.into()),
            Some(Err(_)) => return Err(invalid("connect_timeout", "a number of seconds")),
        };
        // A name can have several addresses, and a dead one must leave time for the next.
        config.connect_timeout(patience / 2);
        let address = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        Ok(Self { address, config, tls: files.tls(security)?, modes: security.modes(), patience, remark })
    }

    pub(super) fn address(&self) -> &str {
        &self.address
    }
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}

/// The part of the settings that is the same for every host.
fn session_config(parameters: &Parameters) -> Result<Config, Diagnostic> {
    use ChannelBinding as Binding;
    use TargetSessionAttrs as Attrs;
    let mut config = Config::new();
    config.keepalives_idle(KEEPALIVE).keepalives_interval(KEEPALIVE).keepalives_retries(4);
    let name = parameters.get("application_name").or(parameters.get("fallback_application_name"));
    config.application_name(name.unwrap_or("bulkhead"));

    let escape = |value: &str| value.replace('\\', r"\\").replace(char::is_whitespace, r"\ ");
    let settings =
        SERVER_SETTINGS.iter().filter_map(|name| Some(format!("-c {name}={}", escape(parameters.get(name)?))));
    let options: Vec<_> = parameters.get("options").map(String::from).into_iter().chain(settings).collect();
    if !options.is_empty() {
        config.options(options.join(" "));
    }
    parameters.choice("client_encoding", &["UTF8", "UTF-8", "utf8", "utf-8"].map(|name| (name, ())))?;
    let bindings = [("disable", Binding::Disable), ("prefer", Binding::Prefer), ("require", Binding::Require)];
    config.channel_binding(parameters.choice("channel_binding", &bindings)?.unwrap_or(Binding::Prefer));
    let targets = [("any", Attrs::Any), ("read-write", Attrs::ReadWrite), ("read-only", Attrs::ReadOnly)];
    config.target_session_attrs(parameters.choice("target_session_attrs", &targets)?.unwrap_or(Attrs::Any));
    let negotiations = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
    config.ssl_negotiation(parameters.choice("sslnegotiation", &negotiations)?.unwrap_or(SslNegotiation::Postgres));
    Ok(config)
}

impl Security {
    /// What `sslmode` asks for. If it is not set, a server that is not on this machine must prove who it is.
    fn of(parameters: &Parameters, is_on_loopback: bool) -> Result<Self, Diagnostic> {
        let choices = [
            ("disable", Self::Disable),
            ("allow", Self::Allow),
            ("prefer", Self::Prefer),
            ("require", Self::Require),
            ("verify-ca", Self::VerifyCa),
            ("verify-full", Self::VerifyFull),
        ];
        match (parameters.choice("sslmode", &choices)?, parameters.get("sslrootcert")) {
            (None | Some(Self::VerifyFull), Some("system")) => Ok(Self::VerifyFull),
            // Anybody can have a certificate from a public authority.
            (_, Some("system")) => Err(invalid("sslmode", "verify-full, since `sslrootcert` is system")),
            (Some(chosen), _) => Ok(chosen),
            (None, _) if is_on_loopback => Ok(Self::Require),
            (None, _) => Ok(Self::VerifyFull),
        }
    }

    fn modes(self) -> &'static [SslMode] {
        match self {
            Self::Disable => &[SslMode::Disable],
            Self::Allow => &[SslMode::Disable, SslMode::Require],
            Self::Prefer => &[SslMode::Require, SslMode::Disable],
            Self::Require | Self::VerifyCa | Self::VerifyFull => &[SslMode::Require],
        }
    }
}

/// The files that parameters name, or that are in their usual places.
struct Files<'a> {
    parameters: &'a Parameters,
    setup: &'a BackendSetup<'a>,
}

impl Files<'_> {
    fn path(&self, name: &str, in_home: &str) -> Option<PathBuf> {
        let usual = || Some(PathBuf::from(self.setup.env.get("HOME")?).join(in_home)).filter(|path| path.exists());
        self.parameters.get(name).map(|path| self.setup.project.join(path)).or_else(usual)
    }

    fn pem<T>(&self, name: &str, usual: &str, parse: fn(&[u8]) -> Option<T>) -> Result<Option<T>, Diagnostic> {
        let is_inline = self.parameters.choice("sslinline", &[("true", true), ("false", false)])? == Some(true);
        let pem = if is_inline {
            self.parameters.get(name).map(Vec::from)
        } else {
            let pem = self.path(name, &format!(".postgresql/{usual}")).map(fs::read).transpose();
            pem.map_err(|error| Diagnostic::error(format!("cannot read the connection's `{name}`: {error}")))?
        };
        pem.map(|pem| parse(&pem).ok_or_else(|| invalid(name, "in PEM, and not encrypted"))).transpose()
    }

    fn tls(&self, security: Security) -> Result<MakeRustlsConnect, Diagnostic> {
        if security == Security::Disable {
            return tls::config(Trust::Only(Vec::new()), None).map(MakeRustlsConnect::new);
        }
        let authorities = match self.parameters.get("sslrootcert") {
            Some("system") => None,
            _ => self.pem("sslrootcert", "root.crt", tls::certificates)?,
        };
        let trust = match (security, authorities) {
            (Security::VerifyFull, authorities) => authorities.map_or(Trust::System, Trust::Only),
            (_, Some(authorities)) => Trust::SignedBy(authorities),
            (Security::VerifyCa, None) => return Err(invalid("sslrootcert", "set, since `sslmode` is verify-ca")),
            (_, None) => Trust::Anyone,
        };
        let certificates = self.pem("sslcert", "postgresql.crt", tls::certificates)?;
        let identity = certificates.map(|chain| {
            let key = self.pem("sslkey", "postgresql.key", tls::private_key)?;
            Ok::<_, Diagnostic>((chain, key.ok_or_else(|| invalid("sslkey", "set, since there is a certificate"))?))
        });
        let mut config = tls::config(trust, identity.transpose()?)?;
        config.alpn_protocols = vec![b"postgresql".into()];
        config.enable_sni = self.parameters.choice("sslsni", &[("1", true), ("0", false)])?.unwrap_or(true);
        Ok(MakeRustlsConnect::new(config))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_on_another_machine_is_verified_unless_sslmode_says_otherwise() {
        let security = |text: &str, host: &str| {
            Security::of(&Parameters::read(text, &Default::default()).unwrap(), is_loopback(host)).unwrap()
        };
        for host in ["db.example", "10.0.0.1", "localhost.example"] {
            assert!(matches!(security("", host), Security::VerifyFull));
            assert!(matches!(security("sslmode=require", host), Security::Require));
        }
        for host in ["localhost", "127.0.0.2", "::1"] {
            assert!(matches!(security("", host), Security::Require));
        }
    }
}
