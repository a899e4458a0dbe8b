//! Keeps a slow expression from holding up other tasks, and ends it at an interrupt or at its timeout.
//!
//! Nearly every expression takes microseconds, and moving it to another thread would cost more than that. So the
//! first attempt runs *inline*, on the caller's thread. If that takes longer than a moment, it is abandoned, and a
//! *blocking* attempt starts over inside [`Scope::run_blocking`], where it can take its time.

use std::time::{Duration, Instant};

use bulkhead_model::{Diagnostic, Span};

use super::error::{EvalError, EvalResult};
use super::scope::Scope;

/// The longest that an expression may keep a thread which other tasks are waiting for.
const MAX_INLINE_TIME: Duration = Duration::from_millis(10);
/// The functions that can take seconds in one call, which nothing can interrupt.
const SLOW_FUNCTIONS: [&str; 2] = ["bcrypt", "rsadecrypt"];

/// The time that one attempt at an expression may take.
pub(super) struct TimeLimit {
    started: Instant,
    limit: Duration,
    attempt: Attempt,
}

#[derive(PartialEq)]
enum Attempt {
    Inline,
    /// The inline attempt has been given up, and every further check fails until it has unwound.
    AbandonedInline,
    Blocking,
}

impl TimeLimit {
    /// Starts the clock for an inline attempt.
    pub(super) fn inline() -> Self {
        Self { started: Instant::now(), limit: MAX_INLINE_TIME, attempt: Attempt::Inline }
    }

    /// Starts the clock for a blocking attempt, which fails after `timeout`.
    pub(super) fn blocking(timeout: Duration) -> Self {
        Self { started: Instant::now(), limit: timeout, attempt: Attempt::Blocking }
    }

    /// Returns whether this attempt was abandoned, so that its result must be discarded.
    pub(super) fn needs_blocking_attempt(&self) -> bool {
        self.attempt == Attempt::AbandonedInline
    }

    /// Fails if this attempt must not go on to call `function`.
    pub(super) fn check_before_call(&mut self, function: &str, scope: &dyn Scope, span: &Span) -> EvalResult<()> {
        if self.attempt == Attempt::Inline && SLOW_FUNCTIONS.contains(&function) {
            self.attempt = Attempt::AbandonedInline;
        }
        self.check(scope, span)
    }

    /// Fails if this attempt must not go on.
    pub(super) fn check(&mut self, scope: &dyn Scope, span: &Span) -> EvalResult<()> {
        let limit = self.limit;
        let is_late = self.started.elapsed() > limit;
        match self.attempt {
            Attempt::Inline if !is_late => Ok(()),
            Attempt::Inline | Attempt::AbandonedInline => {
                self.attempt = Attempt::AbandonedInline;
                Err(EvalError::fatal(Diagnostic::interrupted()))
            }
            Attempt::Blocking if scope.is_cancelled() => Err(EvalError::fatal(Diagnostic::interrupted())),
            Attempt::Blocking if is_late => {
                let error = Diagnostic::error(format!("the expression takes longer than the limit of {limit:?}"));
                Err(EvalError::fatal(error.hint("raise `limits.expression_timeout` in the policy").at(span)))
            }
            Attempt::Blocking => Ok(()),
        }
    }
}
