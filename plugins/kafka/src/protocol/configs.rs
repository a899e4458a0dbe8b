//! The requests that read and change a topic's settings.

use std::collections::BTreeMap;

use bulkhead_sdk::prelude::*;

use super::{Api, BrokerResult, Reader, Request, Writer};

const RESOURCE_TYPE_TOPIC: i8 = 2;
/// The `config_source` of a setting that was made on the topic itself.
const CONFIG_SOURCE_TOPIC: i8 = 1;
const OPERATION_SET: i8 = 0;
const OPERATION_DELETE: i8 = 1;

/// The settings made on a topic itself, as opposed to those that it inherits. The value of a sensitive setting is
/// `None`, because a broker withholds it.
pub(crate) type Overrides = BTreeMap<String, Option<String>>;

/// Reads the settings of one topic.
pub(crate) struct DescribeConfigs<'a> {
    pub(crate) topic: &'a str,
}

impl Request for DescribeConfigs<'_> {
    const API: Api = Api { name: "DescribeConfigs", key: 32, versions: 1..=4, flexible_since: 4 };
    type Response = Overrides;

    fn write(&self, writer: &mut Writer) {
        writer.array_of_one(|writer| {
            writer.i8(RESOURCE_TYPE_TOPIC).string(self.topic);
            // A null list of keys asks for every setting.
            writer.array_length(None);
        });
        let include_synonyms = false;
        writer.bool(include_synonyms);
        if writer.version >= 3 {
            let include_documentation = false;
            writer.bool(include_documentation);
        }
    }

    fn read(&self, reader: &mut Reader) -> Result<BrokerResult<Overrides>> {
        reader.read_throttle_time()?;
        reader.expect_array_of_one()?;
        let result = reader.error_code_and_message()?;
        let _resource_type = reader.i8()?;
        reader.expect_name(self.topic)?;
        let overrides = reader.array(read_override)?;
        Ok(result.map(|()| overrides.into_iter().flatten().collect()))
    }
}

/// Reads one setting, and returns its name and value unless the topic only inherits it.
fn read_override(reader: &mut Reader) -> Result<Option<(String, Option<String>)>> {
    let name = reader.string()?;
    let value = reader.nullable_string()?;
    let _is_read_only = reader.i8()?;
    let source = reader.i8()?;
    let _is_sensitive = reader.i8()?;
    reader.array(skip_synonym)?;
    if reader.version >= 3 {
        let _config_type = reader.i8()?;
        let _documentation = reader.nullable_string()?;
    }
    if source != CONFIG_SOURCE_TOPIC {
        return Ok(None);
    }
    Ok(Some((name.to_owned(), value.map(str::to_owned))))
}

fn skip_synonym(reader: &mut Reader) -> Result<()> {
    let _name = reader.string()?;
    let _value = reader.nullable_string()?;
    let _source = reader.i8()?;
    Ok(())
}

/// Sets the keys in `changes` that have a value, removes those that have none, and leaves all other keys alone.
pub(crate) struct AlterConfigs<'a> {
    pub(crate) topic: &'a str,
    pub(crate) changes: &'a [(&'a str, Option<&'a str>)],
}

impl Request for AlterConfigs<'_> {
    const API: Api = Api { name: "IncrementalAlterConfigs", key: 44, versions: 0..=1, flexible_since: 1 };
    type Response = ();

    fn write(&self, writer: &mut Writer) {
        writer.array_of_one(|writer| {
            writer.i8(RESOURCE_TYPE_TOPIC).string(self.topic);
            writer.array(self.changes, |writer, (key, value)| {
                let operation = if value.is_some() { OPERATION_SET } else { OPERATION_DELETE };
                writer.string(key).i8(operation).nullable_string(*value);
            });
        });
        let validate_only = false;
        writer.bool(validate_only);
    }

    fn read(&self, reader: &mut Reader) -> Result<BrokerResult<()>> {
        reader.read_throttle_time()?;
        reader.expect_array_of_one()?;
        reader.error_code_and_message()
    }
}
