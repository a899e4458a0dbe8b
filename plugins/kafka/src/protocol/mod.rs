//! Kafka's requests and answers as bytes, with no I/O. The fields follow the definitions in Kafka's
//! `clients/src/main/resources/common/message`.

pub(crate) mod acls;
pub(crate) mod configs;
pub(crate) mod metadata;
pub(crate) mod refusal;
pub(crate) mod session;
pub(crate) mod topics;
mod wire;

use std::ops::RangeInclusive;
use std::time::Duration;

use bulkhead_sdk::prelude::*;

pub(crate) use self::refusal::{Refusal, Verdict};
use self::wire::{Reader, Writer};

const CLIENT_ID: &str = "bulkhead";
/// How long a broker may work on a change before it answers: less than the host's default patience.
const BROKER_TIMEOUT_MS: i32 = 20_000;

/// One kind of request.
pub(crate) struct Api {
    pub(crate) name: &'static str,
    pub(crate) key: i16,
    /// The versions that are implemented here.
    pub(crate) versions: RangeInclusive<i16>,
    flexible_since: i16,
}

pub(crate) trait Request {
    const API: Api;
    type Answer;

    fn write(&self, out: &mut Writer);

    /// Reads as much of the answer as matters. An error means that it is malformed.
    fn read(&self, answer: &mut Reader) -> Result<Verdict<Self::Answer>>;
}

/// A whole request, with its size in front. The API's key serves as the correlation id, since no
/// connection has two requests of one kind under way.
pub(crate) fn encode<R: Request>(request: &R, version: i16) -> Result<Vec<u8>> {
    let mut out = Writer::new(version);
    out.i16(R::API.key).i16(version).i32(R::API.key.into()).text(CLIENT_ID);
    out.flexible = version >= R::API.flexible_since;
    request.write(out.end());
    out.end();
    let message = out.finish()?;
    Ok([&i32::try_from(message.len())?.to_be_bytes(), &message[..]].concat())
}

/// The answer to `request`, from the bytes after its size, and the time for which the broker throttles this client.
pub(crate) fn decode<R: Request>(request: &R, version: i16, bytes: &[u8]) -> Result<(Verdict<R::Answer>, Duration)> {
    let flexible = version >= R::API.flexible_since;
    let mut answer = Reader { version, flexible, rest: bytes, throttle_time: Duration::ZERO };
    if answer.i32()? != i32::from(R::API.key) {
        return Err(Error::new("it belongs to another request"));
    }
    answer.end()?;
    let verdict = request.read(&mut answer)?;
    Ok((verdict, answer.throttle_time))
}

impl Reader<'_> {
    /// Reads `throttle_time_ms`.
    fn throttle(&mut self) -> Result<&mut Self> {
        self.throttle_time = Duration::from_millis(self.i32()?.try_into().unwrap_or(0));
        Ok(self)
    }

    /// An error code.
    fn code(&mut self) -> Result<Verdict<()>> {
        Ok(Refusal::check(self.i16()?, None))
    }

    /// An error code and its message.
    fn verdict(&mut self) -> Result<Verdict<()>> {
        Ok(Refusal::check(self.i16()?, self.optional_text()?))
    }
}
