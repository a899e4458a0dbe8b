//! The entries of the audit log. The serialized names in this file are the log's format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One thing that a provider was allowed to do, or was denied. No text in it may hold a secret.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    /// The provider's type name. The entry for the project itself has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub provider: String,
    /// The address of the resource, or of the provider, that the operation is about.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub address: String,
    /// The name of the operation, such as `read`.
    pub operation: String,
    /// What was asked for.
    #[serde(flatten)]
    pub access: Access,
    /// Whether the policy allowed it.
    pub decision: Decision,
    /// For a denial, its message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// For a denial, the lines that the provider's table in the policy would need.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
}

/// The answer of the policy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// The host went on to do it.
    Allow,
    /// The host did nothing.
    Deny,
}

/// Something that reaches outside a provider's sandbox, or that needs a line of policy.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Access {
    /// A project is loaded.
    Project {
        /// The kind of backend that the `backend` block names, if there is such a block.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        backend: Option<String>,
        /// The backend's settings, apart from any that may be a secret.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        settings: BTreeMap<String, serde_json::Value>,
        /// The names of the policy's secret variables.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        secret_variables: Vec<String>,
    },
    /// A provider is loaded.
    Provider {
        /// The absolute path of its component, unless it is bundled.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        source: Option<String>,
        /// The SHA-256 of its component, in hex.
        sha256: String,
    },
    /// One HTTP request is sent. Each redirect, retry and token call is a request of its own.
    Http {
        /// The request's method.
        method: String,
        /// The request's endpoint and path.
        url: String,
        /// The AWS service for which the request is signed, if that needs a grant.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        sigv4: Option<String>,
        /// The rule of the policy's `allow.http_read` that the request needed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        http_read: Option<String>,
        /// How the request authenticates its server and itself.
        #[serde(flatten)]
        connection: Connection,
    },
    /// A TCP connection is opened, or taken over from an earlier operation.
    Tcp {
        /// The endpoint that the connection leads to.
        endpoint: String,
        /// How the connection authenticates its server and itself.
        #[serde(flatten)]
        connection: Connection,
    },
    /// A file or a directory is used.
    File {
        /// What is done to it.
        action: FileAction,
        /// Its real path, which is relative to the project if it is inside the project.
        path: String,
    },
    /// An environment variable fills in an attribute of the `provider` block.
    Env {
        /// The variable's name.
        variable: String,
    },
    /// The provider reads a secret of its `provider` block.
    Reveal {
        /// The name of the secret's attribute.
        attribute: String,
    },
    /// The host sends a request of its own to find AWS credentials for the provider.
    Login {
        /// The request's method.
        method: String,
        /// The request's endpoint and path.
        url: String,
    },
}

/// What an HTTP request and a TCP connection have in common.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Connection {
    /// The names of the granted credentials and the secret variables that the server may get.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<String>,
    /// Whether the server's certificate is accepted without verification.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unverified_tls: bool,
}

/// What is done to a file. Each case is named after its function in the provider contract.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileAction {
    /// Its size and its mode are read.
    Inspect,
    /// Its contents are read.
    Read,
    /// It is created or overwritten.
    Write,
    /// It is created as a directory, with its parents.
    CreateDirectories,
    /// It is removed.
    Remove,
}

impl Entry {
    /// Returns the entry for an `access` that is allowed.
    pub fn allowed(provider: &str, address: &str, operation: &str, access: Access) -> Self {
        Self {
            provider: provider.to_owned(),
            address: address.to_owned(),
            operation: operation.to_owned(),
            access,
            decision: Decision::Allow,
            reason: None,
            needs: Vec::new(),
        }
    }

    /// Turns this entry into that of a denial, with its message and the lines of policy that would lift it.
    pub fn denied(self, reason: String, needs: Vec<String>) -> Self {
        Self { decision: Decision::Deny, reason: Some(reason), needs, ..self }
    }
}
