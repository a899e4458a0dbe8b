//! `init` and `validate`, which take no lock and change no state.

use bulkhead_engine::Engine;
use bulkhead_views::Output;
use bulkhead_views::render::style::{DIM, GREEN, paint};
use bulkhead_views::render::text::one_line;

use super::{Format, Outcome, Session, advice};
use crate::Exit;

impl Session {
    pub(super) async fn init(&self, engine: &Engine) -> Outcome {
        self.require_configuration(engine)?;
        let providers = self.progress.during("Initializing", engine.init()).await?;
        self.check(self.progress.during("Validating", engine.validate()).await).await?;
        for provider in providers {
            let name = one_line(format_args!("{} {}", provider.name(), provider.schema().version));
            let digest = paint(DIM, format!("(sha256 {})", provider.sha256()));
            self.console.print(&format!("Provider {} {digest}\n", name.trim_end()));
        }
        let next = advice("Run `bulkhead plan` to see what would change.");
        self.console.print(&format!("{}{next}\n", paint(GREEN.bold(), "Ready.")));
        Ok(Exit::Success)
    }

    pub(super) async fn validate(&self, engine: &Engine) -> Outcome {
        self.require_configuration(engine)?;
        self.check(self.progress.during("Validating", engine.validate()).await).await?;
        if self.format != Format::Validation {
            self.console.print(&format!("{}\n", paint(GREEN.bold(), "The configuration is valid.")));
        }
        Ok(Exit::Success)
    }
}
