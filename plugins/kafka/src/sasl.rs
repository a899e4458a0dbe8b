//! Logging in to a broker, with PLAIN or SCRAM.

use std::time::Duration;

use base64::prelude::*;
use bulkhead_sdk::prelude::*;
use hmac::EagerHash;
use sha2::{Sha256, Sha512};

use crate::Kafka;
use crate::broker::Broker;
use crate::protocol::refusal::SASL_UNEXPECTED;
use crate::protocol::session::{Challenge, SaslAuthenticate, SaslHandshake};
use crate::protocol::{Refusal, Request};
use crate::scram::{Scram, stretch};

/// The cache key of a login that was just refused. Without it, one wrong password would be tried
/// once for every resource, which is slow and gets accounts locked.
const REFUSED: &str = "refused login";
const REFUSED_FOR: Duration = Duration::from_secs(10);
const STRETCHED_FOR: Duration = Duration::from_secs(600);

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

    fn name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::ScramSha256 => "SCRAM-SHA-256",
            Self::ScramSha512 => "SCRAM-SHA-512",
        }
    }
}

/// Logs in, if the provider has a user, and returns for how long that holds if not for ever.
pub(crate) fn log_in(cx: &Context<Kafka>, broker: &mut Broker) -> Result<Option<Duration>> {
    let Some(password) = &cx.sasl_password else { return Ok(None) };
    let (user, password) = (cx.sasl_username.as_deref().unwrap_or_default(), password.reveal()?);
    // Validation cannot see whether a secret is empty. To go on would be to act as nobody, in silence.
    match (user, &*password) {
        ("", "") => return Ok(None),
        ("", _) => return Err(Error::new("`sasl_password` is set, but `sasl_username` is empty")),
        _ => {}
    }
    if let Some((address, code, message)) = cx.recall::<(String, i16, String)>(REFUSED) {
        return Err(refused(&address, Refusal { code, message }));
    }
    let mechanism = Mechanism::parse(&cx.sasl_mechanism)?;
    if user.contains('\0') || password.contains('\0') {
        return Err(Error::new("`sasl_username` and `sasl_password` cannot hold a NUL character"));
    }
    let mut login = Login { cx, broker, user, password: &password };
    login.ask(&SaslHandshake(mechanism.name()))?;
    let last = match mechanism {
        Mechanism::Plain => login.ask(&SaslAuthenticate(&format!("\0{user}\0{password}"))),
        Mechanism::ScramSha256 => login.scram::<Sha256>(),
        Mechanism::ScramSha512 => login.scram::<Sha512>(),
    };
    Ok(last?.lifetime)
}

struct Login<'a, 'cx> {
    cx: &'a Context<Kafka>,
    broker: &'a mut Broker<'cx>,
    user: &'a str,
    password: &'a str,
}

impl Login<'_, '_> {
    fn ask<R: Request>(&mut self, request: &R) -> Result<R::Answer> {
        self.broker.ask(request)?.or_else(|refusal| {
            let address = self.broker.address.to_string();
            self.cx.remember(REFUSED, REFUSED_FOR, &(&address, refusal.code, &refusal.message))?;
            Err(refused(&address, refusal))
        })
    }

    fn scram<H: EagerHash>(&mut self) -> Result<Challenge> {
        let (cx, password, address) = (self.cx, self.password, self.broker.address.clone());
        let distrust = |problem| Error::new(format!("the broker {address} broke the SCRAM exchange: {problem}"));
        let scram = Scram::new(self.user, BASE64_URL_SAFE_NO_PAD.encode(cx.random(24)));
        let first = self.ask(&SaslAuthenticate(&scram.greeting()))?;
        let terms = scram.terms(&first.text).map_err(distrust)?;
        // Stretching is slow on purpose, and comes out the same for every connection.
        let key = format!("scram {} {}", terms.rounds, BASE64_STANDARD.encode(&terms.salt));
        let salted: Vec<u8> = cx.cached(&key, STRETCHED_FOR, || stretch::<H>(password, &terms))?;
        let proof = scram.prove::<H>(&terms, &salted)?;
        let last = self.ask(&SaslAuthenticate(&proof.message))?;
        proof.verify(&last.text).map_err(distrust)?;
        Ok(last)
    }
}

fn refused(address: &str, refusal: Refusal) -> Error {
    refusal.explain(&format!("the broker {address} refused the login")).hint(match refusal.code {
        SASL_UNEXPECTED => "use the port of a SASL listener, or leave out `sasl_username` and `sasl_password`",
        _ => "check `sasl_username`, `sasl_password` and `sasl_mechanism`",
    })
}
