//! The addresses of Azure's public, sovereign and private clouds.

use bulkhead_model::Diagnostic;
use http::Method;
use reqsign_core::Context;
use reqwest::Url;

use super::api::{ApiRequest, parse_secure_url};
use super::error::invalid;

/// A cloud that the `environment` attribute can name.
struct KnownCloud {
    /// The names that Terraform and OpenTofu accept for the cloud. Hints show the first.
    names: &'static [&'static str],
    login_host: &'static str,
    resource_manager_host: &'static str,
    storage_suffix: &'static str,
}

const KNOWN_CLOUDS: [KnownCloud; 3] = [
    KnownCloud {
        names: &["public", "global", "canary"],
        login_host: "login.microsoftonline.com",
        resource_manager_host: "management.azure.com",
        storage_suffix: "core.windows.net",
    },
    KnownCloud {
        names: &["usgovernment", "usgovernmentl4", "usgovernmentl5", "dod"],
        login_host: "login.microsoftonline.us",
        resource_manager_host: "management.usgovcloudapi.net",
        storage_suffix: "core.usgovcloudapi.net",
    },
    KnownCloud {
        names: &["china"],
        login_host: "login.chinacloudapi.cn",
        resource_manager_host: "management.chinacloudapi.cn",
        storage_suffix: "core.chinacloudapi.cn",
    },
];

/// The endpoints of one Azure cloud.
#[derive(Clone)]
pub(super) struct Cloud {
    /// The endpoint of Microsoft Entra ID, which issues tokens.
    pub(super) login: Url,
    pub(super) resource_manager: Url,
    /// The resource that tokens for Resource Manager are issued for.
    pub(super) audience: String,
    storage_suffix: String,
}

/// The user's choice of a cloud.
pub(super) enum CloudSetting {
    /// The cloud that `environment` names.
    Known(Box<Cloud>),
    /// The cloud that the service at this URL describes, from `metadata_host`.
    MetadataHost(Url),
}

impl CloudSetting {
    pub(super) fn from_environment(name: &str) -> Result<Self, Diagnostic> {
        let lower_case_name = name.to_lowercase();
        let Some(known) = KNOWN_CLOUDS.iter().find(|cloud| cloud.names.contains(&lower_case_name.as_str())) else {
            let names = KNOWN_CLOUDS.map(|cloud| cloud.names[0]);
            let hint = format!("`environment` can be {}; for any other, set `metadata_host`", names.join(", "));
            return Err(invalid(format!("{name:?} is not an Azure cloud")).hint(hint).suggest(name, names));
        };
        let login = format!("https://{}", known.login_host);
        let resource_manager = format!("https://{}", known.resource_manager_host);
        let audience = resource_manager.clone();
        let cloud = Cloud::new(&login, &resource_manager, audience, known.storage_suffix.into())?;
        Ok(Self::Known(Box::new(cloud)))
    }

    pub(super) fn from_metadata_host(host: &str) -> Result<Self, Diagnostic> {
        match Url::parse(&format!("https://{host}")) {
            Ok(url) if url.path() == "/" && !host.contains('@') => Ok(Self::MetadataHost(url)),
            _ => Err(invalid("`metadata_host` must be a host name, with no scheme or path")),
        }
    }

    /// Returns the cloud's endpoints, and asks the metadata host for them if they are not known.
    pub(super) async fn resolve(&self, context: &Context) -> Result<Cloud, Diagnostic> {
        let metadata_url = match self {
            Self::Known(cloud) => return Ok(Cloud::clone(cloud)),
            Self::MetadataHost(url) => url,
        };
        let request = ApiRequest::new("get the cloud's endpoints from `metadata_host`", Method::GET, metadata_url)
            .path(["metadata", "endpoints"])
            .query("api-version", "2022-09-01");
        let response = request.send(context).await?;

        let login = response.string("/authentication/loginEndpoint")?;
        // Azure Stack leaves this field out, because its metadata host is its Resource Manager.
        let resource_manager = response.string("/resourceManager").unwrap_or_else(|_| metadata_url.to_string());
        let audience = response.string("/authentication/audiences/0")?;
        let storage_suffix = response.string("/suffixes/storage")?;
        Cloud::new(&login, &resource_manager, audience, storage_suffix)
    }
}

impl Cloud {
    fn new(login: &str, resource_manager: &str, audience: String, storage_suffix: String) -> Result<Self, Diagnostic> {
        let login = parse_secure_url("the cloud's login endpoint", login)?;
        let resource_manager = parse_secure_url("the cloud's Resource Manager", resource_manager)?;
        Ok(Self { login, resource_manager, audience, storage_suffix })
    }

    pub(super) fn blob_endpoint(&self, account: &str) -> Result<Url, Diagnostic> {
        parse_secure_url("the cloud's blob endpoint", &format!("https://{account}.blob.{}", self.storage_suffix))
    }
}
