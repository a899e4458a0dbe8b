//! Deletes all that the check has made, and names whatever would not go.

use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Mode};
use bulkhead_state::{RecoveryKey, State};
use bulkhead_views::render::text::{one_line, quoted};

use super::Check;
use super::harness::{Goal, Harness};

impl Check<'_> {
    pub(super) async fn clean_up(&self) {
        self.clear_side().await;
        self.fault_injector.shielding(self.clear(&self.main, None)).await;
    }

    /// Deletes the object that only the side state may know of. The rest of that state is the main one's.
    pub(super) async fn clear_side(&self) {
        let addr = self.aside.lock().take();
        if let Some(addr) = addr {
            self.fault_injector.shielding(self.clear(&self.side, Some(&addr))).await;
        }
    }

    async fn clear(&self, harness: &Harness, only: Option<&InstanceAddr>) {
        if let Err(errors) = self.try_to_clear(harness, only).await {
            self.note(errors.into_iter().filter(|error| !error.is_interrupt()).collect());
            match harness.state().await {
                Ok(state) => self.leave(&state, |addr| only.is_none_or(|only| only == addr)),
                Err(_) => self.left.lock().push("whatever is in the state, which cannot be read".into()),
            }
        }
    }

    async fn try_to_clear(&self, harness: &Harness, only: Option<&InstanceAddr>) -> Result<(), Diagnostics> {
        let state = harness.state().await?;
        if state.resources.is_empty() {
            return Ok(());
        }
        // A create with a token is settled only by repeating it.
        for (addr, ..) in state.unsettled().filter(|(.., unsettled)| matches!(unsettled.clue, RecoveryKey::Token(_))) {
            let _ = harness.apply(Goal::new(self.base).only(&addr)).await;
        }
        let (before, state) = (harness.snapshot()?, harness.state().await?);
        let goal = only.into_iter().fold(Goal::new(self.base).destroyed(), Goal::only);
        // The provider is suspect. First its read gets no say, and then its delete is spared what has gone.
        if harness.apply_regardless(goal.unrefreshed()).await.is_err() {
            harness.apply_regardless(goal).await?;
        }
        harness.restore(&before)?;
        let survivors = harness.remaining(goal).await.map(|preview| preview.changes).unwrap_or_default();
        self.leave(&state, |addr| survivors.iter().any(|survivor| survivor.addr == *addr));
        Ok(())
    }

    fn leave(&self, state: &State, is_left: impl Fn(&InstanceAddr) -> bool) {
        let certain = state.addresses().filter(|addr| addr.resource.mode == Mode::Managed).map(|addr| (addr, ""));
        let doubtful = state.unsettled().map(|(addr, ..)| (addr, ", if its create went through"));
        for (addr, doubt) in certain.chain(doubtful).filter(|(addr, _)| is_left(addr)) {
            let id = state.last_known(&addr).and_then(|record| record.id());
            let id = id.map(|id| format!(" with the id {}", quoted(&id))).unwrap_or_default();
            self.left.lock().push(format!("{}{id}{doubt}", one_line(&addr)));
        }
    }

    /// The error that names what is left, if anything is.
    pub(super) fn leftovers(&self) -> Option<Diagnostic> {
        let mut left = self.left.lock().clone();
        left.sort();
        left.dedup();
        let summary = match self.author.interrupt.is_aborted() {
            true => "the cleanup was cut short, so these may be left",
            false => "the check could not remove all that it made",
        };
        (!left.is_empty()).then(|| Diagnostic::error(summary).detail(left.join("\n")))
    }
}
