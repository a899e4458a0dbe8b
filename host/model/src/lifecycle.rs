//! The steps of a resource's lifecycle that do not depend on how its provider is called.
//!
//! The sandbox uses these functions, and so does the fake host on which the SDK runs a provider's unit tests. Those
//! tests therefore follow the same rules as a real run. Each caller adds only the calls to the provider.

use serde_json::Value as Json;

use crate::plan::{self, Proposal};
use crate::schema::{Block, Hook, ResourceSchema};
use crate::{Diagnostic, Mismatch, Path, Value, check, codes};

/// The action that a plan takes on an object.
///
/// This enum will never get another variant, so code that applies a plan can and must handle each one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// The object stays as it is.
    None,
    /// The object does not exist yet, and is created.
    Create,
    /// The object is changed in place.
    Update,
    /// The object is deleted, and a new one is created.
    Replace,
}

/// The result of reading an object from the state without the help of its provider.
pub enum StoredObject {
    /// The object was written under the provider's current schema, and has this value.
    Current(Value),
    /// The provider has to upgrade the object. The value holds those attributes that fit the current schema already.
    NeedsUpgrade(Value),
}

/// Chooses the action for an object that was `planned` as an update of `prior`.
///
/// `replace` lists the changed attributes that cannot be updated in place.
/// After [`Action::Replace`], the caller plans the new object a second time, with no prior object.
pub fn choose_action(prior: Option<&Value>, planned: &Value, replace: &[Path]) -> Action {
    match prior {
        None => Action::Create,
        Some(prior) if prior.same(planned) => Action::None,
        Some(_) if replace.is_empty() => Action::Update,
        Some(_) => Action::Replace,
    }
}

/// Checks the object that a provider has `refined` from the host's `proposal`, and finishes the plan.
///
/// `replace_pointers` are the JSON Pointers of the attributes that the provider cannot update in place.
/// Returns the planned object without sensitive marks, and the attributes that force its replacement.
pub fn accept_refinement(
    block: &Block,
    prior: &Value,
    config: &Value,
    proposal: Proposal,
    refined: &Value,
    replace_pointers: impl Iterator<Item = String>,
) -> Result<(Value, Vec<Path>), Mismatch> {
    check::plan_matches_config(block, prior, config, refined)?;
    let requires_replace = replace_pointers.map(|pointer| Path::from_pointer(&pointer, refined)).collect();
    Ok(proposal.settle(&prior.without_sensitivity(), refined.without_sensitivity(), requires_replace))
}

/// Returns the value of a data source before it is read: its `config` with defaults, and unknown computed attributes.
pub fn expected_data(block: &Block, config: &Value) -> Value {
    let proposal = plan::propose(block, &Value::NULL, &config.without_sensitivity());
    block.mark_with_sensitivity_of(&proposal.planned, config)
}

/// Reads the `attributes` of an object that was stored under schema `version`.
pub fn read_stored(schema: &ResourceSchema, version: u64, attributes: &Json) -> Result<StoredObject, Diagnostic> {
    let unreadable = |summary: String| Err(Diagnostic::error(summary).code(codes::STATE));
    let current_version = schema.version;
    if version < current_version && schema.implements.contains(&Hook::Upgrade) {
        return Ok(StoredObject::NeedsUpgrade(schema.block.read_leniently(attributes)));
    }
    if version != current_version {
        return unreadable(format!(
            "the state has schema version {version}, which the provider cannot read: \
             its schema version is {current_version}"
        ));
    }
    match Value::from_stored_json(attributes, schema.block.ty()) {
        Ok(value) if value.fields().is_some() => Ok(StoredObject::Current(value)),
        Ok(_) => unreadable("the stored object has no attributes".into()),
        Err(mismatch) => unreadable(format!("the stored object does not fit the schema: {mismatch}")),
    }
}
