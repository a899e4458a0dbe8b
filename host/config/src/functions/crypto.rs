//! Functions that make identifiers, hash passwords and decrypt.

use bigdecimal::num_bigint::BigUint;
use der::asn1::AnyRef;
use der::{Decode, Tag, Tagged};
use sha1::{Digest, Sha1};
use uuid::Uuid;

use super::encodings::{decode_base64_argument, utf8_value};
use super::{Args, Function, FunctionError, FunctionResult, Kind, string_value};

/// The lowest cost that bcrypt has. If a lower cost is given, the default cost is used.
const MIN_BCRYPT_COST: i64 = 4;
const DEFAULT_BCRYPT_COST: u32 = 10;
/// The highest cost that is allowed, at which a hash takes some seconds. Each step up doubles the time.
const MAX_BCRYPT_COST: i64 = 16;
const MAX_BCRYPT_PASSWORD_BYTES: usize = 72;
const MAX_RSA_BITS: u64 = 16_384;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("bcrypt", &[Kind::String, Kind::Number], Kind::String, bcrypt).arity(1, 2).impure(),
    Function::new("rsadecrypt", &[Kind::String, Kind::String], Kind::String, rsadecrypt),
    Function::new("uuid", &[], Kind::String, |_| string_value(Uuid::new_v4().to_string())).impure(),
    Function::new("uuidv5", &[Kind::String, Kind::String], Kind::String, uuidv5),
];

fn bcrypt(args: &Args) -> FunctionResult {
    let cost = bcrypt_cost(args)?;
    let password = args.string(0);
    if password.len() > MAX_BCRYPT_PASSWORD_BYTES {
        let problem = format!("the password is longer than {MAX_BCRYPT_PASSWORD_BYTES} bytes");
        return Err(FunctionError::new(problem).at_argument(0));
    }
    let hash =
        bcrypt::hash_with_result(password, cost).map_err(|_| FunctionError::new("there is no source of randomness"))?;
    string_value(hash.format_for_version(bcrypt::Version::TwoA))
}

fn bcrypt_cost(args: &Args) -> FunctionResult<u32> {
    if args.values.len() < 2 {
        return Ok(DEFAULT_BCRYPT_COST);
    }
    match args.integer(1)? {
        ..MIN_BCRYPT_COST => Ok(DEFAULT_BCRYPT_COST),
        cost @ MIN_BCRYPT_COST..=MAX_BCRYPT_COST => Ok(cost as u32),
        _ => Err(FunctionError::fatal(format!("the cost exceeds the limit of {MAX_BCRYPT_COST}")).at_argument(1)),
    }
}

fn uuidv5(args: &Args) -> FunctionResult {
    let namespace = match args.string(0) {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => Uuid::try_parse(other)
            .map_err(|_| args.invalid_value(0, "the namespace must be dns, url, oid, x500 or a UUID"))?,
    };
    let hash = Sha1::new().chain_update(namespace).chain_update(args.string(1)).finalize();
    let leading_bytes = std::array::from_fn(|index| hash[index]);
    string_value(uuid::Builder::from_sha1_bytes(leading_bytes).into_uuid().to_string())
}

fn rsadecrypt(args: &Args) -> FunctionResult {
    let ciphertext = decode_base64_argument(args)?;
    let Some(key) = RsaPrivateKey::from_pem(args.string(1)) else {
        return Err(FunctionError::new("this is not an unencrypted RSA private key in PEM").at_argument(1));
    };
    let Some(message) = key.decrypt(&ciphertext) else {
        return Err(FunctionError::new("the key does not decrypt this ciphertext"));
    };
    utf8_value(message)
}

/// The two numbers of an RSA key that decryption needs.
struct RsaPrivateKey {
    modulus: BigUint,
    private_exponent: BigUint,
}

impl RsaPrivateKey {
    /// Parses a key in the PKCS #1, PKCS #8 or OpenSSH format.
    fn from_pem(text: &str) -> Option<Self> {
        let block = pem::parse(text).ok()?;
        match block.tag() {
            "RSA PRIVATE KEY" => Self::from_pkcs1(block.contents()),
            "PRIVATE KEY" => Self::from_pkcs8(block.contents()),
            "OPENSSH PRIVATE KEY" => Self::from_openssh(block.contents()),
            _ => None,
        }
    }

    fn from_pkcs1(der: &[u8]) -> Option<Self> {
        let fields = Vec::<AnyRef>::from_der(der).ok()?;
        let [_version, modulus, _public_exponent, private_exponent, ..] = fields.as_slice() else { return None };
        if private_exponent.tag() != Tag::Integer {
            return None;
        }
        Self::from_big_endian(modulus.value(), private_exponent.value())
    }

    fn from_pkcs8(der: &[u8]) -> Option<Self> {
        let fields = Vec::<AnyRef>::from_der(der).ok()?;
        let [_version, _algorithm, pkcs1_key, ..] = fields.as_slice() else { return None };
        Self::from_pkcs1(pkcs1_key.value())
    }

    fn from_openssh(bytes: &[u8]) -> Option<Self> {
        const KEY_COUNT: u32 = 1;
        const CHECK_NUMBER_BYTES: usize = 8;
        let rest = bytes.strip_prefix(b"openssh-key-v1\0")?;
        let ([cipher, _key_derivation, _derivation_options], rest) = split_ssh_fields(rest)?;
        let rest = rest.strip_prefix(&KEY_COUNT.to_be_bytes())?;
        let ([_public_key, private_key], _) = split_ssh_fields(rest)?;
        let after_check_numbers = private_key.get(CHECK_NUMBER_BYTES..)?;
        let ([key_type, modulus, _public_exponent, private_exponent], _) = split_ssh_fields(after_check_numbers)?;
        if cipher != b"none" || key_type != b"ssh-rsa" {
            return None;
        }
        Self::from_big_endian(modulus, private_exponent)
    }

    /// Returns the key with these numbers, unless they are so large that decryption would take too long.
    fn from_big_endian(modulus: &[u8], private_exponent: &[u8]) -> Option<Self> {
        let modulus = BigUint::from_bytes_be(modulus);
        let private_exponent = BigUint::from_bytes_be(private_exponent);
        if modulus.bits() > MAX_RSA_BITS || private_exponent >= modulus {
            return None;
        }
        Some(Self { modulus, private_exponent })
    }

    /// Decrypts a message with PKCS #1 v1.5 padding. This need not take constant time, because whoever chooses the
    /// ciphertext can also read the key.
    fn decrypt(&self, ciphertext: &[u8]) -> Option<Vec<u8>> {
        const BLOCK_TYPE: u8 = 2;
        const MIN_RANDOM_BYTES: usize = 8;
        let ciphertext = BigUint::from_bytes_be(ciphertext);
        if ciphertext >= self.modulus {
            return None;
        }
        // A padded message is a zero, the block type, random bytes that are not zero, a zero, and the message. As a
        // number it loses the first zero, and so is one byte shorter than the key.
        let padded = ciphertext.modpow(&self.private_exponent, &self.modulus).to_bytes_be();
        let separator = padded.iter().position(|byte| *byte == 0)?;
        let has_full_length = padded.len() as u64 + 1 == self.modulus.bits().div_ceil(8);
        let is_valid = has_full_length && padded[0] == BLOCK_TYPE && separator > MIN_RANDOM_BYTES;
        if is_valid { Some(padded[separator + 1..].to_vec()) } else { None }
    }
}

/// Splits off `N` fields that each start with their length. Returns them, and the bytes that follow them.
fn split_ssh_fields<const N: usize>(mut rest: &[u8]) -> Option<([&[u8]; N], &[u8])> {
    let mut fields: [&[u8]; N] = [&[]; N];
    for field in &mut fields {
        let (length, after_length) = rest.split_first_chunk()?;
        let (content, after_field) = after_length.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        *field = content;
        rest = after_field;
    }
    Some((fields, rest))
}
