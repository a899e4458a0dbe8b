//! Keeps a slow expression from holding up anything else, and ends it at an interrupt or at its deadline.
//!
//! Nearly every expression takes microseconds, and moving it to another thread would cost more than that.
//! So it is first tried in place. If it takes longer than a moment, it starts over where it can take its time.

use std::time::{Duration, Instant};

use bulkhead_model::{Diagnostic, Span, Str, Value};

use super::{Evaluator, Failure, Outcome, Run, Scope};
use crate::Expr;

/// How long an expression may keep a thread that other work is waiting for.
const IN_PLACE: Duration = Duration::from_millis(10);
/// The functions that can take seconds in one call, which nothing can cut short.
pub(super) const SLOW_FUNCTIONS: [&str; 2] = ["bcrypt", "rsadecrypt"];

/// How long one try at an expression may take.
pub(super) struct Pace {
    started: Instant,
    limit: Duration,
    is_in_place: bool,
    /// Set when a try in place is given up.
    must_move: bool,
}

impl Pace {
    pub(super) fn new(limit: Duration, is_in_place: bool) -> Self {
        Self { started: Instant::now(), limit, is_in_place, must_move: false }
    }
}

impl Evaluator {
    /// Evaluates `expr` with these extra names.
    pub(super) fn evaluate_paced(
        &self,
        expr: &Expr,
        scope: &dyn Scope,
        bindings: &[(Str, Value)],
    ) -> Result<Value, Diagnostic> {
        let start = |pace| Run { bindings: bindings.to_vec(), pace, ..Run::new(scope, Some(&self.files)) };
        let mut run = start(Pace::new(IN_PLACE, true));
        let mut outcome = run.measured(expr);
        if run.pace.must_move {
            scope.run_blocking(&mut || outcome = start(Pace::new(self.timeout, false)).measured(expr));
        }
        outcome.map_err(|failure| *failure.diagnostic)
    }
}

impl Run<'_> {
    /// Fails if the evaluation must not go on here. `is_slow` says that the next step is known to take long.
    pub(super) fn check_pace(&mut self, is_slow: bool, span: &Span) -> Outcome<()> {
        let Pace { started, limit, is_in_place, .. } = self.pace;
        let is_late = started.elapsed() > limit;
        if is_in_place {
            self.pace.must_move |= is_late || is_slow;
            return if self.pace.must_move { Err(Failure::fatal(Diagnostic::interrupted())) } else { Ok(()) };
        }
        if self.scope.is_cancelled() {
            return Err(Failure::fatal(Diagnostic::interrupted()));
        }
        if is_late {
            let error = Diagnostic::error(format!("the expression takes longer than the limit of {limit:?}"));
            return Err(Failure::fatal(error.hint("raise `limits.expression_timeout` in the policy").at(span)));
        }
        Ok(())
    }
}
