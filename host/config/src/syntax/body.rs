//! The syntax tree of bodies. A body is the arguments and nested blocks between a pair of braces.

use std::collections::HashSet;

use bulkhead_model::{Diagnostic, Path, Span, Step, Str};

use super::Expr;
use super::errors::duplicate_argument;
use crate::reference::ReferenceUse;

/// The contents of a block, not yet matched with a schema.
#[derive(Debug, Clone)]
pub struct Body {
    pub(crate) arguments: Vec<Argument>,
    pub(crate) blocks: Vec<Block>,
    /// The location of the block's header.
    pub(crate) span: Span,
}

/// An argument in a body: `name = value`.
#[derive(Debug, Clone)]
pub(crate) struct Argument {
    pub(crate) name: Str,
    pub(crate) name_span: Span,
    pub(crate) value: Expr,
}

/// A block in a body: `name "label" { … }`.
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

    /// Returns the block's type or, for a `dynamic` block, the type of the blocks that it generates.
    pub(crate) fn effective_type(&self) -> &Str {
        if self.is_dynamic() { &self.labels[0] } else { &self.name }
    }
}

impl Body {
    /// Returns a body with nothing in it, whose errors will point at `span`.
    pub fn empty(span: Span) -> Self {
        Self { arguments: Vec::new(), blocks: Vec::new(), span }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.arguments.is_empty() && self.blocks.is_empty()
    }

    pub(crate) fn argument(&self, name: &str) -> Option<&Expr> {
        let argument = self.arguments.iter().find(|argument| &*argument.name == name)?;
        Some(&argument.value)
    }

    /// Returns the location of the block's header.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// Returns every reference in the body's arguments and nested blocks, including repeated ones.
    pub fn references(&self) -> Vec<ReferenceUse<'_>> {
        let mut mentions = Vec::new();
        self.walk(&mut |expr| expr.push_mention(&mut mentions));
        mentions
    }

    /// Returns the location of the part of the decoded value at `path`. If that part is not written out, returns the
    /// location of the nearest thing around it, which at worst is the header. An index counts blocks in the order in
    /// which they are written.
    pub fn span_of(&self, path: &Path) -> &Span {
        self.span_of_steps(path.steps())
    }

    fn span_of_steps(&self, steps: &[Step]) -> &Span {
        let [Step::Attribute(name) | Step::Key(name), rest @ ..] = steps else { return &self.span };
        if let Some(value) = self.argument(name) {
            return value.innermost_along(rest).span();
        }
        // With a `dynamic` block, which block an index means depends on values that are not available here.
        if let Some(dynamic) = self.blocks.iter().find(|block| block.is_dynamic() && block.effective_type() == name) {
            return &dynamic.body.span;
        }
        let mut blocks = self.blocks.iter().filter(|block| block.name == *name);
        let (block, steps_in_block) = match rest {
            [Step::Index(index), rest @ ..] => (blocks.nth(*index), rest),
            [Step::Key(key), rest @ ..] => (blocks.find(|block| block.labels.first() == Some(key)), rest),
            _ => (blocks.next(), rest),
        };
        match block {
            Some(block) => block.body.span_of_steps(steps_in_block),
            None => &self.span,
        }
    }

    /// Visits every expression in the body, at any depth.
    pub(crate) fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        for argument in &self.arguments {
            argument.value.walk(visit);
        }
        for block in &self.blocks {
            block.body.walk(visit);
        }
    }

    pub(super) fn check_unique_arguments(&self) -> Result<(), Diagnostic> {
        let mut seen = HashSet::new();
        for argument in &self.arguments {
            if !seen.insert(&argument.name) {
                return Err(duplicate_argument(&argument.name, &argument.name_span));
            }
        }
        Ok(())
    }
}
