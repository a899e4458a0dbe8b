//! The client's side of SCRAM (RFC 5802), with no I/O. Like Kafka, it does not normalise passwords.

use std::ops::RangeInclusive;

use base64::prelude::*;
use bulkhead_sdk::prelude::*;
use hmac::{EagerHash, Hmac, KeyInit, Mac};

/// Fewer would let a false broker guess the password cheaply. Kafka itself allows at most 16384.
const ROUNDS: RangeInclusive<u32> = 4096..=131_072;
const LONGEST_SALT: usize = 1024;
/// No channel binding, and no other identity to act as.
const HEADER: &str = "n,,";

pub(crate) struct Scram {
    nonce: String,
    first: String,
}

/// The server's first message.
pub(crate) struct Terms<'a> {
    message: &'a str,
    nonce: &'a str,
    pub(crate) salt: Vec<u8>,
    pub(crate) rounds: u32,
}

pub(crate) struct Proof {
    pub(crate) message: String,
    server_signature: Vec<u8>,
}

impl Scram {
    pub(crate) fn new(user: &str, nonce: String) -> Self {
        Self { first: format!("n={},r={nonce}", user.replace('=', "=3D").replace(',', "=2C")), nonce }
    }

    pub(crate) fn greeting(&self) -> String {
        format!("{HEADER}{}", self.first)
    }

    pub(crate) fn terms<'a>(&self, message: &'a str) -> Result<Terms<'a>> {
        let mut fields = message.split(',');
        let mut field = |prefix| fields.next()?.strip_prefix(prefix);
        let nonce = field("r=").filter(|nonce| nonce.starts_with(&self.nonce));
        let salt = field("s=").and_then(|salt| BASE64_STANDARD.decode(salt).ok());
        let rounds = field("i=").and_then(|rounds| rounds.parse().ok()).filter(|rounds| ROUNDS.contains(rounds));
        Ok(Terms {
            message,
            nonce: nonce.ok_or_else(|| Error::new("it did not repeat the nonce"))?,
            salt: salt.filter(|salt| salt.len() <= LONGEST_SALT).ok_or_else(|| Error::new("its salt is invalid"))?,
            rounds: rounds.ok_or_else(|| Error::new(format!("its iteration count is not in {ROUNDS:?}")))?,
        })
    }

    pub(crate) fn prove<H: EagerHash>(&self, terms: &Terms, salted: &[u8]) -> Result<Proof> {
        let last = format!("c={},r={}", BASE64_STANDARD.encode(HEADER), terms.nonce);
        let transcript = format!("{},{},{last}", self.first, terms.message);
        let mut proof = sign::<H>(salted, "Client Key")?;
        let signature = sign::<H>(&H::digest(&proof), &transcript)?;
        mix(&mut proof, &signature);
        let server_signature = sign::<H>(&sign::<H>(salted, "Server Key")?, &transcript)?;
        Ok(Proof { message: format!("{last},p={}", BASE64_STANDARD.encode(proof)), server_signature })
    }
}

impl Proof {
    /// Checks the server's last message. A signature is good for one try, so timing gives nothing away.
    pub(crate) fn verify(&self, message: &str) -> Result<()> {
        let signature = message.split(',').next().and_then(|field| field.strip_prefix("v="));
        match signature.and_then(|signature| BASE64_STANDARD.decode(signature).ok()) {
            Some(signature) if signature == self.server_signature => Ok(()),
            _ => Err(Error::new("it did not prove that it knows the password")),
        }
    }
}

/// The salted password: the RFC's `Hi`.
pub(crate) fn stretch<H: EagerHash>(password: &str, terms: &Terms) -> Result<Vec<u8>> {
    let keyed = Hmac::<H>::new_from_slice(password.as_bytes())?;
    let mut round = keyed.clone().chain_update(&terms.salt).chain_update(1_u32.to_be_bytes()).finalize().into_bytes();
    let mut salted = round.to_vec();
    for _ in 1..terms.rounds {
        round = keyed.clone().chain_update(&round).finalize().into_bytes();
        mix(&mut salted, &round);
    }
    Ok(salted)
}

fn sign<H: EagerHash>(key: &[u8], text: &str) -> Result<Vec<u8>> {
    Ok(Hmac::<H>::new_from_slice(key)?.chain_update(text).finalize().into_bytes().to_vec())
}

fn mix(bytes: &mut [u8], other: &[u8]) {
    bytes.iter_mut().zip(other).for_each(|(byte, other)| *byte ^= other);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_that_weaken_the_exchange_are_refused() {
        let scram = Scram::new("a=b,c", "mine".into());
        assert_eq!(scram.greeting(), "n,,n=a=3Db=2Cc,r=mine");
        assert!(scram.terms("r=mine+yours,s=c2FsdA==,i=4096").is_ok());
        for (message, problem) in [
            ("r=yours,s=c2FsdA==,i=4096", "nonce"),
            ("m=more,r=mine+yours,s=c2FsdA==,i=4096", "nonce"),
            ("r=mine+yours,s=!,i=4096", "salt"),
            ("r=mine+yours,s=c2FsdA==,i=1", "iteration count"),
            ("r=mine+yours,s=c2FsdA==,i=4000000000", "iteration count"),
        ] {
            assert!(scram.terms(message).is_err_and(|error| error.to_string().contains(problem)), "{message}");
        }
    }
}
