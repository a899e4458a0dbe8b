//! The requests that open a connection: versions and SASL.

use std::time::Duration;

use bulkhead_sdk::prelude::*;

use super::{Api, Reader, Request, Verdict, Writer};

/// The key of each API that a broker has, with its oldest and newest version.
pub(crate) type Versions = Vec<(i16, i16, i16)>;

pub(crate) struct ApiVersions;

impl Request for ApiVersions {
    // Every broker answers version 0, and later ones add nothing of use here.
    const API: Api = Api { name: "ApiVersions", key: 18, versions: 0..=0, flexible_since: 3 };
    type Answer = Versions;

    fn write(&self, _: &mut Writer) {}

    fn read(&self, answer: &mut Reader) -> Result<Verdict<Versions>> {
        let verdict = answer.code()?;
        let versions = answer.each(|api| Ok((api.i16()?, api.i16()?, api.i16()?)))?;
        Ok(verdict.map(|()| versions))
    }
}

/// Names the mechanism to log in with.
pub(crate) struct SaslHandshake(pub(crate) &'static str);

impl Request for SaslHandshake {
    const API: Api = Api { name: "SaslHandshake", key: 17, versions: 1..=1, flexible_since: i16::MAX };
    type Answer = ();

    fn write(&self, out: &mut Writer) {
        out.text(self.0);
    }

    fn read(&self, answer: &mut Reader) -> Result<Verdict<()>> {
        let (mut verdict, offered) = (answer.code()?, answer.each(Reader::text)?);
        if let Err(refusal) = &mut verdict
            && !offered.is_empty()
        {
            refusal.message = format!("It offers {}.", offered.join(", "));
        }
        Ok(verdict)
    }
}

/// One message of the mechanism.
pub(crate) struct SaslAuthenticate<'a>(pub(crate) &'a str);

pub(crate) struct Challenge {
    pub(crate) text: String,
    /// How long the broker will honour the login, unless that is for ever.
    pub(crate) lifetime: Option<Duration>,
}

impl Request for SaslAuthenticate<'_> {
    const API: Api = Api { name: "SaslAuthenticate", key: 36, versions: 0..=2, flexible_since: 2 };
    type Answer = Challenge;

    fn write(&self, out: &mut Writer) {
        out.bytes(self.0.as_bytes());
    }

    fn read(&self, answer: &mut Reader) -> Result<Verdict<Challenge>> {
        let (verdict, text) = (answer.verdict()?, str::from_utf8(answer.bytes()?)?.to_owned());
        let milliseconds = if answer.version >= 1 { answer.i64()? } else { 0 };
        let lifetime = (milliseconds > 0).then(|| Duration::from_millis(milliseconds.cast_unsigned()));
        Ok(verdict.map(|()| Challenge { text, lifetime }))
    }
}
