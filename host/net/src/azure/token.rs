//! An access token from Microsoft Entra ID, with the times at which to renew it and to stop using it.

use std::time::{Duration, Instant, SystemTime};

use bulkhead_model::Diagnostic;

use super::api::ApiResponse;

/// The lifetime of a token whose issuer does not give one. The Azure CLI promises this much.
const DEFAULT_LIFETIME: Duration = Duration::from_secs(5 * 60);
const MAX_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// An access token. It is due for renewal after half of its lifetime, and counts as expired after nine tenths.
pub(super) struct Token {
    pub(super) secret: String,
    expires_at: Instant,
    renew_at: Instant,
}

impl Token {
    /// Reads the token that `response` has at the JSON pointer `secret_pointer`.
    pub(super) fn from_response(response: &ApiResponse, secret_pointer: &str) -> Result<Self, Diagnostic> {
        let lifetime = lifetime(response).min(MAX_LIFETIME);
        let now = Instant::now();
        let secret = response.string(secret_pointer)?;
        Ok(Self { secret, expires_at: now + lifetime * 9 / 10, renew_at: now + lifetime / 2 })
    }

    pub(super) fn is_expired(&self) -> bool {
        self.expires_at <= Instant::now()
    }

    /// Returns whether the caller should fetch a new token.
    ///
    /// Only one caller gets `true`. In case its fetch fails, another gets `true` after half of the time that is left.
    pub(super) fn claim_renewal(&mut self) -> bool {
        let now = Instant::now();
        let is_due = self.renew_at <= now;
        if is_due {
            self.renew_at = now + self.expires_at.saturating_duration_since(now) / 2;
        }
        is_due
    }
}

fn lifetime(response: &ApiResponse) -> Duration {
    if let Some(lifetime) = response.seconds("expires_in") {
        return lifetime;
    }
    if let Some(unix_expiry) = response.seconds("expires_on") {
        let unix_now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        return unix_expiry.saturating_sub(unix_now);
    }
    DEFAULT_LIFETIME
}
