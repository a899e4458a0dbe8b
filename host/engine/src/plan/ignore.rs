//! `ignore_changes`: the parts of an object that keep their stored values, whatever is configured.

use bulkhead_model::schema::{Block, Presence};
use bulkhead_model::{Diagnostic, Path, Step, Type, Value};

/// `config` with what `prior` has at each of `paths`.
pub(crate) fn ignoring(block: &Block, paths: &[Path], prior: &Value, config: &Value) -> Value {
    let can_be_set = |name: &str| {
        let attribute = block.attributes().get(name);
        attribute.is_some_and(|it| !it.write_only && !matches!(it.presence, Presence::Computed | Presence::Unsupported))
    };
    let kept = paths.iter().fold(config.clone(), |config, path| {
        config.map_children(|step, wanted| {
            let Step::Attribute(name) = step else { return wanted.clone() };
            match path.steps().split_first() {
                _ if !can_be_set(&name) => wanted.clone(),
                None => prior.field(&name).clone(),
                Some((Step::Attribute(first), rest)) if *first == name => keep(rest, prior.field(&name), wanted),
                Some(_) => wanted.clone(),
            }
        })
    });
    // What is stored may be the very value that has since been marked.
    if paths.is_empty() { kept } else { kept.with_sensitive_paths(&config.all_sensitive_paths()) }
}

fn keep(steps: &[Step], prior: &Value, wanted: &Value) -> Value {
    let Some((step, rest)) = steps.split_first() else { return prior.clone() };
    let is_sensitive = wanted.is_sensitive() || prior.is_sensitive();
    let kept = match (wanted.ty(), step) {
        _ if wanted.is_unknown() => return wanted.clone(),
        // A key of a map may be on one side only.
        (Type::Map(element), Step::Attribute(key) | Step::Key(key)) if rest.is_empty() => {
            let mut entries = wanted.fields().cloned().unwrap_or_default();
            match prior.fields().and_then(|prior| prior.get(key)) {
                Some(value) => entries.insert(key.clone(), value.clone()),
                None => entries.remove(key),
            };
            // No keys and no map mean the same, so what is stored decides between them.
            if entries.is_empty() && (wanted.is_null() || prior.is_null()) && prior.children().next().is_none() {
                return prior.clone();
            }
            if entries.is_empty() && wanted.is_null() {
                wanted.clone()
            } else {
                Value::map(Type::clone(&element), entries)
            }
        }
        _ => wanted.map_children(|own, part| match prior.child(&own) {
            Some(before) if names(step, &own) => keep(rest, before, part),
            _ => part.clone(),
        }),
    };
    kept.sensitive_if(is_sensitive)
}

/// `a.b` and `a["b"]` are one path.
pub(super) fn names(written: &Step, own: &Step) -> bool {
    match (written, own) {
        (Step::Attribute(a) | Step::Key(a), Step::Attribute(b) | Step::Key(b)) => a == b,
        _ => written == own,
    }
}

/// The error for a path that no object of this type can have, which the lifecycle `argument` names.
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
