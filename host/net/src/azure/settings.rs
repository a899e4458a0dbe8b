//! The attributes of an `azurerm` backend that say which account is meant, and who is asking.
//!
//! The sources are tried in Terraform's order, but the first that is set up decides: one that is
//! incomplete is an error, and never a reason to act as somebody else.

use std::path::Path;

use bulkhead_model::{Diagnostic, Value};
use reqsign_core::hash::base64_decode;
use reqwest::Url;

use super::api::{secure_url, url};
use super::cloud::Choice;
use super::entra::{ClientCredential, Source, Text};
use super::invalid;
use crate::Env;

const INSTANCE_METADATA: &str = "http://169.254.169.254/metadata/identity/oauth2/token";

pub(super) struct Settings {
    pub(super) account: String,
    /// Set if anything is looked up.
    pub(super) resource_group: String,
    /// Left to the Azure CLI if something is looked up and this is not set.
    pub(super) subscription: Option<String>,
    pub(super) cloud: Choice,
    pub(super) endpoint: Endpoint,
    pub(super) access: Access,
}

pub(super) enum Endpoint {
    Usual,
    Named(Url),
    LookedUp(Box<Source>),
}

/// What the blob service is shown.
pub(super) enum Access {
    Key(String),
    Sas(String),
    Token(Source),
    LookedUpKey(Source),
}

struct Block<'a> {
    value: &'a Value,
    project: &'a Path,
    env: &'a Env,
}

impl Settings {
    pub(super) fn read(value: &Value, project: &Path, env: &Env) -> Result<Self, Diagnostic> {
        let block = Block { value, project, env };
        let account = block.text("storage_account_name").unwrap_or_default();
        if !(3..=24).contains(&account.len()) || !account.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit())
        {
            let hint = "`storage_account_name` has 3 to 24 lower-case letters and digits";
            return Err(invalid(format!("{account:?} is not the name of a storage account")).hint(hint));
        }
        let cloud = match block.text("metadata_host") {
            Some(host) => Choice::described_by(&host)?,
            None => Choice::named(block.text("environment").as_deref().unwrap_or("public"))?,
        };
        let access = block.access()?;
        Ok(Self {
            account,
            resource_group: block.text("resource_group_name").unwrap_or_default(),
            subscription: block.text("subscription_id"),
            cloud,
            endpoint: block.endpoint(&access)?,
            access,
        })
    }
}

impl Block<'_> {
    fn access(&self) -> Result<Access, Diagnostic> {
        if let Some(key) = self.text("access_key") {
            base64_decode(&key).map_err(|_| invalid("`access_key` is not in base64, as a storage account's key is"))?;
            return Ok(Access::Key(key));
        }
        if let Some(token) = self.text("sas_token") {
            let is_signed = token.split(['?', '&']).any(|parameter| parameter.starts_with("sig="));
            if !is_signed || token.contains("://") || !token.bytes().all(|c| c.is_ascii_graphic() && c != b'#') {
                let hint = "it is the query of a SAS URL, such as `sv=…&sp=…&sig=…`";
                return Err(invalid("`sas_token` is not a shared access signature").hint(hint));
            }
            return Ok(Access::Sas(token));
        }
        if self.is_on("use_azuread_auth") {
            return self.source().map(Access::Token);
        }
        if self.text("resource_group_name").is_none() {
            let hint =
                "set `use_azuread_auth`, ARM_ACCESS_KEY or ARM_SAS_TOKEN; or `resource_group_name`, to look the key up";
            return Err(invalid("nothing says how to get access to the storage account").hint(hint));
        }
        self.manager("the account's key").map(Access::LookedUpKey)
    }

    fn endpoint(&self, access: &Access) -> Result<Endpoint, Diagnostic> {
        match (self.text("blob_endpoint"), self.is_on("lookup_blob_endpoint")) {
            (None, false) => Ok(Endpoint::Usual),
            (None, true) => Ok(Endpoint::LookedUp(Box::new(self.manager("the blob endpoint")?))),
            (Some(_), true) => Err(invalid("`blob_endpoint` and `lookup_blob_endpoint` cannot both be set")),
            (Some(text), false) => {
                let parse = if matches!(access, Access::Token(_)) { secure_url } else { url };
                let url = parse("`blob_endpoint`", &text)?;
                if url.query().or(url.fragment()).is_some() || url.authority().contains('@') {
                    return Err(invalid("`blob_endpoint` cannot have a user, a query or a fragment"));
                }
                Ok(Endpoint::Named(url))
            }
        }
    }

    /// Who asks Resource Manager for `what`.
    fn manager(&self, what: &str) -> Result<Source, Diagnostic> {
        let source = self.source()?;
        let needed = ["resource_group_name", "subscription_id"];
        let needed = if matches!(source, Source::Cli { .. }) { &needed[..1] } else { &needed };
        match needed.iter().find(|name| self.text(name).is_none()) {
            Some(name) => Err(invalid(format!("`{name}` is needed to look up {what}"))),
            None => Ok(source),
        }
    }

    fn source(&self) -> Result<Source, Diagnostic> {
        let certificate = ["client_certificate", "client_certificate_path"];
        if let Some(name) = certificate.into_iter().find(|name| self.text(name).is_some()) {
            let hint =
                "use OIDC or a client secret, or sign in with `az login --certificate` and leave it to the Azure CLI";
            return Err(invalid(format!("`{name}` (ARM_{}) is not supported", name.to_uppercase())).hint(hint));
        }
        let in_aks = self.is_on("use_aks_workload_identity");
        let from_aks = |name| self.variable(name).filter(|_| in_aks);
        let tenant = self.text("tenant_id").or_else(|| from_aks("AZURE_TENANT_ID"));
        let client = self
            .text_or_file("client_id")
            .or_else(|| Some(Text { name: "client_id", given: Some(from_aks("AZURE_CLIENT_ID")?), file: None }));
        let (chosen_by, credential) = if let Some(secret) = self.text_or_file("client_secret") {
            ("client_secret", ClientCredential::Secret(secret))
        } else if self.is_on("use_oidc") || in_aks {
            let chosen_by = if in_aks { "use_aks_workload_identity" } else { "use_oidc" };
            (chosen_by, self.assertion(chosen_by, from_aks("AZURE_FEDERATED_TOKEN_FILE"))?)
        } else if self.is_on("use_msi") {
            return self.managed(client);
        } else if self.value.field("use_cli").as_bool() != Some(false) {
            return Ok(Source::Cli { tenant, subscription: self.text("subscription_id") });
        } else {
            let hint = "set `client_secret`, `use_oidc` or `use_msi`";
            return Err(invalid("there are no Azure credentials, and `use_cli` is off").hint(hint));
        };
        let missing = |name: &str| {
            invalid(format!("`{chosen_by}` needs `{name}`")).hint(format!("set it, or ARM_{}", name.to_uppercase()))
        };
        let (tenant, client) =
            (tenant.ok_or_else(|| missing("tenant_id"))?, client.ok_or_else(|| missing("client_id"))?);
        Ok(Source::Application { tenant, client, credential })
    }

    fn assertion(&self, chosen_by: &str, mounted: Option<String>) -> Result<ClientCredential, Diagnostic> {
        let mounted = mounted.map(|file| Text { name: "oidc_token", given: None, file: Some(file.into()) });
        if let Some(token) = self.text_or_file("oidc_token").or(mounted) {
            return Ok(ClientCredential::Assertion(token));
        }
        let Some((url, bearer)) = self.text("oidc_request_url").zip(self.text("oidc_request_token")) else {
            let hint = "set `oidc_token`, `oidc_token_file_path`, or `oidc_request_url` with `oidc_request_token`; \
                        a GitHub workflow needs the permission `id-token: write`";
            return Err(invalid(format!("`{chosen_by}` is set, but there is no ID token")).hint(hint));
        };
        let connection =
            self.text("ado_service_connection_id").or_else(|| self.text("ado_pipeline_service_connection_id"));
        Ok(ClientCredential::Requested { url: secure_url("`oidc_request_url`", &url)?, bearer, connection })
    }

    fn managed(&self, client: Option<Text>) -> Result<Source, Diagnostic> {
        let hosted = self.variable("IDENTITY_ENDPOINT").zip(self.variable("IDENTITY_HEADER"));
        let (endpoint, secret) = match (self.text("msi_endpoint"), hosted) {
            (Some(endpoint), _) => (endpoint, None),
            (None, Some((endpoint, secret))) => (endpoint, Some(secret)),
            (None, None) => (self.variable("MSI_ENDPOINT").unwrap_or_else(|| INSTANCE_METADATA.into()), None),
        };
        Ok(Source::Managed { endpoint: url("the managed identity's endpoint", &endpoint)?, secret, client })
    }

    fn text_or_file(&self, name: &'static str) -> Option<Text> {
        let (given, file) = (self.text(name), self.text(&format!("{name}_file_path")));
        (given.is_some() || file.is_some()).then(|| Text {
            name,
            given,
            file: file.map(|file| self.project.join(file)),
        })
    }

    /// An empty string means unset, and keys read from files tend to end in a newline.
    fn text(&self, name: &str) -> Option<String> {
        self.value.field(name).as_str().map(str::trim).filter(|text| !text.is_empty()).map(Into::into)
    }

    fn is_on(&self, name: &str) -> bool {
        self.value.field(name).as_bool() == Some(true)
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.env.get(name).filter(|value| !value.is_empty()).cloned()
    }
}
