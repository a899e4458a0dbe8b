//! From `.tf` files to evaluated values.
//!
//! [`Module::load`] reads a directory into declarations, and refuses by name whatever Bulkhead does
//! not support. [`Inputs`] gives the root variables their values. An [`Evaluator`] turns expressions
//! and bodies into values, and asks a [`Scope`] for whatever they refer to. The order of evaluation
//! is the caller's business: every declaration lists its `references`.

mod backend;
mod decode;
mod eval;
mod expand;
mod functions;
mod limits;
mod module;
mod reference;
mod source;
mod syntax;
mod variables;

pub use eval::{Evaluator, NoScope, Scope};
pub use expand::Expansion;
pub use module::{
    Backend, Local, Module, Output, Provider, ProviderRef, ProviderSource, Repetition, Requirement, Resource,
};
pub use reference::{Mention, Reference};
pub use source::FileRules;
pub use syntax::{Body, Expr};
pub use variables::{Inputs, Variable, VariableArg};
