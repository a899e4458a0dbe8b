//! The limits, their defaults, and how the policy changes them.

use std::num::NonZeroU64;
use std::time::Duration;

use bytesize::ByteSize;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

const MIB: u64 = 1 << 20;
/// Longer than any run, and short enough to add to the present time.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

/// The limits on one provider.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The deadline of an operation that changes nothing.
    pub read_timeout: Duration,
    /// The deadline of a create, update or delete.
    pub write_timeout: Duration,
    /// How long connecting to a server may take.
    pub connect_timeout: Duration,
    /// How long a server may be silent.
    pub idle_timeout: Duration,
    /// How long compiling the component may take.
    pub compile_timeout: Duration,
    /// The bytes of memory that compiling may take.
    pub compile_memory: u64,
    /// The fuel, or count of instructions, for one operation.
    pub fuel: u64,
    /// The bytes of memory for one instance.
    pub memory: u64,
    /// The bytes in one value that enters or leaves the provider.
    pub value: u64,
    /// The bytes that one operation may log.
    pub log: u64,
    /// The bytes in the cache of one `provider` block.
    pub cache: u64,
    /// The bytes in the component.
    pub component: u64,
    /// The handles that one operation may hold at once.
    pub handles: u64,
    /// The sockets that one operation may hold at once.
    pub sockets: u64,
}

/// A limit on a size or a count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    /// The setting `limits.fuel`.
    Fuel,
    /// The setting `limits.memory`.
    Memory,
    /// The setting `limits.value`.
    Value,
    /// The setting `limits.log`.
    Log,
    /// The setting `limits.component`.
    Component,
    /// The setting `limits.handles`.
    Handles,
    /// The setting `limits.sockets`.
    Sockets,
}

/// The limits on a whole run, which whoever drives the providers applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunLimits {
    /// Reads and plans at once: `limits.parallel_reads`.
    pub reads: usize,
    /// Writes at once: `limits.parallel_writes`.
    pub writes: usize,
    /// Bytes in one configuration file: `limits.config_file`.
    pub file: u64,
    /// Resource instances: `limits.instances`.
    pub instances: usize,
    /// How long one expression may take: `limits.expression_timeout`.
    pub expression_timeout: Duration,
}

/// A `limits` table, in which everything is optional.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct LimitsTable {
    read_timeout: Option<Time>,
    write_timeout: Option<Time>,
    connect_timeout: Option<Time>,
    idle_timeout: Option<Time>,
    compile_timeout: Option<Time>,
    compile_memory: Option<Size>,
    fuel: Option<NonZeroU64>,
    memory: Option<Size>,
    value: Option<Size>,
    log: Option<Size>,
    cache: Option<Size>,
    component: Option<Size>,
    handles: Option<NonZeroU64>,
    sockets: Option<NonZeroU64>,
    parallel_reads: Option<NonZeroU64>,
    parallel_writes: Option<NonZeroU64>,
    config_file: Option<Size>,
    instances: Option<NonZeroU64>,
    expression_timeout: Option<Time>,
}

impl Limits {
    /// The defaults, overridden by each table in turn.
    pub(super) fn layered(tables: [&LimitsTable; 3]) -> Self {
        let last_first = || tables.into_iter().rev();
        let time = |pick: fn(&LimitsTable) -> Option<Time>, seconds| {
            last_first().find_map(pick).map_or(Duration::from_secs(seconds), |time| time.0)
        };
        let size = |pick: fn(&LimitsTable) -> Option<Size>, mib| last_first().find_map(pick).map_or(mib * MIB, |s| s.0);
        let count = |pick: fn(&LimitsTable) -> Option<NonZeroU64>, default| {
            last_first().find_map(pick).map_or(default, NonZeroU64::get)
        };
        Self {
            read_timeout: time(|table| table.read_timeout, 2 * 60),
            write_timeout: time(|table| table.write_timeout, 20 * 60),
            connect_timeout: time(|table| table.connect_timeout, 10),
            idle_timeout: time(|table| table.idle_timeout, 30),
            compile_timeout: time(|table| table.compile_timeout, 5 * 60),
            compile_memory: size(|table| table.compile_memory, 4096),
            fuel: count(|table| table.fuel, 60_000_000_000),
            memory: size(|table| table.memory, 256),
            value: size(|table| table.value, 64),
            log: size(|table| table.log, 1),
            cache: size(|table| table.cache, 32),
            component: size(|table| table.component, 128),
            handles: count(|table| table.handles, 4096),
            sockets: count(|table| table.sockets, 16),
        }
    }

    /// The key of a limit, and its amount as a message gives it.
    pub(super) fn describe(&self, limit: Limit) -> (&'static str, String) {
        let size = |bytes| ByteSize(bytes).display().iec().to_string().replace(".0 ", " ");
        match limit {
            Limit::Fuel => ("fuel", format!("{} units of fuel", self.fuel)),
            Limit::Memory => ("memory", size(self.memory)),
            Limit::Value => ("value", size(self.value)),
            Limit::Log => ("log", size(self.log)),
            Limit::Component => ("component", size(self.component)),
            Limit::Handles => ("handles", self.handles.to_string()),
            Limit::Sockets => ("sockets", self.sockets.to_string()),
        }
    }
}

impl LimitsTable {
    pub(super) fn run_limits(&self) -> RunLimits {
        let count = |set: Option<NonZeroU64>, default| set.map_or(default, |n| n.get().min(u32::MAX.into()) as usize);
        RunLimits {
            reads: count(self.parallel_reads, 64),
            writes: count(self.parallel_writes, 10),
            file: self.config_file.map_or(32 * MIB, |size| size.0),
            instances: count(self.instances, 1_000_000),
            expression_timeout: self.expression_timeout.map_or(Duration::from_secs(2 * 60), |time| time.0),
        }
    }

    pub(super) fn for_one_provider<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let table = Self::deserialize(deserializer)?;
        let for_the_run = [
            table.parallel_reads.map(|_| "parallel_reads"),
            table.parallel_writes.map(|_| "parallel_writes"),
            table.config_file.map(|_| "config_file"),
            table.instances.map(|_| "instances"),
            table.expression_timeout.map(|_| "expression_timeout"),
        ];
        match for_the_run.into_iter().flatten().next() {
            Some(key) => Err(D::Error::custom(format!("`{key}` belongs in the top-level [limits] table"))),
            None => Ok(table),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
struct Time(Duration);

impl TryFrom<toml::Value> for Time {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        // To humantime, "2M" is two months.
        let text = value.as_str().filter(|text| !text.contains('M'));
        let time = text.and_then(|text| humantime::parse_duration(text).ok()).filter(|time| !time.is_zero());
        time.map(|time| Self(time.min(LONGEST)))
            .ok_or_else(|| format!(r#"{value} is not a duration like "30s" or "2m""#))
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
struct Size(u64);

impl TryFrom<toml::Value> for Size {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let with_unit = value.as_str().filter(|text| text.ends_with(char::is_alphabetic));
        let size = with_unit.and_then(|text| text.parse::<ByteSize>().ok());
        size.map(|size| Self(size.0)).ok_or_else(|| format!(r#"{value} is not a size like "256MiB""#))
    }
}
