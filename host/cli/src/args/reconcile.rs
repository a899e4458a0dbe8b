//! The arguments of `reconcile`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::Variables;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_INTERVAL: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Debug, Args)]
pub(crate) struct Reconcile {
    /// The projects to look after
    #[arg(value_name = "DIR", default_value = ".")]
    pub(crate) dirs: Vec<PathBuf>,

    /// Rest this long between passes over a project
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = interval)]
    pub(crate) interval: Duration,

    /// Delete and replace objects too, instead of holding that back
    #[arg(long)]
    pub(crate) allow_destroy: bool,

    /// Destroy something only once the files have called for that during this long
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = delay, requires = "allow_destroy")]
    pub(crate) destroy_delay: Duration,

    /// Change nothing, and only report
    #[arg(long, conflicts_with = "allow_destroy")]
    pub(crate) observe: bool,

    /// Serve /healthz, /readyz, /status and /metrics here
    #[arg(long, value_name = "HOST:PORT")]
    pub(crate) listen: Option<String>,

    /// Log one JSON object a line, on stdout
    #[arg(long)]
    pub(crate) json: bool,

    #[command(flatten)]
    pub(crate) variables: Variables,

    /// Run at most this many operations at once in a project [default: 64 reads, 10 writes]
    #[arg(long, value_name = "N")]
    pub(crate) parallelism: Option<NonZeroUsize>,
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let is_sensible = (SHORTEST_INTERVAL..=LONGEST_INTERVAL).contains(&interval);
    if is_sensible { Ok(interval) } else { Err("it must be between 100ms and 7d".into()) }
}

fn delay(text: &str) -> Result<Duration, String> {
    let delay = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if delay <= LONGEST_INTERVAL { Ok(delay) } else { Err("it must be at most 7d".into()) }
}
