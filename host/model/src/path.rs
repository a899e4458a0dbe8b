//! Paths to the attributes and elements inside a value, such as `rules[0].tags["env"]`.

use std::fmt;

use crate::Str;

/// One step of a [`Path`], which leads from a collection or an object to one of its children.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    /// The attribute of an object that has this name.
    Attribute(Str),
    /// The entry of a map that has this key.
    Key(Str),
    /// The element of a list or tuple at this index. A set is indexed in its sorted order.
    Index(usize),
}

/// The location of an attribute or element inside a value. It prints as `rules[0].tags["env"]`.
///
/// The default path is empty, and refers to the value as a whole.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(Vec<Step>);

impl Path {
    /// Returns the path to the top-level attribute called `name`.
    pub fn attribute(name: impl Into<Str>) -> Self {
        Self(vec![Step::Attribute(name.into())])
    }

    /// Returns the steps of the path, outermost first.
    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    /// Returns a copy of this path with `step` added at its end.
    pub fn join(&self, step: Step) -> Self {
        self.0.iter().cloned().chain([step]).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn prepend(&mut self, step: Step) {
        self.0.insert(0, step);
    }
}

impl FromIterator<Step> for Path {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Attribute(name) if position == 0 => write!(f, "{}", name.escape_debug())?,
                Step::Attribute(name) => write!(f, ".{}", name.escape_debug())?,
                Step::Key(key) => write!(f, "[{key:?}]")?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}
