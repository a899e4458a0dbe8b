//! Checks a server's certificate.
//!
//! webpki, the library that rustls uses for this, refuses two kinds of certificate that the usual `openssl` commands
//! make: X.509 version 1 certificates, and certificates that are marked as an authority. This module checks both kinds
//! itself. Such a certificate must itself be trusted, or be signed directly by a trusted authority.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::Version;
use x509_cert::certificate::{CertificateInner, Raw};
use x509_cert::der::oid::db::rfc5280::{ANY_EXTENDED_KEY_USAGE, ID_KP_SERVER_AUTH};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints};

use super::{CRYPTO, Certificates};

/// A parsed certificate. The `Raw` profile puts no limit on the length of a serial number.
type Certificate = CertificateInner<Raw>;

/// The checks that a client applies to a server's certificate.
#[derive(Debug)]
pub(super) struct Verifier {
    /// The trusted authorities. With `None`, any certificate passes, but the server must still prove that it has
    /// the key.
    pub(super) authorities: Option<Arc<Authorities>>,
    /// Whether the certificate must have the name that the client connects to.
    pub(super) checks_name: bool,
}

/// The certificates that a client trusts.
#[derive(Debug)]
pub(super) struct Authorities {
    /// All trusted certificates. A server may present one of them as its own.
    certificates: Certificates,
    /// The trusted certificates that may sign other certificates.
    signers: Certificates,
    /// The `signers` in the form that webpki takes.
    roots: RootCertStore,
}

impl Authorities {
    /// Trusts `certificates`, and fails if any of them cannot be read.
    pub(super) fn new(certificates: Certificates) -> Result<Self, Error> {
        let mut readable = RootCertStore::empty();
        for certificate in &certificates {
            readable.add(certificate.clone())?;
        }
        Ok(Self::ignoring_unreadable(certificates))
    }

    /// Trusts `certificates`, and skips those that cannot be read.
    pub(super) fn ignoring_unreadable(certificates: Certificates) -> Self {
        let mut signers = certificates.clone();
        signers.retain(|certificate| parse(certificate).is_none_or(|parsed| may_sign(&parsed)));
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(signers.iter().cloned());
        Self { certificates, signers, roots }
    }

    pub(super) fn certificates(&self) -> &Certificates {
        &self.certificates
    }

    fn verify(&self, leaf: &CertificateDer, intermediates: &[CertificateDer], now: UnixTime) -> Result<(), Error> {
        let is_trusted_itself = self.certificates.iter().any(|trusted| **trusted == **leaf);
        match parse(leaf) {
            Some(parsed) if is_trusted_itself || is_version_1(&parsed) || is_authority(&parsed) => {
                if !is_trusted_itself && !self.has_direct_signer_of(&parsed) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                if !is_for_servers(&parsed) {
                    return Err(CertificateError::InvalidPurpose.into());
                }
                check_dates(&parsed, now)
            }
            _ => {
                let leaf = leaf.try_into()?;
                verify_server_cert_signed_by_trust_anchor(&leaf, &self.roots, intermediates, now, algorithms().all)
            }
        }
    }

    /// Returns whether a trusted authority signed `leaf`, with no intermediate certificate between the two.
    fn has_direct_signer_of(&self, leaf: &Certificate) -> bool {
        self.signers.iter().filter_map(parse).any(|signer| has_signed(&signer, leaf))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(authorities) = &self.authorities {
            authorities.verify(leaf, intermediates, now)?;
        }
        if self.checks_name {
            // Names are in an extension, and version 1 has none.
            if parse(leaf).as_ref().is_some_and(is_version_1) {
                return Err(CertificateError::NotValidForName.into());
            }
            verify_server_name(&leaf.try_into()?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(leaf) = parse(leaf) else {
            return crypto::verify_tls12_signature(message, leaf, signed, algorithms());
        };
        match algorithms().mapping.iter().find(|(scheme, _)| *scheme == signed.scheme) {
            Some((_, candidates)) if is_signature_of(&leaf, candidates, message, signed.signature()) => {
                Ok(HandshakeSignatureValid::assertion())
            }
            _ => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match public_key_of(leaf) {
            Some(key) => crypto::verify_tls13_signature_with_raw_key(message, &key, signed, algorithms()),
            None => crypto::verify_tls13_signature(message, leaf, signed, algorithms()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        algorithms().supported_schemes()
    }
}

fn algorithms() -> &'static WebPkiSupportedAlgorithms {
    &CRYPTO.signature_verification_algorithms
}

fn parse(certificate: &CertificateDer) -> Option<Certificate> {
    Certificate::from_der(certificate).ok()
}

pub(super) fn public_key_of(certificate: &CertificateDer) -> Option<SubjectPublicKeyInfoDer<'static>> {
    let parsed = parse(certificate)?;
    let key = parsed.tbs_certificate.subject_public_key_info.to_der().ok()?;
    Some(key.into())
}

fn is_version_1(certificate: &Certificate) -> bool {
    certificate.tbs_certificate.version == Version::V1
}

fn is_authority(certificate: &Certificate) -> bool {
    matches!(certificate.tbs_certificate.get(), Ok(Some((_, BasicConstraints { ca: true, .. }))))
}

/// Returns whether a trusted certificate may sign others. A server's own certificate may not, nor may an expired
/// certificate.
fn may_sign(certificate: &Certificate) -> bool {
    let usage_allows_signing = match certificate.tbs_certificate.get::<KeyUsage>() {
        Ok(Some((_, usage))) => usage.key_cert_sign(),
        Ok(None) | Err(_) => true,
    };
    let expires_at = certificate.tbs_certificate.validity.not_after.to_unix_duration();
    let has_expired = expires_at.as_secs() < UnixTime::now().as_secs();
    (is_version_1(certificate) || is_authority(certificate)) && usage_allows_signing && !has_expired
}

fn is_for_servers(certificate: &Certificate) -> bool {
    match certificate.tbs_certificate.get() {
        Ok(Some((_, ExtendedKeyUsage(uses)))) => {
            uses.contains(&ID_KP_SERVER_AUTH) || uses.contains(&ANY_EXTENDED_KEY_USAGE)
        }
        Ok(None) => true,
        Err(_) => false,
    }
}

/// Returns whether `authority` signed `leaf`. An authority with name constraints does not count, since this module
/// does not enforce them.
fn has_signed(authority: &Certificate, leaf: &Certificate) -> bool {
    let is_unconstrained = matches!(authority.tbs_certificate.get::<NameConstraints>(), Ok(None));
    let Ok(signed_part) = leaf.tbs_certificate.to_der() else { return false };
    is_unconstrained
        && authority.tbs_certificate.subject == leaf.tbs_certificate.issuer
        && is_signature_of(authority, algorithms().all, &signed_part, leaf.signature.raw_bytes())
}

/// Returns whether the key in `signer` made `signature`, with one of the `candidates` that suit its kind of key.
fn is_signature_of(
    signer: &Certificate,
    candidates: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    let Ok(key_algorithm) = key.algorithm.to_der() else { return false };
    // rustls has the identifier without the tag and length that come first.
    let mut suitable = candidates.iter().filter(|candidate| key_algorithm.ends_with(&candidate.public_key_alg_id()));
    suitable.any(|candidate| candidate.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok())
}

fn check_dates(certificate: &Certificate, time: UnixTime) -> Result<(), Error> {
    let validity = certificate.tbs_certificate.validity;
    let not_before = UnixTime::since_unix_epoch(validity.not_before.to_unix_duration());
    let not_after = UnixTime::since_unix_epoch(validity.not_after.to_unix_duration());
    if time < not_before {
        return Err(CertificateError::NotValidYetContext { time, not_before }.into());
    }
    if time > not_after {
        return Err(CertificateError::ExpiredContext { time, not_after }.into());
    }
    Ok(())
}
