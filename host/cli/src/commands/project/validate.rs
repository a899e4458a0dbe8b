//! `init` and `validate`, which take no lock and change no state.

use bulkhead_engine::Engine;
use bulkhead_views::Output;
use bulkhead_views::render::style::{DIM, GREEN, paint};
use bulkhead_views::render::text::one_line;

use super::{CommandResult, Format, Session, next_step};
use crate::Exit;

impl Session {
    pub(super) async fn init(&self, engine: &Engine) -> CommandResult {
        self.require_configuration(engine)?;
        let providers = self.progress.during("Initializing", engine.init()).await?;
        let diagnostics = self.progress.during("Validating", engine.validate()).await;
        self.fail_or_warn(diagnostics).await?;
        for provider in providers {
            let name = one_line(format_args!("{} {}", provider.name(), provider.schema().version));
            let digest = paint(DIM, format!("(sha256 {})", provider.sha256()));
            self.console.print(&format!("Provider {} {digest}\n", name.trim_end()));
        }
        let next = next_step("Run `bulkhead plan` to see what would change.");
        self.console.print(&format!("{}{next}\n", paint(GREEN.bold(), "Ready.")));
        Ok(Exit::Success)
    }

    pub(super) async fn validate(&self, engine: &Engine) -> CommandResult {
        self.require_configuration(engine)?;
        let diagnostics = self.progress.during("Validating", engine.validate()).await;
        self.fail_or_warn(diagnostics).await?;
        if self.format != Format::JsonValidation {
            self.console.print(&format!("{}\n", paint(GREEN.bold(), "The configuration is valid.")));
        }
        Ok(Exit::Success)
    }
}
