//! The elliptic curve cryptography that ring lacks: the curve P-521, and SHA-512 with the other two curves.

use std::sync::Arc;

use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::signature::{self, Signer as _};
use p521::elliptic_curve::sec1::ToSec1Point;
use p521::pkcs8::DecodePrivateKey;
use ring::digest::{self, SHA256, SHA384, SHA512};
use rustls::crypto::{ActiveKeyExchange, CryptoProvider, SharedSecret, SupportedKxGroup, WebPkiSupportedAlgorithms};
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, PrivateKeyDer, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer,
    alg_id,
};
use rustls::sign::{Signer, SigningKey, public_key_to_spki};
use rustls::{Error, NamedGroup, PeerMisbehaved, SignatureAlgorithm, SignatureScheme};

type VerifyHash = fn(key: &[u8], hash: &[u8], signature: &[u8]) -> Result<(), signature::Error>;
type Algorithm = &'static dyn SignatureVerificationAlgorithm;

/// Returns `provider` with the algorithms of this module added after its own.
///
/// rustls needs static tables, so they are leaked. The leak costs little, because this function is called only once.
pub(super) fn with_missing_algorithms(mut provider: CryptoProvider) -> CryptoProvider {
    let built_in = provider.signature_verification_algorithms;
    let mut all = built_in.all.to_vec();
    let mut mapping = built_in.mapping.to_vec();
    mapping.push((SignatureScheme::ECDSA_NISTP521_SHA512, &[]));
    for (scheme, algorithms) in &mut mapping {
        let added = added_algorithms(*scheme);
        *algorithms = [*algorithms, added].concat().leak();
        all.extend_from_slice(added);
    }
    provider.signature_verification_algorithms = WebPkiSupportedAlgorithms { all: all.leak(), mapping: mapping.leak() };
    // A TLS 1.2 server uses a certificate only if the client offers its curve for key exchange.
    provider.kx_groups.push(&P521KeyExchange);
    provider
}

/// Returns the algorithms that this module adds for `scheme`.
///
/// In TLS 1.2 a scheme names only the hash, and the key may be on any curve. TLS 1.3 uses only the first algorithm
/// that a scheme has.
fn added_algorithms(scheme: SignatureScheme) -> &'static [Algorithm] {
    match scheme {
        SignatureScheme::ECDSA_NISTP256_SHA256 => const { &[&P521_SHA256] },
        SignatureScheme::ECDSA_NISTP384_SHA384 => const { &[&P521_SHA384] },
        SignatureScheme::ECDSA_NISTP521_SHA512 => const { &[&P521_SHA512, &P384_SHA512, &P256_SHA512] },
        _ => &[],
    }
}

/// The verification of ECDSA signatures for one curve and one hash.
#[derive(Debug)]
struct Ecdsa {
    curve: AlgorithmIdentifier,
    signature: AlgorithmIdentifier,
    hash: &'static digest::Algorithm,
    verify_hash: VerifyHash,
}

macro_rules! ecdsa {
    ($curve_crate:ident, $curve:ident, $signature:ident, $hash:ident) => {
        Ecdsa {
            curve: alg_id::$curve,
            signature: alg_id::$signature,
            hash: &$hash,
            verify_hash: |key, hash, signature| {
                let signature = $curve_crate::ecdsa::Signature::from_der(signature)?;
                $curve_crate::ecdsa::VerifyingKey::from_sec1_bytes(key)?.verify_prehash(hash, &signature)
            },
        }
    };
}

static P256_SHA512: Ecdsa = ecdsa!(p256, ECDSA_P256, ECDSA_SHA512, SHA512);
static P384_SHA512: Ecdsa = ecdsa!(p384, ECDSA_P384, ECDSA_SHA512, SHA512);
static P521_SHA256: Ecdsa = ecdsa!(p521, ECDSA_P521, ECDSA_SHA256, SHA256);
static P521_SHA384: Ecdsa = ecdsa!(p521, ECDSA_P521, ECDSA_SHA384, SHA384);
static P521_SHA512: Ecdsa = ecdsa!(p521, ECDSA_P521, ECDSA_SHA512, SHA512);

impl SignatureVerificationAlgorithm for Ecdsa {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let hash = digest::digest(self.hash, message);
        // The library refuses a hash that is short for its curve. Leading zeros leave it the same number.
        let padding = vec![0; SHA512.output_len() - self.hash.output_len()];
        let padded_hash = [&padding, hash.as_ref()].concat();
        (self.verify_hash)(key, &padded_hash, signature).map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.curve
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.signature
    }
}

/// Returns the signing key for a client's certificate, if it is on P-521.
pub(super) fn p521_signing_key(key: &PrivateKeyDer) -> Option<Arc<dyn SigningKey>> {
    let key = match key {
        PrivateKeyDer::Pkcs8(der) => p521::SecretKey::from_pkcs8_der(der.secret_pkcs8_der()).ok()?,
        PrivateKeyDer::Sec1(der) => p521::SecretKey::from_sec1_der(der.secret_sec1_der()).ok()?,
        _ => return None,
    };
    Some(Arc::new(P521Key::from(key)))
}

/// A key pair, which is used either for signing or for one key exchange.
#[derive(Debug, Clone)]
struct P521Key {
    secret: p521::SecretKey,
    /// The public key, as an uncompressed point.
    public: Vec<u8>,
}

impl From<p521::SecretKey> for P521Key {
    fn from(secret: p521::SecretKey) -> Self {
        let public = secret.public_key().to_sec1_point(false).as_bytes().to_vec();
        Self { secret, public }
    }
}

impl SigningKey for P521Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        if offered.contains(&self.scheme()) { Some(Box::new(self.clone())) } else { None }
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        Some(public_key_to_spki(&alg_id::ECDSA_P521, &self.public))
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for P521Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        let key = p521::ecdsa::SigningKey::from(&self.secret);
        let signature: p521::ecdsa::Signature =
            key.try_sign(message).map_err(|error| Error::General(error.to_string()))?;
        Ok(signature.to_der().as_bytes().to_vec())
    }

    fn scheme(&self) -> SignatureScheme {
        SignatureScheme::ECDSA_NISTP521_SHA512
    }
}

#[derive(Debug)]
struct P521KeyExchange;

impl SupportedKxGroup for P521KeyExchange {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        // 521 bits are 65 bytes and one bit. Almost none of those numbers is out of range for a key.
        let mut bytes = [0; 66];
        super::CRYPTO.secure_random.fill(&mut bytes)?;
        bytes[0] &= 1;
        let secret = p521::SecretKey::from_slice(&bytes).map_err(|_| Error::FailedToGetRandomBytes)?;
        Ok(Box::new(P521Key::from(secret)))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

impl ActiveKeyExchange for P521Key {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, Error> {
        let peer = p521::PublicKey::from_sec1_bytes(peer).map_err(|_| PeerMisbehaved::InvalidKeyShare)?;
        let shared = p521::ecdh::diffie_hellman(self.secret.to_nonzero_scalar(), peer.as_affine());
        Ok(shared.raw_secret_bytes()[..].into())
    }

    fn pub_key(&self) -> &[u8] {
        &self.public
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}
