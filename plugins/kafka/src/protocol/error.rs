//! The error codes that a broker responds with, and the message that the user sees for each.

use bulkhead_sdk::prelude::*;

const UNKNOWN_SERVER_ERROR: i16 = -1;
pub(crate) const UNKNOWN_TOPIC_OR_PARTITION: i16 = 3;
pub(crate) const LEADER_NOT_AVAILABLE: i16 = 5;
pub(crate) const REQUEST_TIMED_OUT: i16 = 7;
pub(crate) const BROKER_NOT_AVAILABLE: i16 = 8;
pub(crate) const INVALID_TOPIC: i16 = 17;
pub(crate) const TOPIC_AUTHORIZATION_FAILED: i16 = 29;
pub(crate) const CLUSTER_AUTHORIZATION_FAILED: i16 = 31;
const UNSUPPORTED_SASL_MECHANISM: i16 = 33;
pub(crate) const ILLEGAL_SASL_STATE: i16 = 34;
const UNSUPPORTED_VERSION: i16 = 35;
pub(crate) const TOPIC_ALREADY_EXISTS: i16 = 36;
pub(crate) const INVALID_PARTITIONS: i16 = 37;
pub(crate) const INVALID_REPLICATION_FACTOR: i16 = 38;
pub(crate) const INVALID_REPLICA_ASSIGNMENT: i16 = 39;
pub(crate) const INVALID_CONFIG: i16 = 40;
pub(crate) const NOT_CONTROLLER: i16 = 41;
const INVALID_REQUEST: i16 = 42;
const POLICY_VIOLATION: i16 = 44;
const SECURITY_DISABLED: i16 = 54;
const SASL_AUTHENTICATION_FAILED: i16 = 58;
const REASSIGNMENT_IN_PROGRESS: i16 = 60;
const TOPIC_DELETION_DISABLED: i16 = 73;
pub(crate) const UNKNOWN_TOPIC_ID: i16 = 100;

/// The result that a broker reported in a well-formed response.
///
/// It usually appears as `Result<BrokerResult<T>>`, whose outer error means that no such response arrived. A caller
/// that treats both kinds of error alike unwraps them with `??`.
pub(crate) type BrokerResult<T> = Result<T, BrokerError>;

/// An error that a broker reported.
#[derive(Debug)]
pub(crate) struct BrokerError {
    pub(crate) code: i16,
    /// The explanation that came with the code, which may be empty.
    pub(crate) message: String,
}

impl BrokerError {
    pub(crate) fn new(code: i16, message: &str) -> Self {
        Self { code, message: message.to_owned() }
    }

    /// Converts the error fields of a response, in which the code 0 means success.
    pub(super) fn check(code: i16, message: Option<&str>) -> BrokerResult<()> {
        if code == 0 { Ok(()) } else { Err(Self::new(code, message.unwrap_or_default())) }
    }

    /// Returns whether the same request may well succeed in a moment.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self.code, LEADER_NOT_AVAILABLE | REQUEST_TIMED_OUT | BROKER_NOT_AVAILABLE | NOT_CONTROLLER)
    }

    /// Returns whether the change that got this error was certainly not applied.
    pub(crate) fn is_definite_rejection(&self) -> bool {
        self.code != UNKNOWN_SERVER_ERROR && !self.is_transient()
    }

    /// Describes the error code for the user.
    fn description(&self) -> String {
        let description = match self.code {
            UNKNOWN_SERVER_ERROR => "the broker had an unexpected error",
            UNKNOWN_TOPIC_OR_PARTITION | UNKNOWN_TOPIC_ID => "the topic does not exist",
            LEADER_NOT_AVAILABLE => "the topic has no leader",
            REQUEST_TIMED_OUT => "the broker gave up waiting for the cluster",
            BROKER_NOT_AVAILABLE => "the broker is not ready",
            INVALID_TOPIC => "the topic's name is invalid",
            TOPIC_AUTHORIZATION_FAILED => "this user is not authorized for the topic",
            CLUSTER_AUTHORIZATION_FAILED => "this user is not authorized for the cluster",
            UNSUPPORTED_SASL_MECHANISM => "the SASL mechanism is not enabled",
            ILLEGAL_SASL_STATE => "the listener does not expect SASL",
            UNSUPPORTED_VERSION => "the cluster's version does not support the request",
            TOPIC_ALREADY_EXISTS => "the topic already exists",
            INVALID_PARTITIONS => "the number of partitions is invalid",
            INVALID_REPLICATION_FACTOR => "the replication factor is invalid",
            INVALID_REPLICA_ASSIGNMENT => "the placement of replicas is invalid",
            INVALID_CONFIG => "a setting is invalid",
            NOT_CONTROLLER => "the broker is not the controller",
            INVALID_REQUEST => "the request is invalid",
            POLICY_VIOLATION => "the cluster's policy forbids it",
            SECURITY_DISABLED => "the cluster has no authorizer",
            SASL_AUTHENTICATION_FAILED => "authentication failed",
            REASSIGNMENT_IN_PROGRESS => "the topic's replicas are being moved",
            TOPIC_DELETION_DISABLED => "the cluster does not let topics be deleted",
            code => return format!("error code {code}"),
        };
        description.to_owned()
    }

    /// Returns an error that starts with `summary`, and has the broker's own message as its detail if there is one.
    pub(crate) fn to_error(&self, summary: &str) -> Error {
        let error = Error::new(format!("{summary}: {}", self.description()));
        if self.message.is_empty() { error } else { error.detail(&self.message) }
    }
}

impl From<BrokerError> for Error {
    fn from(broker_error: BrokerError) -> Self {
        let error = broker_error.to_error("Kafka refused");
        match broker_error.code {
            TOPIC_AUTHORIZATION_FAILED => {
                error.hint("reading a topic takes the operations Describe and DescribeConfigs on it")
            }
            CLUSTER_AUTHORIZATION_FAILED => {
                error.hint("on the cluster, reading ACLs takes Describe, and changes take Alter")
            }
            SECURITY_DISABLED => error.hint("ACLs need `authorizer.class.name` in the brokers' settings"),
            _ => error,
        }
    }
}
