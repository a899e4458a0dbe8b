//! Decides which failures are worth another try, and how soon. Providers, backends and credentials all use this policy.
//!
//! The sender of a request must decide for itself whether that request is safe to repeat.

use std::time::{Duration, SystemTime};

use http::header::RETRY_AFTER;
use http::{HeaderMap, StatusCode};
use tokio::time::Instant;

use crate::aws_error::ServiceError;

/// The shortest pause after throttling. Servers count requests by the second, so an earlier try would be throttled too.
const FIRST_PAUSE_WHEN_THROTTLED: Duration = Duration::from_secs(1);
/// The longest `Retry-After` that is honoured. If a server asks for a longer pause, the request is not tried again.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

/// A failure that may not happen again if the request is repeated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TransientFailure {
    /// Whether the server asks for fewer requests.
    pub is_throttling: bool,
    /// Whether the request may have had its effect.
    pub may_be_applied: bool,
    /// The pause that the server asks for.
    pub retry_after: Option<Duration>,
}

impl TransientFailure {
    /// The failure of a request for which no connection could be made.
    pub const UNSENT: Self = Self { is_throttling: false, may_be_applied: false, retry_after: None };
    /// The failure of a request that was sent and got no response.
    pub const UNANSWERED: Self = Self { may_be_applied: true, ..Self::UNSENT };

    /// Classifies a response. Returns `None` for a success, and for an error that another try would only repeat.
    pub fn of(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Option<Self> {
        if !status.is_client_error() && !status.is_server_error() {
            return None;
        }
        let aws_error = ServiceError::parse(body);
        let retry_after = parse_retry_after(headers);
        if status == StatusCode::TOO_MANY_REQUESTS || aws_error.is_throttling() {
            return Some(Self { is_throttling: true, may_be_applied: false, retry_after });
        }
        let is_server_fault = status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED;
        if is_server_fault || status == StatusCode::REQUEST_TIMEOUT || aws_error.is_transient() {
            let is_throttling = status == StatusCode::SERVICE_UNAVAILABLE && retry_after.is_some();
            return Some(Self { is_throttling, may_be_applied: true, retry_after });
        }
        None
    }
}

/// Returns the pause that the `Retry-After` header asks for. The header holds a number of seconds or a date.
fn parse_retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = httpdate::parse_http_date(text).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}

/// The limits on how often and how soon a request is sent again. The pause doubles with each try.
#[derive(Debug, Clone, Copy)]
pub struct RetryPolicy {
    /// The number of tries that may follow the first.
    pub max_retries: u32,
    /// The shortest pause.
    pub first_pause: Duration,
    /// The longest pause, unless the server asks for a longer one.
    pub longest_pause: Duration,
    /// The time after the first try within which every other try must start.
    pub time_limit: Duration,
}

impl RetryPolicy {
    /// The usual policy, which retries as often as OpenTofu does for AWS. The pauses add up to between 3 and 6 s, or
    /// about 45 s under throttling.
    pub const STANDARD: Self = Self {
        max_retries: 5,
        first_pause: Duration::from_millis(100),
        longest_pause: Duration::from_secs(20),
        time_limit: Duration::from_secs(60),
    };

    /// The policy for releasing a lock. A lock that stays behind blocks everybody, so the retries go on for the whole
    /// time limit.
    pub const UNLOCK: Self = Self { max_retries: u32::MAX, longest_pause: Duration::from_secs(3), ..Self::STANDARD };

    /// Starts to count the retries of one request. Call this just before the first try.
    pub fn start(self) -> Retries {
        Retries { policy: self, count: 0, started: Instant::now() }
    }
}

/// The retries of one request.
#[derive(Debug)]
pub struct Retries {
    policy: RetryPolicy,
    count: u32,
    started: Instant,
}

impl Retries {
    /// Returns the pause before the next try, or `None` if it is time to give up.
    pub fn next_pause(&mut self, failure: TransientFailure) -> Option<Duration> {
        let requested_pause = failure.retry_after.unwrap_or_default();
        let pause = self.backoff(failure.is_throttling).max(requested_pause);
        if self.count >= self.policy.max_retries
            || requested_pause > MAX_RETRY_AFTER
            || self.started.elapsed() + pause > self.policy.time_limit
        {
            return None;
        }
        self.count += 1;
        Some(pause)
    }

    /// Returns the pause that the policy itself gives before the next try, with jitter.
    fn backoff(&self, is_throttling: bool) -> Duration {
        let RetryPolicy { mut first_pause, longest_pause, .. } = self.policy;
        if is_throttling {
            first_pause = first_pause.max(FIRST_PAUSE_WHEN_THROTTLED);
        }
        let doubled = first_pause.saturating_mul(2_u32.saturating_pow(self.count));
        // Jitter can double the pause again, and needs room for that below the longest pause.
        let before_jitter = doubled.min(longest_pause / 2).max(first_pause);
        with_jitter(before_jitter).min(longest_pause)
    }
}

/// Returns a random time between `pause` and twice that, so that clients which failed together do not retry together.
pub fn with_jitter(pause: Duration) -> Duration {
    pause + pause.mul_f64(fastrand::f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn transient(status: u16, retry_after: Option<&'static str>, body: &str) -> Option<TransientFailure> {
        let mut headers = HeaderMap::new();
        if let Some(text) = retry_after {
            headers.insert(RETRY_AFTER, http::HeaderValue::from_static(text));
        }
        TransientFailure::of(status.try_into().unwrap(), &headers, body.as_bytes())
    }

    /// The codes are those of botocore's `retries/standard.py`, and of the models of S3 and STS.
    #[test]
    fn what_the_clients_of_aws_retry_is_transient() {
        let throttled = Some(TransientFailure { is_throttling: true, ..TransientFailure::UNSENT });
        let dynamodb = r#"{"__type":"com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException"}"#;
        assert_eq!(transient(400, None, dynamodb), throttled);
        assert_eq!(transient(503, None, "<Error><Code>SlowDown</Code></Error>"), throttled);
        assert_eq!(transient(429, None, ""), throttled);
        for (status, body) in [
            (400, "<Error><Code>RequestTimeout</Code></Error>"),
            (409, "<Error><Code>ConditionalRequestConflict</Code></Error>"),
            (400, "<ErrorResponse><Error><Code>IDPCommunicationError</Code></Error></ErrorResponse>"),
            (502, "<html>"),
        ] {
            assert_eq!(transient(status, None, body), Some(TransientFailure::UNANSWERED), "{body}");
        }
        for (status, body) in [(200, dynamodb), (400, "<Error><Code>InvalidArgument</Code></Error>"), (501, "")] {
            assert_eq!(transient(status, Some("1"), body), None, "{status}");
        }
    }

    #[test]
    fn pauses_double_with_jitter_and_then_end() {
        let pauses = || {
            let mut retries = RetryPolicy::STANDARD.start();
            std::iter::from_fn(|| retries.next_pause(TransientFailure::UNSENT)).collect::<Vec<_>>()
        };
        fastrand::seed(1);
        let first = pauses();
        assert_eq!(first.len(), 5);
        for (pause, shortest) in first.iter().zip([100, 200, 400, 800, 1600]) {
            assert!((shortest..=2 * shortest).contains(&pause.as_millis()), "{first:?}");
        }
        assert_ne!(first, pauses());
    }

    #[test]
    fn retry_after_is_honoured_unless_it_is_too_long_to_wait() {
        let pause = |header| RetryPolicy::STANDARD.start().next_pause(transient(503, Some(header), "").unwrap());
        assert_eq!(pause("7"), Some(Duration::from_secs(7)));
        assert!(pause("Thu, 01 Jan 1970 00:00:00 GMT").is_some_and(|pause| pause <= Duration::from_secs(2)));
        assert_eq!([pause("3600"), pause("18446744073709551615")], [None, None]);
    }
}
