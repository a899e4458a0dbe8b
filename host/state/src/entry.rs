//! One change to the state, as the journal records it: its meaning and its JSON form.

use std::str::FromStr;
use std::sync::Arc;

use bulkhead_model::{InstanceAddr, InstanceKey, ProviderAddr, Str};
use serde::{Deserialize, Serialize};

use crate::instance_json::InstanceJson;
use crate::{Record, RecoveryKey, State, Unsettled};

/// The latest status of one resource instance. Unless its variant says otherwise, an entry supersedes the earlier
/// entries about the same instance.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "EntryJson", try_from = "EntryJson")]
#[non_exhaustive]
pub enum Entry {
    /// The instance has this object.
    Object(InstanceAddr, ProviderAddr, Arc<Record>),
    /// The instance may have an object, because a create was sent and its result is not known.
    Unsettled(InstanceAddr, ProviderAddr, Unsettled),
    /// The instance has no object.
    Gone(InstanceAddr),
    /// The instance's object has been deposed under this key, to be deleted once its replacement exists.
    Deposed(InstanceAddr, ProviderAddr, Str, Arc<Record>),
    /// The deposed object with this key has been deleted. The instance's current object stays as it is.
    Disposed(InstanceAddr, Str),
    /// The instance's object is about to be updated or deleted. This entry supersedes nothing, since a refresh will
    /// show the result.
    Changing(InstanceAddr),
}

impl Entry {
    /// Returns the address of the instance that the entry is about.
    pub(crate) fn addr(&self) -> &InstanceAddr {
        match self {
            Self::Object(addr, ..)
            | Self::Unsettled(addr, ..)
            | Self::Gone(addr)
            | Self::Changing(addr)
            | Self::Deposed(addr, ..)
            | Self::Disposed(addr, _) => addr,
        }
    }
}

impl State {
    /// Makes the change that `entry` describes.
    pub fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::Object(addr, provider, record) => self.insert(addr, provider, record.clone()),
            Entry::Unsettled(addr, provider, unsettled) => self.insert_unsettled(addr, provider, unsettled.clone()),
            Entry::Gone(addr) => {
                self.remove(addr);
            }
            Entry::Deposed(addr, provider, deposed_key, record) => {
                self.depose(addr, provider, deposed_key, record.clone());
            }
            Entry::Disposed(addr, deposed_key) => self.remove_deposed(addr, deposed_key),
            Entry::Changing(_) => {}
        }
    }

    /// Makes the changes that `entries` describe, in order.
    pub(crate) fn apply_all(&mut self, entries: &[Entry]) {
        for entry in entries {
            self.apply(entry);
        }
    }

    /// Returns the unsettled creates as entries. Terraform's format has no place for them, so they are stored this way.
    pub(crate) fn unsettled_entries(&self) -> Vec<Entry> {
        self.unsettled()
            .map(|(addr, provider, unsettled)| Entry::Unsettled(addr, provider.clone(), unsettled.clone()))
            .collect()
    }
}

/// The stored form of an [`Entry`], which docs/internals/journal.md describes.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum EntryJson {
    Object {
        address: String,
        provider: String,
        instance: InstanceJson,
    },
    Unsettled {
        address: String,
        provider: String,
        #[serde(rename = "clue")]
        recovery_key: RecoveryKey,
        instance: InstanceJson,
    },
    Gone {
        address: String,
    },
    Deposed {
        address: String,
        provider: String,
        #[serde(rename = "name")]
        deposed_key: Str,
        instance: InstanceJson,
    },
    Disposed {
        address: String,
        #[serde(rename = "name")]
        deposed_key: Str,
    },
    Changing {
        address: String,
    },
}

impl From<Entry> for EntryJson {
    fn from(entry: Entry) -> Self {
        let address = entry.addr().to_string();
        match entry {
            Entry::Object(_, provider, record) => {
                Self::Object { address, provider: provider.to_string(), instance: encode_record(&record) }
            }
            Entry::Unsettled(_, provider, unsettled) => Self::Unsettled {
                address,
                provider: provider.to_string(),
                recovery_key: unsettled.recovery_key,
                instance: encode_record(&unsettled.record),
            },
            Entry::Gone(_) => Self::Gone { address },
            Entry::Deposed(_, provider, deposed_key, record) => {
                Self::Deposed { address, provider: provider.to_string(), deposed_key, instance: encode_record(&record) }
            }
            Entry::Disposed(_, deposed_key) => Self::Disposed { address, deposed_key },
            Entry::Changing(_) => Self::Changing { address },
        }
    }
}

impl TryFrom<EntryJson> for Entry {
    type Error = String;

    fn try_from(json: EntryJson) -> Result<Self, String> {
        let entry = match json {
            EntryJson::Object { address, provider, instance } => {
                Self::Object(parse_addr(&address)?, parse_addr(&provider)?, decode_record(instance)?)
            }
            EntryJson::Unsettled { address, provider, recovery_key, instance } => Self::Unsettled(
                parse_addr(&address)?,
                parse_addr(&provider)?,
                Unsettled { recovery_key, record: decode_record(instance)? },
            ),
            EntryJson::Gone { address } => Self::Gone(parse_addr(&address)?),
            EntryJson::Deposed { address, provider, deposed_key, instance } => {
                Self::Deposed(parse_addr(&address)?, parse_addr(&provider)?, deposed_key, decode_record(instance)?)
            }
            EntryJson::Disposed { address, deposed_key } => Self::Disposed(parse_addr(&address)?, deposed_key),
            EntryJson::Changing { address } => Self::Changing(parse_addr(&address)?),
        };
        Ok(entry)
    }
}

/// Encodes a record with no instance key and no deposed key, since the entry has fields of its own for those.
fn encode_record(record: &Record) -> InstanceJson {
    InstanceJson::new(&InstanceKey::Single, None, record)
}

fn decode_record(instance: InstanceJson) -> Result<Arc<Record>, String> {
    Ok(Arc::new(instance.decode()?.record))
}

fn parse_addr<T: FromStr<Err: ToString>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: T::Err| error.to_string())
}
