//! Terraform's module registry protocol, which lists a module's versions and says where each can be downloaded.

use std::collections::BTreeMap;

use bulkhead_model::{Diagnostic, codes};
use bulkhead_packages::{Version, parse_version};
use regex::Regex;
use reqwest::StatusCode;
use reqwest::header::HeaderValue;
use serde_json::Value as Json;
use url::Url;

use super::cli_config::{HostSettings, MODULES_SERVICE};
use super::source::RegistryAddress;
use crate::downloader::Downloader;
use crate::http::{Http, MAX_METADATA_BYTES, Request, Response, credentials};

/// The header by which a server names the place of a module.
const LOCATION_HEADER: &str = "x-terraform-get";

/// The registry on one host.
pub(super) struct ModuleRegistry {
    host: String,
    api: Url,
    token: Option<HeaderValue>,
}

impl ModuleRegistry {
    /// Finds the user's token for `host`, and asks the host where its API is.
    pub(super) async fn discover(downloader: &Downloader, host: &str) -> Result<Self, Diagnostic> {
        let settings = HostSettings::read(host, &downloader.env)?;
        let token = settings.token.map(|token| credentials("Bearer", &token)).transpose()?;
        if let Some(api) = settings.api {
            let invalid = |error| Diagnostic::error(format!("the `host` block for {host} has an invalid URL: {error}"));
            return Ok(Self { host: host.to_owned(), api: api.parse().map_err(invalid)?, token });
        }

        let mut url = downloader.http.root_url(host).await?;
        url.set_path(".well-known/terraform.json");
        let mut response = downloader.http.send(Request::get(url).authorization(token.clone())).await?;
        let no_registry = || Diagnostic::error(format!("{host} has no module registry"));
        if response.status() == StatusCode::NOT_FOUND {
            return Err(no_registry());
        }
        response = check_status(response, host).await?;
        let services: Json = serde_json::from_slice(&response.bytes(MAX_METADATA_BYTES).await?).unwrap_or_default();
        let api = response.resolve(services[MODULES_SERVICE].as_str().ok_or_else(no_registry)?)?;
        Ok(Self { host: host.to_owned(), api, token })
    }

    /// Returns the versions of a module, each with the registry's own spelling of it.
    pub(super) async fn versions(
        &self,
        http: &Http,
        address: &RegistryAddress,
    ) -> Result<BTreeMap<Version, String>, Diagnostic> {
        let list: Json = self.get(http, address, "versions").await?.json().await?;
        let entries = list["modules"][0]["versions"].as_array().into_iter().flatten();
        let spellings = entries.filter_map(|entry| entry["version"].as_str());
        Ok(spellings.filter_map(|spelling| Some((parse_version(spelling)?, spelling.to_owned()))).collect())
    }

    /// Returns the source that a version of a module is to be downloaded from.
    pub(super) async fn location(
        &self,
        http: &Http,
        address: &RegistryAddress,
        version: &str,
    ) -> Result<String, Diagnostic> {
        read_location(self.get(http, address, &format!("{version}/download")).await?).await
    }

    async fn get(&self, http: &Http, address: &RegistryAddress, path: &str) -> Result<Response, Diagnostic> {
        let mut url = self.api.clone();
        url.set_path(&format!("{}/{}/{path}", self.api.path().trim_end_matches('/'), address.path));
        let response = http.send(Request::get(url).authorization(self.token.clone())).await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Err(Diagnostic::error(format!("{} has no module {}", self.host, address.path))
                .hint(format!(
                    "a local module's `source` starts with `./`, and a private one needs `tofu login {}`",
                    self.host
                ))
                .code(codes::NOT_FOUND));
        }
        check_status(response, &self.host).await
    }
}

async fn check_status(response: Response, host: &str) -> Result<Response, Diagnostic> {
    let variable = format!("TF_TOKEN_{}", host.replace('-', "__").replace('.', "_"));
    response.require_success_or_login(format!("run `tofu login {host}`, or set {variable} to a token")).await
}

/// Returns the source that a web page points to.
pub(super) async fn follow_pointer(http: &Http, page: &Url) -> Result<String, Diagnostic> {
    let mut url = page.clone();
    url.query_pairs_mut().append_pair("terraform-get", "1");
    read_location(http.send(Request::get(url)).await?.require_success().await?).await
}

/// Reads a module's source from a header, from JSON as OpenTofu's registry sends it, or from a page's `meta` tag.
async fn read_location(mut response: Response) -> Result<String, Diagnostic> {
    let location = match response.header(LOCATION_HEADER) {
        Some(location) => Some(location.to_owned()),
        None => location_in_body(&String::from_utf8_lossy(&response.bytes(MAX_METADATA_BYTES).await?)),
    };
    let Some(location) = location else {
        return Err(response.invalid("it does not say where the module is").hint(
            "a Git repository needs `git::` before its URL, and an archive with no extension needs `?archive=zip`",
        ));
    };
    let is_relative = ["/", "./", "../"].iter().any(|start| location.starts_with(start));
    Ok(if is_relative { response.resolve(&location)?.into() } else { location })
}

fn location_in_body(body: &str) -> Option<String> {
    if let Ok(json) = serde_json::from_str::<Json>(body) {
        return json["location"].as_str().map(str::to_owned);
    }
    let tag = Regex::new(r#"<meta\s+name="terraform-get"\s+content="([^"]+)""#).expect("the expression is valid");
    Some(tag.captures(body)?[1].replace("&amp;", "&"))
}
