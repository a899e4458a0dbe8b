//! The one policy on which failures are worth another try, and how soon, for providers, backends and credentials.
//!
//! Whether a request is safe to repeat is for its sender to know.

use std::time::{Duration, SystemTime};

use http::header::RETRY_AFTER;
use http::{HeaderMap, StatusCode};
use tokio::time::Instant;

use crate::aws::ServiceError;

/// A server that throttles counts by the second, so a sooner try would only be throttled too.
const FIRST_PAUSE_WHEN_THROTTLED: Duration = Duration::from_secs(1);
/// A server that asks for a longer pause than this is not waited for.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

/// A failure that may pass.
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
    /// No connection could be made.
    pub const UNSENT: Self = Self { is_throttling: false, may_be_applied: false, retry_after: None };
    /// The request went out, and no answer came back.
    pub const UNANSWERED: Self = Self { may_be_applied: true, ..Self::UNSENT };

    /// The transient failure that an answer is, if it is one.
    pub fn of(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Option<Self> {
        if !status.is_client_error() && !status.is_server_error() {
            return None;
        }
        let (aws_error, retry_after) = (ServiceError::parse(body), retry_after(headers));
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

/// `Retry-After`, which is a number of seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default()),
    }
}

/// How often a request is sent again, and the pauses between, which double.
#[derive(Debug, Clone, Copy)]
pub struct RetryPolicy {
    /// How many tries may follow the first.
    pub max_retries: u32,
    /// The shortest pause.
    pub first_pause: Duration,
    /// The longest pause, unless the server asks for a longer one.
    pub longest_pause: Duration,
    /// No try starts later than this after the first.
    pub time_limit: Duration,
}

impl RetryPolicy {
    /// OpenTofu's count for AWS. The pauses add up to between 3 and 6 s, or about 45 s under throttling.
    pub const STANDARD: Self = Self {
        max_retries: 5,
        first_pause: Duration::from_millis(100),
        longest_pause: Duration::from_secs(20),
        time_limit: Duration::from_secs(60),
    };

    /// For giving up a lock. One that stays behind keeps everybody out, so this goes on for its whole time limit.
    pub const UNLOCK: Self = Self { max_retries: u32::MAX, longest_pause: Duration::from_secs(3), ..Self::STANDARD };

    /// Starts the count for one request, just before its first try.
    pub fn start(self) -> Retries {
        Retries { policy: self, made: 0, started: Instant::now() }
    }
}

/// The retries of one request.
#[derive(Debug)]
pub struct Retries {
    policy: RetryPolicy,
    made: u32,
    started: Instant,
}

impl Retries {
    /// The pause before the next try, or `None` if it is time to give up.
    pub fn next_pause(&mut self, transient: TransientFailure) -> Option<Duration> {
        let RetryPolicy { max_retries, first_pause, longest_pause, time_limit } = self.policy;
        let first_pause =
            if transient.is_throttling { first_pause.max(FIRST_PAUSE_WHEN_THROTTLED) } else { first_pause };
        let doubled = first_pause.saturating_mul(2_u32.saturating_pow(self.made));
        // Jitter needs room below the longest pause too.
        let shortest = doubled.min(longest_pause / 2).max(first_pause);
        let asked = transient.retry_after.unwrap_or_default();
        let pause = with_jitter(shortest).min(longest_pause).max(asked);
        if self.made >= max_retries || asked > LONGEST_RETRY_AFTER || self.started.elapsed() + pause > time_limit {
            return None;
        }
        self.made += 1;
        Some(pause)
    }
}

/// From `pause` to twice that, so that clients which failed together do not all come back together.
pub fn with_jitter(pause: Duration) -> Duration {
    pause + pause.mul_f64(fastrand::f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn transient(status: u16, retry_after: Option<&'static str>, body: &str) -> Option<TransientFailure> {
        let headers = retry_after.map(|text| (RETRY_AFTER, http::HeaderValue::from_static(text))).into_iter().collect();
        TransientFailure::of(status.try_into().unwrap(), &headers, body.as_bytes())
    }

    /// The codes are those of botocore's `retries/standard.py`, and of the models of S3 and STS.
    #[test]
    fn what_the_clients_of_aws_retry_is_transient() {
        let turned_away = Some(TransientFailure { is_throttling: true, ..TransientFailure::UNSENT });
        let dynamodb = r#"{"__type":"com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException"}"#;
        assert_eq!(transient(400, None, dynamodb), turned_away);
        assert_eq!(transient(503, None, "<Error><Code>SlowDown</Code></Error>"), turned_away);
        assert_eq!(transient(429, None, ""), turned_away);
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
        let pause = |asked| RetryPolicy::STANDARD.start().next_pause(transient(503, Some(asked), "").unwrap());
        assert_eq!(pause("7"), Some(Duration::from_secs(7)));
        assert!(pause("Thu, 01 Jan 1970 00:00:00 GMT").is_some_and(|pause| pause <= Duration::from_secs(2)));
        assert_eq!([pause("3600"), pause("18446744073709551615")], [None, None]);
    }
}
