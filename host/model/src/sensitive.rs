//! Putting the sensitive mark on values, finding it, and taking it off.

use std::sync::Arc;

use crate::schema::Block;
use crate::{Path, Step, Value};

impl Value {
    /// Marks the whole value as sensitive.
    pub fn into_sensitive(self) -> Self {
        if self.is_sensitive() { self } else { Self::Sensitive(Arc::new(self)) }
    }

    /// Marks the whole value as sensitive if `condition` holds.
    pub fn sensitive_if(self, condition: bool) -> Self {
        if condition { self.into_sensitive() } else { self }
    }

    /// Whether the value as a whole is marked.
    pub fn is_sensitive(&self) -> bool {
        matches!(self, Self::Sensitive(_))
    }

    /// Whether the value or any part of it is marked.
    pub fn has_sensitive(&self) -> bool {
        self.any(&Self::is_sensitive)
    }

    /// The value beneath its own mark. Parts of it may still be marked.
    pub fn peel(&self) -> &Self {
        if let Self::Sensitive(inner) = self { inner.peel() } else { self }
    }

    /// The value with no mark anywhere.
    pub fn without_sensitivity(&self) -> Self {
        let bare = self.peel();
        if bare.has_sensitive() { bare.map_children(|_, value| value.without_sensitivity()) } else { bare.clone() }
    }

    /// Where the outermost marks are.
    pub fn sensitive_paths(&self) -> Vec<Path> {
        let mut found = Vec::new();
        self.find_marks(&Path::default(), false, &mut found);
        found
    }

    /// Where all marks are, those inside a marked value too. OpenTofu stores them all, and plans an update if one is missing.
    pub fn all_sensitive_paths(&self) -> Vec<Path> {
        let mut found = Vec::new();
        self.find_marks(&Path::default(), true, &mut found);
        found
    }

    fn find_marks(&self, path: &Path, looks_inside_marks: bool, found: &mut Vec<Path>) {
        if self.is_sensitive() {
            found.push(path.clone());
            if !looks_inside_marks {
                return;
            }
        }
        for (step, child) in self.children().filter(|(_, child)| child.has_sensitive()) {
            child.find_marks(&path.join(step), looks_inside_marks, found);
        }
    }

    /// This value with marks at `paths`. A path that leads into something unknown marks all of
    /// that; one that leads nowhere is ignored.
    pub fn with_sensitive_paths(&self, paths: &[Path]) -> Self {
        fn mark(value: &mut Value, steps: &[Step]) {
            let child = match (&mut *value, steps.first()) {
                (Value::Map(_, fields) | Value::Object(fields), Some(Step::Attribute(name) | Step::Key(name))) => {
                    Arc::make_mut(fields).get_mut(name)
                }
                (Value::List(_, values) | Value::Tuple(values), Some(Step::Index(index))) => {
                    Arc::make_mut(values).get_mut(*index)
                }
                (Value::Sensitive(inner), Some(_)) if !matches!(**inner, Value::Set(..) | Value::Unknown(_)) => {
                    return mark(Arc::make_mut(inner), steps);
                }
                (Value::Set(..) | Value::Unknown(_), _) | (_, None) => return *value = value.clone().into_sensitive(),
                _ => None,
            };
            if let Some(child) = child {
                mark(child, &steps[1..]);
            }
        }
        let mut marked = self.clone();
        for path in paths.iter().filter(|path| !self.at(path).is_some_and(Self::is_sensitive)) {
            mark(&mut marked, path.steps());
        }
        marked
    }

    /// This value, also marked wherever `other` is.
    pub fn with_sensitivity_of(&self, other: &Self) -> Self {
        self.with_sensitive_paths(&other.all_sensitive_paths())
    }
}

impl Block {
    /// A provider's configuration as its guests see it: each secret string is replaced by its pointer.
    #[doc(hidden)]
    pub fn seal(&self, config: &Value) -> Value {
        fn walk(value: &Value, path: &Path, inside_secret: bool) -> Value {
            let is_secret = inside_secret || value.is_sensitive();
            match value.peel() {
                Value::String(_) if is_secret => path.to_pointer().into(),
                bare => bare.map_children(|step, child| walk(child, &path.join(step), is_secret)),
            }
        }
        let bare = config.without_sensitivity();
        let marked = self.map_attributes(&bare, &|attribute, value| value.sensitive_if(attribute.secret));
        walk(&marked, &Path::default(), false)
    }
}
