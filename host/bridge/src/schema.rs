//! A provider's schema in Terraform's form.

use std::collections::BTreeMap;

use bulkhead_model::schema::{Attribute, Block, Nested, Nesting, Presence, ProviderSchema, ResourceSchema};
use bulkhead_model::{Diagnostic, Str, Type};

use crate::msgpack::type_json;
use crate::proto;

pub(crate) fn provider(schema: &ProviderSchema) -> Result<proto::SchemaResponse, Diagnostic> {
    let types = |types: &BTreeMap<Str, ResourceSchema>| {
        let one = |(name, schema): (&Str, &ResourceSchema)| {
            let block = block(&schema.block, Context::default())
                .map_err(|error| error.detail(format!("It is in `{name}`.")))?;
            Ok((name.to_string(), proto::Schema { version: schema.version as i64, block: Some(block) }))
        };
        types.iter().map(one).collect::<Result<_, Diagnostic>>()
    };
    let settings = block(&schema.provider, Context { is_provider: true, ..Context::default() })?;
    Ok(proto::SchemaResponse {
        provider: Some(proto::Schema { version: 0, block: Some(settings) }),
        resources: types(&schema.resources)?,
        data_sources: types(&schema.data_sources)?,
        diagnostics: Vec::new(),
        capabilities: Some(proto::ServerCapabilities { get_provider_schema_optional: true, move_resource_state: true }),
    })
}

pub(crate) fn identities(schema: &ProviderSchema) -> BTreeMap<String, proto::IdentitySchema> {
    let one = |(name, schema): (&Str, &ResourceSchema)| {
        let (version, Type::Object(types)) = (schema.identity.as_ref()?.version as i64, identity_type(schema)?) else {
            return None;
        };
        let attribute = |(name, ty): (&Str, _)| proto::IdentityAttribute {
            name: name.to_string(),
            ty: type_json(ty),
            required_for_import: true,
        };
        Some((name.to_string(), proto::IdentitySchema { version, attributes: types.iter().map(attribute).collect() }))
    };
    schema.resources.iter().filter_map(one).collect()
}

pub(crate) fn identity_type(schema: &ResourceSchema) -> Option<Type> {
    let names = schema.identity.as_ref()?.attributes.iter();
    Some(Type::object(names.filter_map(|name| Some((name.clone(), schema.block.attributes().get(name)?.ty.clone())))))
}

/// Whether a plan may have blocks that the configuration lacks. The protocol cannot declare that.
/// Its only way is to have Terraform trust the provider, and the host has made the same checks.
pub(crate) fn has_computed_blocks(block: &Block) -> bool {
    block.any(&|attribute| attribute.is_block() && is_computed(attribute))
}

fn is_computed(attribute: &Attribute) -> bool {
    attribute.default.is_some() || !matches!(attribute.presence, Presence::Required | Presence::Optional)
}

/// What an attribute takes from the blocks around it, which have no flags of their own.
#[derive(Clone, Copy, Default)]
struct Context {
    /// Nothing in a `provider` block is planned or stored.
    is_provider: bool,
    sensitive: bool,
    write_only: bool,
}

impl Context {
    fn inside(self, attribute: &Attribute) -> Self {
        Self {
            sensitive: self.sensitive || attribute.sensitive,
            write_only: self.write_only || attribute.write_only,
            ..self
        }
    }

    /// Terraform refuses a schema with a write-only attribute in a set, even if the set is write-only.
    fn nested(self, nested: &Nested) -> Self {
        Self { write_only: self.write_only && nested.nesting != Nesting::Set, ..self }
    }
}

fn block(ours: &Block, context: Context) -> Result<proto::Block, Diagnostic> {
    let mut theirs = proto::Block { description: ours.description().into(), ..Default::default() };
    for (name, ours) in ours.attributes() {
        let Some(nested) = ours.nested.as_ref().filter(|nested| nested.is_block) else {
            theirs.attributes.push(attribute(name, ours, context));
            continue;
        };
        if nested.nesting != Nesting::Single && ours.ty.has_dynamic() {
            let error = Diagnostic::error(format!("the repeated block `{name}` holds a dynamic attribute"));
            return Err(error.hint("Terraform gives such blocks another type; declare it as a nested attribute"));
        }
        if ours.write_only && !context.is_provider {
            let error = Diagnostic::error(format!("the block `{name}` is write-only"));
            return Err(error.hint("Terraform has no such blocks; make the attributes in it write-only"));
        }
        let block = Some(block(&nested.block, context.inside(ours))?);
        theirs.block_types.push(proto::NestedBlock {
            type_name: name.to_string(),
            block,
            nesting: nesting(nested.nesting),
        });
    }
    Ok(theirs)
}

fn attribute(name: &str, ours: &Attribute, context: Context) -> proto::Attribute {
    let context = context.inside(ours);
    let nested_type = ours.nested.as_ref().map(|nested| proto::Object {
        attributes: nested
            .block
            .attributes()
            .iter()
            .map(|(name, inner)| attribute(name, inner, context.nested(nested)))
            .collect(),
        nesting: nesting(nested.nesting),
    });
    // One that a variable can fill is checked once that has been looked at.
    let required = ours.presence == Presence::Required && ours.env.is_empty();
    let computed = is_computed(ours) && !context.is_provider && !context.write_only;
    proto::Attribute {
        name: name.into(),
        ty: if nested_type.is_some() { Vec::new() } else { type_json(&ours.ty) },
        description: ours.description.clone(),
        required,
        optional: !(required || (computed && ours.presence == Presence::Computed)),
        computed,
        sensitive: context.sensitive,
        deprecated: ours.deprecated.is_some(),
        write_only: context.write_only && !context.is_provider,
        nested_type,
    }
}

fn nesting(nesting: Nesting) -> i32 {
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
        let holding =
            |ty| json!({ "nesting": "list", "is_block": true, "block": { "attributes": { "value": { "type": ty } } } });
        let cases = [
            (json!({ "nested": holding("dynamic") }), "the repeated block `rule` holds a dynamic attribute"),
            (json!({ "nested": holding("string"), "write_only": true }), "the block `rule` is write-only"),
        ];
        for (rule, summary) in cases {
            let queue = json!({ "block": { "attributes": { "rule": rule } } });
            let schema = json!({ "format": 1, "name": "acme", "resources": { "acme_queue": queue } });
            let error = provider(&ProviderSchema::parse(&schema.to_string()).expect("a schema")).expect_err(summary);
            assert_eq!((&*error.summary, error.detail.as_deref()), (summary, Some("It is in `acme_queue`.")));
        }
    }
}
