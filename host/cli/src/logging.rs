//! `TF_LOG`: Bulkhead's own traces, on stderr or in the file that `TF_LOG_PATH` names.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Mutex;
use std::{env, panic};

use bulkhead_model::{Diagnostic, printable};
use tracing::level_filters::LevelFilter;
use tracing::{Level, Metadata, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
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
    start(subscriber)
}

/// Starts logging as a provider: to stderr, from where Terraform takes the lines into its own log.
pub(crate) fn install_for_plugin() -> Result<(), Diagnostic> {
    panic::set_hook(Box::new(|panic| drop(Tagged(Level::ERROR).write_all(panic.to_string().as_bytes()))));
    let own = env::var("TF_LOG_PROVIDER").ok().filter(|word| !word.is_empty());
    let level = own.as_deref().map_or_else(level, parse_level);
    if level == LevelFilter::OFF {
        return Ok(());
    }
    let lines = tracing_subscriber::fmt::layer().with_span_events(FmtSpan::CLOSE).log_internal_errors(false);
    let lines = lines.without_time().with_level(false).with_writer(Tagged(Level::INFO));
    start(tracing_subscriber::registry().with(lines).with(Targets::new().with_target("bulkhead", level)))
}

fn start(subscriber: impl Subscriber + Send + Sync) -> Result<(), Diagnostic> {
    tracing::subscriber::set_global_default(subscriber)
        .map_err(|error| Diagnostic::error(format!("cannot start logging: {error}")))
}

/// Whether anything is being logged.
pub(crate) fn is_on() -> bool {
    level() != LevelFilter::OFF
}

fn level() -> LevelFilter {
    parse_level(&env::var("TF_LOG").unwrap_or_default())
}

/// As in Terraform, a word that is not a level means `trace`.
fn parse_level(word: &str) -> LevelFilter {
    match word.to_lowercase().as_str() {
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

/// Writes to stderr with the level before every line. Terraform sorts a plugin's lines by that tag,
/// and takes one that starts with `panic: ` for a crash.
struct Tagged(Level);

impl MakeWriter<'_> for Tagged {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        Self(self.0)
    }

    fn make_writer_for(&self, event: &Metadata<'_>) -> Self {
        Self(*event.level())
    }
}

impl Tagged {
    fn lines(&self, event: &[u8]) -> String {
        printable(&String::from_utf8_lossy(event)).lines().map(|line| format!("[{}] {line}\n", self.0)).collect()
    }
}

impl Write for Tagged {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(self.lines(event).as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_of_a_plugins_log_looks_like_a_crash() {
        assert_eq!(Tagged(Level::WARN).lines(b"guest said\npanic: boom\n"), "[WARN] guest said\n[WARN] panic: boom\n");
    }
}
