//! Objects behind any JSON REST API, with the types and attributes of Mastercard's `restapi`
//! provider, version 3. Comments call that one "the Go provider".

mod absence;
mod api;
mod drift;
mod json;
mod lookup;
mod moves;
mod object;
mod paging;
mod paths;
mod search;

use std::collections::BTreeMap;

use bulkhead_sdk::prelude::*;

/// A REST API that speaks JSON.
#[derive(Provider)]
#[provider(resources(object::Object), data_sources(lookup::Lookup))]
#[schema(at_most_one_of(password, bearer_token, oauth_client_credentials))]
#[schema(at_most_one_of(cert_file, cert_string), at_most_one_of(key_file, key_string))]
#[schema(at_most_one_of(root_ca_file, root_ca_string))]
struct Restapi {
    /// The base URL of every request.
    #[schema(env = "REST_API_URI", pattern = "^https?://", location)]
    uri: String,
    /// The user for basic authentication.
    #[schema(env = "REST_API_USERNAME")]
    username: Option<String>,
    /// The password for basic authentication.
    #[schema(env = "REST_API_PASSWORD")]
    password: Option<Secret>,
    /// A bearer token.
    #[schema(env = "REST_API_BEARER")]
    bearer_token: Option<Secret>,
    /// Headers for every request. Their values are kept as secrets.
    headers: Option<BTreeMap<String, Secret>>,
    /// Authenticates by OAuth's client credentials grant.
    #[schema(block)]
    oauth_client_credentials: Option<OAuth>,

    /// Accepts any server certificate.
    #[schema(default = false, env = "REST_API_INSECURE")]
    insecure: bool,
    /// A file with the authorities to trust, in PEM.
    #[schema(env = "REST_API_ROOT_CA_FILE")]
    root_ca_file: Option<String>,
    /// The authorities to trust, in PEM.
    #[schema(env = "REST_API_ROOT_CA_STRING")]
    root_ca_string: Option<String>,
    /// A file with a client certificate, in PEM.
    #[schema(env = "REST_API_CERT_FILE")]
    cert_file: Option<String>,
    /// A client certificate, in PEM.
    #[schema(env = "REST_API_CERT_STRING")]
    cert_string: Option<String>,
    /// A file with the client certificate's key, in PEM.
    #[schema(env = "REST_API_KEY_FILE")]
    key_file: Option<String>,
    /// The client certificate's key, in PEM.
    #[schema(env = "REST_API_KEY_STRING")]
    key_string: Option<Secret>,

    /// Where an object has its id. `/` separates the keys of nested objects.
    #[schema(default = "id", env = "REST_API_ID_ATTRIBUTE")]
    id_attribute: String,
    /// The method that creates an object.
    #[schema(default = "POST", env = "REST_API_CREATE_METHOD")]
    create_method: String,
    /// The method that reads an object.
    #[schema(default = "GET", env = "REST_API_READ_METHOD")]
    read_method: String,
    /// The method that updates an object.
    #[schema(default = "PUT", env = "REST_API_UPDATE_METHOD")]
    update_method: String,
    /// The method that deletes an object.
    #[schema(default = "DELETE", env = "REST_API_DESTROY_METHOD")]
    destroy_method: String,
    /// Keys, such as a revision, that an update copies from the object as it was last read.
    copy_keys: Option<Vec<String>>,
    /// Whether the API answers a create or update with the object.
    #[schema(default = false, env = "REST_API_WRO")]
    write_returns_object: bool,
    /// Whether the API answers a create with the object.
    #[schema(default = false, env = "REST_API_CRO")]
    create_returns_object: bool,
    /// Lets a create, or a change of path, write over an object that is already at its address.
    #[schema(default = false, env = "REST_API_OVERWRITE_EXISTING")]
    overwrite_existing: bool,
    /// Text that the API puts before its JSON.
    #[schema(env = "REST_API_XSSI_PREFIX")]
    xssi_prefix: Option<String>,

    /// Seconds that one request may take, or 0 to leave it to the policy.
    #[schema(default = 60, env = "REST_API_TIMEOUT")]
    timeout: u32,
    /// Requests per second, at most.
    #[schema(min = 0.001, env = "REST_API_RATE_LIMIT")]
    rate_limit: Option<f64>,
    /// Repeats reads that the API answers with a 5xx status.
    #[schema(block)]
    retries: Option<Retries>,
    /// A path that must answer with success before any other request is sent.
    #[schema(env = "REST_API_TEST_PATH")]
    test_path: Option<String>,
    /// Logs each request and response, for `TF_LOG=debug`.
    #[schema(default = false, env = "REST_API_DEBUG")]
    debug: bool,
    /// Not supported: it must be false.
    #[schema(env = "REST_API_USE_COOKIES")]
    use_cookies: Option<bool>,
    /// It cannot be set here. Bulkhead itself reads the variable `API_DATA_IS_SENSITIVE`.
    #[schema(env = "API_DATA_IS_SENSITIVE")]
    api_data_is_sensitive: Option<bool>,
}

#[derive(Schema)]
struct OAuth {
    /// The client's id.
    #[schema(env = "REST_API_OAUTH_CLIENT_ID")]
    oauth_client_id: String,
    /// The client's secret.
    #[schema(env = "REST_API_OAUTH_CLIENT_SECRET")]
    oauth_client_secret: Secret,
    /// Where tokens come from.
    #[schema(env = "REST_API_OAUTH_TOKEN_URL")]
    oauth_token_endpoint: String,
    /// The scopes to ask for.
    oauth_scopes: Option<Vec<String>>,
    /// Further parameters for the token endpoint.
    endpoint_params: Option<BTreeMap<String, String>>,
}

#[derive(Schema)]
struct Retries {
    /// How many times to repeat a read.
    #[schema(default = 0, env = "REST_API_RETRY_MAX")]
    max_retries: u32,
    /// Seconds before the first repeat. Each further wait is twice as long.
    #[schema(default = 1, env = "REST_API_RETRY_WAIT_MIN")]
    min_wait: u32,
    /// Seconds between repeats, at most.
    #[schema(default = 30, env = "REST_API_RETRY_WAIT_MAX")]
    max_wait: u32,
}

impl Validate for Restapi {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        if config.get(Self::USE_COOKIES) == Some(Some(true)) {
            problems.error(Self::USE_COOKIES.error("`use_cookies` is not supported by this provider"));
        }
        if config.get(Self::API_DATA_IS_SENSITIVE) == Some(Some(true)) {
            let error = Self::API_DATA_IS_SENSITIVE.error("`api_data_is_sensitive` cannot be set in the configuration");
            problems.error(error.hint("set API_DATA_IS_SENSITIVE=true in the environment"));
        }
        let absent = |attribute| config.get(attribute) == Some(None);
        let no_key = absent(Self::KEY_FILE) && config.get(Self::KEY_STRING) == Some(None);
        if (absent(Self::CERT_FILE) && absent(Self::CERT_STRING)) != no_key {
            problems.error(Error::new("a client certificate and its key must be set together"));
        }
        if absent(Self::USERNAME) && config.get(Self::PASSWORD).flatten().is_some() {
            problems.error(Self::PASSWORD.error("`password` needs a `username`"));
        }
    }
}
