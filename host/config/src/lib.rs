//! Reads Terraform configuration, and evaluates its expressions.
//!
//! [`Tree::load`] reads a directory and its modules into declarations, and reports by name whatever Bulkhead does
//! not support. [`Inputs`] gives the root variables their values. An [`Evaluator`] turns expressions and bodies into
//! values, and asks a [`Scope`] for whatever they refer to. The caller decides the order of evaluation, for which
//! every declaration lists its `references`.
//!
//! The crate is built in layers. Each uses only those that come before it in this table.
//!
//! | Modules | Job |
//! |---|---|
//! | `confinement`, `errors`, `limits`, `phase`, `reference`, `unicode` | Types and helpers that the other layers share |
//! | `syntax` | Parses text into bodies and expressions |
//! | `source` | Reads files, and checks their size and encoding |
//! | `functions` | Implements the built-in functions |
//! | `eval` | Evaluates expressions |
//! | `decode` | Evaluates a body against a schema |
//! | `module` | Reads the declarations of one directory |
//! | `backend_config`, `expand`, `inputs`, `tree` | Builds on a module's declarations |
//! | `representation` | Describes a whole configuration in Terraform's JSON format |
//!
//! This crate is a part of the `bulkhead` binary. It is not an API for other programs, and any of it may change.

mod backend_config;
mod confinement;
mod decode;
mod errors;
mod eval;
mod expand;
mod functions;
mod inputs;
mod limits;
mod module;

mod phase;
mod reference;
mod representation;
mod source;
mod syntax;
mod tree;
mod unicode;

pub use confinement::Confinement;
pub use eval::{Evaluator, NoScope, Scope, SecretScope};
pub use expand::Expansion;
pub use inputs::{Inputs, VariableArg};
pub use module::{
    Address, Backend, Condition, Import, Lifecycle, Local, Module, ModuleCall, Moved, Output, Provider, ProviderRef,
    Removed, Repetition, Requirement, Resource, Trigger, Variable,
};
pub use phase::Phase;
pub use reference::{Reference, ReferenceUse};
pub use representation::SchemaSource;
pub use source::FileRules;
pub use syntax::{Body, Expr};
pub use tree::{ModuleId, ModuleNode, ProviderMention, RemoteCall, RemoteModules, ResolvedProvider, Tree};
