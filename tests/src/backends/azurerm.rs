//! A container on Azurite. Bulkhead reaches it through the relay, and OpenTofu through a private cloud.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Expiry, Place};
use crate::{AzureCloud, Azurite, BlobAnswer, Relay};

/// A place for the `azurerm` backend, with the key `main.tfstate`.
pub struct AzurermPlace {
    container: String,
    relay: Relay,
    cloud: AzureCloud,
}

impl AzurermPlace {
    /// The container's name.
    pub fn container(&self) -> &str {
        &self.container
    }

    /// The cloud that it is in.
    pub fn cloud(&self) -> &AzureCloud {
        &self.cloud
    }

    /// Sends a request with no body for a `target` in the container, such as `main.tfstate?comp=lease`.
    pub fn send(&self, method: &str, target: &str, headers: &[(&str, &str)]) -> BlobAnswer {
        Azurite::shared().send(method, &format!("{}/{target}", self.container), headers, b"")
    }

    /// The lock info in the blob's metadata, read as Terraform reads it.
    pub fn note(&self) -> Option<serde_json::Value> {
        let properties = self.send("HEAD", "main.tfstate", &[]);
        let json = BASE64_STANDARD.decode(properties.header("x-ms-meta-terraformlockid")?).expect("padded base64");
        Some(serde_json::from_slice(&json).expect("JSON"))
    }

    /// The names of the blobs in the container, once more for each snapshot.
    pub fn blobs(&self) -> Vec<String> {
        let target = format!("{}?restype=container&comp=list&include=snapshots", self.container);
        let listing = Azurite::shared().send("GET", &target, &[], b"").success().body;
        listing.split('<').filter_map(|tag| tag.strip_prefix("Name>")).map(str::to_owned).collect()
    }
}

impl Place for AzurermPlace {
    fn fresh() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        // `exec` knows a state by its names, so those of two test runs on one machine must differ.
        let container = format!("place-{}-{}", std::process::id(), COUNT.fetch_add(1, Relaxed));
        let azurite = Azurite::shared();
        azurite.send("PUT", &format!("{container}?restype=container"), &[], b"").success();
        Self { container, relay: Relay::to(azurite.port()), cloud: AzureCloud::start() }
    }

    fn block(&self) -> String {
        let (account, container) = (Azurite::ACCOUNT, &self.container);
        format!(
            "backend \"azurerm\" {{\n  storage_account_name = \"{account}\"\n  container_name = \"{container}\"\n  \
             key = \"main.tfstate\"\n}}"
        )
    }

    fn variables(&self) -> Vec<(String, String)> {
        let endpoint = format!("http://127.0.0.1:{}/{}", self.relay.port(), Azurite::ACCOUNT);
        let own = [("BULKHEAD_BLOB_ENDPOINT".into(), endpoint), ("ARM_ACCESS_KEY".into(), Azurite::KEY.into())];
        self.cloud.variables().into_iter().chain(own).collect()
    }

    fn expiry(&self) -> Expiry {
        Expiry::Lease(Duration::from_secs(15))
    }

    fn relay(&self) -> Option<&Relay> {
        Some(&self.relay)
    }

    fn is_locked(&self) -> bool {
        self.send("HEAD", "main.tfstate", &[]).header("x-ms-lease-status") == Some("locked")
    }

    fn stored(&self) -> Option<Vec<u8>> {
        let answer = Some(self.send("GET", "main.tfstate", &[])).filter(|answer| answer.status != 404)?;
        Some(answer.success().body.into_bytes()).filter(|state| !state.is_empty())
    }

    fn store(&self, state: Option<&[u8]>) {
        let blob = format!("{}/main.tfstate", self.container);
        let answer = match state {
            Some(state) => Azurite::shared().send("PUT", &blob, &[("x-ms-blob-type", "BlockBlob")], state),
            None => Azurite::shared().send("DELETE", &blob, &[], b""),
        };
        answer.success();
    }
}
