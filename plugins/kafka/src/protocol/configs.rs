//! The requests that read and change a topic's settings.

use std::collections::BTreeMap;

use bulkhead_sdk::prelude::*;

use super::{Api, Reader, Request, Verdict, Writer};

const RESOURCE_TOPIC: i8 = 2;
const SOURCE_TOPIC: i8 = 1;
const SET: i8 = 0;
const DELETE: i8 = 1;

/// The settings made on a topic itself, as opposed to those that it inherits. A broker withholds
/// the value of a sensitive one.
pub(crate) type Overrides = BTreeMap<String, Option<String>>;

pub(crate) struct DescribeConfigs<'a>(pub(crate) &'a str);

impl Request for DescribeConfigs<'_> {
    const API: Api = Api { name: "DescribeConfigs", key: 32, versions: 1..=4, flexible_since: 4 };
    type Answer = Overrides;

    fn write(&self, out: &mut Writer) {
        let (all_keys, synonyms, documentation) = (None, false, false);
        out.one(|out| _ = out.i8(RESOURCE_TOPIC).text(self.0).count(all_keys)).bool(synonyms);
        if out.version >= 3 {
            out.bool(documentation);
        }
    }

    fn read(&self, answer: &mut Reader) -> Result<Verdict<Overrides>> {
        let (verdict, _kind) = (answer.throttle()?.only()?.verdict()?, answer.i8()?);
        let settings = answer.about(self.0)?.each(|setting| {
            let (name, value) = (setting.text()?, setting.optional_text()?);
            let (_read_only, source, _sensitive) = (setting.i8()?, setting.i8()?, setting.i8()?);
            let _synonyms = setting.each(|synonym| Ok((synonym.text()?, synonym.optional_text()?, synonym.i8()?)))?;
            if setting.version >= 3 {
                let (_type, _documentation) = (setting.i8()?, setting.optional_text()?);
            }
            Ok((source == SOURCE_TOPIC).then(|| (name.to_owned(), value.map(str::to_owned))))
        })?;
        Ok(verdict.map(|()| settings.into_iter().flatten().collect()))
    }
}

/// Sets some keys, removes those without a value, and leaves all others alone.
pub(crate) struct AlterConfigs<'a> {
    pub(crate) topic: &'a str,
    pub(crate) changes: &'a [(&'a str, Option<&'a str>)],
}

impl Request for AlterConfigs<'_> {
    const API: Api = Api { name: "IncrementalAlterConfigs", key: 44, versions: 0..=1, flexible_since: 1 };
    type Answer = ();

    fn write(&self, out: &mut Writer) {
        let validate_only = false;
        out.one(|out| {
            out.i8(RESOURCE_TOPIC).text(self.topic).each(self.changes, |out, (key, value)| {
                out.text(key).i8(if value.is_some() { SET } else { DELETE }).optional_text(*value);
            });
        });
        out.bool(validate_only);
    }

    fn read(&self, answer: &mut Reader) -> Result<Verdict<()>> {
        answer.throttle()?.only()?.verdict()
    }
}
