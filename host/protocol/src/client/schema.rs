//! Converts a provider's schema from the protocol's form to the JSON that `ProviderSchema::parse` reads and checks.

use std::collections::BTreeMap;

use bulkhead_model::Mismatch;
use bulkhead_model::schema::names_location;
use serde_json::{Map, Value as Json, json};

use crate::proto::{Attribute, Block, NestedBlock, Schema, SchemaResponse};

/// Returns the JSON of the schema of the provider called `name`.
pub fn schema_json(name: &str, response: SchemaResponse) -> Result<String, Mismatch> {
    let mut provider_block = convert_block(response.provider.and_then(|schema| schema.block).unwrap_or_default())?;
    mark_locations(&mut provider_block);
    // The protocol does not say which types can be imported. One that cannot says so when it is asked.
    let schema = object([
        ("format", 2.into()),
        ("name", name.into()),
        ("provider", provider_block),
        ("implements", json!(["validate"])),
        ("resources", convert_types(response.resources, &["validate", "plan", "import", "upgrade"])?),
        ("data_sources", convert_types(response.data_sources, &["validate"])?),
    ]);
    Ok(schema.to_string())
}

/// Builds an object without copying its values, as `json!` would at every level of a large schema.
fn object<const N: usize>(entries: [(&str, Json); N]) -> Json {
    Json::Object(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}

/// Marks the arguments of a `provider` block that say where its objects live. Only their names tell which those are.
fn mark_locations(provider_block: &mut Json) {
    let Some(attributes) = provider_block["attributes"].as_object_mut() else { return };
    let string_types = [json!("string"), json!(["list", "string"]), json!(["set", "string"])];
    for (name, attribute) in attributes {
        if names_location(name) && attribute.get("type").is_some_and(|ty| string_types.contains(ty)) {
            attribute["location"] = true.into();
        }
    }
}

fn convert_types(schemas: BTreeMap<String, Schema>, hooks: &[&str]) -> Result<Json, Mismatch> {
    let mut converted = Map::new();
    for (type_name, Schema { version, block }) in schemas {
        let block = convert_block(block.unwrap_or_default())?;
        let schema = object([("version", version.into()), ("block", block), ("implements", hooks.into())]);
        converted.insert(type_name, schema);
    }
    Ok(converted.into())
}

fn convert_block(block: Block) -> Result<Json, Mismatch> {
    let mut attributes = Map::new();
    for attribute in block.attributes {
        attributes.insert(attribute.name.clone(), convert_attribute(attribute)?);
    }
    for nested in block.block_types {
        attributes.insert(nested.type_name.clone(), convert_nested_block(nested)?);
    }
    Ok(object([("description", block.description.into()), ("attributes", attributes.into())]))
}

fn convert_attribute(attribute: Attribute) -> Result<Json, Mismatch> {
    let Attribute { name, ty, mut description, required, optional, computed, nested_type, .. } = attribute;
    let presence = match (required, optional, computed) {
        (true, _, _) => "required",
        (_, true, true) => "optional_computed",
        (_, false, true) => "computed",
        (_, _, false) => "optional",
    };
    // The provider warns of a deprecated argument itself, with its own advice. The schema's flag would warn twice.
    if attribute.deprecated {
        description.insert_str(0, "Deprecated. ");
    }
    let type_entry = match nested_type {
        Some(nested) => {
            let block = convert_block(Block { attributes: nested.attributes, ..Block::default() })?;
            ("nested", object([("nesting", nesting_name(&name, nested.nesting)?.into()), ("block", block)]))
        }
        None => {
            let ty = serde_json::from_slice(&ty).map_err(|_| Mismatch::new(format!("{name:?} has no valid type")))?;
            ("type", ty)
        }
    };
    Ok(object([
        type_entry,
        ("presence", presence.into()),
        ("description", description.into()),
        ("sensitive", attribute.sensitive.into()),
        ("write_only", attribute.write_only.into()),
    ]))
}

fn convert_nested_block(nested: NestedBlock) -> Result<Json, Mismatch> {
    let nesting = nesting_name(&nested.type_name, nested.nesting)?;
    let block = nested.block.unwrap_or_default();
    let description = block.description.clone();
    let mut converted = object([
        ("nested", object([("nesting", nesting.into()), ("is_block", true.into()), ("block", convert_block(block)?)])),
        ("description", description.into()),
    ]);
    if nested.min_items > 0 {
        converted["presence"] = "required".into();
        converted["min"] = nested.min_items.into();
    }
    if nested.max_items > 0 {
        converted["max"] = nested.max_items.into();
    }
    Ok(converted)
}

/// Returns the name of a case of the protocol's enum `NestingMode`. No SDK produces the fifth, `GROUP`.
fn nesting_name(attribute_name: &str, mode: i32) -> Result<&'static str, Mismatch> {
    match mode {
        1 => Ok("single"),
        2 => Ok("list"),
        3 => Ok("set"),
        4 => Ok("map"),
        _ => Err(Mismatch::new(format!("{attribute_name:?} has the nesting mode {mode}, which is not supported"))),
    }
}
