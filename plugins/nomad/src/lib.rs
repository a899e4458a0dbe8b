//! Jobs, namespaces and variables of a Nomad cluster, with the types and attributes of HashiCorp's
//! `nomad` provider, version 2. Comments call that one "the Go provider".

mod api;
mod job;
mod json;
mod namespace;
mod plugin;
mod variable;

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_sdk::prelude::*;

/// A Nomad cluster.
#[derive(Provider)]
#[provider(resources(job::Job, namespace::Namespace, variable::Variable), data_sources(plugin::Plugin))]
#[schema(at_most_one_of(ca_file, ca_pem), at_most_one_of(cert_file, cert_pem), at_most_one_of(key_file, key_pem))]
struct Nomad {
    /// The URL of an agent.
    #[schema(env = "NOMAD_ADDR", pattern = "^https?://", location)]
    address: String,
    /// The region to work in, if not the agent's own.
    #[schema(env = "NOMAD_REGION", location)]
    region: Option<String>,
    /// An ACL token.
    #[schema(env = "NOMAD_TOKEN")]
    secret_id: Option<Secret>,
    /// `user:password` for basic authentication.
    #[schema(env = "NOMAD_HTTP_AUTH")]
    http_auth: Option<Secret>,
    /// Headers for every request.
    #[schema(block)]
    headers: Vec<Header>,

    /// Accepts any server certificate.
    #[schema(default = false, env = "NOMAD_SKIP_VERIFY")]
    skip_verify: bool,
    /// A file with the authorities to trust, in PEM.
    #[schema(env = "NOMAD_CACERT")]
    ca_file: Option<String>,
    /// The authorities to trust, in PEM.
    ca_pem: Option<String>,
    /// A file with a client certificate, in PEM.
    #[schema(env = "NOMAD_CLIENT_CERT")]
    cert_file: Option<String>,
    /// A client certificate, in PEM.
    cert_pem: Option<String>,
    /// A file with the client certificate's key, in PEM.
    #[schema(env = "NOMAD_CLIENT_KEY")]
    key_file: Option<String>,
    /// The client certificate's key, in PEM.
    key_pem: Option<Secret>,

    #[schema(block)]
    auth_jwt: Unsupported<Vec<Jwt>>,
    ignore_env_vars: Unsupported<BTreeMap<String, bool>>,
}

#[derive(Schema)]
struct Header {
    /// The header's name.
    name: String,
    /// Its value, which is kept as a secret.
    value: Secret,
}

#[derive(Schema)]
struct Jwt {
    auth_method: String,
    login_token: Secret,
}

impl Nomad {
    fn region(&self) -> Option<&str> {
        self.region.as_deref().filter(|region| !region.is_empty())
    }
}

impl Validate for Nomad {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        let absent = |attribute| config.get(attribute) == Some(None);
        let no_key = absent(Self::KEY_FILE) && config.get(Self::KEY_PEM) == Some(None);
        if (absent(Self::CERT_FILE) && absent(Self::CERT_PEM)) != no_key {
            problems.error(Error::new("a client certificate and its key must be set together"));
        }
        // A request carries one secret under each name, so all but the last would be lost.
        let mut names = BTreeSet::new();
        for Header { name, .. } in config.get(Self::HEADERS).unwrap_or_default() {
            if !names.insert(name.to_ascii_lowercase()) {
                let error = Self::HEADERS.error(format!("the header {name:?} is set twice"));
                problems.error(error.hint("join the values with commas"));
            }
        }
    }
}
