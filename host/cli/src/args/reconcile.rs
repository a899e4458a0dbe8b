//! The arguments of `reconcile`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::VariableFlags;

const MIN_INTERVAL: Duration = Duration::from_millis(100);
const MAX_DURATION: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Debug, Args)]
pub(crate) struct Reconcile {
    /// The directories of the configurations to reconcile
    #[arg(value_name = "DIR", default_value = ".")]
    pub(crate) dirs: Vec<PathBuf>,

    /// Wait this long between one plan and apply of a project and the next
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_interval)]
    pub(crate) interval: Duration,

    /// Also delete and replace objects, instead of only reporting those changes
    #[arg(long)]
    pub(crate) allow_destroy: bool,

    /// Make a destructive change only after it has been in every plan for this long
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_delay, requires = "allow_destroy")]
    pub(crate) destroy_delay: Duration,

    /// Change nothing, and only report
    #[arg(long, conflicts_with = "allow_destroy")]
    pub(crate) observe: bool,

    /// Serve /healthz, /readyz, /status and /metrics here
    #[arg(long, value_name = "HOST:PORT")]
    pub(crate) listen: Option<String>,

    /// Log one JSON object per line, on stdout
    #[arg(long)]
    pub(crate) json: bool,

    #[command(flatten)]
    pub(crate) variables: VariableFlags,

    /// Run at most this many operations at once in a project [default: 64 reads, 10 writes]
    #[arg(long, value_name = "N")]
    pub(crate) parallelism: Option<NonZeroUsize>,
}

fn parse_interval(text: &str) -> Result<Duration, String> {
    let interval = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let is_in_range = (MIN_INTERVAL..=MAX_DURATION).contains(&interval);
    if is_in_range { Ok(interval) } else { Err("it must be between 100ms and 7d".into()) }
}

fn parse_delay(text: &str) -> Result<Duration, String> {
    let delay = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if delay <= MAX_DURATION { Ok(delay) } else { Err("it must be at most 7d".into()) }
}
