//! What the state holds: its objects and its outputs.

use bulkhead_engine::Stored;
use bulkhead_model::schema::{Presence, ResourceSchema};
use bulkhead_model::{InstanceAddr, Mode, Step, Str, Value};

use super::diff;
use super::style::{BOLD, paint};
use super::text::{name, one_line, quoted};

/// Renders one object under its address, as `state show` prints it.
pub fn object(stored: &Stored) -> String {
    let mut title = format!("# {}", one_line(&stored.addr));
    title.extend(stored.deposed.iter().map(|key| format!(" (deposed object {})", one_line(key))));
    title.extend(stored.tainted.then_some(" (tainted)"));
    let value = as_written(&stored.value, &stored.schema).unwrap_or(Value::NULL);
    format!("{}\n{}", paint(BOLD, title), diff::plain_block(&header(&stored.addr), Some(&stored.schema.block), &value))
}

/// Renders outputs as `name = value`, with the sensitive ones hidden.
pub fn outputs<'a>(outputs: impl IntoIterator<Item = (&'a Str, &'a Value)>) -> String {
    outputs.into_iter().map(|(key, value)| diff::literal(&format!("{} = ", name(key)), value)).collect()
}

/// Renders outputs under a heading, to follow other text. Without outputs there is no heading either.
pub fn outputs_section<'a>(all: impl IntoIterator<Item = (&'a Str, &'a Value)>) -> String {
    let text = outputs(all);
    if text.is_empty() { text } else { format!("\n{}\n\n{text}", paint(BOLD, "Outputs:")) }
}

/// Renders one value without a name, as `output NAME` prints it.
pub fn value(value: &Value) -> String {
    diff::literal("", value)
}

/// `resource "local_file" "motd"`.
pub(super) fn header(addr: &InstanceAddr) -> String {
    let keyword = if addr.resource.mode == Mode::Data { "data" } else { "resource" };
    format!("{keyword} {} {}", quoted(&addr.resource.type_name), quoted(&addr.resource.name))
}

/// An object, if there is one, with null for the nested blocks that it has none of, so that they are
/// left out as attributes that are not set are.
pub(super) fn as_written(object: &Value, schema: &ResourceSchema) -> Option<Value> {
    let tidy = schema.block.map_attributes(object, &|attribute, value| {
        if attribute.is_absent(&value) { Value::Null(attribute.ty.clone()) } else { value }
    });
    (!tidy.is_null()).then(|| hide_copies(&tidy, schema))
}

/// Hides a computed copy of a sensitive attribute, such as the `output` of `terraform_data`. It has no
/// mark of its own, since that would make an error of an `output` block that Terraform accepts.
fn hide_copies(object: &Value, schema: &ResourceSchema) -> Value {
    let marked: Vec<_> = object.children().map(|(_, value)| value).filter(|value| value.has_sensitive()).collect();
    let is_computed =
        |name: &str| schema.block.attributes().get(name).is_some_and(|it| it.presence == Presence::Computed);
    object.map_children(|step, value| match step {
        Step::Attribute(name) if is_computed(&name) && !value.is_null() && !value.is_unknown() => {
            marked.iter().filter(|it| it.same(value)).fold(value.clone(), |value, it| value.with_sensitivity_of(it))
        }
        _ => value.clone(),
    })
}
