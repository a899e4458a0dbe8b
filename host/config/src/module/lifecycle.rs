//! The `lifecycle` block of a resource or a data source.

use bulkhead_model::{Diagnostic, Mode, Path, Step};

use super::reader::BodyReader;
use super::{Address, Condition};
use crate::reference::{Reference, ReferenceUse};
use crate::syntax::{Expr, ExprKind};

/// The settings in a `lifecycle` block.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Lifecycle {
    /// Whether a replacement is created before the old object is deleted.
    pub create_before_destroy: bool,
    /// Whether a plan that deletes an object is an error.
    pub prevent_destroy: bool,
    /// The paths of the attributes that keep their stored values. `all` is the empty path.
    pub ignore_changes: Vec<Path>,
    /// The resources, instances or attributes whose change replaces the object.
    pub replace_triggered_by: Vec<Trigger>,
    /// The conditions that must hold before the block's body is evaluated.
    pub preconditions: Vec<Condition>,
    /// The conditions that must hold of the resulting object, which they refer to as `self`.
    pub postconditions: Vec<Condition>,
}

/// An entry of `replace_triggered_by`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Trigger {
    /// The entry, read as the address of a resource, an instance or an attribute.
    pub address: Address,
    /// The entry as an ordinary expression.
    pub expr: Expr,
}

impl Lifecycle {
    /// Returns whether there is a precondition or a postcondition.
    pub fn has_conditions(&self) -> bool {
        !self.preconditions.is_empty() || !self.postconditions.is_empty()
    }

    /// Takes and reads the `lifecycle` block of a resource or a data source. Without one, returns the defaults.
    pub(super) fn read(parent: &mut BodyReader, mode: Mode) -> Result<Self, Diagnostic> {
        let Some(block) = parent.take_single_block("lifecycle")? else { return Ok(Self::default()) };
        let mut reader = BodyReader::new(block.body, parent.errors);
        reader.reject_unsupported(&["enabled", "action_trigger", "destroy"]);
        let mut lifecycle = Self {
            preconditions: Condition::read_all(&mut reader, "precondition")?,
            postconditions: Condition::read_all(&mut reader, "postcondition")?,
            ..Self::default()
        };
        if mode == Mode::Data {
            reader.finish("in a data source's `lifecycle`");
            return Ok(lifecycle);
        }
        lifecycle.create_before_destroy = reader.take_bool("create_before_destroy").unwrap_or(false);
        lifecycle.prevent_destroy = reader.take_bool("prevent_destroy").unwrap_or(false);
        if let Some(list) = reader.take_optional("ignore_changes") {
            lifecycle.ignore_changes = read_ignore_changes(&list)?;
        }
        if let Some(list) = reader.take_optional("replace_triggered_by") {
            lifecycle.replace_triggered_by =
                list_entries(&list)?.iter().map(Trigger::read).collect::<Result<_, _>>()?;
        }
        reader.finish("in `lifecycle`");
        Ok(lifecycle)
    }

    /// Returns the expressions that are evaluated for an instance before its body is.
    pub(super) fn expressions_before_body(&self) -> impl Iterator<Item = &Expr> {
        let triggers = self.replace_triggered_by.iter().map(|trigger| &trigger.expr);
        triggers.chain(self.preconditions.iter().flat_map(Condition::expressions))
    }

    pub(super) fn postcondition_expressions(&self) -> impl Iterator<Item = &Expr> {
        self.postconditions.iter().flat_map(Condition::expressions)
    }
}

impl Trigger {
    fn read(expr: &Expr) -> Result<Self, Diagnostic> {
        let address = Address::read(expr, "local_file.page.id")?;
        let (instance, _) = address.resource_ignoring_keys()?;

        let is_resource = |mention: &ReferenceUse| matches!(mention.reference, Reference::Resource(_));
        let names_managed_resource =
            expr.references().first().is_some_and(is_resource) && instance.resource.mode != Mode::Data;
        let is_instance_key =
            |mention: ReferenceUse| matches!(mention.reference, Reference::CountIndex | Reference::EachKey);
        let has_valid_keys = address.keys().flat_map(Expr::references).all(is_instance_key);
        if !names_managed_resource || !has_valid_keys {
            let summary = "`replace_triggered_by` takes only resources, with `count.index` or `each.key` as keys";
            let hint = "to depend on any other value, put it in a `terraform_data` resource";
            return Err(Diagnostic::error(summary).hint(hint).at(expr.span()));
        }
        Ok(Self { address, expr: expr.clone() })
    }
}

fn list_entries(list: &Expr) -> Result<&[Expr], Diagnostic> {
    match &list.kind {
        ExprKind::Tuple(entries) => Ok(entries),
        _ => Err(Diagnostic::error("a list written out in brackets is required here").at(list.span())),
    }
}

fn read_ignore_changes(list: &Expr) -> Result<Vec<Path>, Diagnostic> {
    if matches!(&list.kind, ExprKind::Name(keyword) if &**keyword == "all") {
        return Ok(vec![Path::default()]);
    }
    list_entries(list)?.iter().map(read_ignored_path).collect()
}

fn read_ignored_path(entry: &Expr) -> Result<Path, Diagnostic> {
    // A path in quotes is the legacy form, which Terraform still accepts.
    if let Some(text) = entry.as_text() {
        return Ok(text.split('.').map(|name| Step::Attribute(name.into())).collect());
    }
    let steps = Address::read(entry, r#"tags["owner"]"#)?.constant_steps()?;
    Ok(steps.into_iter().collect())
}
