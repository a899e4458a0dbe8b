//! Logs in to a broker, with the SASL mechanism PLAIN or SCRAM.

use std::time::Duration;

use base64::prelude::*;
use bulkhead_sdk::prelude::*;
use hmac::EagerHash;
use sha2::{Sha256, Sha512};

use crate::Kafka;
use crate::broker::Broker;
use crate::protocol::error::ILLEGAL_SASL_STATE;
use crate::protocol::session::{SaslAuthenticate, SaslHandshake, SaslResponse};
use crate::protocol::{BrokerError, Request};
use crate::scram::{ScramClient, salt_password};

/// The cache key of a login that was just refused. Without this entry, one wrong password would be tried once for
/// every resource, which is slow and gets accounts locked.
const REFUSED_LOGIN_KEY: &str = "refused login";
const REFUSED_LOGIN_TTL: Duration = Duration::from_secs(10);
const SALTED_PASSWORD_TTL: Duration = Duration::from_secs(600);
const NONCE_BYTES: usize = 24;

/// A value of `sasl_mechanism`.
#[derive(Clone, Copy)]
pub(crate) enum Mechanism {
    Plain,
    ScramSha256,
    ScramSha512,
}

impl Mechanism {
    pub(crate) fn parse(name: &str) -> Result<Self> {
        match name {
            "plain" => Ok(Self::Plain),
            "scram-sha256" => Ok(Self::ScramSha256),
            "scram-sha512" => Ok(Self::ScramSha512),
            _ => Err(Error::new(format!("the SASL mechanism {name:?} is not supported"))
                .hint("use `plain`, `scram-sha256` or `scram-sha512`")),
        }
    }

    /// Returns the mechanism's name in Kafka's protocol.
    fn name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::ScramSha256 => "SCRAM-SHA-256",
            Self::ScramSha512 => "SCRAM-SHA-512",
        }
    }
}

/// Logs in, if the provider has a user. Returns how long the login is valid, if it expires.
pub(crate) fn log_in(cx: &Context<Kafka>, broker: &mut Broker) -> Result<Option<Duration>> {
    let Some(password) = &cx.sasl_password else { return Ok(None) };
    let password = password.reveal()?;
    let user = cx.sasl_username.as_deref().unwrap_or_default();
    if user.is_empty() {
        if password.is_empty() {
            return Ok(None);
        }
        // Validation cannot see whether a secret is empty. To go on would be to connect anonymously, with no warning.
        return Err(Error::new("`sasl_password` is set, but `sasl_username` is empty"));
    }
    if let Some((address, code, message)) = cx.recall::<(String, i16, String)>(REFUSED_LOGIN_KEY) {
        return Err(login_error(&address, BrokerError { code, message }));
    }
    let mechanism = Mechanism::parse(&cx.sasl_mechanism)?;
    if user.contains('\0') || password.contains('\0') {
        return Err(Error::new("`sasl_username` and `sasl_password` cannot hold a NUL character"));
    }

    let mut login = Login { cx, broker, user, password: &password };
    login.call(&SaslHandshake { mechanism: mechanism.name() })?;
    let final_response = match mechanism {
        Mechanism::Plain => login.call(&SaslAuthenticate { message: &format!("\0{user}\0{password}") })?,
        Mechanism::ScramSha256 => login.authenticate_with_scram::<Sha256>()?,
        Mechanism::ScramSha512 => login.authenticate_with_scram::<Sha512>()?,
    };
    Ok(final_response.session_lifetime)
}

/// A login that is in progress on one connection.
struct Login<'a, 'cx> {
    cx: &'a Context<Kafka>,
    broker: &'a mut Broker<'cx>,
    user: &'a str,
    password: &'a str,
}

impl Login<'_, '_> {
    /// Sends one request of the login. If the broker refuses it, the error is cached for other calls to the provider.
    fn call<R: Request>(&mut self, request: &R) -> Result<R::Response> {
        match self.broker.call(request)? {
            Ok(response) => Ok(response),
            Err(error) => {
                let address = self.broker.address.to_string();
                self.cx.remember(REFUSED_LOGIN_KEY, REFUSED_LOGIN_TTL, &(&address, error.code, &error.message))?;
                Err(login_error(&address, error))
            }
        }
    }

    /// Runs the SCRAM exchange with the hash function `H`, and returns the broker's final response.
    fn authenticate_with_scram<H: EagerHash>(&mut self) -> Result<SaslResponse> {
        let address = self.broker.address.clone();
        let exchange_error = |problem| Error::new(format!("the broker {address} broke the SCRAM exchange: {problem}"));

        let nonce = BASE64_URL_SAFE_NO_PAD.encode(self.cx.random(NONCE_BYTES));
        let client = ScramClient::new(self.user, nonce);
        let first_response = self.call(&SaslAuthenticate { message: &client.first_message() })?;
        let challenge = client.parse_challenge(&first_response.message).map_err(exchange_error)?;

        // Salting the password is slow on purpose, and gives the same result for every connection.
        let cache_key = format!("scram {} {}", challenge.iterations, BASE64_STANDARD.encode(&challenge.salt));
        let salted_password: Vec<u8> =
            self.cx.cached(&cache_key, SALTED_PASSWORD_TTL, || salt_password::<H>(self.password, &challenge))?;

        let proof = client.prove::<H>(&challenge, &salted_password)?;
        let final_response = self.call(&SaslAuthenticate { message: &proof.message })?;
        proof.verify_server(&final_response.message).map_err(exchange_error)?;
        Ok(final_response)
    }
}

/// Returns the error for a login that the broker at `address` refused.
fn login_error(address: &str, broker_error: BrokerError) -> Error {
    let hint = match broker_error.code {
        ILLEGAL_SASL_STATE => "use the port of a SASL listener, or leave out `sasl_username` and `sasl_password`",
        _ => "check `sasl_username`, `sasl_password` and `sasl_mechanism`",
    };
    broker_error.to_error(&format!("the broker {address} refused the login")).hint(hint)
}
