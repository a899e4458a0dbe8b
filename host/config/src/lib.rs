//! From `.tf` files to evaluated values.
//!
//! [`Tree::load`] reads a directory and its modules into declarations, and refuses by name whatever Bulkhead does
//! not support. [`Inputs`] gives the root variables their values. An [`Evaluator`] turns expressions
//! and bodies into values, and asks a [`Scope`] for whatever they refer to. The order of evaluation
//! is the caller's business: every declaration lists its `references`.
//!
//! This crate is a part of the `bulkhead` binary, and no API for others: any of it may change.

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
mod tree;
mod variables;

pub use eval::{Evaluator, NoScope, Phase, Scope};
pub use expand::Expansion;
pub use module::{
    Address, Backend, Condition, Import, Lifecycle, Local, Module, ModuleCall, Moved, Output, Provider, ProviderRef,
    Removed, Repetition, Requirement, Resource, Trigger,
};
pub use reference::{Mention, Reference};
pub use source::FileRules;
pub use syntax::{Body, Expr};
pub use tree::{ModuleId, ModuleNode, ProviderUse, Tree};
pub use variables::{Inputs, Variable, VariableArg};
