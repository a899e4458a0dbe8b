//! A provider's schema in the JSON of `providers schema -json`.
//!
//! It is made from the protocol's form, so it is what OpenTofu and Terraform print for the provider under the bridge.

use std::collections::BTreeMap;

use bulkhead_model::Diagnostic;
use bulkhead_model::schema::ProviderSchema;
use bulkhead_protocol::proto;
use serde_json::{Value as Json, json};

use crate::schema::provider_schema;

/// Describes the `provider` block, the resource types and the data sources of one provider.
pub fn schema_json(schema: &ProviderSchema) -> Result<Json, Diagnostic> {
    let converted = provider_schema(schema)?;
    let describe_all = |schemas: &BTreeMap<String, proto::Schema>| -> Json {
        schemas.iter().map(|(name, schema)| (name, describe_schema(schema))).collect()
    };
    Ok(without_defaults(json!({
        "provider": converted.provider.as_ref().map(describe_schema),
        "resource_schemas": describe_all(&converted.resources),
        "data_source_schemas": describe_all(&converted.data_sources),
    })))
}

fn describe_schema(schema: &proto::Schema) -> Json {
    json!({ "version": schema.version, "block": schema.block.as_ref().map(describe_block) })
}

fn describe_block(block: &proto::Block) -> Json {
    let block_types = block.block_types.iter().map(|nested| {
        let block = nested.block.as_ref().map(describe_block);
        (&nested.type_name, json!({ "nesting_mode": nesting_name(nested.nesting), "block": block }))
    });
    without_defaults(json!({
        "attributes": describe_attributes(&block.attributes),
        "block_types": Json::from_iter(block_types),
        "description": block.description,
        "description_kind": "plain",
    }))
}

fn describe_attributes(attributes: &[proto::Attribute]) -> Json {
    attributes.iter().map(|attribute| (&attribute.name, describe_attribute(attribute))).collect()
}

fn describe_attribute(attribute: &proto::Attribute) -> Json {
    let nested_type = attribute.nested_type.as_ref().map(|nested| {
        json!({ "attributes": describe_attributes(&nested.attributes), "nesting_mode": nesting_name(nested.nesting) })
    });
    without_defaults(json!({
        "type": parse_type(&attribute.ty),
        "nested_type": nested_type,
        "description": attribute.description,
        "description_kind": "plain",
        "deprecated": attribute.deprecated,
        "required": attribute.required,
        "optional": attribute.optional,
        "computed": attribute.computed,
        "sensitive": attribute.sensitive,
        "write_only": attribute.write_only,
    }))
}

/// Parses the JSON of a type. An attribute with a nested type has none, which gives null.
fn parse_type(json: &[u8]) -> Json {
    serde_json::from_slice(json).unwrap_or_default()
}

/// Returns the name of a number in the protocol's enum `NestingMode`.
fn nesting_name(nesting: i32) -> &'static str {
    match nesting {
        1 => "single",
        2 => "list",
        3 => "set",
        _ => "map",
    }
}

/// Removes the fields of an object that are null, false or empty, as the format does.
fn without_defaults(mut object: Json) -> Json {
    let defaults = [Json::Null, json!(false), json!(""), json!({})];
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !defaults.contains(value));
    }
    object
}
