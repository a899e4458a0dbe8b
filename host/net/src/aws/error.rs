//! The body of an error from an AWS service, and which of its codes AWS's own clients retry.

use serde::Deserialize;

/// No service's error is longer, and a longer body is not worth parsing.
const LARGEST_ERROR: usize = 64 << 10;

/// The throttling codes of the SDKs' standard retry mode, with SQS's own for KMS.
const THROTTLING: [&str; 14] = [
    "BandwidthLimitExceeded",
    "EC2ThrottledException",
    "KmsThrottled",
    "LimitExceededException",
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "RequestThrottled",
    "RequestThrottledException",
    "SlowDown",
    "ThrottledException",
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
    "TransactionInProgressException",
];
/// Their transient codes, with those that the models of S3 and STS say to retry.
const TRANSIENT: [&str; 6] = [
    "ConditionalRequestConflict",
    "IDPCommunicationError",
    "OperationAborted",
    "PriorRequestNotComplete",
    "RequestTimeout",
    "RequestTimeoutException",
];

/// Why a service said no. Both fields are empty for a body that is not AWS's.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ServiceError {
    /// Such as `NoSuchKey`.
    #[serde(alias = "__type")]
    pub code: String,
    /// The service's own words.
    #[serde(alias = "message")]
    pub message: String,
}

/// STS wraps its error once more.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Wrapped {
    error: ServiceError,
}

impl ServiceError {
    /// Reads a body in JSON or XML.
    pub fn parse(body: &[u8]) -> Self {
        if body.len() > LARGEST_ERROR {
            return Self::default();
        }
        let in_xml = || match quick_xml::de::from_reader(body) {
            Ok(Wrapped { error }) => Some(error),
            Err(_) => quick_xml::de::from_reader(body).ok(),
        };
        let Self { code, message } = serde_json::from_slice(body).ok().or_else(in_xml).unwrap_or_default();
        // The JSON protocols put a namespace first.
        Self { code: code.rsplit('#').next().unwrap_or_default().into(), message }
    }

    /// Whether the request was turned away because there are too many.
    pub fn is_throttling(&self) -> bool {
        THROTTLING.contains(&&*self.code)
    }

    pub(crate) fn is_transient(&self) -> bool {
        TRANSIENT.contains(&&*self.code)
    }
}
