//! The client's side of SCRAM (RFC 5802), with no I/O. Like Kafka, this module does not normalise passwords.
//!
//! The client sends its first message, and the server responds with a challenge. The client then proves that it knows
//! the password, and the server's final message proves the same of the server. The errors here complete the sentence
//! "the broker broke the SCRAM exchange: …".

use std::ops::RangeInclusive;

use base64::prelude::*;
use bulkhead_sdk::prelude::*;
use hmac::{EagerHash, Hmac, KeyInit, Mac};

/// The iteration counts that a server may ask for. Fewer would let a false broker guess the password cheaply. Kafka
/// itself allows at most 16384.
const ALLOWED_ITERATIONS: RangeInclusive<u32> = 4096..=131_072;
const MAX_SALT_BYTES: usize = 1024;
/// The header which says that there is no channel binding, and no other identity to act as.
const GS2_HEADER: &str = "n,,";

/// The client's state in one exchange.
pub(crate) struct ScramClient {
    nonce: String,
    /// The client's first message, without its header.
    first_message_bare: String,
}

/// The server's first message.
pub(crate) struct Challenge<'a> {
    message: &'a str,
    /// The client's nonce, followed by the server's.
    nonce: &'a str,
    pub(crate) salt: Vec<u8>,
    pub(crate) iterations: u32,
}

/// The client's final message, and the signature that the server must respond with.
pub(crate) struct ClientProof {
    pub(crate) message: String,
    expected_server_signature: Vec<u8>,
}

impl ScramClient {
    pub(crate) fn new(user: &str, nonce: String) -> Self {
        let escaped_user = user.replace('=', "=3D").replace(',', "=2C");
        let first_message_bare = format!("n={escaped_user},r={nonce}");
        Self { nonce, first_message_bare }
    }

    pub(crate) fn first_message(&self) -> String {
        format!("{GS2_HEADER}{}", self.first_message_bare)
    }

    /// Parses the server's first message, and refuses one that would weaken the exchange.
    pub(crate) fn parse_challenge<'a>(&self, message: &'a str) -> Result<Challenge<'a>> {
        let mut fields = message.split(',');
        let mut next_field = |prefix| fields.next()?.strip_prefix(prefix);
        let nonce = match next_field("r=") {
            Some(nonce) if nonce.starts_with(&self.nonce) => nonce,
            _ => return Err(Error::new("it did not repeat the nonce")),
        };
        let salt = match next_field("s=").map(|encoded| BASE64_STANDARD.decode(encoded)) {
            Some(Ok(salt)) if salt.len() <= MAX_SALT_BYTES => salt,
            _ => return Err(Error::new("its salt is invalid")),
        };
        let iterations = match next_field("i=").map(str::parse) {
            Some(Ok(iterations)) if ALLOWED_ITERATIONS.contains(&iterations) => iterations,
            _ => return Err(Error::new(format!("its iteration count is not in {ALLOWED_ITERATIONS:?}"))),
        };
        Ok(Challenge { message, nonce, salt, iterations })
    }

    /// Computes the response to `challenge`. The variables have the names that section 3 of the RFC gives them.
    pub(crate) fn prove<H: EagerHash>(&self, challenge: &Challenge, salted_password: &[u8]) -> Result<ClientProof> {
        let final_without_proof = format!("c={},r={}", BASE64_STANDARD.encode(GS2_HEADER), challenge.nonce);
        let auth_message = format!("{},{},{final_without_proof}", self.first_message_bare, challenge.message);

        let client_key = compute_hmac::<H>(salted_password, "Client Key")?;
        let stored_key = H::digest(&client_key);
        let client_signature = compute_hmac::<H>(&stored_key, &auth_message)?;
        let mut client_proof = client_key;
        xor_in_place(&mut client_proof, &client_signature);

        let server_key = compute_hmac::<H>(salted_password, "Server Key")?;
        let expected_server_signature = compute_hmac::<H>(&server_key, &auth_message)?;
        let message = format!("{final_without_proof},p={}", BASE64_STANDARD.encode(client_proof));
        Ok(ClientProof { message, expected_server_signature })
    }
}

impl ClientProof {
    /// Checks the server's final message. A signature is good for only one attempt, so the time that the comparison
    /// takes gives nothing away.
    pub(crate) fn verify_server(&self, message: &str) -> Result<()> {
        if let Some(first_field) = message.split(',').next()
            && let Some(encoded) = first_field.strip_prefix("v=")
            && let Ok(signature) = BASE64_STANDARD.decode(encoded)
            && signature == self.expected_server_signature
        {
            return Ok(());
        }
        Err(Error::new("it did not prove that it knows the password"))
    }
}

/// Derives the salted password, with the function that the RFC calls `Hi`.
pub(crate) fn salt_password<H: EagerHash>(password: &str, challenge: &Challenge) -> Result<Vec<u8>> {
    let keyed_hmac = Hmac::<H>::new_from_slice(password.as_bytes())?;
    let first_hmac = keyed_hmac.clone().chain_update(&challenge.salt).chain_update(1_u32.to_be_bytes());
    let mut block = first_hmac.finalize().into_bytes();
    let mut salted_password = block.to_vec();
    for _ in 1..challenge.iterations {
        block = keyed_hmac.clone().chain_update(&block).finalize().into_bytes();
        xor_in_place(&mut salted_password, &block);
    }
    Ok(salted_password)
}

fn compute_hmac<H: EagerHash>(key: &[u8], text: &str) -> Result<Vec<u8>> {
    let hmac = Hmac::<H>::new_from_slice(key)?.chain_update(text);
    Ok(hmac.finalize().into_bytes().to_vec())
}

fn xor_in_place(target: &mut [u8], other: &[u8]) {
    for (target_byte, other_byte) in target.iter_mut().zip(other) {
        *target_byte ^= other_byte;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn challenges_that_weaken_the_exchange_are_refused() {
        let scram = ScramClient::new("a=b,c", "mine".into());
        assert_eq!(scram.first_message(), "n,,n=a=3Db=2Cc,r=mine");
        assert!(scram.parse_challenge("r=mine+yours,s=c2FsdA==,i=4096").is_ok());
        for (message, problem) in [
            ("r=yours,s=c2FsdA==,i=4096", "nonce"),
            ("m=more,r=mine+yours,s=c2FsdA==,i=4096", "nonce"),
            ("r=mine+yours,s=!,i=4096", "salt"),
            ("r=mine+yours,s=c2FsdA==,i=1", "iteration count"),
            ("r=mine+yours,s=c2FsdA==,i=4000000000", "iteration count"),
        ] {
            assert!(
                scram.parse_challenge(message).is_err_and(|error| error.to_string().contains(problem)),
                "{message}"
            );
        }
    }
}
