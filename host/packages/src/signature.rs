//! Checks cosign's signatures against public keys.
//!
//! cosign does not sign a component, but a statement that names the digest of an OCI manifest. The manifest in turn
//! names the digest of the component. Each link of that chain is checked here.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::signature::{ECDSA_P256_SHA256_ASN1, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey, VerificationAlgorithm};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use x509_cert::der::Decode;
use x509_cert::spki::{ObjectIdentifier, SubjectPublicKeyInfoRef};

use crate::digest::Sha256Digest;

const P256_CURVE: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.3.1.7");
const RSA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.1");

const IN_TOTO_PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
/// The type of the statement that `cosign sign` makes. Any other, such as a scan's report, is no approval.
const COSIGN_PREDICATE_TYPE: &str = "https://sigstore.dev/cosign/sign/v1";
const SIMPLE_SIGNING_TYPE: &str = "cosign container image signature";

/// A key whose signatures a policy trusts.
#[derive(Clone)]
pub struct PublicKey {
    key: UnparsedPublicKey<Vec<u8>>,
    fingerprint: Sha256Digest,
}

/// A signature in one of cosign's two formats. Both fields are in base64.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signature {
    /// A signature from a Sigstore bundle, whose payload is an in-toto statement in a DSSE envelope.
    Bundle {
        /// The statement.
        payload: String,
        /// The signature of the envelope.
        signature: String,
    },
    /// A signature from the tag `sha256-DIGEST.sig`, whose payload is in the "simple signing" format.
    Tag {
        /// The statement.
        payload: String,
        /// The signature of the statement.
        signature: String,
    },
}

/// An OCI manifest, byte for byte, and the signatures that the registry has for it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SignedManifest {
    /// The manifest's JSON.
    pub manifest: String,
    /// The signatures, which have not been checked.
    pub signatures: Vec<Signature>,
}

/// The reason why a component is not trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SignatureError {
    /// It has no signature.
    Unsigned,
    /// None of its signatures was made by a trusted key.
    UntrustedKey,
    /// A trusted key has signed something other than this component.
    OtherSubject,
}

impl PublicKey {
    /// Parses a key in PEM, as `cosign.pub` has it.
    pub fn parse(text: &[u8]) -> Result<Self, &'static str> {
        let block = pem::parse(text).map_err(|_| "it is not in PEM format")?;
        if block.tag() != "PUBLIC KEY" {
            return Err("it is not a public key, such as cosign.pub");
        }
        let info = SubjectPublicKeyInfoRef::from_der(block.contents()).map_err(|_| "it is damaged")?;
        let algorithm: &'static dyn VerificationAlgorithm = if info.algorithm.parameters_oid() == Ok(P256_CURVE) {
            &ECDSA_P256_SHA256_ASN1
        } else if info.algorithm.oid == RSA {
            &RSA_PKCS1_2048_8192_SHA256
        } else {
            return Err("it is neither an ECDSA key on the curve P-256 nor an RSA key");
        };
        let key = UnparsedPublicKey::new(algorithm, info.subject_public_key.raw_bytes().to_vec());
        Ok(Self { key, fingerprint: Sha256Digest::of(block.contents()) })
    }
}

impl SignedManifest {
    /// Returns the fingerprint of the first of `keys` that has signed the component with this digest.
    pub fn find_signer(&self, component: &Sha256Digest, keys: &[PublicKey]) -> Result<Sha256Digest, SignatureError> {
        if self.signatures.is_empty() {
            return Err(SignatureError::Unsigned);
        }
        let manifest: Json = serde_json::from_str(&self.manifest).unwrap_or_default();
        let mut layers = manifest["layers"].as_array().into_iter().flatten();
        let has_component = layers.any(|layer| layer["digest"] == component.to_oci());
        let manifest_digest = Sha256Digest::of(&self.manifest);

        let mut error = SignatureError::UntrustedKey;
        for key in keys {
            for signature in &self.signatures {
                let Some(statement) = signature.statement_signed_by(key) else { continue };
                if has_component && signature.approves(&statement, &manifest_digest) {
                    return Ok(key.fingerprint.clone());
                }
                error = SignatureError::OtherSubject;
            }
        }
        Err(error)
    }
}

impl Signature {
    /// Returns the statement, if `key` has signed it.
    fn statement_signed_by(&self, key: &PublicKey) -> Option<Json> {
        let (Self::Bundle { payload, signature } | Self::Tag { payload, signature }) = self;
        let payload = BASE64_STANDARD.decode(payload).ok()?;
        let mut message = match self {
            Self::Bundle { .. } => {
                format!("DSSEv1 {} {IN_TOTO_PAYLOAD_TYPE} {} ", IN_TOTO_PAYLOAD_TYPE.len(), payload.len()).into_bytes()
            }
            Self::Tag { .. } => Vec::new(),
        };
        message.extend(&payload);
        key.key.verify(&message, &BASE64_STANDARD.decode(signature).ok()?).ok()?;
        serde_json::from_slice(&payload).ok()
    }

    /// Returns whether a `statement` in this signature's format approves the manifest with this digest.
    fn approves(&self, statement: &Json, manifest: &Sha256Digest) -> bool {
        match self {
            Self::Bundle { .. } => {
                let mut subjects = statement["subject"].as_array().into_iter().flatten();
                statement["predicateType"] == COSIGN_PREDICATE_TYPE
                    && subjects.any(|subject| subject["digest"]["sha256"] == manifest.as_str())
            }
            Self::Tag { .. } => {
                let critical = &statement["critical"];
                critical["type"] == SIMPLE_SIGNING_TYPE
                    && critical["image"]["docker-manifest-digest"] == manifest.to_oci()
            }
        }
    }
}
