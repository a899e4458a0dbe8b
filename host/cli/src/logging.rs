//! Implements `TF_LOG`, which writes Bulkhead's own traces to stderr or to the file that `TF_LOG_PATH` names.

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
    let level = level_from_env();
    if level == LevelFilter::OFF {
        return Ok(());
    }
    let writer = Mutex::new(PrintableWriter(open_log()?));
    let lines = tracing_subscriber::fmt::layer().with_span_events(FmtSpan::CLOSE).log_internal_errors(false);
    start(tracing_subscriber::registry().with(lines.with_writer(writer)).with(only_own_traces(level)))
}

/// Starts logging in a Terraform plugin. The lines go to stderr, from where Terraform takes them into its own log.
pub(crate) fn install_for_plugin() -> Result<(), Diagnostic> {
    panic::set_hook(Box::new(|panic| {
        LevelTagWriter(Level::ERROR).write_all(panic.to_string().as_bytes()).ok();
    }));
    let level = match env::var("TF_LOG_PROVIDER") {
        Ok(word) if !word.is_empty() => parse_level(&word),
        _ => level_from_env(),
    };
    if level == LevelFilter::OFF {
        return Ok(());
    }
    let lines = tracing_subscriber::fmt::layer().with_span_events(FmtSpan::CLOSE).log_internal_errors(false);
    let lines = lines.without_time().with_level(false).with_writer(LevelTagWriter(Level::INFO));
    start(tracing_subscriber::registry().with(lines).with(only_own_traces(level)))
}

fn open_log() -> Result<Box<dyn Write + Send>, Diagnostic> {
    let path = env::var_os("TF_LOG_PATH").unwrap_or_default();
    if path.is_empty() {
        return Ok(Box::new(io::stderr()));
    }
    match File::options().create(true).append(true).open(&path) {
        Ok(file) => Ok(Box::new(file)),
        Err(error) => {
            Err(Diagnostic::error(format!("cannot open {}, which TF_LOG_PATH names: {error}", path.display())))
        }
    }
}

/// Returns a filter that leaves out the traces of other crates, since those of an HTTP client can hold credentials.
fn only_own_traces(level: LevelFilter) -> Targets {
    Targets::new().with_target("bulkhead", level)
}

fn start(subscriber: impl Subscriber + Send + Sync) -> Result<(), Diagnostic> {
    tracing::subscriber::set_global_default(subscriber)
        .map_err(|error| Diagnostic::error(format!("cannot start logging: {error}")))
}

/// Returns whether `TF_LOG` turns logging on.
pub(crate) fn is_enabled() -> bool {
    level_from_env() != LevelFilter::OFF
}

fn level_from_env() -> LevelFilter {
    parse_level(&env::var("TF_LOG").unwrap_or_default())
}

/// Parses a log level. As in Terraform, a word that is not a level means `trace`.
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

/// Replaces control characters, so that no logged text can control a terminal. Each write is one whole event.
struct PrintableWriter<W>(W);

impl<W: Write> Write for PrintableWriter<W> {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        self.0.write_all(printable(&String::from_utf8_lossy(event)).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Writes to stderr with the level before every line. Terraform classifies a plugin's lines by that tag,
/// and mistakes a line that starts with `panic: ` for a crash.
struct LevelTagWriter(Level);

impl MakeWriter<'_> for LevelTagWriter {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        Self(self.0)
    }

    fn make_writer_for(&self, event: &Metadata<'_>) -> Self {
        Self(*event.level())
    }
}

impl LevelTagWriter {
    fn tag_lines(&self, event: &[u8]) -> String {
        printable(&String::from_utf8_lossy(event)).lines().map(|line| format!("[{}] {line}\n", self.0)).collect()
    }
}

impl Write for LevelTagWriter {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(self.tag_lines(event).as_bytes())?;
        Ok(event.len())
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
        assert_eq!(
            LevelTagWriter(Level::WARN).tag_lines(b"guest said\npanic: boom\n"),
            "[WARN] guest said\n[WARN] panic: boom\n"
        );
    }
}
