//! Checks a server's certificate.
//!
//! webpki does that for all but two kinds, which it refuses for their form although the usual `openssl` commands
//! make them: a certificate of X.509 version 1, and one that is marked as an authority. Those are checked here, and
//! must be trusted themselves or be signed by a trusted authority with no other in between.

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

/// `Raw` puts no limit on the length of a serial number.
type Certificate = CertificateInner<Raw>;

#[derive(Debug)]
pub(super) struct Verifier {
    /// With none, any certificate passes. The server must still prove that it has the key.
    pub(super) authorities: Option<Arc<Authorities>>,
    pub(super) checks_name: bool,
}

#[derive(Debug)]
pub(super) struct Authorities {
    /// All that are trusted. A server may present one of them as its own.
    certificates: Certificates,
    /// Those of them that may vouch for other certificates, and the same for webpki.
    signers: Certificates,
    roots: RootCertStore,
}

impl Authorities {
    pub(super) fn new(certificates: Certificates) -> Result<Self, Error> {
        let mut readable = RootCertStore::empty();
        certificates.iter().try_for_each(|certificate| readable.add(certificate.clone()))?;
        Ok(Self::usable_among(certificates))
    }

    /// Passes over those that cannot be read.
    pub(super) fn usable_among(certificates: Certificates) -> Self {
        let mut signers = certificates.clone();
        signers.retain(|certificate| parse(certificate).is_none_or(|parsed| may_sign(&parsed)));
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(signers.iter().cloned());
        Self { certificates, signers, roots }
    }

    fn verify(&self, leaf: &CertificateDer, intermediates: &[CertificateDer], now: UnixTime) -> Result<(), Error> {
        let is_trusted_itself = self.certificates.iter().any(|trusted| **trusted == **leaf);
        let Some(parsed) = parse(leaf).filter(|it| is_trusted_itself || is_version_1(it) || is_authority(it)) else {
            let (leaf, algorithms) = (leaf.try_into()?, algorithms().all);
            return verify_server_cert_signed_by_trust_anchor(&leaf, &self.roots, intermediates, now, algorithms);
        };
        if !is_trusted_itself && !self.signers.iter().filter_map(parse).any(|signer| has_signed(&signer, &parsed)) {
            return Err(CertificateError::UnknownIssuer.into());
        }
        if !is_for_servers(&parsed) {
            return Err(CertificateError::InvalidPurpose.into());
        }
        check_dates(&parsed, now)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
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
        let candidates = algorithms().mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        match candidates {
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
    Some(parse(certificate)?.tbs_certificate.subject_public_key_info.to_der().ok()?.into())
}

fn is_version_1(certificate: &Certificate) -> bool {
    certificate.tbs_certificate.version == Version::V1
}

fn is_authority(certificate: &Certificate) -> bool {
    matches!(certificate.tbs_certificate.get(), Ok(Some((_, BasicConstraints { ca: true, .. }))))
}

/// Whether a trusted certificate vouches for others. One that is only a server's own must not, nor one that has expired.
fn may_sign(certificate: &Certificate) -> bool {
    let usage_allows_it = match certificate.tbs_certificate.get::<KeyUsage>() {
        Ok(Some((_, usage))) => usage.key_cert_sign(),
        Ok(None) | Err(_) => true,
    };
    (is_version_1(certificate) || is_authority(certificate))
        && usage_allows_it
        && certificate.tbs_certificate.validity.not_after.to_unix_duration().as_secs() >= UnixTime::now().as_secs()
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

/// An authority that is limited to certain names does not count, since those limits are not applied here.
fn has_signed(authority: &Certificate, leaf: &Certificate) -> bool {
    let is_unlimited = matches!(authority.tbs_certificate.get::<NameConstraints>(), Ok(None));
    let Ok(signed_part) = leaf.tbs_certificate.to_der() else { return false };
    is_unlimited
        && authority.tbs_certificate.subject == leaf.tbs_certificate.issuer
        && is_signature_of(authority, algorithms().all, &signed_part, leaf.signature.raw_bytes())
}

/// Whether the key in `signer` made `signature`, by one of the `candidates` that are for its kind of key.
fn is_signature_of(
    signer: &Certificate,
    candidates: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    let Ok(kind_of_key) = key.algorithm.to_der() else { return false };
    // rustls has the identifier without the tag and length that come first.
    let mut fitting = candidates.iter().filter(|candidate| kind_of_key.ends_with(&candidate.public_key_alg_id()));
    fitting.any(|candidate| candidate.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok())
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
