//! Bodies: the arguments and nested blocks between a pair of braces.

use std::collections::HashSet;

use bulkhead_model::{Diagnostic, Path, Span, Step, Str};

use super::Expr;
use crate::Mention;

/// The contents of a block, not yet matched with a schema.
#[derive(Debug, Clone)]
pub struct Body {
    pub(crate) arguments: Vec<Argument>,
    pub(crate) blocks: Vec<Block>,
    /// The header of the block.
    pub(crate) span: Span,
}

#[derive(Debug, Clone)]
pub(crate) struct Argument {
    pub(crate) name: Str,
    pub(crate) name_span: Span,
    pub(crate) value: Expr,
}

#[derive(Debug, Clone)]
pub(crate) struct Block {
    pub(crate) name: Str,
    pub(crate) labels: Vec<Str>,
    pub(crate) body: Body,
}

impl Block {
    pub(crate) fn is_dynamic(&self) -> bool {
        &*self.name == "dynamic" && self.labels.len() == 1
    }

    /// Its type or, if it is `dynamic`, that of the blocks which it makes.
    pub(crate) fn made_type(&self) -> &Str {
        if self.is_dynamic() { &self.labels[0] } else { &self.name }
    }
}

impl Body {
    /// A body with nothing in it, whose errors will point at `span`.
    pub fn empty(span: Span) -> Self {
        Self { arguments: Vec::new(), blocks: Vec::new(), span }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.arguments.is_empty() && self.blocks.is_empty()
    }

    pub(crate) fn argument(&self, name: &str) -> Option<&Expr> {
        self.arguments.iter().find(|argument| &*argument.name == name).map(|argument| &argument.value)
    }

    /// The header of the block.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// All that its arguments and nested blocks refer to, repeats included.
    pub fn references(&self) -> Vec<Mention<'_>> {
        let mut found = Vec::new();
        self.walk(&mut |expr| found.extend(expr.mention()));
        found
    }

    /// Where the part of the decoded value at `path` is written, or else the nearest thing around
    /// it: at worst, the header. An index is taken in the order written.
    pub fn span_of(&self, path: &Path) -> &Span {
        self.locate(path.steps())
    }

    fn locate(&self, steps: &[Step]) -> &Span {
        let [Step::Attribute(name) | Step::Key(name), rest @ ..] = steps else { return &self.span };
        if let Some(value) = self.argument(name) {
            return value.nearest(rest).span();
        }
        // Which block an index means depends on values that are not at hand.
        if let Some(dynamic) = self.blocks.iter().find(|block| block.is_dynamic() && block.made_type() == name) {
            return &dynamic.body.span;
        }
        let mut blocks = self.blocks.iter().filter(|block| block.name == *name);
        let (block, rest) = match rest {
            [Step::Index(index), rest @ ..] => (blocks.nth(*index), rest),
            [Step::Key(key), rest @ ..] => (blocks.find(|block| block.labels.first() == Some(key)), rest),
            _ => (blocks.next(), rest),
        };
        block.map_or(&self.span, |block| block.body.locate(rest))
    }

    /// Visits every expression at any depth.
    pub(crate) fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        self.arguments.iter().for_each(|argument| argument.value.walk(visit));
        self.blocks.iter().for_each(|block| block.body.walk(visit));
    }

    pub(super) fn check_unique(&self) -> Result<(), Diagnostic> {
        let mut seen = HashSet::new();
        match self.arguments.iter().find(|argument| !seen.insert(&argument.name)) {
            Some(second) => Err(set_twice(&second.name, &second.name_span)),
            None => Ok(()),
        }
    }
}

pub(super) fn set_twice(name: &str, span: &Span) -> Diagnostic {
    Diagnostic::error(format!("`{name}` is set twice")).at(span)
}
