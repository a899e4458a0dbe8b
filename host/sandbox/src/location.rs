//! Records where a provider's objects live, and refuses to look for them anywhere else.
//!
//! Another server would say that an object is gone, or return somebody else's object under the same id. So the host
//! records in each object's private data where the object was found. Terraform and OpenTofu keep that data too.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, Value, codes};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use sha2::{Digest, Sha256};
use url::Url;

/// The environment variable in which the user lists the ids of the addresses that objects may move to.
pub(crate) const RELOCATE_VARIABLE: &str = "BULKHEAD_RELOCATE";
/// The version of the format of [`LocationRecord`].
const RECORD_VERSION: u64 = 1;
/// The number of addresses that are kept with one object.
const MAX_ADDRESSES: usize = 16;

/// Where one provider configuration points.
pub(crate) struct Location {
    /// The addresses that all lead to the same objects, as each bootstrap server of a cluster does.
    addresses: Vec<ServerAddress>,
    /// Whether the user has said that objects which were found elsewhere have moved here.
    accepts_moves: bool,
}

/// One way to reach a location, such as a URL together with a region.
#[derive(Clone, Serialize, Deserialize)]
struct ServerAddress {
    /// A digest of the settings that make up the address. They are not stored, since a URL's path may hold a token.
    id: String,
    /// The part of those settings that can be shown.
    label: String,
}

/// An object's private data as it is stored. Go providers need a JSON object whose values are JSON texts in base64.
#[derive(Serialize, Deserialize)]
struct Envelope {
    /// A [`LocationRecord`], as JSON in base64.
    bulkhead: String,
    /// A Go provider's own private data. It stays beside the record, where the provider's native build finds it too.
    #[serde(flatten)]
    go_entries: Map<String, Json>,
}

/// The contents of an [`Envelope`].
#[derive(Serialize, Deserialize)]
struct LocationRecord {
    version: u64,
    #[serde(rename = "places")]
    addresses: Vec<ServerAddress>,
    /// The provider's own bytes, in base64.
    private: String,
}

/// The part of a [`LocationRecord`] of any version that tells whether this Bulkhead can read the rest.
#[derive(Deserialize)]
struct VersionHeader {
    version: u64,
}

/// An object's private data, split into the host's part and the provider's.
#[derive(Clone, Default)]
pub(crate) struct PrivateData {
    /// The addresses at which the object has been found, oldest first.
    addresses: Vec<ServerAddress>,
    provider_bytes: Vec<u8>,
}

/// One setting of a `provider` block that says where objects live.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LocationSetting {
    /// The form in which the setting is compared.
    normalized: String,
    /// The form in which the setting is shown.
    label: String,
}

/// All settings of a `provider` block that say where objects live.
struct LocationSettings {
    /// The single strings, such as a region. Each is a part of every address.
    common: BTreeSet<LocationSetting>,
    /// The elements of lists, such as bootstrap servers. Each makes an address of its own.
    alternatives: Vec<LocationSetting>,
}

impl Location {
    /// Reads the attributes that the schema marks as `location`. If it marks none, the attributes that hold an HTTP
    /// URL are used instead. `variables` are the values of the environment variables from which a Go provider takes a
    /// location itself. `relocate_ids` is the value of [`RELOCATE_VARIABLE`].
    pub(crate) fn from_config(block: &Block, config: &Value, variables: &[Value], relocate_ids: &str) -> Option<Self> {
        let common = variables.iter().filter_map(LocationSetting::from_value).collect();
        let mut settings = LocationSettings { common, alternatives: Vec::new() };
        if block.any(&|attribute| attribute.location) {
            settings.add_location_attributes(block, config);
        } else {
            settings.add_urls(block, config);
            if settings.common.is_empty() {
                return None;
            }
        }
        let addresses = settings.addresses();
        let accepts_moves = relocate_ids.split(',').any(|id| contains_id(&addresses, id.trim()));
        Some(Self { addresses, accepts_moves })
    }

    /// Returns whether `other` has an address in common with this location, and so leads to the same objects.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.addresses.iter().any(|address| contains_id(&other.addresses, &address.id))
    }

    /// Fails if the object with this `private` data was found somewhere else.
    pub(crate) fn check(&self, private: &PrivateData) -> Result<(), Diagnostic> {
        let Some(recorded) = private.addresses.last() else { return Ok(()) };
        let Some(current) = self.addresses.first() else { return Ok(()) };
        if self.accepts_moves || self.addresses.iter().any(|address| private.was_found_at(address)) {
            return Ok(());
        }
        let elsewhere = if recorded.label == current.label { "another path on that server" } else { &current.label };
        Err(Diagnostic::error(format!("it lives at {}, but its provider now points to {elsewhere}", recorded.label))
            .detail(
                "It was not looked for there, since another server could report it as gone or return another object.",
            )
            .hint(format!(
                "check the provider's settings, and the `provider` argument of the resource\n\
                 if the object is at the new address too, apply once with {RELOCATE_VARIABLE}={} in the environment\n\
                 to leave it behind and create a new one, remove it from the state with `state rm`",
                current.id
            ))
            .code(codes::MOVED))
    }

    /// Returns the private data to store for an object that has been found at this location.
    ///
    /// `prior` is the private data that the object had before, which is empty for a new object.
    pub(crate) fn encode_private_data(&self, prior: &PrivateData, provider_bytes: &[u8]) -> Vec<u8> {
        self.encode_envelope(prior, provider_bytes, Map::new())
    }

    /// Does the same as [`Self::encode_private_data`] for a Go provider, whose SDK keeps a JSON object there.
    pub(crate) fn add_to_go_private_data(&self, prior: &PrivateData, provider_bytes: &[u8]) -> Vec<u8> {
        match serde_json::from_slice::<Map<String, Json>>(provider_bytes) {
            Ok(entries) if !entries.contains_key("bulkhead") => self.encode_envelope(prior, &[], entries),
            _ => self.encode_private_data(prior, provider_bytes),
        }
    }

    fn encode_envelope(&self, prior: &PrivateData, provider_bytes: &[u8], go_entries: Map<String, Json>) -> Vec<u8> {
        let mut addresses = prior.addresses.clone();
        for address in self.addresses.iter().take(MAX_ADDRESSES) {
            if !prior.was_found_at(address) {
                addresses.push(address.clone());
            }
        }
        let excess = addresses.len().saturating_sub(MAX_ADDRESSES);
        addresses.drain(..excess);

        let private = BASE64_STANDARD.encode(provider_bytes);
        let record = LocationRecord { version: RECORD_VERSION, addresses, private };
        let json = serde_json::to_vec(&record).expect("a record holds only strings and numbers");
        serde_json::to_vec(&Envelope { bulkhead: BASE64_STANDARD.encode(json), go_entries })
            .expect("an envelope holds only JSON")
    }
}

impl PrivateData {
    /// Parses an object's stored private data. If the `bytes` are not an [`Envelope`], they are all the provider's.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Diagnostic> {
        let Ok(Envelope { bulkhead, go_entries }) = serde_json::from_slice(bytes) else {
            return Ok(Self { addresses: Vec::new(), provider_bytes: bytes.to_vec() });
        };
        let unusable = |problem: &str| {
            Diagnostic::error(format!("the state's record of where this object lives {problem}")).code(codes::STATE)
        };
        let json = BASE64_STANDARD.decode(bulkhead).map_err(|_| unusable("is damaged"))?;
        if serde_json::from_slice::<VersionHeader>(&json).is_ok_and(|header| header.version > RECORD_VERSION) {
            return Err(unusable("was written by a newer Bulkhead"));
        }
        let record: LocationRecord = serde_json::from_slice(&json).map_err(|_| unusable("is damaged"))?;
        let mut provider_bytes = BASE64_STANDARD.decode(record.private).map_err(|_| unusable("is damaged"))?;
        if provider_bytes.is_empty() && !go_entries.is_empty() {
            provider_bytes = Json::Object(go_entries).to_string().into_bytes();
        }
        Ok(Self { addresses: record.addresses, provider_bytes })
    }

    /// Returns the bytes that the provider itself stored.
    pub(crate) fn into_provider_bytes(self) -> Vec<u8> {
        self.provider_bytes
    }

    fn was_found_at(&self, address: &ServerAddress) -> bool {
        contains_id(&self.addresses, &address.id)
    }
}

fn contains_id(addresses: &[ServerAddress], id: &str) -> bool {
    addresses.iter().any(|address| address.id == id)
}

impl ServerAddress {
    fn from_settings<'a>(settings: impl Iterator<Item = &'a LocationSetting>) -> Self {
        let mut digest = Sha256::new();
        let mut labels = Vec::new();
        for setting in settings {
            digest.update(&setting.normalized);
            digest.update([0]);
            labels.push(setting.label.as_str());
        }
        let label = if labels.is_empty() { "the provider's default endpoint".into() } else { labels.join(" and ") };
        Self { id: hex::encode(&digest.finalize()[..6]), label }
    }
}

impl LocationSettings {
    /// Adds the attributes of `config`, at any depth, that the schema marks as `location`.
    fn add_location_attributes(&mut self, block: &Block, config: &Value) {
        for (name, attribute) in block.attributes() {
            let value = config.field(name).clone().sensitive_if(config.is_sensitive());
            let elements = value.children().map(|(_, element)| element.clone().sensitive_if(value.is_sensitive()));
            if attribute.location {
                if let Some(setting) = LocationSetting::from_value(&value) {
                    self.common.insert(setting);
                }
                self.alternatives.extend(elements.filter_map(|element| LocationSetting::from_value(&element)));
            } else if let Some(nested) = &attribute.nested {
                // The value is either a collection of nested objects or a single one.
                for element in elements {
                    self.add_location_attributes(&nested.block, &element);
                }
                self.add_location_attributes(&nested.block, &value);
            }
        }
    }

    /// Adds the top-level attributes of `config` that hold an HTTP URL and are not secret.
    fn add_urls(&mut self, block: &Block, config: &Value) {
        for (name, attribute) in block.attributes() {
            let value = config.field(name);
            if !attribute.secret
                && value.as_str().and_then(parse_http_url).is_some()
                && let Some(setting) = LocationSetting::from_value(value)
            {
                self.common.insert(setting);
            }
        }
    }

    /// Returns one address for each alternative, or a single address if there are no alternatives.
    fn addresses(&self) -> Vec<ServerAddress> {
        if self.alternatives.is_empty() {
            return vec![ServerAddress::from_settings(self.common.iter())];
        }
        let address_with = |alternative| ServerAddress::from_settings(self.common.iter().chain([alternative]));
        self.alternatives.iter().map(address_with).collect()
    }
}

impl LocationSetting {
    /// Reads a setting from a string that is not blank. URLs that differ only in a login, a query, the case of the
    /// host or surplus slashes are the same setting.
    fn from_value(value: &Value) -> Option<Self> {
        let text = value.as_str()?.trim();
        if text.is_empty() {
            return None;
        }
        let (server, path) = match parse_http_url(text) {
            Some(url) => {
                let segments: Vec<&str> = url.path().split('/').filter(|segment| !segment.is_empty()).collect();
                (url.origin().ascii_serialization(), segments.join("/"))
            }
            None => (text.to_lowercase(), String::new()),
        };
        let normalized = format!("{}/{path}", server.replace("localhost:", "127.0.0.1:"));
        let label = if value.is_sensitive() { "(sensitive value)".into() } else { server };
        Some(Self { normalized, label })
    }
}

fn parse_http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(config: serde_json::Value, relocate: &str) -> Location {
        let attributes = json!({
            "url": { "type": "string", "location": true },
            "region": { "type": "string", "location": true },
            "brokers": { "type": ["list", "string"], "location": true },
            "proxy": { "type": "string" },
        });
        let block: Block = serde_json::from_value(json!({ "attributes": attributes })).unwrap();
        Location::from_config(&block, &block.read(&config).unwrap(), &[], relocate).unwrap()
    }

    fn made_at(config: serde_json::Value) -> PrivateData {
        PrivateData::parse(&at(config, "").encode_private_data(&PrivateData::default(), b"\xffnotes")).unwrap()
    }

    #[test]
    fn only_another_place_is_refused() {
        let stored = made_at(json!({ "url": "https://a.example/v1", "region": "eu" }));
        assert_eq!(stored.provider_bytes, b"\xffnotes");
        let accepts =
            |url, region| at(json!({ "url": url, "region": region, "proxy": "http://p" }), "").check(&stored).is_ok();
        assert!(accepts("https://user:pw@A.example:443//v1/?token=1", "eu"));
        assert!(!accepts("https://b.example/v1", "eu"));
        assert!(!accepts("https://a.example/other-tenant", "eu"));
        assert!(!accepts("https://a.example/v1", "us"));
    }

    #[test]
    fn one_broker_in_common_is_enough() {
        let stored = made_at(json!({ "brokers": ["a:9092", "b:9092"] }));
        assert!(at(json!({ "brokers": ["c:9092", "b:9092"] }), "").check(&stored).is_ok());
        assert!(at(json!({ "brokers": ["c:9092"] }), "").check(&stored).is_err());
    }

    #[test]
    fn a_move_is_accepted_to_the_named_place_alone_and_both_addresses_then_work() {
        let [old, new, third] = ["a", "b", "c"].map(|host| json!({ "url": format!("http://{host}") }));
        let stored = made_at(old.clone());
        let id = at(new.clone(), "").addresses[0].id.clone();
        assert!(at(third, &id).check(&stored).is_err());
        assert!(at(new.clone(), &id).check(&stored).is_ok());
        let moved = PrivateData::parse(&at(new.clone(), &id).encode_private_data(&stored, b"")).unwrap();
        assert!(at(new, "").check(&moved).is_ok() && at(old, "").check(&moved).is_ok());
    }
}
