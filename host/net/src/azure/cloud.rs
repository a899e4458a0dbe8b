//! The addresses of Azure's public, sovereign and private clouds.

use bulkhead_model::Diagnostic;
use http::Method;
use reqsign_core::Context;
use reqwest::Url;

use super::api::{Call, secure_url};
use super::invalid;

/// The names that Terraform and OpenTofu know, and the hosts of Entra, Resource Manager and storage.
const KNOWN: [(&[&str], [&str; 3]); 3] = [
    (&["public", "global", "canary"], ["login.microsoftonline.com", "management.azure.com", "core.windows.net"]),
    (
        &["usgovernment", "usgovernmentl4", "usgovernmentl5", "dod"],
        ["login.microsoftonline.us", "management.usgovcloudapi.net", "core.usgovcloudapi.net"],
    ),
    (&["china"], ["login.chinacloudapi.cn", "management.chinacloudapi.cn", "core.chinacloudapi.cn"]),
];

#[derive(Clone)]
pub(super) struct Cloud {
    pub(super) login: Url,
    pub(super) manager: Url,
    /// What tokens for Resource Manager are issued for.
    pub(super) audience: String,
    storage_suffix: String,
}

/// How the user says which cloud is meant.
pub(super) enum Choice {
    Known(Box<Cloud>),
    /// The one that this metadata service describes.
    Described(Url),
}

impl Choice {
    pub(super) fn named(name: &str) -> Result<Self, Diagnostic> {
        let Some((_, [login, manager, storage])) =
            KNOWN.iter().find(|(names, _)| names.contains(&&*name.to_lowercase()))
        else {
            let names = KNOWN.map(|(names, _)| names[0]);
            let hint = format!("`environment` can be {}; for any other, set `metadata_host`", names.join(", "));
            return Err(invalid(format!("{name:?} is not an Azure cloud")).hint(hint).suggest(name, names));
        };
        let (login, manager) = (format!("https://{login}"), format!("https://{manager}"));
        Ok(Self::Known(Box::new(Cloud::new(&login, &manager, manager.clone(), (*storage).into())?)))
    }

    pub(super) fn described_by(host: &str) -> Result<Self, Diagnostic> {
        let url = Url::parse(&format!("https://{host}")).ok().filter(|url| url.path() == "/" && !host.contains('@'));
        url.map(Self::Described).ok_or_else(|| invalid("`metadata_host` must be a host's name, with no scheme or path"))
    }

    pub(super) async fn find(&self, context: &Context) -> Result<Cloud, Diagnostic> {
        let service = match self {
            Self::Known(cloud) => return Ok(Cloud::clone(cloud)),
            Self::Described(service) => service,
        };
        let call = Call::new("ask `metadata_host` about its cloud", Method::GET, service);
        let answer = call.path(["metadata", "endpoints"]).query("api-version", "2022-09-01").send(context).await?;
        Cloud::new(
            &answer.text("/authentication/loginEndpoint")?,
            // Azure Stack leaves it out, being its own Resource Manager.
            &answer.text("/resourceManager").unwrap_or_else(|_| service.to_string()),
            answer.text("/authentication/audiences/0")?,
            answer.text("/suffixes/storage")?,
        )
    }
}

impl Cloud {
    fn new(login: &str, manager: &str, audience: String, storage_suffix: String) -> Result<Self, Diagnostic> {
        let login = secure_url("the cloud's login endpoint", login)?;
        Ok(Self { login, manager: secure_url("the cloud's Resource Manager", manager)?, audience, storage_suffix })
    }

    pub(super) fn blob_endpoint(&self, account: &str) -> Result<Url, Diagnostic> {
        secure_url("the cloud's blob endpoint", &format!("https://{account}.blob.{}", self.storage_suffix))
    }
}
