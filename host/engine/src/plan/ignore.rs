//! Implements `ignore_changes`, which names the parts of an object that keep their values whatever is configured.

use bulkhead_model::schema::{Block, Presence};
use bulkhead_model::{Diagnostic, Path, Step, Str, Type, Value};
use bulkhead_provider::sensitivity::with_prior_marks;

/// Returns the configuration with which to plan the existing object `prior`. It is `config` with the object's own
/// values at `ignored_paths`, and with the object's sensitive marks on what is left to the server.
pub(crate) fn config_for_existing_object(
    block: &Block,
    ignored_paths: &[Path],
    prior: &Value,
    config: &Value,
) -> Value {
    with_prior_marks(block, prior, &ignore_changes(block, ignored_paths, prior, config))
}

/// Returns `config` with what `prior` has at each of `paths`.
fn ignore_changes(block: &Block, paths: &[Path], prior: &Value, config: &Value) -> Value {
    let mut result = config.clone();
    if paths.is_empty() {
        return result;
    }
    for path in paths {
        result = ignore_path(block, path, prior, &result);
    }
    // The stored value may be the same value that the configuration has since marked as sensitive.
    result.with_sensitive_paths(&config.all_sensitive_paths())
}

/// Returns `config` with what `prior` has at `path`. The empty path stands for `ignore_changes = all`.
fn ignore_path(block: &Block, path: &Path, prior: &Value, config: &Value) -> Value {
    config.map_children(|step, configured| {
        let Step::Attribute(name) = step else { return configured.clone() };
        if !can_be_ignored(block, &name) {
            return configured.clone();
        }
        match path.steps().split_first() {
            None => prior.field(&name).clone(),
            Some((Step::Attribute(first), rest)) if *first == name => keep_prior(rest, prior.field(&name), configured),
            Some(_) => configured.clone(),
        }
    })
}

/// Returns whether `name` is an attribute that a configuration can set, and that the state keeps.
fn can_be_ignored(block: &Block, name: &str) -> bool {
    let Some(attribute) = block.attributes().get(name) else { return false };
    !attribute.write_only && !matches!(attribute.presence, Presence::Computed | Presence::Unsupported)
}

/// Returns `configured` with what `prior` has at `steps`.
fn keep_prior(steps: &[Step], prior: &Value, configured: &Value) -> Value {
    let Some((step, rest)) = steps.split_first() else { return prior.clone() };
    if configured.is_unknown() {
        return configured.clone();
    }
    let is_sensitive = configured.is_sensitive() || prior.is_sensitive();
    if let Type::Map(element_type) = configured.ty()
        && let Step::Attribute(key) | Step::Key(key) = step
        && rest.is_empty()
    {
        return keep_prior_entry(key, &element_type, prior, configured, is_sensitive);
    }
    let result = configured.map_children(|child_step, configured_child| match prior.child(&child_step) {
        Some(prior_child) if is_same_step(step, &child_step) => keep_prior(rest, prior_child, configured_child),
        _ => configured_child.clone(),
    });
    result.sensitive_if(is_sensitive)
}

/// Returns the map `configured` with what the map `prior` has under `key`. Either of them may lack the key.
fn keep_prior_entry(key: &Str, element_type: &Type, prior: &Value, configured: &Value, is_sensitive: bool) -> Value {
    let mut entries = configured.fields().cloned().unwrap_or_default();
    match prior.fields().and_then(|prior_entries| prior_entries.get(key)) {
        Some(value) => entries.insert(key.clone(), value.clone()),
        None => entries.remove(key),
    };
    if entries.is_empty() {
        // An empty map and a null map mean the same, so what is stored decides between them.
        let is_prior_empty = prior.children().next().is_none();
        if is_prior_empty && (configured.is_null() || prior.is_null()) {
            return prior.clone();
        }
        if configured.is_null() {
            return configured.clone().sensitive_if(is_sensitive);
        }
    }
    Value::map(element_type.clone(), entries).sensitive_if(is_sensitive)
}

/// Returns whether two steps lead to the same child. The paths `a.b` and `a["b"]` are the same.
pub(super) fn is_same_step(left: &Step, right: &Step) -> bool {
    match (left, right) {
        (Step::Attribute(left) | Step::Key(left), Step::Attribute(right) | Step::Key(right)) => left == right,
        _ => left == right,
    }
}

/// Returns an error if no object of this type can have `path`, which the lifecycle `argument` names.
pub(crate) fn check_path(argument: &str, block: &Block, path: &Path) -> Option<Diagnostic> {
    let mut ty = block.ty();
    for step in path.steps() {
        ty = match (ty, step) {
            (Type::Dynamic, _) => return None,
            (Type::Object(types), Step::Attribute(name) | Step::Key(name)) if types.contains_key(name) => &types[name],
            (Type::Map(element), Step::Attribute(_) | Step::Key(_)) | (Type::List(element), Step::Index(_)) => element,
            _ => {
                let error = Diagnostic::error(format!("`{argument}` names `{path}`, which the resource does not have"));
                return Some(error.suggest(&path.to_string(), block.attributes().keys().map(|name| &**name)));
            }
        };
    }
    None
}
