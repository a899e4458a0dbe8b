//! The limits, their defaults, and how the policy changes them.

use std::num::NonZeroU64;
use std::time::Duration;

use bytesize::ByteSize;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

const MIB: u64 = 1 << 20;
/// The cap on every duration. It is longer than any run, and short enough to add to the present time without overflow.
const MAX_DURATION: Duration = Duration::from_secs(365 * 24 * 3600);

/// The limits on one provider.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The deadline of an operation that changes nothing.
    pub read_timeout: Duration,
    /// The deadline of a create, update or delete.
    pub write_timeout: Duration,
    /// The time that connecting to a server may take.
    pub connect_timeout: Duration,
    /// The time for which a server may send nothing.
    pub idle_timeout: Duration,
    /// The time that compiling the component may take.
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
    /// The number of instances of a Go provider that may write at once, for each `provider` block.
    pub writers: u64,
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

/// The limits on a whole run. The program that calls the providers has to enforce them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunLimits {
    /// The number of reads and plans that may run at once: `limits.parallel_reads`.
    pub reads: usize,
    /// The number of writes that may run at once: `limits.parallel_writes`.
    pub writes: usize,
    /// The maximum size of one configuration file, in bytes: `limits.config_file`.
    pub file: u64,
    /// The maximum size of one downloaded module, both packed and unpacked, in bytes: `limits.module`.
    pub module: u64,
    /// The maximum number of resource instances: `limits.instances`.
    pub instances: usize,
    /// The time that evaluating one expression may take: `limits.expression_timeout`.
    pub expression_timeout: Duration,
}

/// A `limits` table, in which everything is optional.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct LimitsTable {
    read_timeout: Option<DurationSetting>,
    write_timeout: Option<DurationSetting>,
    connect_timeout: Option<DurationSetting>,
    idle_timeout: Option<DurationSetting>,
    compile_timeout: Option<DurationSetting>,
    compile_memory: Option<SizeSetting>,
    fuel: Option<NonZeroU64>,
    memory: Option<SizeSetting>,
    value: Option<SizeSetting>,
    log: Option<SizeSetting>,
    cache: Option<SizeSetting>,
    component: Option<SizeSetting>,
    handles: Option<NonZeroU64>,
    sockets: Option<NonZeroU64>,
    writers: Option<NonZeroU64>,
    parallel_reads: Option<NonZeroU64>,
    parallel_writes: Option<NonZeroU64>,
    config_file: Option<SizeSetting>,
    module: Option<SizeSetting>,
    instances: Option<NonZeroU64>,
    expression_timeout: Option<DurationSetting>,
}

impl Limit {
    /// Returns the key of this limit in a `limits` table.
    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Fuel => "fuel",
            Self::Memory => "memory",
            Self::Value => "value",
            Self::Log => "log",
            Self::Component => "component",
            Self::Handles => "handles",
            Self::Sockets => "sockets",
        }
    }
}

impl Limits {
    /// Returns the default limits, overridden by each of the `tables` in turn, so that the last table wins.
    pub(super) fn from_tables(tables: [&LimitsTable; 3]) -> Self {
        let last_first = || tables.into_iter().rev();
        let duration = |get: fn(&LimitsTable) -> Option<DurationSetting>, default_seconds| {
            last_first().find_map(get).map_or(Duration::from_secs(default_seconds), |setting| setting.0)
        };
        let size = |get: fn(&LimitsTable) -> Option<SizeSetting>, default_bytes| {
            last_first().find_map(get).map_or(default_bytes, |setting| setting.0)
        };
        let count = |get: fn(&LimitsTable) -> Option<NonZeroU64>, default| {
            last_first().find_map(get).map_or(default, NonZeroU64::get)
        };
        Self {
            read_timeout: duration(|table| table.read_timeout, 2 * 60),
            write_timeout: duration(|table| table.write_timeout, 20 * 60),
            connect_timeout: duration(|table| table.connect_timeout, 10),
            idle_timeout: duration(|table| table.idle_timeout, 30),
            compile_timeout: duration(|table| table.compile_timeout, 5 * 60),
            compile_memory: size(|table| table.compile_memory, 4096 * MIB),
            fuel: count(|table| table.fuel, 60_000_000_000),
            memory: size(|table| table.memory, 256 * MIB),
            value: size(|table| table.value, 64 * MIB),
            log: size(|table| table.log, MIB),
            cache: size(|table| table.cache, 32 * MIB),
            component: size(|table| table.component, 128 * MIB),
            handles: count(|table| table.handles, 4096),
            sockets: count(|table| table.sockets, 16),
            writers: count(|table| table.writers, 1),
        }
    }

    /// Returns the amount of a limit as a message writes it, such as `256 MiB`.
    pub(super) fn format_amount(&self, limit: Limit) -> String {
        let format_size = |bytes| ByteSize(bytes).display().iec().to_string().replace(".0 ", " ");
        match limit {
            Limit::Fuel => format!("{} units of fuel", self.fuel),
            Limit::Memory => format_size(self.memory),
            Limit::Value => format_size(self.value),
            Limit::Log => format_size(self.log),
            Limit::Component => format_size(self.component),
            Limit::Handles => self.handles.to_string(),
            Limit::Sockets => self.sockets.to_string(),
        }
    }
}

impl LimitsTable {
    /// Returns the limits on a whole run, with the default for each limit that this table leaves out.
    pub(super) fn run_limits(&self) -> RunLimits {
        let count = |setting: Option<NonZeroU64>, default| match setting {
            Some(count) => count.get().min(u32::MAX.into()) as usize,
            None => default,
        };
        RunLimits {
            reads: count(self.parallel_reads, 64),
            writes: count(self.parallel_writes, 10),
            file: self.config_file.map_or(32 * MIB, |setting| setting.0),
            module: self.module.map_or(256 * MIB, |setting| setting.0),
            instances: count(self.instances, 1_000_000),
            expression_timeout: self.expression_timeout.map_or(Duration::from_secs(2 * 60), |setting| setting.0),
        }
    }

    /// Deserializes the `limits` table of one provider, which must not set a limit on the whole run.
    pub(super) fn deserialize_for_provider<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let table = Self::deserialize(deserializer)?;
        let run_limits = [
            ("parallel_reads", table.parallel_reads.is_some()),
            ("parallel_writes", table.parallel_writes.is_some()),
            ("config_file", table.config_file.is_some()),
            ("module", table.module.is_some()),
            ("instances", table.instances.is_some()),
            ("expression_timeout", table.expression_timeout.is_some()),
        ];
        for (key, is_set) in run_limits {
            if is_set {
                return Err(D::Error::custom(format!("`{key}` belongs in the top-level [limits] table")));
            }
        }
        Ok(table)
    }
}

/// A duration as the policy writes it, such as `"30s"`. It is never zero.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
struct DurationSetting(Duration);

impl TryFrom<toml::Value> for DurationSetting {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        // humantime would read "2M" as two months.
        if let Some(text) = value.as_str()
            && !text.contains('M')
            && let Ok(duration) = humantime::parse_duration(text)
            && !duration.is_zero()
        {
            return Ok(Self(duration.min(MAX_DURATION)));
        }
        Err(format!(r#"{value} is not a duration like "30s" or "2m""#))
    }
}

/// A number of bytes as the policy writes it, such as `"256MiB"`. The unit is required.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
struct SizeSetting(u64);

impl TryFrom<toml::Value> for SizeSetting {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        if let Some(text) = value.as_str()
            && text.ends_with(char::is_alphabetic)
            && let Ok(ByteSize(bytes)) = text.parse()
        {
            return Ok(Self(bytes));
        }
        Err(format!(r#"{value} is not a size like "256MiB""#))
    }
}
