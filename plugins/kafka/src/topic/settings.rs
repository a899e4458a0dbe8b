//! Comparing a topic's settings by meaning. Kafka parses each value, and reports it in its own spelling.

use std::collections::{BTreeMap, BTreeSet};

use crate::protocol::configs::Overrides;

pub(super) type Settings = BTreeMap<String, String>;
/// A key with its new value, or with none if it goes back to being inherited.
pub(super) type Change<'a> = (&'a str, Option<&'a str>);

/// What to store for `live`: the `known` spelling, wherever that still holds.
pub(super) fn observed(live: Overrides, known: &Settings, ignored: &BTreeSet<String>) -> Settings {
    let spell = |(key, value): (String, Option<String>)| {
        let known = known.get(&key).filter(|known| value.as_ref().is_none_or(|value| same(known, value)));
        Some((key, known.cloned().or(value)?))
    };
    live.into_iter().filter(|(key, _)| known.contains_key(key) || !ignored.contains(key)).filter_map(spell).collect()
}

pub(super) fn changes<'a>(from: &'a Settings, to: &'a Settings, ignored: &BTreeSet<String>) -> Vec<Change<'a>> {
    let set = to.iter().filter(|(key, value)| !from.get(*key).is_some_and(|old| same(old, value)));
    let removed = from.keys().filter(|key| !to.contains_key(*key) && !ignored.contains(*key));
    set.map(|(key, value)| (&**key, Some(&**value))).chain(removed.map(|key| (&**key, None))).collect()
}

/// The keys of those `changes` that have not reached `live`.
pub(super) fn not_shown<'a>(changes: &[Change<'a>], live: &Overrides) -> Vec<&'a str> {
    let shows = |(key, wanted): &Change| match (wanted, live.get(*key)) {
        (Some(wanted), Some(Some(value))) => same(wanted, value),
        (wanted, value) => wanted.is_some() == value.is_some(),
    };
    changes.iter().filter(|change| !shows(change)).map(|(key, _)| *key).collect()
}

fn same(one: &str, other: &str) -> bool {
    let same_item = |(one, other): (&str, &str)| match (one.parse::<i64>(), other.parse::<i64>()) {
        // Large whole numbers differ by less than a float can tell.
        (Ok(one), Ok(other)) => one == other,
        _ if ["true", "false"].iter().any(|word| one.eq_ignore_ascii_case(word)) => one.eq_ignore_ascii_case(other),
        _ => one == other || one.parse::<f64>().is_ok_and(|one| other.parse() == Ok(one)),
    };
    let [one, other] = [one, other].map(|list| list.split(',').map(str::trim));
    one.clone().count() == other.clone().count() && one.zip(other).all(same_item)
}

#[cfg(test)]
mod tests {
    use super::same;

    #[test]
    fn only_the_spelling_may_differ() {
        for (one, other) in [("0.50", "0.5"), ("1", "1.0"), ("TRUE", "true"), ("compact, delete", "compact,delete")] {
            assert!(same(one, other), "{one} {other}");
        }
        for (one, other) in [("9223372036854775807", "9223372036854775806"), ("compact", "compact,delete"), ("a", "A")]
        {
            assert!(!same(one, other), "{one} {other}");
        }
    }
}
