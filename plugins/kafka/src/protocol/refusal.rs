//! A broker's error codes, and their words for the user.

use bulkhead_sdk::prelude::*;

pub(crate) const UNKNOWN_TOPIC: i16 = 3;
pub(crate) const LEADER_NOT_AVAILABLE: i16 = 5;
pub(crate) const TIMED_OUT: i16 = 7;
pub(crate) const BROKER_NOT_AVAILABLE: i16 = 8;
pub(crate) const INVALID_TOPIC: i16 = 17;
pub(crate) const TOPIC_FORBIDDEN: i16 = 29;
pub(crate) const CLUSTER_FORBIDDEN: i16 = 31;
pub(crate) const SASL_UNEXPECTED: i16 = 34;
pub(crate) const TOPIC_EXISTS: i16 = 36;
pub(crate) const INVALID_PARTITIONS: i16 = 37;
pub(crate) const INVALID_REPLICATION_FACTOR: i16 = 38;
pub(crate) const INVALID_REPLICA_ASSIGNMENT: i16 = 39;
pub(crate) const INVALID_CONFIG: i16 = 40;
pub(crate) const NOT_CONTROLLER: i16 = 41;
pub(crate) const UNKNOWN_TOPIC_ID: i16 = 100;
const SERVER_ERROR: i16 = -1;
const NO_AUTHORIZER: i16 = 54;

/// What a broker made of a request that it understood.
pub(crate) type Verdict<T> = Result<T, Refusal>;

#[derive(Debug)]
pub(crate) struct Refusal {
    pub(crate) code: i16,
    pub(crate) message: String,
}

impl Refusal {
    pub(crate) fn new(code: i16, message: &str) -> Self {
        Self { code, message: message.to_owned() }
    }

    pub(super) fn check(code: i16, message: Option<&str>) -> Verdict<()> {
        if code == 0 { Ok(()) } else { Err(Self::new(code, message.unwrap_or_default())) }
    }

    /// Whether the same question may well be answered in a moment.
    pub(crate) fn is_passing(&self) -> bool {
        matches!(self.code, LEADER_NOT_AVAILABLE | TIMED_OUT | BROKER_NOT_AVAILABLE | NOT_CONTROLLER)
    }

    /// Whether the change that got this answer was certainly not made.
    pub(crate) fn is_definite(&self) -> bool {
        self.code != SERVER_ERROR && !self.is_passing()
    }

    pub(crate) fn cause(&self) -> String {
        let cause = match self.code {
            SERVER_ERROR => "the broker had an unexpected error",
            UNKNOWN_TOPIC | UNKNOWN_TOPIC_ID => "the topic does not exist",
            LEADER_NOT_AVAILABLE => "the topic has no leader",
            TIMED_OUT => "the broker gave up waiting for the cluster",
            BROKER_NOT_AVAILABLE => "the broker is not ready",
            INVALID_TOPIC => "the topic's name is invalid",
            TOPIC_FORBIDDEN => "this user is not authorized for the topic",
            CLUSTER_FORBIDDEN => "this user is not authorized for the cluster",
            33 => "the SASL mechanism is not enabled",
            SASL_UNEXPECTED => "the listener does not expect SASL",
            35 => "the cluster's version does not support the request",
            TOPIC_EXISTS => "the topic already exists",
            INVALID_PARTITIONS => "the number of partitions is invalid",
            INVALID_REPLICATION_FACTOR => "the replication factor is invalid",
            INVALID_REPLICA_ASSIGNMENT => "the placement of replicas is invalid",
            INVALID_CONFIG => "a setting is invalid",
            NOT_CONTROLLER => "the broker is not the controller",
            42 => "the request is invalid",
            44 => "the cluster's policy forbids it",
            NO_AUTHORIZER => "the cluster has no authorizer",
            58 => "authentication failed",
            60 => "the topic's replicas are being moved",
            73 => "the cluster does not let topics be deleted",
            code => return format!("error code {code}"),
        };
        cause.to_owned()
    }

    /// An error that starts with `what`, and has the broker's own words if it sent any.
    pub(crate) fn explain(&self, what: &str) -> Error {
        let error = Error::new(format!("{what}: {}", self.cause()));
        if self.message.is_empty() { error } else { error.detail(&self.message) }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let error = refusal.explain("Kafka refused");
        match refusal.code {
            TOPIC_FORBIDDEN => error.hint("reading a topic takes the operations Describe and DescribeConfigs on it"),
            CLUSTER_FORBIDDEN => error.hint("on the cluster, reading ACLs takes Describe, and changes take Alter"),
            NO_AUTHORIZER => error.hint("ACLs need `authorizer.class.name` in the brokers' settings"),
            _ => error,
        }
    }
}
