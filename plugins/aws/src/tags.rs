//! Tags: a resource's own, the provider's defaults, and those that something else manages.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_sdk::prelude::*;

use crate::Aws;

pub(crate) type Tags = BTreeMap<String, String>;

/// The prefix of the tag keys that are reserved for AWS.
const RESERVED_PREFIX: &str = "aws:";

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
        key.starts_with(RESERVED_PREFIX)
            || self.ignore_tags.iter().any(|IgnoreTags { keys, key_prefixes }| {
                keys.as_ref().is_some_and(|keys| keys.contains(key))
                    || key_prefixes.iter().flatten().any(|prefix| key.starts_with(prefix))
            })
    }

    /// Returns the provider's default tags, overridden by a resource's `own`.
    pub(crate) fn with_default_tags(&self, own: &Tags) -> Tags {
        let defaults = self.default_tags.iter().flat_map(|defaults| &defaults.tags);
        defaults.chain(own).map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// Returns `tags` without those that the provider ignores.
    pub(crate) fn without_ignored_tags(&self, mut tags: Tags) -> Tags {
        tags.retain(|key, _| !self.ignores(key));
        tags
    }

    /// Returns the resource's `tags` after a refresh: those of the managed `live` tags that are not inherited from the
    /// provider's defaults. `prior_tags` and `prior_tags_all` come from the state.
    pub(crate) fn own_tags(&self, live: &Tags, prior_tags: &Tags, prior_tags_all: &Tags) -> Tags {
        let defaults = self.with_default_tags(&Tags::new());
        let mut tags = Tags::new();
        for (key, value) in live {
            let is_inherited = prior_tags_all.contains_key(key) || defaults.get(key) == Some(value);
            if prior_tags.contains_key(key) || !is_inherited {
                tags.insert(key.clone(), value.clone());
            }
        }
        // A tag that is both configured and ignored would otherwise be a change in every plan.
        for (key, value) in prior_tags {
            if self.ignores(key) {
                tags.insert(key.clone(), value.clone());
            }
        }
        tags
    }
}

/// Returns an error for each tag that SQS would refuse.
pub(crate) fn problems(tags: &Tags) -> impl Iterator<Item = Error> {
    tags.iter().filter_map(|(key, value)| {
        let problem = match (key.chars().count(), value.chars().count()) {
            (0 | 129.., _) => "must have a key of 1 to 128 characters",
            (_, 257..) => "must have a value of at most 256 characters",
            _ if key.to_ascii_lowercase().starts_with(RESERVED_PREFIX) => {
                "starts with `aws:`, which is reserved for AWS"
            }
            _ => return None,
        };
        Some(Error::new(format!("the tag {key:?} {problem}")))
    })
}
