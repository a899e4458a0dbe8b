//! The provider's attributes that say where to find AWS keys. The provider only declares them: Bulkhead reads
//! them, finds the keys and signs each request.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_sdk::prelude::*;

#[derive(Schema)]
pub(crate) struct Credentials {
    /// The id of an access key.
    access_key: Option<Secret>,
    /// Its secret.
    secret_key: Option<Secret>,
    /// The session token of a temporary key.
    token: Option<Secret>,
    /// A profile in the shared files.
    profile: Option<String>,
    /// A file to read instead of `~/.aws/config`.
    #[schema(max = 1)]
    shared_config_files: Option<Vec<String>>,
    /// A file to read instead of `~/.aws/credentials`.
    #[schema(max = 1)]
    shared_credentials_files: Option<Vec<String>>,
    /// Never asks EC2's metadata service for keys.
    skip_metadata_api_check: Option<bool>,
    /// Roles to assume, one after another.
    #[schema(block)]
    assume_role: Vec<AssumeRole>,
    /// A role to assume with an OpenID Connect token.
    #[schema(block, max = 1)]
    assume_role_with_web_identity: Vec<WebIdentity>,
}

#[derive(Schema)]
pub(crate) struct Session {
    /// The role.
    role_arn: Option<String>,
    /// The session's name.
    session_name: Option<String>,
    /// How long the session lasts, such as `"1h"`.
    duration: Option<String>,
    /// A policy that narrows what the session may do.
    #[schema(json)]
    policy: Option<String>,
    /// Managed policies that narrow what the session may do.
    policy_arns: Option<BTreeSet<String>>,
}

#[derive(Schema)]
pub(crate) struct AssumeRole {
    #[schema(flatten)]
    session: Session,
    /// The external id that the role's trust policy asks for.
    external_id: Option<String>,
    /// The session's tags.
    tags: Option<BTreeMap<String, String>>,

    source_identity: Unsupported<String>,
    transitive_tag_keys: Unsupported<BTreeSet<String>>,
}

#[derive(Schema)]
#[schema(at_most_one_of(web_identity_token, web_identity_token_file))]
pub(crate) struct WebIdentity {
    #[schema(flatten)]
    session: Session,
    /// The token.
    web_identity_token: Option<Secret>,
    /// A file with the token.
    web_identity_token_file: Option<String>,
}
