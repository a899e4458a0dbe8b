//! Functions that make identifiers, hash passwords and decrypt.

use bigdecimal::num_bigint::BigUint;
use der::asn1::AnyRef;
use der::{Decode, Tag, Tagged};
use sha1::{Digest, Sha1};
use uuid::Uuid;

use super::Sort::{Num, Text};
use super::encodings::{base64_bytes, utf8};
use super::{Answer, Args, Fault, Function, function, string};
use crate::limits::Exceeded;

/// Each step doubles the time, and this one takes some seconds.
const BCRYPT_COST: i64 = 16;
const RSA_BITS: u64 = 16_384;

pub(super) const FUNCTIONS: &[Function] = &[
    function("bcrypt", &[Text, Num], Text, bcrypt).arity(1, 2).impure(),
    function("rsadecrypt", &[Text, Text], Text, rsadecrypt),
    function("uuid", &[], Text, |_| string(Uuid::new_v4().to_string())).impure(),
    function("uuidv5", &[Text, Text], Text, uuidv5),
];

fn bcrypt(args: &Args) -> Answer {
    let cost = match args.values.get(1).map(|_| args.whole(1)).transpose()? {
        None | Some(..4) => 10,
        Some(cost @ 4..=BCRYPT_COST) => cost as u32,
        Some(_) => return Err(Fault::from(Exceeded(format!("the cost passes the limit of {BCRYPT_COST}"))).of(1)),
    };
    if args.text(0).len() > 72 {
        return Err(Fault::new("the password is longer than 72 bytes").of(0));
    }
    let hash =
        bcrypt::hash_with_result(args.text(0), cost).map_err(|_| Fault::new("there is no source of randomness"))?;
    string(hash.format_for_version(bcrypt::Version::TwoA))
}

fn uuidv5(args: &Args) -> Answer {
    let namespace = match args.text(0) {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => Uuid::try_parse(other).map_err(|_| {
            Fault::new("the namespace must be dns, url, oid, x500 or a UUID").quoting(args.get(0)).of(0)
        })?,
    };
    let hash = Sha1::new().chain_update(namespace).chain_update(args.text(1)).finalize();
    string(uuid::Builder::from_sha1_bytes(std::array::from_fn(|index| hash[index])).into_uuid().to_string())
}

/// PKCS #1 v1.5. It need not take constant time: whoever chooses the ciphertext can read the key.
fn rsadecrypt(args: &Args) -> Answer {
    let ciphertext = base64_bytes(args)?;
    let key = private_key(args.text(1)).map(|parts| parts.map(|part| BigUint::from_bytes_be(&part)));
    let [modulus, exponent] = key
        .filter(|[modulus, exponent]| modulus.bits() <= RSA_BITS && exponent < modulus)
        .ok_or_else(|| Fault::new("this is not an unencrypted RSA private key in PEM").of(1))?;
    let message = Some(BigUint::from_bytes_be(&ciphertext)).filter(|number| *number < modulus).and_then(|number| {
        // The padding's first byte is zero, so the number is one byte shorter than the key.
        let padded = number.modpow(&exponent, &modulus).to_bytes_be();
        let end = padded.iter().position(|byte| *byte == 0)?;
        let fits = padded.len() as u64 + 1 == modulus.bits().div_ceil(8) && padded[0] == 2 && end > 8;
        fits.then(|| padded[end + 1..].to_vec())
    });
    utf8(message.ok_or_else(|| Fault::new("the key does not decrypt this ciphertext"))?)
}

/// The modulus and the private exponent.
fn private_key(text: &str) -> Option<[Vec<u8>; 2]> {
    let block = pem::parse(text).ok()?;
    let sequence = |bytes| Vec::<AnyRef>::from_der(bytes).ok();
    let pkcs1 = |bytes| match sequence(bytes)?[..] {
        [_, modulus, _, exponent, ..] if exponent.tag() == Tag::Integer => Some([modulus.value(), exponent.value()]),
        _ => None,
    };
    let parts = match block.tag() {
        "RSA PRIVATE KEY" => pkcs1(block.contents()),
        "PRIVATE KEY" => pkcs1(sequence(block.contents())?.get(2)?.value()),
        "OPENSSH PRIVATE KEY" => openssh(block.contents()),
        _ => None,
    };
    Some(parts?.map(<[u8]>::to_vec))
}

fn openssh(bytes: &[u8]) -> Option<[&[u8]; 2]> {
    /// Reads fields that each start with their length, and returns what follows them.
    fn fields<const N: usize>(mut rest: &[u8]) -> Option<([&[u8]; N], &[u8])> {
        let mut fields = [&[][..]; N];
        for field in &mut fields {
            let (length, after) = rest.split_first_chunk()?;
            (*field, rest) = after.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        }
        Some((fields, rest))
    }
    let ([cipher, _derivation, _options], rest) = fields(bytes.strip_prefix(b"openssh-key-v1\0")?)?;
    let ([_public, private], _) = fields(rest.strip_prefix(&1u32.to_be_bytes())?)?;
    // Two check numbers come first.
    let ([kind, modulus, _public_exponent, exponent], _) = fields(private.get(8..)?)?;
    (cipher == b"none" && kind == b"ssh-rsa").then_some([modulus, exponent])
}
