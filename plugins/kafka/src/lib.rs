//! Topics and ACLs of a Kafka cluster, with the types and attributes of Mongey's `kafka` provider.

mod acl;
mod broker;
mod cluster;
mod intent;
mod protocol;
mod sasl;
mod scram;
mod throttle;
mod topic;
mod transport;

use std::collections::BTreeSet;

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
        if let Some(Err(error)) = config.get(Self::SASL_MECHANISM).map(|name| sasl::Mechanism::parse(&name)) {
            problems.error(error.at(Self::SASL_MECHANISM));
        }

        // An unknown value counts as set. An empty text is how modules leave an attribute out.
        let text =
            |attribute| config.get(attribute).is_none_or(|text: Option<String>| text.is_some_and(|t| !t.is_empty()));
        let secret = |attribute| config.get::<Self, Option<Secret>>(attribute) != Some(None);
        if text(Self::SASL_USERNAME) && !secret(Self::SASL_PASSWORD) {
            problems.error(Self::SASL_USERNAME.error("a user needs a `sasl_password`"));
        }
        if secret(Self::SASL_PASSWORD) && config.get(Self::SASL_USERNAME) == Some(None) {
            problems.error(Self::SASL_PASSWORD.error("a password needs a `sasl_username`"));
        }
        let key = secret(Self::CLIENT_KEY) || secret(Self::CLIENT_KEY_FILE);
        if !key && (text(Self::CLIENT_CERT) || text(Self::CLIENT_CERT_FILE)) {
            problems.error(Self::CLIENT_CERT.error("a client certificate needs a `client_key`"));
        }
        if key && [Self::CLIENT_CERT, Self::CLIENT_CERT_FILE].iter().all(|cert| config.get(*cert) == Some(None)) {
            problems.error(Self::CLIENT_KEY.error("a key needs a `client_cert`"));
        }
    }
}

/// What both resources compute.
#[derive(Schema)]
struct Identified {
    /// The id to import it by.
    #[schema(stable)]
    id: String,
}

/// The error for a create that finds someone else's object in its place.
fn taken(what: &str, id: &str) -> Error {
    Error::new(format!("the {what} already exists")).hint(format!("to manage it here, import it with the id {id:?}"))
}
