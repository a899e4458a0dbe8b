//! The `lifecycle` block, and the conditions that it shares with variables and outputs.

use bulkhead_model::{Diagnostic, Mode, Path, Step, Type, Value};

use super::Address;
use super::reader::{Errors, Reader, labels};
use crate::syntax::{Block, Kind};
use crate::{Evaluator, Expr, Reference, Scope};

/// What a block's `lifecycle` says.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Lifecycle {
    /// Whether a replacement is made before the old object goes.
    pub create_before_destroy: bool,
    /// Whether a plan that deletes an object is an error.
    pub prevent_destroy: bool,
    /// The parts that keep their stored values. `all` is the empty path.
    pub ignore_changes: Vec<Path>,
    /// The resources, instances or attributes whose change replaces the object.
    pub replace_triggered_by: Vec<Trigger>,
    /// What must hold before the block is evaluated.
    pub preconditions: Vec<Condition>,
    /// What must hold of the result, which they know as `self`.
    pub postconditions: Vec<Condition>,
}

/// An entry of `replace_triggered_by`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Trigger {
    /// What it names.
    pub address: Address,
    /// The same, as it is written.
    pub expr: Expr,
}

/// A `validation`, `precondition` or `postcondition` block.
#[derive(Debug, Clone)]
pub struct Condition {
    pub(crate) test: Expr,
    message: Expr,
}

impl Lifecycle {
    /// Whether it has a precondition or a postcondition.
    pub fn has_conditions(&self) -> bool {
        !(self.preconditions.is_empty() && self.postconditions.is_empty())
    }

    pub(super) fn read(outer: &mut Reader, mode: Mode) -> Result<Self, Diagnostic> {
        let Some(block) = outer.only_block("lifecycle")? else { return Ok(Self::default()) };
        let mut reader = Reader::new(block.body, outer.errors);
        reader.refuse(&["enabled", "action_trigger", "destroy"]);
        let mut lifecycle = Self {
            preconditions: Condition::read_all(&mut reader, "precondition")?,
            postconditions: Condition::read_all(&mut reader, "postcondition")?,
            ..Self::default()
        };
        if mode == Mode::Managed {
            lifecycle.create_before_destroy = reader.flag("create_before_destroy").unwrap_or(false);
            lifecycle.prevent_destroy = reader.flag("prevent_destroy").unwrap_or(false);
            lifecycle.ignore_changes = reader.optional("ignore_changes").as_ref().map_or(Ok(Vec::new()), ignored)?;
            let triggers = reader.optional("replace_triggered_by");
            lifecycle.replace_triggered_by =
                triggers.as_ref().map_or(Ok(&[][..]), entries)?.iter().map(trigger).collect::<Result<_, _>>()?;
        }
        reader.finish(if mode == Mode::Data { "in a data source's `lifecycle`" } else { "in `lifecycle`" });
        Ok(lifecycle)
    }

    /// What is evaluated for an instance before its body is.
    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let triggers = self.replace_triggered_by.iter().map(|trigger| &trigger.expr);
        triggers.chain(self.preconditions.iter().flat_map(Condition::expressions))
    }
}

fn entries(list: &Expr) -> Result<&[Expr], Diagnostic> {
    match &list.kind {
        Kind::Tuple(entries) => Ok(entries),
        _ => Err(Diagnostic::error("a list written out in brackets is required here").at(list.span())),
    }
}

fn ignored(list: &Expr) -> Result<Vec<Path>, Diagnostic> {
    if matches!(&list.kind, Kind::Name(word) if &**word == "all") {
        return Ok(vec![Path::default()]);
    }
    let path = |entry: &Expr| match entry.as_text() {
        // The old way, with quotes, which Terraform still takes.
        Some(text) => Ok(text.split('.').map(|name| Step::Attribute(name.into())).collect()),
        None => Ok(Address::read(entry, r#"tags["owner"]"#)?.constant_steps()?.into_iter().collect()),
    };
    entries(list)?.iter().map(path).collect()
}

fn trigger(expr: &Expr) -> Result<Trigger, Diagnostic> {
    let address = Address::read(expr, "local_file.page.id")?;
    let (addr, _) = address.block()?;
    let is_own_key = |key: &Expr| {
        key.references().iter().all(|it| matches!(it.reference, Reference::CountIndex | Reference::EachKey))
    };
    let starts_with_resource =
        expr.references().first().is_some_and(|it| matches!(it.reference, Reference::Resource(_)));
    if !starts_with_resource || addr.resource.mode == Mode::Data || !address.keys().all(is_own_key) {
        let error =
            Diagnostic::error("`replace_triggered_by` takes only resources, with `count.index` or `each.key` as keys");
        return Err(error.hint("to depend on any other value, put it in a `terraform_data` resource").at(expr.span()));
    }
    Ok(Trigger { address, expr: expr.clone() })
}

impl Condition {
    pub(crate) fn read_all(outer: &mut Reader, name: &'static str) -> Result<Vec<Self>, Diagnostic> {
        let blocks = outer.blocks(name).into_iter();
        blocks.filter_map(|block| Self::read(block, outer.errors).transpose()).collect()
    }

    fn read(block: Block, errors: &mut Errors) -> Result<Option<Self>, Diagnostic> {
        labels(&block, [])?;
        let mut reader = Reader::new(block.body, errors);
        let parts = reader.required("condition").zip(reader.required("error_message"));
        reader.finish(&format!("in a `{}` block", block.name));
        match parts {
            Some((test, _)) if test.references().is_empty() && &*block.name != "validation" => {
                Err(Diagnostic::error("the condition refers to nothing, so it checks nothing").at(test.span()))
            }
            parts => Ok(parts.map(|(test, message)| Self { test, message })),
        }
    }

    pub(crate) fn expressions(&self) -> [&Expr; 2] {
        [&self.test, &self.message]
    }
}

impl Evaluator {
    /// An error with this `summary` for each condition that is false. One that is not known yet
    /// passes for now.
    pub fn conditions(&self, conditions: &[Condition], summary: &str, scope: &dyn Scope) -> Vec<Diagnostic> {
        conditions.iter().filter_map(|condition| self.condition(condition, summary, scope).err()).collect()
    }

    fn condition(
        &self,
        Condition { test, message }: &Condition,
        summary: &str,
        scope: &dyn Scope,
    ) -> Result<(), Diagnostic> {
        match self.evaluate(test, scope)?.convert(&Type::Bool) {
            Ok(holds) if holds.is_unknown() || holds.as_bool() == Some(true) => return Ok(()),
            Ok(holds) if !holds.is_null() => {}
            _ => return Err(Diagnostic::error("the condition must be true or false").at(test.span())),
        }
        let message = self.evaluate(message, scope)?.convert(&Type::String).unwrap_or(Value::NULL);
        let detail = match message.as_str() {
            Some(_) if message.is_sensitive() => "The error message is not shown, because it holds a sensitive value.",
            Some(text) => text.trim(),
            None => "The error message is not a known string.",
        };
        Err(Diagnostic::error(summary).detail(detail).at(test.span()))
    }
}
