//! Encodes Kafka's requests and decodes its responses, with no I/O. The fields follow the definitions in Kafka's
//! `clients/src/main/resources/common/message`.

pub(crate) mod acls;
pub(crate) mod configs;
pub(crate) mod error;
pub(crate) mod metadata;
pub(crate) mod session;
pub(crate) mod topics;
mod wire;

use std::ops::RangeInclusive;
use std::time::Duration;

use bulkhead_sdk::prelude::*;

pub(crate) use self::error::{BrokerError, BrokerResult};
use self::wire::{Reader, Writer};

const CLIENT_ID: &str = "bulkhead";
/// How long a broker may work on a change before it responds. This is less than the policy's default `idle_timeout`.
const BROKER_TIMEOUT_MS: i32 = 20_000;

/// One kind of request, which Kafka calls an API.
pub(crate) struct Api {
    pub(crate) name: &'static str,
    pub(crate) key: i16,
    /// The versions that this provider implements.
    pub(crate) versions: RangeInclusive<i16>,
    /// The first version that has the "flexible" encoding, with compact lengths and tagged fields.
    flexible_since: i16,
}

/// A request that can encode itself and decode its response.
pub(crate) trait Request {
    const API: Api;
    /// What a successful response contains.
    type Response;

    /// Writes the body of the request.
    fn write(&self, writer: &mut Writer);

    /// Reads as much of the response's body as matters. The outer error means that the response is malformed.
    fn read(&self, reader: &mut Reader) -> Result<BrokerResult<Self::Response>>;
}

/// Encodes a whole request, with its size in front.
pub(crate) fn encode<R: Request>(request: &R, version: i16) -> Result<Vec<u8>> {
    let mut writer = Writer::new(version);
    writer.i16(R::API.key).i16(version).i32(correlation_id(&R::API)).string(CLIENT_ID);
    // The client id has the classic encoding in every version.
    writer.flexible = version >= R::API.flexible_since;
    writer.end_struct();

    request.write(&mut writer);
    writer.end_struct();

    let message = writer.finish()?;
    let size_prefix = i32::try_from(message.len())?.to_be_bytes();
    Ok([&size_prefix, &message[..]].concat())
}

/// Decodes the response to `request` from the bytes that follow its size. Also returns how long the broker throttles
/// this client.
pub(crate) fn decode<R: Request>(
    request: &R,
    version: i16,
    bytes: &[u8],
) -> Result<(BrokerResult<R::Response>, Duration)> {
    let flexible = version >= R::API.flexible_since;
    let mut reader = Reader { version, flexible, remaining: bytes, throttle_time: Duration::ZERO };
    if reader.i32()? != correlation_id(&R::API) {
        return Err(Error::new("it belongs to another request"));
    }
    reader.end_struct()?;
    let result = request.read(&mut reader)?;
    Ok((result, reader.throttle_time))
}

/// The API's key serves as the correlation id, since no connection has two requests of one kind in progress.
fn correlation_id(api: &Api) -> i32 {
    api.key.into()
}

/// These methods read the fields that most responses share.
impl Reader<'_> {
    /// Reads `throttle_time_ms`, and keeps it for [`decode`] to return.
    fn read_throttle_time(&mut self) -> Result<()> {
        let milliseconds = u64::try_from(self.i32()?).unwrap_or(0);
        self.throttle_time = Duration::from_millis(milliseconds);
        Ok(())
    }

    /// Reads an error code that has no message.
    fn error_code(&mut self) -> Result<BrokerResult<()>> {
        let code = self.i16()?;
        Ok(BrokerError::check(code, None))
    }

    /// Reads an error code and the message that follows it.
    fn error_code_and_message(&mut self) -> Result<BrokerResult<()>> {
        let code = self.i16()?;
        let message = self.nullable_string()?;
        Ok(BrokerError::check(code, message))
    }
}
