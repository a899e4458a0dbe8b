//! Lists the paths at which a value is marked as sensitive, and marks a value at such paths.

use std::sync::Arc;

use crate::{Path, Step, Value};

/// Which marks to list when a marked value has further marks inside it.
#[derive(Clone, Copy, PartialEq)]
enum Depth {
    Outermost,
    All,
}

impl Value {
    /// Returns the paths of the sensitive parts of this value, without those that are inside another sensitive part.
    pub fn sensitive_paths(&self) -> Vec<Path> {
        let mut found = Vec::new();
        find_marks(self, &Path::default(), Depth::Outermost, &mut found);
        found
    }

    /// Returns the paths of all sensitive parts of this value, including those inside another sensitive part.
    ///
    /// OpenTofu stores all of these paths in the state, and plans an update if one is missing.
    pub fn all_sensitive_paths(&self) -> Vec<Path> {
        let mut found = Vec::new();
        find_marks(self, &Path::default(), Depth::All, &mut found);
        found
    }

    /// Returns a copy of this value in which the parts at `paths` are marked as sensitive too.
    ///
    /// A path that leads into a set or an unknown value marks all of that value. A path that leads nowhere is ignored.
    pub fn with_sensitive_paths(&self, paths: &[Path]) -> Self {
        let mut marked = self.clone();
        for path in paths {
            let is_marked_already = self.at(path).is_some_and(Self::is_sensitive);
            if !is_marked_already {
                mark_at(&mut marked, path.steps());
            }
        }
        marked
    }

    /// Returns a copy of this value that is also marked as sensitive wherever `other` is.
    pub fn with_sensitivity_of(&self, other: &Self) -> Self {
        self.with_sensitive_paths(&other.all_sensitive_paths())
    }
}

/// Adds the paths of the marks in `value`, which is itself at `path`, to `found`.
fn find_marks(value: &Value, path: &Path, depth: Depth, found: &mut Vec<Path>) {
    if value.is_sensitive() {
        found.push(path.clone());
        if depth == Depth::Outermost {
            return;
        }
    }
    for (step, child) in value.children() {
        if child.has_sensitive() {
            find_marks(child, &path.join(step), depth, found);
        }
    }
}

/// Marks the part of `value` that `steps` lead to.
fn mark_at(value: &mut Value, steps: &[Step]) {
    let child = match (&mut *value, steps.first()) {
        (Value::Map(_, fields) | Value::Object(fields), Some(Step::Attribute(name) | Step::Key(name))) => {
            Arc::make_mut(fields).get_mut(name)
        }
        (Value::List(_, values) | Value::Tuple(values), Some(Step::Index(index))) => {
            Arc::make_mut(values).get_mut(*index)
        }
        (Value::Sensitive(inner), Some(_)) if !matches!(**inner, Value::Set(..) | Value::Unknown(_)) => {
            mark_at(Arc::make_mut(inner), steps);
            return;
        }
        (Value::Set(..) | Value::Unknown(_), _) | (_, None) => {
            *value = value.clone().into_sensitive();
            return;
        }
        _ => None,
    };
    if let Some(child) = child {
        mark_at(child, &steps[1..]);
    }
}
