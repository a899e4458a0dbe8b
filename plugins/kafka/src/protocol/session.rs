//! The requests that set up a connection, by negotiating versions and logging in with SASL.

use std::time::Duration;

use bulkhead_sdk::prelude::*;

use super::{Api, BrokerResult, Reader, Request, Writer};

/// The APIs that a broker supports, each as its key, its oldest version and its newest version.
pub(crate) type SupportedVersions = Vec<(i16, i16, i16)>;

/// Asks which APIs a broker supports.
pub(crate) struct ApiVersions;

impl Request for ApiVersions {
    // Every broker supports version 0, and later versions add nothing of use here.
    const API: Api = Api { name: "ApiVersions", key: 18, versions: 0..=0, flexible_since: 3 };
    type Response = SupportedVersions;

    fn write(&self, _: &mut Writer) {}

    fn read(&self, reader: &mut Reader) -> Result<BrokerResult<SupportedVersions>> {
        let result = reader.error_code()?;
        let versions = reader.array(|reader| {
            let key = reader.i16()?;
            let min_version = reader.i16()?;
            let max_version = reader.i16()?;
            Ok((key, min_version, max_version))
        })?;
        Ok(result.map(|()| versions))
    }
}

/// Names the SASL mechanism to log in with.
pub(crate) struct SaslHandshake {
    pub(crate) mechanism: &'static str,
}

impl Request for SaslHandshake {
    const API: Api = Api { name: "SaslHandshake", key: 17, versions: 1..=1, flexible_since: i16::MAX };
    type Response = ();

    fn write(&self, writer: &mut Writer) {
        writer.string(self.mechanism);
    }

    fn read(&self, reader: &mut Reader) -> Result<BrokerResult<()>> {
        let mut result = reader.error_code()?;
        let offered_mechanisms = reader.array(Reader::string)?;
        if let Err(error) = &mut result
            && !offered_mechanisms.is_empty()
        {
            error.message = format!("It offers {}.", offered_mechanisms.join(", "));
        }
        Ok(result)
    }
}

/// Sends one message of the SASL mechanism.
pub(crate) struct SaslAuthenticate<'a> {
    pub(crate) message: &'a str,
}

/// The response to [`SaslAuthenticate`].
pub(crate) struct SaslResponse {
    pub(crate) message: String,
    /// How long the broker will honour the login, or `None` if the login does not expire.
    pub(crate) session_lifetime: Option<Duration>,
}

impl Request for SaslAuthenticate<'_> {
    const API: Api = Api { name: "SaslAuthenticate", key: 36, versions: 0..=2, flexible_since: 2 };
    type Response = SaslResponse;

    fn write(&self, writer: &mut Writer) {
        writer.bytes(self.message.as_bytes());
    }

    fn read(&self, reader: &mut Reader) -> Result<BrokerResult<SaslResponse>> {
        let result = reader.error_code_and_message()?;
        let message = str::from_utf8(reader.bytes()?)?.to_owned();
        let lifetime_ms = if reader.version >= 1 { reader.i64()? } else { 0 };
        let session_lifetime =
            if lifetime_ms > 0 { Some(Duration::from_millis(lifetime_ms.cast_unsigned())) } else { None };
        Ok(result.map(|()| SaslResponse { message, session_lifetime }))
    }
}
