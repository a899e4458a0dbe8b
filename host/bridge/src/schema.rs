//! Converts a provider's schema to the protocol's form.

use std::collections::BTreeMap;

use bulkhead_model::schema::{Attribute, Block, Nested, Nesting, Presence, ProviderSchema, ResourceSchema};
use bulkhead_model::{Diagnostic, Str, Type};

use bulkhead_protocol::msgpack::type_json;
use bulkhead_protocol::proto;

/// Converts the whole schema of a provider, and fails if it has a block that Terraform cannot express.
pub(crate) fn provider_schema(schema: &ProviderSchema) -> Result<proto::SchemaResponse, Diagnostic> {
    let flags = InheritedFlags { in_provider_block: true, ..InheritedFlags::default() };
    let provider_block = convert_block(&schema.provider, flags)?;
    Ok(proto::SchemaResponse {
        provider: Some(proto::Schema { version: 0, block: Some(provider_block) }),
        resources: convert_resource_schemas(&schema.resources)?,
        data_sources: convert_resource_schemas(&schema.data_sources)?,
        diagnostics: Vec::new(),
        capabilities: Some(proto::ServerCapabilities {
            plan_destroy: false,
            get_provider_schema_optional: true,
            move_resource_state: true,
        }),
    })
}

fn convert_resource_schemas(
    schemas: &BTreeMap<Str, ResourceSchema>,
) -> Result<BTreeMap<String, proto::Schema>, Diagnostic> {
    let mut converted = BTreeMap::new();
    for (type_name, schema) in schemas {
        let block = convert_block(&schema.block, InheritedFlags::default())
            .map_err(|error| error.detail(format!("The block is in the schema of `{type_name}`.")))?;
        converted.insert(type_name.to_string(), proto::Schema { version: schema.version as i64, block: Some(block) });
    }
    Ok(converted)
}

/// Returns the identity schema of each resource type that has one.
pub(crate) fn identity_schemas(schema: &ProviderSchema) -> BTreeMap<String, proto::IdentitySchema> {
    let mut converted = BTreeMap::new();
    for (type_name, resource) in &schema.resources {
        let Some(identity) = &resource.identity else { continue };
        let Some(Type::Object(attribute_types)) = identity_type(resource) else { continue };
        let mut attributes = Vec::new();
        for (name, ty) in attribute_types.iter() {
            let name = name.to_string();
            attributes.push(proto::IdentityAttribute { name, ty: type_json(ty), required_for_import: true });
        }
        converted.insert(type_name.to_string(), proto::IdentitySchema { version: identity.version as i64, attributes });
    }
    converted
}

/// Returns the object type of a resource's identity, if the resource has one.
pub(crate) fn identity_type(schema: &ResourceSchema) -> Option<Type> {
    let mut attribute_types = Vec::new();
    for name in &schema.identity.as_ref()?.attributes {
        if let Some(attribute) = schema.block.attributes().get(name) {
            attribute_types.push((name.clone(), attribute.ty.clone()));
        }
    }
    Some(Type::object(attribute_types))
}

/// Returns whether a plan may have nested blocks that the configuration lacks.
///
/// The protocol cannot declare such blocks. Terraform accepts them only from a provider that sets `legacy_type_system`,
/// which relaxes Terraform's checks. Relaxing them is safe, because the host has made the same checks.
pub(crate) fn has_computed_blocks(block: &Block) -> bool {
    block.any(&|attribute| attribute.is_block() && is_computed(attribute))
}

fn is_computed(attribute: &Attribute) -> bool {
    attribute.default.is_some() || !matches!(attribute.presence, Presence::Required | Presence::Optional)
}

/// The flags that an attribute inherits from the blocks around it. In the protocol, blocks have no flags of their own.
#[derive(Clone, Copy, Default)]
struct InheritedFlags {
    /// Whether the attribute is in a `provider` block, where nothing is planned or stored.
    in_provider_block: bool,
    sensitive: bool,
    write_only: bool,
}

impl InheritedFlags {
    /// Returns these flags together with those that `attribute` has itself.
    fn with_flags_of(self, attribute: &Attribute) -> Self {
        Self {
            sensitive: self.sensitive || attribute.sensitive,
            write_only: self.write_only || attribute.write_only,
            ..self
        }
    }

    /// Returns the flags that the attributes inside a nested attribute inherit.
    ///
    /// Terraform refuses a schema with a write-only attribute in a set, even if the set is write-only.
    fn for_members_of(self, nested: &Nested) -> Self {
        Self { write_only: self.write_only && nested.nesting != Nesting::Set, ..self }
    }
}

fn convert_block(block: &Block, flags: InheritedFlags) -> Result<proto::Block, Diagnostic> {
    let mut converted = proto::Block { description: block.description().into(), ..Default::default() };
    for (name, attribute) in block.attributes() {
        match &attribute.nested {
            Some(nested) if nested.is_block => {
                converted.block_types.push(convert_nested_block(name, attribute, nested, flags)?);
            }
            _ => converted.attributes.push(convert_attribute(name, attribute, flags)),
        }
    }
    Ok(converted)
}

fn convert_nested_block(
    name: &str,
    attribute: &Attribute,
    nested: &Nested,
    flags: InheritedFlags,
) -> Result<proto::NestedBlock, Diagnostic> {
    if nested.nesting != Nesting::Single && attribute.ty.has_dynamic() {
        let error = Diagnostic::error(format!("the repeated block `{name}` holds a dynamic attribute"));
        return Err(error.hint("Terraform would give the block a different type; declare it as a nested attribute"));
    }
    if attribute.write_only && !flags.in_provider_block {
        let error = Diagnostic::error(format!("the block `{name}` is write-only"));
        return Err(error.hint("Terraform has no write-only blocks; make the attributes in it write-only"));
    }
    let block = convert_block(&nested.block, flags.with_flags_of(attribute))?;
    Ok(proto::NestedBlock {
        type_name: name.into(),
        block: Some(block),
        nesting: nesting_mode(nested.nesting),
        ..Default::default()
    })
}

fn convert_attribute(name: &str, attribute: &Attribute, inherited: InheritedFlags) -> proto::Attribute {
    let flags = inherited.with_flags_of(attribute);
    let nested_type = attribute.nested.as_ref().map(|nested| convert_nested_type(nested, flags));
    // An attribute that an environment variable can fill in is checked later, once that variable has been read.
    let required = attribute.presence == Presence::Required && attribute.env.is_empty();
    let computed = is_computed(attribute) && !flags.in_provider_block && !flags.write_only;
    let is_read_only = computed && attribute.presence == Presence::Computed;
    proto::Attribute {
        name: name.into(),
        ty: if nested_type.is_some() { Vec::new() } else { type_json(&attribute.ty) },
        description: attribute.description.clone(),
        required,
        optional: !required && !is_read_only,
        computed,
        sensitive: flags.sensitive,
        deprecated: attribute.deprecated.is_some(),
        write_only: flags.write_only && !flags.in_provider_block,
        nested_type,
    }
}

fn convert_nested_type(nested: &Nested, flags: InheritedFlags) -> proto::Object {
    let member_flags = flags.for_members_of(nested);
    let members = nested.block.attributes().iter();
    proto::Object {
        attributes: members.map(|(name, member)| convert_attribute(name, member, member_flags)).collect(),
        nesting: nesting_mode(nested.nesting),
    }
}

/// Returns the number of `nesting` in the protocol's enum `NestingMode`.
fn nesting_mode(nesting: Nesting) -> i32 {
    match nesting {
        Nesting::Single => 1,
        Nesting::List => 2,
        Nesting::Set => 3,
        Nesting::Map => 4,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_block_that_terraform_cannot_express_is_refused_by_name() {
        let repeated_block_of =
            |ty| json!({ "nesting": "list", "is_block": true, "block": { "attributes": { "value": { "type": ty } } } });
        let cases = [
            (json!({ "nested": repeated_block_of("dynamic") }), "the repeated block `rule` holds a dynamic attribute"),
            (json!({ "nested": repeated_block_of("string"), "write_only": true }), "the block `rule` is write-only"),
        ];
        for (rule, summary) in cases {
            let queue = json!({ "block": { "attributes": { "rule": rule } } });
            let schema = json!({ "format": 1, "name": "acme", "resources": { "acme_queue": queue } });
            let schema = ProviderSchema::parse(&schema.to_string()).expect("a schema");
            let error = provider_schema(&schema).expect_err(summary);
            assert_eq!(error.summary, summary);
            assert_eq!(error.detail.as_deref(), Some("The block is in the schema of `acme_queue`."));
        }
    }
}
