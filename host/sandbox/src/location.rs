//! Where a provider's objects live, and the refusal to look for them anywhere else.
//!
//! Another server would say that an object is gone, or show a stranger's under the same id. So the host
//! notes in each object's private bytes where it was found. Terraform and OpenTofu keep those bytes too.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, Value, codes};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

/// The variable in which the user lists the places that objects may move to, by their ids.
pub(crate) const RELOCATE: &str = "BULKHEAD_RELOCATE";
const VERSION: u64 = 1;
/// How many addresses of one server are kept with an object.
const MAX_PLACES: usize = 16;

/// Where one provider configuration points.
pub(crate) struct Location {
    /// Any of these leads to the same objects, as each bootstrap server of a cluster does.
    places: Vec<Place>,
    /// Whether the user has said that objects from elsewhere are here now.
    accepts_moves: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Place {
    /// A digest of the settings that lead there, since a URL's path may hold a token.
    id: String,
    /// The part of those settings that can be shown.
    label: String,
}

/// An object's private bytes as they are stored. Go providers need a JSON object of JSON texts in base64.
#[derive(Serialize, Deserialize)]
struct Envelope {
    bulkhead: String,
}

/// What an envelope holds.
#[derive(Serialize, Deserialize)]
struct Note {
    version: u64,
    places: Vec<Place>,
    /// The provider's own bytes, in base64.
    private: String,
}

/// An object's private bytes, taken apart.
#[derive(Clone, Default)]
pub(crate) struct Stored {
    places: Vec<Place>,
    /// The bytes that the provider itself gave.
    pub(crate) private: Vec<u8>,
}

/// One setting that says where objects live.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Setting {
    normalized: String,
    label: String,
}

impl Location {
    /// Reads the attributes that the schema marks as `location`. If it marks none, its URLs stand in.
    pub(crate) fn of(block: &Block, config: &Value, relocate: &str) -> Option<Self> {
        let mut common = BTreeSet::new();
        let mut alternatives = Vec::new();
        if block.any(&|attribute| attribute.location) {
            collect_marked(block, config, &mut common, &mut alternatives);
        } else {
            let values = block.attributes().iter().filter(|(_, it)| !it.secret).map(|(name, _)| config.field(name));
            common.extend(values.filter(|value| value.as_str().and_then(http_url).is_some()).filter_map(Setting::of));
            if common.is_empty() {
                return None;
            }
        }
        let mut places: Vec<_> = alternatives.iter().map(|it| Place::of(common.iter().chain([it]))).collect();
        if places.is_empty() {
            places.push(Place::of(common.iter()));
        }
        let accepts_moves = relocate.split(',').any(|id| places.iter().any(|place| place.id == id.trim()));
        Some(Self { places, accepts_moves })
    }

    /// Whether `other` leads to the same objects.
    pub(crate) fn meets(&self, other: &Self) -> bool {
        self.places.iter().any(|place| other.places.iter().any(|theirs| theirs.id == place.id))
    }

    /// Fails if the object with these `stored` bytes was found somewhere else.
    pub(crate) fn check(&self, stored: &Stored) -> Result<(), Diagnostic> {
        let (Some(then), Some(now)) = (stored.places.last(), self.places.first()) else { return Ok(()) };
        if self.accepts_moves || self.places.iter().any(|place| stored.was_at(place)) {
            return Ok(());
        }
        let elsewhere = if then.label == now.label { "another path there" } else { &now.label };
        Err(Diagnostic::error(format!("it lives at {}, but its provider now points to {elsewhere}", then.label))
            .detail("It was not looked for there, since another server could deny it or show a different object.")
            .hint(format!(
                "check the provider's settings, and the `provider` argument of the resource\n\
                 if the object is at the new address too, apply once with {RELOCATE}={} in the environment\n\
                 to leave it behind and create a new one, remove it from the state with `state rm`",
                now.id
            ))
            .code(codes::MOVED))
    }

    /// The bytes to store for an object that is here, and that was stored as `earlier` if it is not new.
    pub(crate) fn wrap(&self, earlier: &Stored, private: &[u8]) -> Vec<u8> {
        let mut places = earlier.places.clone();
        places.extend(self.places.iter().take(MAX_PLACES).filter(|place| !earlier.was_at(place)).cloned());
        places.drain(..places.len().saturating_sub(MAX_PLACES));
        let note = Note { version: VERSION, places, private: BASE64_STANDARD.encode(private) };
        let note = serde_json::to_vec(&note).expect("a note holds only strings and numbers");
        serde_json::to_vec(&Envelope { bulkhead: BASE64_STANDARD.encode(note) }).expect("an envelope is a string")
    }
}

impl Stored {
    /// Bytes that are no envelope are all the provider's own.
    pub(crate) fn read(bytes: &[u8]) -> Result<Self, Diagnostic> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }
        let Ok(Envelope { bulkhead }) = serde_json::from_slice(bytes) else {
            return Ok(Self { places: Vec::new(), private: bytes.to_vec() });
        };
        let unusable = |why: &str| Diagnostic::error(format!("the note of where it lives {why}")).code(codes::STATE);
        let json = BASE64_STANDARD.decode(bulkhead).map_err(|_| unusable("is damaged"))?;
        if serde_json::from_slice::<Header>(&json).is_ok_and(|header| header.version > VERSION) {
            return Err(unusable("was written by a newer Bulkhead"));
        }
        let note: Note = serde_json::from_slice(&json).map_err(|_| unusable("is damaged"))?;
        let private = BASE64_STANDARD.decode(note.private).map_err(|_| unusable("is damaged"))?;
        Ok(Self { places: note.places, private })
    }

    fn was_at(&self, place: &Place) -> bool {
        self.places.iter().any(|earlier| earlier.id == place.id)
    }
}

impl Place {
    fn of<'a>(settings: impl Iterator<Item = &'a Setting>) -> Self {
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

impl Setting {
    /// Spellings that differ in a login, a query, the case of the host or surplus slashes are the same setting.
    fn of(value: &Value) -> Option<Self> {
        let text = value.as_str().map(str::trim).filter(|text| !text.is_empty())?;
        let (server, path) = match http_url(text) {
            Some(url) => {
                let segments = url.path().split('/').filter(|segment| !segment.is_empty());
                (url.origin().ascii_serialization(), segments.collect::<Vec<_>>().join("/"))
            }
            None => (text.to_lowercase(), String::new()),
        };
        let normalized = format!("{}/{path}", server.replace("localhost:", "127.0.0.1:"));
        Some(Self { normalized, label: if value.is_sensitive() { "(sensitive value)".into() } else { server } })
    }
}

fn http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Sorts the `location` attributes into single strings, which all count, and the elements of lists.
fn collect_marked(block: &Block, config: &Value, common: &mut BTreeSet<Setting>, alternatives: &mut Vec<Setting>) {
    for (name, attribute) in block.attributes() {
        let value = config.field(name).clone().sensitive_if(config.is_sensitive());
        let elements = value.children().map(|(_, element)| element.clone().sensitive_if(value.is_sensitive()));
        if attribute.location {
            common.extend(Setting::of(&value));
            alternatives.extend(elements.filter_map(|element| Setting::of(&element)));
        } else if let Some(nested) = &attribute.nested {
            for object in elements.chain([value.clone()]) {
                collect_marked(&nested.block, &object, common, alternatives);
            }
        }
    }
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
        Location::of(&block, &block.read(&config).unwrap(), relocate).unwrap()
    }

    fn made_at(config: serde_json::Value) -> Stored {
        Stored::read(&at(config, "").wrap(&Stored::default(), b"\xffnotes")).unwrap()
    }

    #[test]
    fn only_another_place_is_refused() {
        let stored = made_at(json!({ "url": "https://a.example/v1", "region": "eu" }));
        assert_eq!(stored.private, b"\xffnotes");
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
        let id = at(new.clone(), "").places[0].id.clone();
        assert!(at(third, &id).check(&stored).is_err());
        assert!(at(new.clone(), &id).check(&stored).is_ok());
        let moved = Stored::read(&at(new.clone(), &id).wrap(&stored, b"")).unwrap();
        assert!(at(new, "").check(&moved).is_ok() && at(old, "").check(&moved).is_ok());
    }
}
