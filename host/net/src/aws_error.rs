//! Parses the body of an error from an AWS service, and lists the codes that AWS's own clients retry.
//!
//! The retry policy applies these codes to every response, so this module lies below both `retry` and `aws`.

use serde::Deserialize;

/// The size of the largest body that is parsed. No service's error is longer.
const MAX_ERROR_BYTES: usize = 64 << 10;

/// The throttling codes of the AWS SDKs' standard retry mode, with SQS's own for KMS.
const THROTTLING_CODES: [&str; 14] = [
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
/// The transient codes of that retry mode, with those that the models of S3 and STS say to retry.
const TRANSIENT_CODES: [&str; 6] = [
    "ConditionalRequestConflict",
    "IDPCommunicationError",
    "OperationAborted",
    "PriorRequestNotComplete",
    "RequestTimeout",
    "RequestTimeoutException",
];

/// The reason why an AWS service refused a request. Both fields are empty if the body is not an AWS error.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ServiceError {
    /// The error's code, such as `NoSuchKey`.
    #[serde(alias = "__type")]
    pub code: String,
    /// The service's description of the error.
    #[serde(alias = "message")]
    pub message: String,
}

/// The XML body of an error from STS, which has one more element around the error.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct StsErrorResponse {
    error: ServiceError,
}

impl ServiceError {
    /// Parses a body in JSON or XML.
    pub fn parse(body: &[u8]) -> Self {
        if body.len() > MAX_ERROR_BYTES {
            return Self::default();
        }
        let Self { code, message } = match serde_json::from_slice(body) {
            Ok(error) => error,
            Err(_) => Self::parse_xml(body),
        };
        // The JSON protocols put a namespace and a `#` before the code.
        let code = code.rsplit('#').next().unwrap_or_default().into();
        Self { code, message }
    }

    fn parse_xml(body: &[u8]) -> Self {
        match quick_xml::de::from_reader(body) {
            Ok(StsErrorResponse { error }) => error,
            Err(_) => quick_xml::de::from_reader(body).unwrap_or_default(),
        }
    }

    /// Returns whether the service refused the request because it gets too many.
    pub fn is_throttling(&self) -> bool {
        THROTTLING_CODES.contains(&self.code.as_str())
    }

    pub(crate) fn is_transient(&self) -> bool {
        TRANSIENT_CODES.contains(&self.code.as_str())
    }
}
