//! Tells the user what to do when a server's certificate is refused.

use std::error::Error;
use std::io;

use rustls::CertificateError;

/// Returns a hint if a connection failed because of the server's certificate. Another try would then fail too.
pub fn certificate_hint(error: &(dyn Error + 'static)) -> Option<&'static str> {
    let hint = match find_certificate_error(error)? {
        CertificateError::UnknownIssuer => {
            "no trusted authority signed the server's certificate; give its CA, or the certificate if it is \
             self-signed; an expired CA does not count, and an intermediate one may be needed too"
        }
        CertificateError::BadSignature => {
            "another CA of the same name signed the server's certificate, or an RSA key has fewer than 2,048 bits"
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            "connect by a name in the certificate's subjectAltName, or issue one that has this name there; \
             the common name does not count"
        }
        CertificateError::Expired | CertificateError::ExpiredContext { .. } => {
            "renew the server's certificate, or correct this machine's clock"
        }
        CertificateError::NotValidYet | CertificateError::NotValidYetContext { .. } => {
            "the certificate is not valid yet; check this machine's clock"
        }
        _ => "issue a certificate for serverAuth that has no unusual critical extension",
    };
    Some(hint)
}

/// Searches `error` and its causes for the reason why rustls refused a certificate.
fn find_certificate_error<'a>(mut error: &'a (dyn Error + 'static)) -> Option<&'a CertificateError> {
    loop {
        if let Some(rustls::Error::InvalidCertificate(cause)) = error.downcast_ref() {
            return Some(cause);
        }
        // An `io::Error` does not give what it wraps as its source.
        error = match error.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper.get_ref()?,
            None => error.source()?,
        };
    }
}
