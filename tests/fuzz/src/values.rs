//! Values and schemas, as providers and Terraform send them.

use bulkhead_engine::Exact;
use bulkhead_model::schema::{Block, ProviderSchema};
use bulkhead_model::{Encoded, Type, Value, check, plan};
use bulkhead_protocol::msgpack::Codec;
use bulkhead_protocol::proto::DynamicValue;

const MAX_PARTS: usize = 1000;

/// The input's lines are a type, JSON, and pointers to what is unknown.
pub(crate) fn json(input: &[u8]) -> Option<()> {
    let (ty, rest) = str::from_utf8(input).ok()?.split_once('\n')?;
    let (ty, encoded) = (serde_json::from_str(ty).ok()?, encoded(rest)?);
    let salvaged = encoded.read_leniently(&ty, MAX_PARTS, &blank(&ty));
    assert!(salvaged.is_wholly_known() && fits(&salvaged.ty(), &ty), "{salvaged} was salvaged");

    let value = encoded.decode(&ty, MAX_PARTS).ok()?;
    assert_eq!(value.is_wholly_known(), encoded.unknown.is_empty(), "{value}");
    assert_sound(&value, &ty);
    Some(())
}

/// The input is a type on a line, and then MessagePack.
pub(crate) fn msgpack(input: &[u8]) -> Option<()> {
    let (ty, bytes) = input.split_at(input.iter().position(|byte| *byte == b'\n')? + 1);
    let (ty, mut codec) = (serde_json::from_slice(ty).ok()?, Codec::default());
    let value = codec.decode(Some(&DynamicValue { msgpack: bytes.into(), json: Vec::new() }), &ty).ok()?;
    assert_eq!(Codec::default().decode(Some(&codec.encode(&value, &ty)), &ty).as_ref(), Ok(&value));
    assert_sound(&value, &ty);
    Some(())
}

/// The input is a schema, an empty line, and a configuration in the form that [`json`] takes.
pub(crate) fn schema(input: &[u8]) -> Option<()> {
    let (schema, config) = str::from_utf8(input).ok()?.split_once("\n\n")?;
    let schema = ProviderSchema::parse(schema).ok()?;
    let resource = schema.resources.values().next()?;
    let config = encoded(config)?.decode(resource.block.ty(), MAX_PARTS).ok()?;
    (!resource.validate(&config).has_errors()).then(|| assert_plans_converge(&resource.block, &config))
}

/// The host's own plan passes the checks that a provider's must, and once applied leaves nothing to do.
fn assert_plans_converge(block: &Block, config: &Value) {
    let planned = plan::propose(block, &Value::NULL, config).planned;
    check::plan_matches_config(block, &Value::NULL, config, &planned).unwrap();
    let created = planned.unknown_as_null();
    check::result_matches_plan(&planned, &created).unwrap();
    if config.is_wholly_known() {
        let again = plan::propose(block, &created, config);
        assert!(again.planned.same(&created) && again.replace.is_empty(), "{created} becomes {again:?}");
    }
}

fn encoded(text: &str) -> Option<Encoded> {
    let mut lines = text.lines().map(str::to_owned);
    Some(Encoded { json: lines.next()?, unknown: lines.collect() })
}

/// Null, or an object of nulls.
fn blank(ty: &Type) -> Value {
    match ty {
        Type::Object(types) => Value::object(types.iter().map(|(name, ty)| (name.clone(), Value::Null(ty.clone())))),
        _ => Value::Null(ty.clone()),
    }
}

/// A value has its type all the way down, and comes back the same from a provider, Terraform and a plan file.
pub(crate) fn assert_sound(value: &Value, ty: &Type) {
    assert!(fits(&value.ty(), ty) && !value.any(&has_misfit), "{value} is a {:?}", value.ty());
    let saved = serde_json::to_string(&Exact(value.clone())).unwrap();
    assert_eq!(serde_json::from_str::<Exact>(&saved).unwrap().0, *value);
    let bare = value.without_sensitivity();
    assert_eq!(Encoded::new(&bare, ty).decode(ty, usize::MAX).as_ref(), Ok(&bare));
    assert_eq!(Codec::default().decode(Some(&Codec::default().encode(&bare, ty)), ty), Ok(bare));
}

fn has_misfit(value: &Value) -> bool {
    let (Value::List(element, _) | Value::Set(element, _) | Value::Map(element, _)) = value else { return false };
    value.children().any(|(_, child)| child.ty() != *element)
}

fn fits(own: &Type, wanted: &Type) -> bool {
    own.converted(wanted).as_ref() == Some(own)
}
