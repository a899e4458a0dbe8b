//! What validating, planning and applying have in common. Each is a walk, which visits every node of the graph once.

mod eval_context;
mod partial;
mod run;
mod scopes;

pub(crate) use self::eval_context::EvalContext;
pub(crate) use self::partial::PartialWalk;
pub(crate) use self::run::{ConfiguredProviders, Run, ScopedKey, Setup};
pub(crate) use self::scopes::{Unknowns, block_value};
