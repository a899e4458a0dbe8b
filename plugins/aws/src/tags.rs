//! Tags: a resource's own, the provider's defaults, and those that something else manages.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_sdk::prelude::*;

use crate::Aws;

pub(crate) type Tags = BTreeMap<String, String>;

/// Keys that start with this are AWS's own.
const RESERVED: &str = "aws:";

#[derive(Schema)]
pub(crate) struct DefaultTags {
    /// The tags. A resource's own win over them.
    #[schema(default = Tags::new())]
    pub(crate) tags: Tags,
}

#[derive(Schema)]
pub(crate) struct IgnoreTags {
    /// Whole keys.
    keys: Option<BTreeSet<String>>,
    /// Beginnings of keys.
    key_prefixes: Option<BTreeSet<String>>,
}

impl Aws {
    fn ignores(&self, key: &str) -> bool {
        key.starts_with(RESERVED)
            || self.ignore_tags.iter().any(|IgnoreTags { keys, key_prefixes }| {
                keys.iter().any(|keys| keys.contains(key))
                    || key_prefixes.iter().flatten().any(|prefix| key.starts_with(prefix))
            })
    }

    /// The defaults, with a resource's `own` over them.
    pub(crate) fn with_defaults(&self, own: &Tags) -> Tags {
        let defaults = self.default_tags.iter().flat_map(|defaults| &defaults.tags);
        defaults.chain(own).map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// Those of `tags` that are not ignored.
    pub(crate) fn managed(&self, mut tags: Tags) -> Tags {
        tags.retain(|key, _| !self.ignores(key));
        tags
    }

    /// Which of the managed `live` tags are the resource's own, given its `tags` and `tags_all` until now.
    pub(crate) fn own_tags(&self, live: &Tags, own: &Tags, all: &Tags) -> Tags {
        let defaults = self.with_defaults(&Tags::new());
        let is_inherited = |key, value| all.contains_key(key) || defaults.get(key) == Some(value);
        let seen = live.iter().filter(|(key, value)| own.contains_key(*key) || !is_inherited(*key, *value));
        // A tag that is both configured and ignored would otherwise be a change in every plan.
        let unseen = own.iter().filter(|(key, _)| self.ignores(key));
        seen.chain(unseen).map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}

/// What SQS would refuse in `tags`.
pub(crate) fn problems(tags: &Tags) -> impl Iterator<Item = Error> {
    tags.iter().filter_map(|(key, value)| {
        let problem = match (key.chars().count(), value.chars().count()) {
            (0 | 129.., _) => "must have a key of 1 to 128 characters",
            (_, 257..) => "must have a value of at most 256 characters",
            _ if key.to_ascii_lowercase().starts_with(RESERVED) => "starts with `aws:`, which is reserved for AWS",
            _ => return None,
        };
        Some(Error::new(format!("the tag {key:?} {problem}")))
    })
}
