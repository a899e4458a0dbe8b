//! The resource `nomad_namespace`.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{Value as Json, json};

use crate::Nomad;
use crate::api::{Api, DEFAULT_NAMESPACE, already_exists_error, says_not_found, success};
use crate::json::Fields;

/// A namespace for jobs and variables.
#[derive(Schema, Default)]
#[schema(timeouts(delete = "1m"), key(name))]
pub(crate) struct Namespace {
    /// Its name.
    #[schema(replace, pattern = "^[a-zA-Z0-9-]{1,128}$")]
    name: String,
    /// What it is for.
    #[schema(default = "")]
    description: String,
    /// The quota that applies to it, in Nomad Enterprise.
    #[schema(default = "")]
    quota: String,
    /// Free keys and values.
    #[schema(default = BTreeMap::new())]
    meta: BTreeMap<String, String>,
    /// What its jobs may use.
    #[schema(block, max = 1)]
    capabilities: Vec<Capabilities>,

    #[schema(block)]
    node_pool_config: Unsupported<Vec<Choices>>,
    #[schema(block)]
    vault_config: Unsupported<Vec<Choices>>,
    #[schema(block)]
    consul_config: Unsupported<Vec<Choices>>,
}

#[derive(Schema, Default, PartialEq)]
pub(crate) struct Capabilities {
    /// The only task drivers allowed.
    #[schema(default = Vec::new())]
    enabled_task_drivers: Vec<String>,
    /// Task drivers that are not allowed.
    #[schema(default = Vec::new())]
    disabled_task_drivers: Vec<String>,
    /// The only network modes allowed.
    #[schema(default = Vec::new())]
    enabled_network_modes: Vec<String>,
    /// Network modes that are not allowed.
    #[schema(default = Vec::new())]
    disabled_network_modes: Vec<String>,
}

#[derive(Schema)]
pub(crate) struct Choices {
    default: Option<String>,
    allowed: Option<BTreeSet<String>>,
    denied: Option<BTreeSet<String>>,
}

#[derive(Schema)]
pub(crate) struct NamespaceOutput {
    /// The name.
    #[schema(stable)]
    id: String,
}

impl Namespace {
    fn find(&self, api: &Api) -> Result<Option<Json>> {
        api.find("namespace", &["namespace", &self.name])
    }

    fn output(&self) -> NamespaceOutput {
        NamespaceOutput { id: self.name.clone() }
    }

    /// Writes the attributes over `live`, so that the settings that are not managed here survive.
    fn write(&self, api: &Api, mut live: Json) -> Result<http::Response> {
        live["Name"] = json!(self.name);
        live["Description"] = json!(self.description);
        live["Quota"] = json!(self.quota);
        live["Meta"] = json!(self.meta);
        live["Capabilities"] = self.capabilities.first().map_or(Json::Null, |capabilities| {
            json!({
                "EnabledTaskDrivers": capabilities.enabled_task_drivers,
                "DisabledTaskDrivers": capabilities.disabled_task_drivers,
                "EnabledNetworkModes": capabilities.enabled_network_modes,
                "DisabledNetworkModes": capabilities.disabled_network_modes,
            })
        });
        api.request("PUT", &["namespace", &self.name]).json(&live).idempotent().send()
    }

    fn overwrite(&self, api: &Api) -> Result<()> {
        let live = self.find(api)?.unwrap_or_default();
        success(self.write(api, live)?)?;
        Ok(())
    }
}

impl Resource for Namespace {
    type Provider = Nomad;
    type Output = NamespaceOutput;

    fn create(&mut self, cx: &Context<Nomad>) -> Result<NamespaceOutput> {
        let api = Api::new(cx);
        // Nomad has no check-and-set for namespaces, so a lock keeps two resources from creating the same one.
        let _name_lock = cx.lock(&format!("namespace {}", self.name))?;
        if self.find(&api)?.is_some() {
            return Err(already_exists_error("namespace", &self.name).at(Self::NAME).rejected());
        }
        cx.checkpoint(Stage::Intended, self, &self.output());
        success(self.write(&api, Json::Null)?)?;
        Ok(self.output())
    }

    fn read(mut self, cx: &Context<Nomad>, _: NamespaceOutput) -> Result<Option<(Self, NamespaceOutput)>> {
        let Some(live) = self.find(&Api::new(cx))? else { return Ok(None) };
        self.description = live.text("Description");
        self.quota = live.text("Quota");
        self.meta = live.text_map("Meta");

        let list = |name| live["Capabilities"].texts(name);
        let capabilities = Capabilities {
            enabled_task_drivers: list("EnabledTaskDrivers"),
            disabled_task_drivers: list("DisabledTaskDrivers"),
            enabled_network_modes: list("EnabledNetworkModes"),
            disabled_network_modes: list("DisabledNetworkModes"),
        };
        // An empty block and none are the same to Nomad, so whichever was there stays.
        if !self.capabilities.is_empty() || capabilities != Capabilities::default() {
            self.capabilities = vec![capabilities];
        }
        let output = self.output();
        Ok(Some((self, output)))
    }

    fn delete(&self, cx: &Context<Nomad>, _: &NamespaceOutput) -> Result<()> {
        let api = Api::new(cx);
        if self.name == DEFAULT_NAMESPACE {
            // The default namespace cannot be deleted, so it is reset to how Nomad made it.
            let description = "Default shared namespace".to_owned();
            return Self { name: self.name.clone(), description, ..Self::default() }.overwrite(&api);
        }
        cx.poll("the namespace's jobs to end", || {
            let response = api.request("DELETE", &["namespace", &self.name]).idempotent().send()?;
            if response.text().contains("non-terminal") {
                return Ok(Poll::Retry(response.error("that it is in use").hint("stop the jobs that are left in it")));
            }
            if !says_not_found(&response, "namespace") {
                success(response)?;
            }
            Ok(Poll::Ready(()))
        })
    }
}

impl Update for Namespace {
    fn update(&mut self, cx: &Context<Nomad>, _: &Self, output: NamespaceOutput) -> Result<NamespaceOutput> {
        self.overwrite(&Api::new(cx))?;
        Ok(output)
    }
}

impl Import for Namespace {
    fn import(cx: &Context<Nomad>, id: &str) -> Result<Option<(Self, NamespaceOutput)>> {
        Self { name: id.to_owned(), ..Self::default() }.read(cx, NamespaceOutput { id: id.to_owned() })
    }
}
