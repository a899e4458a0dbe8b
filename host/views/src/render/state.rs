//! Renders the objects and the outputs that a state holds.

use bulkhead_engine::Stored;
use bulkhead_model::schema::{Presence, ResourceSchema};
use bulkhead_model::{InstanceAddr, Mode, Step, Str, Value};

use super::diff;
use super::style::{BOLD, paint};
use super::text::{name, one_line, quoted};

/// Renders one object under its address, as `state show` prints it.
pub fn object(stored: &Stored) -> String {
    let mut title = format!("# {}", one_line(&stored.addr));
    if let Some(key) = &stored.deposed {
        title += &format!(" (deposed object {})", one_line(key));
    }
    if stored.tainted {
        title += " (tainted)";
    }
    let value = displayed_object(&stored.value, &stored.schema).unwrap_or(Value::NULL);
    let block = diff::object(&block_header(&stored.addr), Some(&stored.schema.block), &value);
    format!("{}\n{block}", paint(BOLD, title))
}

/// Renders outputs as `name = value`, with the sensitive ones hidden.
pub fn outputs<'a>(outputs: impl IntoIterator<Item = (&'a Str, &'a Value)>) -> String {
    outputs.into_iter().map(|(key, value)| diff::literal(&format!("{} = ", name(key)), value)).collect()
}

/// Renders outputs under a heading, to follow other text. Without outputs there is no heading either.
pub fn outputs_section<'a>(values: impl IntoIterator<Item = (&'a Str, &'a Value)>) -> String {
    let text = outputs(values);
    if text.is_empty() { text } else { format!("\n{}\n\n{text}", paint(BOLD, "Outputs:")) }
}

/// Renders one value without a name, as `output NAME` prints it.
pub fn value(value: &Value) -> String {
    diff::literal("", value)
}

/// Returns the header of the block that declares `addr`, such as `resource "local_file" "motd"`.
pub(super) fn block_header(addr: &InstanceAddr) -> String {
    let keyword = if addr.resource.mode == Mode::Data { "data" } else { "resource" };
    format!("{keyword} {} {}", quoted(&addr.resource.type_name), quoted(&addr.resource.name))
}

/// Prepares `object` to be shown, or returns `None` if it is null.
///
/// An empty collection of nested blocks becomes null, so that it is left out like an attribute that is not set.
pub(super) fn displayed_object(object: &Value, schema: &ResourceSchema) -> Option<Value> {
    let object = schema.block.map_attributes(object, &|attribute, value| {
        if attribute.is_absent(&value) { Value::Null(attribute.ty.clone()) } else { value }
    });
    if object.is_null() { None } else { Some(hide_copies_of_sensitive_attributes(&object, schema)) }
}

/// Marks each computed copy of a sensitive attribute as sensitive too, such as the `output` of `terraform_data`.
///
/// Such a copy has no mark of its own, since that would make an error of an `output` block that Terraform accepts.
fn hide_copies_of_sensitive_attributes(object: &Value, schema: &ResourceSchema) -> Value {
    let sensitive_values: Vec<_> =
        object.children().map(|(_, value)| value).filter(|value| value.has_sensitive()).collect();
    object.map_children(|step, value| {
        let mut shown = value.clone();
        if let Step::Attribute(name) = step
            && is_computed(schema, &name)
            && !value.is_null()
            && !value.is_unknown()
        {
            for sensitive_value in &sensitive_values {
                if sensitive_value.same(value) {
                    shown = shown.with_sensitivity_of(sensitive_value);
                }
            }
        }
        shown
    })
}

fn is_computed(schema: &ResourceSchema, name: &str) -> bool {
    schema.block.attributes().get(name).is_some_and(|attribute| attribute.presence == Presence::Computed)
}
