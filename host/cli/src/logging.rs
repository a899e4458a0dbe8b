//! `TF_LOG`: Bulkhead's own traces, on stderr or in the file that `TF_LOG_PATH` names.

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Mutex;

use bulkhead_model::{Diagnostic, printable};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

/// Starts logging, if `TF_LOG` asks for it.
pub(crate) fn install() -> Result<(), Diagnostic> {
    let level = level();
    if level == LevelFilter::OFF {
        return Ok(());
    }
    let sink: Box<dyn Write + Send> = match env::var_os("TF_LOG_PATH").filter(|path| !path.is_empty()) {
        Some(path) => Box::new(File::options().create(true).append(true).open(&path).map_err(|error| {
            Diagnostic::error(format!("cannot open {}, which TF_LOG_PATH names: {error}", path.display()))
        })?),
        None => Box::new(io::stderr()),
    };
    let lines = tracing_subscriber::fmt::layer().with_span_events(FmtSpan::CLOSE).log_internal_errors(false);
    // Other crates' traces stay out: those of an HTTP client can hold credentials.
    let own = Targets::new().with_target("bulkhead", level);
    let subscriber = tracing_subscriber::registry().with(lines.with_writer(Mutex::new(Printable(sink)))).with(own);
    tracing::subscriber::set_global_default(subscriber)
        .map_err(|error| Diagnostic::error(format!("cannot start logging: {error}")))
}

/// Whether anything is being logged.
pub(crate) fn is_on() -> bool {
    level() != LevelFilter::OFF
}

/// As in Terraform, a word that is not a level means `trace`.
fn level() -> LevelFilter {
    match env::var("TF_LOG").unwrap_or_default().to_lowercase().as_str() {
        "" | "off" => LevelFilter::OFF,
        "error" => LevelFilter::ERROR,
        "warn" => LevelFilter::WARN,
        "info" => LevelFilter::INFO,
        "debug" => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    }
}

/// Keeps what is logged from steering a terminal. Each write is one whole event.
struct Printable<W>(W);

impl<W: Write> Write for Printable<W> {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        self.0.write_all(printable(&String::from_utf8_lossy(event)).as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
