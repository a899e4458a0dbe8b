//! The journal's format, which docs/internals/journal.md describes.
//!
//! A line is one commit: a checksum, a space, and JSON. Each says for itself which state it
//! follows, so that lines can be kept as separate objects, and a stray one is never mistaken.

use std::sync::Arc;

use bulkhead_model::{InstanceAddr, InstanceKey, ProviderAddr, Str};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::format::InstanceJson;
use crate::{Record, RecoveryKey, State, Unsettled};

const VERSION: u64 = 1;
/// Hex digits of SHA-256 that start a line.
const CHECKSUM: usize = 16;

/// The latest news of one instance. Each entry makes the earlier ones about that instance void.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "EntryJson", try_from = "EntryJson")]
#[non_exhaustive]
pub enum Entry {
    /// It has this object.
    Object(InstanceAddr, ProviderAddr, Arc<Record>),
    /// It may have an object.
    Unsettled(InstanceAddr, ProviderAddr, Unsettled),
    /// It has no object.
    Gone(InstanceAddr),
    /// Its object, this one, has been set aside under this name, to be deleted once it is replaced.
    Deposed(InstanceAddr, ProviderAddr, Str, Arc<Record>),
    /// The object that was set aside under this name is no more. This leaves its current one as it is.
    Disposed(InstanceAddr, Str),
    /// Its object is about to be updated or deleted. This alone voids nothing: a refresh will tell
    /// what came of it.
    Changing(InstanceAddr),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum EntryJson {
    Object { address: String, provider: String, instance: InstanceJson },
    Unsettled { address: String, provider: String, clue: RecoveryKey, instance: InstanceJson },
    Gone { address: String },
    Deposed { address: String, provider: String, name: Str, instance: InstanceJson },
    Disposed { address: String, name: Str },
    Changing { address: String },
}

/// One commit.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Line {
    version: u64,
    /// With `serial`, the state that these entries follow.
    pub(crate) lineage: String,
    pub(crate) serial: u64,
    /// Set on the line that is written just before that state is: the SHA-256 of its text. If that
    /// write happened, the state has all that earlier lines say, but for the entries of this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) fold: Option<String>,
    pub(crate) entries: Vec<Entry>,
}

impl Line {
    pub(crate) fn new(after: &State, fold: Option<String>, entries: Vec<Entry>) -> Self {
        Self { version: VERSION, lineage: after.lineage.clone(), serial: after.serial, fold, entries }
    }

    pub(crate) fn follows(&self, state: &State) -> bool {
        (&self.lineage, self.serial) == (&state.lineage, state.serial)
    }

    pub(crate) fn encode(&self) -> Bytes {
        let mut json = serde_json::to_vec(self).expect("every key is a string, and memory takes any write");
        // Attributes keep the layout that they were read with. JSON has no line break inside a string.
        json.iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
        [&sha256(&json).as_bytes()[..CHECKSUM], b" ", &json, b"\n"].concat().into()
    }

    /// Reads all lines but a torn last one, which nobody was told had been kept.
    pub(crate) fn decode_all(journal: &[u8]) -> Result<Vec<Self>, String> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }
        let decode = |(line, number): (&[u8], usize)| {
            let json = verified(line).ok_or_else(|| format!("line {number} is damaged"))?;
            let invalid = |error| format!("line {number} is invalid: {error}");
            match serde_json::from_slice(json).map_err(invalid)? {
                Header { version: VERSION } => serde_json::from_slice(json).map_err(invalid),
                Header { version } => Err(format!(
                    "it has version {version}, and this Bulkhead reads {VERSION}; plan once with the one that wrote it"
                )),
            }
        };
        lines(without_torn_end(journal)).zip(1..).map(decode).collect()
    }
}

fn lines(journal: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    journal.split_inclusive(|byte| *byte == b'\n')
}

/// The JSON of a line that is whole.
fn verified(line: &[u8]) -> Option<&[u8]> {
    let (checksum, rest) = line.strip_suffix(b"\n")?.split_at_checked(CHECKSUM)?;
    rest.strip_prefix(b" ").filter(|json| sha256(json).as_bytes().starts_with(checksum))
}

pub(crate) fn is_whole(line: &[u8]) -> bool {
    verified(line).is_some()
}

/// A crash leaves a line with no end, and a power cut may leave one with a hole. Any other last
/// line was acted on, and one that follows damage cannot be judged.
pub(crate) fn without_torn_end(journal: &[u8]) -> &[u8] {
    let torn = lines(journal).next_back().filter(|line| !line.ends_with(b"\n") || line.contains(&0));
    let rest = &journal[..journal.len() - torn.map_or(0, <[u8]>::len)];
    if torn.is_some() && lines(rest).all(is_whole) { rest } else { journal }
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Entry {
    pub(crate) fn addr(&self) -> &InstanceAddr {
        let (Self::Object(addr, ..)
        | Self::Unsettled(addr, ..)
        | Self::Gone(addr)
        | Self::Changing(addr)
        | Self::Deposed(addr, ..)
        | Self::Disposed(addr, _)) = self;
        addr
    }
}

impl State {
    /// Takes in what `entry` says.
    pub fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::Object(addr, provider, record) => self.insert(addr, provider, record.clone()),
            Entry::Unsettled(addr, provider, unsettled) => self.insert_unsettled(addr, provider, unsettled.clone()),
            Entry::Gone(addr) => drop(self.remove(addr)),
            Entry::Deposed(addr, provider, name, record) => self.depose(addr, provider, name, record.clone()),
            Entry::Disposed(addr, name) => self.dispose(addr, name),
            Entry::Changing(_) => {}
        }
    }

    /// What format 4 has no place for.
    pub(crate) fn unsettled_entries(&self) -> Vec<Entry> {
        let entry =
            |(addr, provider, it): (_, &ProviderAddr, &Unsettled)| Entry::Unsettled(addr, provider.clone(), it.clone());
        self.unsettled().map(entry).collect()
    }
}

impl From<Entry> for EntryJson {
    fn from(entry: Entry) -> Self {
        let address = entry.addr().to_string();
        let instance = |record: &Record| InstanceJson::new(&InstanceKey::Single, None, record);
        match entry {
            Entry::Object(_, provider, record) => {
                Self::Object { address, provider: provider.to_string(), instance: instance(&record) }
            }
            Entry::Unsettled(_, provider, Unsettled { clue, record }) => {
                Self::Unsettled { address, provider: provider.to_string(), clue, instance: instance(&record) }
            }
            Entry::Gone(_) => Self::Gone { address },
            Entry::Deposed(_, provider, name, record) => {
                Self::Deposed { address, provider: provider.to_string(), name, instance: instance(&record) }
            }
            Entry::Disposed(_, name) => Self::Disposed { address, name },
            Entry::Changing(_) => Self::Changing { address },
        }
    }
}

impl TryFrom<EntryJson> for Entry {
    type Error = String;

    fn try_from(json: EntryJson) -> Result<Self, String> {
        fn parse<T: std::str::FromStr<Err: ToString>>(text: &str) -> Result<T, String> {
            text.parse().map_err(|error: T::Err| error.to_string())
        }
        let record = |instance: InstanceJson| instance.read().map(|(.., record)| Arc::new(record));
        Ok(match json {
            EntryJson::Object { address, provider, instance } => {
                Self::Object(parse(&address)?, parse(&provider)?, record(instance)?)
            }
            EntryJson::Unsettled { address, provider, clue, instance } => {
                Self::Unsettled(parse(&address)?, parse(&provider)?, Unsettled { clue, record: record(instance)? })
            }
            EntryJson::Gone { address } => Self::Gone(parse(&address)?),
            EntryJson::Deposed { address, provider, name, instance } => {
                Self::Deposed(parse(&address)?, parse(&provider)?, name, record(instance)?)
            }
            EntryJson::Disposed { address, name } => Self::Disposed(parse(&address)?, name),
            EntryJson::Changing { address } => Self::Changing(parse(&address)?),
        })
    }
}
