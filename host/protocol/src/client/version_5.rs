//! Converts a schema from version 5 of the protocol to version 6, which can express all of it.

use std::collections::BTreeMap;

use crate::proto::{
    Attribute, Attribute5, Block, Block5, NestedBlock, NestedBlock5, Schema, Schema5, SchemaResponse, SchemaResponse5,
};

impl From<SchemaResponse5> for SchemaResponse {
    fn from(old: SchemaResponse5) -> Self {
        let convert_all = |schemas: BTreeMap<String, Schema5>| {
            schemas.into_iter().map(|(name, schema)| (name, schema.into())).collect()
        };
        Self {
            provider: old.provider.map(Into::into),
            resources: convert_all(old.resources),
            data_sources: convert_all(old.data_sources),
            diagnostics: old.diagnostics,
            capabilities: old.capabilities,
        }
    }
}

impl From<Schema5> for Schema {
    fn from(old: Schema5) -> Self {
        Self { version: old.version, block: old.block.map(Into::into) }
    }
}

impl From<Block5> for Block {
    fn from(old: Block5) -> Self {
        Self {
            attributes: old.attributes.into_iter().map(Into::into).collect(),
            block_types: old.block_types.into_iter().map(Into::into).collect(),
            description: old.description,
        }
    }
}

impl From<NestedBlock5> for NestedBlock {
    fn from(old: NestedBlock5) -> Self {
        let NestedBlock5 { type_name, block, nesting, min_items, max_items } = old;
        Self { type_name, block: block.map(Into::into), nesting, min_items, max_items }
    }
}

impl From<Attribute5> for Attribute {
    fn from(old: Attribute5) -> Self {
        let Attribute5 { name, ty, description, required, optional, computed, sensitive, deprecated, write_only } = old;
        Self {
            name,
            ty,
            description,
            required,
            optional,
            computed,
            sensitive,
            deprecated,
            write_only,
            nested_type: None,
        }
    }
}
