//! AWS Signature Version 4, for the services that the policy grants.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings, UriPathNormalizationMode,
    sign,
};
use aws_sigv4::sign::v4::SigningParams;
use reqwest::header::HeaderMap;

use super::credentials::sensitive;
use super::exchange::{Hop, header_name};
use crate::capability::HostError;
use crate::scope::Scope;

#[derive(Clone)]
pub(super) struct Signer {
    pub(super) service: String,
    pub(super) region: String,
    pub(super) access_key: String,
    pub(super) secret_key: String,
    pub(super) session_token: Option<String>,
}

impl Signer {
    pub(super) fn sign(&self, scope: &Scope, hop: &Hop, headers: &mut HeaderMap) -> Result<(), HostError> {
        // One key opens every service, and an endpoint alone does not say which is meant.
        let (grants, service) = (scope.grants(), &self.service);
        if !grants.allow.sigv4.contains(service) {
            let denial =
                HostError::denied(format!("the policy does not grant signing for the AWS service {service:?}"));
            return Err(denial.hint(grants.allowing("sigv4", service)));
        }
        if self.region.is_empty() || !self.region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(HostError::invalid(format!("{:?} is not an AWS region", self.region)));
        }
        let secret = |pointer: &String| scope.given(pointer).map(|(text, _)| text.trim().to_owned());
        let token = self.session_token.as_ref().map(secret).transpose()?;
        let identity =
            Credentials::new(secret(&self.access_key)?, secret(&self.secret_key)?, token, None, "bulkhead").into();

        let mut settings = SigningSettings::default();
        if service == "s3" {
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
            settings.percent_encoding_mode = PercentEncodingMode::Single;
            settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        }
        // The signer's own errors may quote a header.
        let unsigned = || HostError::invalid("the request cannot be signed: a header or key has invalid characters");
        let params = SigningParams::builder().identity(&identity).name(service).region(&self.region);
        let params = params.time(SystemTime::now()).settings(settings).build().map_err(|_| unsigned())?;
        let covered = headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let signed =
            SignableRequest::new(hop.method.as_str(), hop.url.as_str(), covered, SignableBody::Bytes(&hop.body))
                .and_then(|request| sign(request, &params.into()))
                .map_err(|_| unsigned())?;
        for (name, value) in signed.output().headers() {
            headers.insert(header_name(name)?, sensitive(value, "the AWS key")?);
        }
        Ok(())
    }
}
