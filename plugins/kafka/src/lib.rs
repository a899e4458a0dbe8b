//! Manages the topics and ACLs of a Kafka cluster, with the types and attributes of Mongey's `kafka` provider.
//!
//! The resources are in `topic` and `acl`. They send requests through `cluster`, which chooses a broker and retries.
//! `broker` is one connection, and `protocol` encodes what goes over it.

mod acl;
mod broker;
mod cluster;
mod pending_create;
mod protocol;
mod sasl;
mod scram;
mod throttle;
mod topic;
mod transport;

use std::collections::BTreeSet;

use bulkhead_sdk::Attr;
use bulkhead_sdk::prelude::*;

/// A Kafka cluster.
#[derive(Provider)]
#[provider(resources(topic::Topic, acl::Acl))]
struct Kafka {
    /// Brokers to ask, each as `host:port`. The first that answers is used.
    #[schema(min = 1, location)]
    bootstrap_servers: Vec<String>,
    /// How many seconds to wait for the cluster to show a change.
    #[schema(default = 120, min = 1)]
    timeout: u32,
    /// Has no effect.
    #[schema(deprecated = "it has no effect: versions are agreed with each broker")]
    kafka_version: Option<String>,
    /// Topic settings that something else owns. A topic that does not declare them leaves them alone.
    #[schema(default = BTreeSet::new())]
    ignore_topic_config: BTreeSet<String>,

    /// Whether to speak TLS.
    #[schema(default = true, env = "KAFKA_ENABLE_TLS")]
    tls_enabled: bool,
    /// Accepts any server certificate.
    #[schema(default = false, env = "KAFKA_SKIP_VERIFY")]
    skip_tls_verify: bool,
    /// The authorities to trust: PEM text, or a file's name.
    #[schema(env = "KAFKA_CA_CERT")]
    ca_cert: Option<String>,
    /// A client certificate: PEM text, or a file's name.
    #[schema(env = "KAFKA_CLIENT_CERT")]
    client_cert: Option<String>,
    /// The client certificate's key, unencrypted: PEM text, or a file's name.
    #[schema(env = "KAFKA_CLIENT_KEY")]
    client_key: Option<Secret>,
    /// The earlier name of `ca_cert`.
    #[schema(deprecated = "use `ca_cert`")]
    ca_cert_file: Option<String>,
    /// The earlier name of `client_cert`.
    #[schema(deprecated = "use `client_cert`")]
    client_cert_file: Option<String>,
    /// The earlier name of `client_key`.
    #[schema(deprecated = "use `client_key`")]
    client_key_file: Option<Secret>,

    /// The user to log in as.
    #[schema(env = "KAFKA_SASL_USERNAME")]
    sasl_username: Option<String>,
    /// That user's password.
    #[schema(env = "KAFKA_SASL_PASSWORD")]
    sasl_password: Option<Secret>,
    /// `plain`, `scram-sha256` or `scram-sha512`.
    #[schema(default = "plain", env = "KAFKA_SASL_MECHANISM")]
    sasl_mechanism: String,

    client_key_passphrase: Unsupported<Secret>,
    sasl_token_url: Unsupported<String>,
    sasl_oauth_scopes: Unsupported<Vec<String>>,
    sasl_aws_region: Unsupported<String>,
    sasl_aws_role_arn: Unsupported<String>,
    sasl_aws_external_id: Unsupported<String>,
    sasl_aws_profile: Unsupported<String>,
    sasl_aws_shared_config_files: Unsupported<Vec<String>>,
    sasl_aws_access_key: Unsupported<Secret>,
    sasl_aws_secret_key: Unsupported<Secret>,
    sasl_aws_token: Unsupported<Secret>,
    sasl_aws_container_authorization_token_file: Unsupported<String>,
    sasl_aws_container_credentials_full_uri: Unsupported<String>,
    sasl_aws_creds_debug: Unsupported<bool>,
}

impl Validate for Kafka {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        for server in config.get(Self::BOOTSTRAP_SERVERS).unwrap_or_default() {
            if let Err(error) = broker::Address::parse(&server) {
                problems.error(error.at(Self::BOOTSTRAP_SERVERS));
            }
        }
        if let Some(name) = config.get(Self::SASL_MECHANISM)
            && let Err(error) = sasl::Mechanism::parse(&name)
        {
            problems.error(error.at(Self::SASL_MECHANISM));
        }
        validate_sasl_credentials(config, problems);
        validate_client_certificate(config, problems);
    }
}

/// Checks that a user and a password come together.
fn validate_sasl_credentials(config: &Draft<Kafka>, problems: &mut Diagnostics) {
    let has_password = is_secret_set(config, Kafka::SASL_PASSWORD);
    if is_text_set(config, Kafka::SASL_USERNAME) && !has_password {
        problems.error(Kafka::SASL_USERNAME.error("a user needs a `sasl_password`"));
    }
    if has_password && is_null(config, Kafka::SASL_USERNAME) {
        problems.error(Kafka::SASL_PASSWORD.error("a password needs a `sasl_username`"));
    }
}

/// Checks that a client certificate and its key come together.
fn validate_client_certificate(config: &Draft<Kafka>, problems: &mut Diagnostics) {
    let has_key = is_secret_set(config, Kafka::CLIENT_KEY) || is_secret_set(config, Kafka::CLIENT_KEY_FILE);
    if !has_key && (is_text_set(config, Kafka::CLIENT_CERT) || is_text_set(config, Kafka::CLIENT_CERT_FILE)) {
        problems.error(Kafka::CLIENT_CERT.error("a client certificate needs a `client_key`"));
    }
    if has_key && is_null(config, Kafka::CLIENT_CERT) && is_null(config, Kafka::CLIENT_CERT_FILE) {
        problems.error(Kafka::CLIENT_KEY.error("a key needs a `client_cert`"));
    }
}

/// Returns whether `attribute` is set. An unknown value counts as set. An empty string does not, because that is how
/// modules leave an attribute out.
fn is_text_set(config: &Draft<Kafka>, attribute: Attr<Kafka, Option<String>>) -> bool {
    match config.get(attribute) {
        Some(value) => value.is_some_and(|text| !text.is_empty()),
        None => true,
    }
}

/// Returns whether `attribute` is set or unknown. Validation cannot see whether a secret is empty.
fn is_secret_set(config: &Draft<Kafka>, attribute: Attr<Kafka, Option<Secret>>) -> bool {
    config.get(attribute) != Some(None)
}

/// Returns whether `attribute` is known to be null.
fn is_null(config: &Draft<Kafka>, attribute: Attr<Kafka, Option<String>>) -> bool {
    config.get(attribute) == Some(None)
}

/// What both resources compute.
#[derive(Schema)]
struct Identified {
    /// The id to import it by.
    #[schema(stable)]
    id: String,
}

/// Returns the error for a create that finds someone else's object in its place.
fn already_exists_error(kind: &str, id: &str) -> Error {
    Error::new(format!("the {kind} already exists")).hint(format!("to manage it here, import it with the id {id:?}"))
}
