//! Reads the attributes of an `azurerm` backend that say which storage account is meant, and how to authenticate to it.
//!
//! The sources of credentials are tried in Terraform's order, but the first that is set up decides. A source that is
//! incomplete is an error, and never a reason to fall back to another identity.

use std::path::Path;

use bulkhead_model::{Diagnostic, Value};
use reqsign_core::hash::base64_decode;
use reqwest::Url;

use super::api::{parse_secure_url, parse_url};
use super::cloud::CloudSetting;
use super::entra::{ClientCredential, ManagedIdentity, ServicePrincipal, TokenSource, ValueOrFile};
use super::error::invalid;
use crate::env::{self, Env};

const INSTANCE_METADATA_URL: &str = "http://169.254.169.254/metadata/identity/oauth2/token";

/// The checked settings of a backend.
pub(super) struct Settings {
    pub(super) account_name: String,
    /// The account's resource group. It can be empty only if nothing is looked up at Resource Manager.
    pub(super) resource_group: String,
    /// The account's subscription. If a lookup needs it and it is not set, the subscription selected in the Azure CLI
    /// is used.
    pub(super) subscription_id: Option<String>,
    pub(super) cloud: CloudSetting,
    pub(super) endpoint: BlobEndpoint,
    pub(super) authorization: Authorization,
}

/// The way to find the URL of the account's blob service.
pub(super) enum BlobEndpoint {
    /// The URL follows from the account's name and its cloud.
    Default,
    /// The user gave the URL in `blob_endpoint`.
    Explicit(Url),
    /// Resource Manager is asked for the URL, with a token from this source.
    LookedUp(Box<TokenSource>),
}

/// The credential that is sent to the blob service.
pub(super) enum Authorization {
    AccessKey(String),
    SasToken(String),
    EntraToken(TokenSource),
    /// The account's access key, for which Resource Manager is asked with a token from this source.
    LookedUpKey(TokenSource),
}

/// A `backend` block, with the directory and the variables that its attributes can refer to.
struct BackendBlock<'a> {
    value: &'a Value,
    project: &'a Path,
    env: &'a Env,
}

impl Settings {
    pub(super) fn read(value: &Value, project: &Path, env: &Env) -> Result<Self, Diagnostic> {
        let block = BackendBlock { value, project, env };
        let account_name = block.account_name()?;
        let cloud = block.cloud()?;
        let authorization = block.authorization()?;
        let endpoint = block.endpoint(&authorization)?;
        Ok(Self {
            account_name,
            resource_group: block.string("resource_group_name").unwrap_or_default(),
            subscription_id: block.string("subscription_id"),
            cloud,
            endpoint,
            authorization,
        })
    }
}

impl BackendBlock<'_> {
    fn account_name(&self) -> Result<String, Diagnostic> {
        let name = self.string("storage_account_name").unwrap_or_default();
        let has_valid_characters = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
        if !(3..=24).contains(&name.len()) || !has_valid_characters {
            let hint = "`storage_account_name` has 3 to 24 lower-case letters and digits";
            return Err(invalid(format!("{name:?} is not the name of a storage account")).hint(hint));
        }
        Ok(name)
    }

    fn cloud(&self) -> Result<CloudSetting, Diagnostic> {
        match self.string("metadata_host") {
            Some(host) => CloudSetting::from_metadata_host(&host),
            None => CloudSetting::from_environment(self.string("environment").as_deref().unwrap_or("public")),
        }
    }

    fn authorization(&self) -> Result<Authorization, Diagnostic> {
        if let Some(key) = self.string("access_key") {
            if base64_decode(&key).is_err() {
                return Err(invalid("`access_key` is not in base64, as a storage account's key is"));
            }
            return Ok(Authorization::AccessKey(key));
        }
        if let Some(token) = self.string("sas_token") {
            if !is_shared_access_signature(&token) {
                let hint = "it is the query of a SAS URL, such as `sv=…&sp=…&sig=…`";
                return Err(invalid("`sas_token` is not a shared access signature").hint(hint));
            }
            return Ok(Authorization::SasToken(token));
        }
        if self.is_on("use_azuread_auth") {
            return Ok(Authorization::EntraToken(self.token_source()?));
        }
        if self.string("resource_group_name").is_none() {
            let hint =
                "set `use_azuread_auth`, ARM_ACCESS_KEY or ARM_SAS_TOKEN; or `resource_group_name`, to look the key up";
            return Err(invalid("no authentication method is set for the storage account").hint(hint));
        }
        Ok(Authorization::LookedUpKey(self.token_source_for_lookup("the account's key")?))
    }

    fn endpoint(&self, authorization: &Authorization) -> Result<BlobEndpoint, Diagnostic> {
        let is_looked_up = self.is_on("lookup_blob_endpoint");
        let Some(text) = self.string("blob_endpoint") else {
            if is_looked_up {
                let source = self.token_source_for_lookup("the blob endpoint")?;
                return Ok(BlobEndpoint::LookedUp(Box::new(source)));
            }
            return Ok(BlobEndpoint::Default);
        };
        if is_looked_up {
            return Err(invalid("`blob_endpoint` and `lookup_blob_endpoint` cannot both be set"));
        }
        let url = match authorization {
            Authorization::EntraToken(_) => parse_secure_url("`blob_endpoint`", &text)?,
            _ => parse_url("`blob_endpoint`", &text)?,
        };
        if url.query().is_some() || url.fragment().is_some() || url.authority().contains('@') {
            return Err(invalid("`blob_endpoint` cannot have a user, a query or a fragment"));
        }
        Ok(BlobEndpoint::Explicit(url))
    }

    /// Returns the source of tokens for looking up `subject` at Resource Manager, and checks that the block has the
    /// attributes which that lookup needs.
    fn token_source_for_lookup(&self, subject: &str) -> Result<TokenSource, Diagnostic> {
        let source = self.token_source()?;
        let required: &[&str] = match source {
            TokenSource::AzureCli { .. } => &["resource_group_name"],
            _ => &["resource_group_name", "subscription_id"],
        };
        for name in required {
            if self.string(name).is_none() {
                return Err(invalid(format!("`{name}` is needed to look up {subject}")));
            }
        }
        Ok(source)
    }

    fn token_source(&self) -> Result<TokenSource, Diagnostic> {
        self.refuse_client_certificate()?;
        if let Some(secret) = self.value_or_file("client_secret") {
            return self.service_principal("client_secret", ClientCredential::Secret(secret));
        }
        for attribute in ["use_aks_workload_identity", "use_oidc"] {
            if self.is_on(attribute) {
                return self.service_principal(attribute, self.oidc_credential(attribute)?);
            }
        }
        if self.is_on("use_msi") {
            return self.managed_identity();
        }
        if self.value.field("use_cli").as_bool() == Some(false) {
            let hint = "set `client_secret`, `use_oidc` or `use_msi`";
            return Err(invalid("there are no Azure credentials, and `use_cli` is off").hint(hint));
        }
        Ok(TokenSource::AzureCli { tenant_id: self.tenant_id(), subscription_id: self.string("subscription_id") })
    }

    fn refuse_client_certificate(&self) -> Result<(), Diagnostic> {
        for name in ["client_certificate", "client_certificate_path"] {
            if self.string(name).is_some() {
                let error = invalid(format!("`{name}` (ARM_{}) is not supported", name.to_uppercase()));
                let hint = "use OIDC or a client secret, or sign in with `az login --certificate` so that the Azure \
                            CLI provides the tokens";
                return Err(error.hint(hint));
            }
        }
        Ok(())
    }

    /// Returns a service principal with `credential`. `chosen_by` is the attribute that asks for one, for errors.
    fn service_principal(&self, chosen_by: &str, credential: ClientCredential) -> Result<TokenSource, Diagnostic> {
        let missing = |name: &str| {
            invalid(format!("`{chosen_by}` needs `{name}`")).hint(format!("set it, or ARM_{}", name.to_uppercase()))
        };
        let tenant_id = self.tenant_id().ok_or_else(|| missing("tenant_id"))?;
        let client_id = self.client_id().ok_or_else(|| missing("client_id"))?;
        Ok(TokenSource::ServicePrincipal(ServicePrincipal { tenant_id, client_id, credential }))
    }

    /// Returns the ID token, or the request for one. `chosen_by` is the attribute that asks for OIDC, for errors.
    fn oidc_credential(&self, chosen_by: &str) -> Result<ClientCredential, Diagnostic> {
        if let Some(token) = self.value_or_file("oidc_token") {
            return Ok(ClientCredential::OidcToken(token));
        }
        if let Some(file) = self.aks_variable("AZURE_FEDERATED_TOKEN_FILE") {
            let token = ValueOrFile { name: "oidc_token", value: None, file: Some(file.into()) };
            return Ok(ClientCredential::OidcToken(token));
        }
        if let Some(url) = self.string("oidc_request_url")
            && let Some(request_token) = self.string("oidc_request_token")
        {
            let url = parse_secure_url("`oidc_request_url`", &url)?;
            let service_connection_id =
                self.string("ado_service_connection_id").or_else(|| self.string("ado_pipeline_service_connection_id"));
            return Ok(ClientCredential::OidcRequest { url, request_token, service_connection_id });
        }
        let hint = "set `oidc_token`, `oidc_token_file_path`, or `oidc_request_url` with `oidc_request_token`; \
                    a GitHub workflow needs the permission `id-token: write`";
        Err(invalid(format!("`{chosen_by}` is set, but there is no ID token")).hint(hint))
    }

    fn managed_identity(&self) -> Result<TokenSource, Diagnostic> {
        let mut identity_header = None;
        let endpoint = if let Some(endpoint) = self.string("msi_endpoint") {
            endpoint
        } else if let Some(endpoint) = self.variable("IDENTITY_ENDPOINT")
            && let Some(header) = self.variable("IDENTITY_HEADER")
        {
            identity_header = Some(header);
            endpoint
        } else {
            self.variable("MSI_ENDPOINT").unwrap_or_else(|| INSTANCE_METADATA_URL.into())
        };
        let endpoint = parse_url("the managed identity's endpoint", &endpoint)?;
        Ok(TokenSource::ManagedIdentity(ManagedIdentity { endpoint, identity_header, client_id: self.client_id() }))
    }

    fn tenant_id(&self) -> Option<String> {
        self.string("tenant_id").or_else(|| self.aks_variable("AZURE_TENANT_ID"))
    }

    fn client_id(&self) -> Option<ValueOrFile> {
        if let Some(client_id) = self.value_or_file("client_id") {
            return Some(client_id);
        }
        let client_id = self.aks_variable("AZURE_CLIENT_ID")?;
        Some(ValueOrFile { name: "client_id", value: Some(client_id), file: None })
    }

    /// Returns the setting that is given in the attribute `name`, in the file at `NAME_file_path`, or in both.
    fn value_or_file(&self, name: &'static str) -> Option<ValueOrFile> {
        let value = self.string(name);
        let file = self.string(&format!("{name}_file_path")).map(|path| self.project.join(path));
        if value.is_none() && file.is_none() {
            return None;
        }
        Some(ValueOrFile { name, value, file })
    }

    /// Returns the string attribute `name`, or `None` if it is empty. The string is trimmed, because keys that were
    /// read from files tend to end in a newline.
    fn string(&self, name: &str) -> Option<String> {
        let text = self.value.field(name).as_str()?.trim();
        if text.is_empty() { None } else { Some(text.to_owned()) }
    }

    fn is_on(&self, name: &str) -> bool {
        self.value.field(name).as_bool() == Some(true)
    }

    fn variable(&self, name: &str) -> Option<String> {
        env::variable(self.env, name).map(str::to_owned)
    }

    /// Returns a variable that Azure Kubernetes Service sets in a pod, if the block asks for the pod's identity.
    fn aks_variable(&self, name: &str) -> Option<String> {
        if self.is_on("use_aks_workload_identity") { self.variable(name) } else { None }
    }
}

/// Returns whether `token` looks like the query of a signed URL, and can be appended to a URL as it is.
fn is_shared_access_signature(token: &str) -> bool {
    let has_signature = token.split(['?', '&']).any(|parameter| parameter.starts_with("sig="));
    let is_whole_url = token.contains("://");
    let fits_in_query = token.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#');
    has_signature && !is_whole_url && fits_in_query
}
