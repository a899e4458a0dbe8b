//! Compares a topic's settings by meaning. Kafka parses each value and reports it in its own spelling, such as `0.5`
//! for `0.50`.

use std::collections::{BTreeMap, BTreeSet};

use crate::protocol::configs::Overrides;

/// The value of a topic's `config` attribute.
pub(super) type Settings = BTreeMap<String, String>;
/// A key with its new value, or with `None` if the topic is to inherit the setting again.
pub(super) type Change<'a> = (&'a str, Option<&'a str>);

/// Returns the settings to store in the state, given the `actual` ones that a broker reports. A value keeps its
/// `prior` spelling if the meaning is the same. An ignored key is left out unless the topic declares it.
pub(super) fn refreshed(actual: Overrides, prior: &Settings, ignored_keys: &BTreeSet<String>) -> Settings {
    let mut settings = Settings::new();
    for (key, actual_value) in actual {
        let value = match (prior.get(&key), actual_value) {
            (Some(prior_value), Some(actual_value)) if is_same_value(prior_value, &actual_value) => prior_value.clone(),
            (None, _) if ignored_keys.contains(&key) => continue,
            (_, Some(actual_value)) => actual_value,
            // The broker withholds the value of a sensitive setting.
            (Some(prior_value), None) => prior_value.clone(),
            (None, None) => continue,
        };
        settings.insert(key, value);
    }
    settings
}

/// Returns the changes that turn the `prior` settings into the `planned` ones. An ignored key is never removed.
pub(super) fn changes<'a>(
    prior: &'a Settings,
    planned: &'a Settings,
    ignored_keys: &BTreeSet<String>,
) -> Vec<Change<'a>> {
    let mut changes = Vec::new();
    for (key, value) in planned {
        let is_unchanged = prior.get(key).is_some_and(|prior_value| is_same_value(prior_value, value));
        if !is_unchanged {
            changes.push((key.as_str(), Some(value.as_str())));
        }
    }
    for key in prior.keys() {
        if !planned.contains_key(key) && !ignored_keys.contains(key) {
            changes.push((key.as_str(), None));
        }
    }
    changes
}

/// Returns the keys of those `changes` that the `actual` settings do not show yet.
pub(super) fn pending_keys<'a>(changes: &[Change<'a>], actual: &Overrides) -> Vec<&'a str> {
    let mut pending = Vec::new();
    for &(key, new_value) in changes {
        let is_applied = match (new_value, actual.get(key)) {
            (Some(new_value), Some(Some(actual_value))) => is_same_value(new_value, actual_value),
            // A removed or sensitive setting has no value to compare, so only its presence counts.
            (new_value, actual_entry) => new_value.is_some() == actual_entry.is_some(),
        };
        if !is_applied {
            pending.push(key);
        }
    }
    pending
}

/// Returns whether two values mean the same. Each is treated as a list that is separated by commas.
fn is_same_value(left: &str, right: &str) -> bool {
    let left_items = left.split(',');
    let right_items = right.split(',');
    if left_items.clone().count() != right_items.clone().count() {
        return false;
    }
    left_items.zip(right_items).all(|(left, right)| is_same_item(left.trim(), right.trim()))
}

fn is_same_item(left: &str, right: &str) -> bool {
    // Integers are compared as such, because large ones differ by less than a float can tell.
    if let Ok(left) = left.parse::<i64>()
        && let Ok(right) = right.parse::<i64>()
    {
        return left == right;
    }
    if left.eq_ignore_ascii_case("true") || left.eq_ignore_ascii_case("false") {
        return left.eq_ignore_ascii_case(right);
    }
    left == right || left.parse::<f64>().is_ok_and(|left| right.parse() == Ok(left))
}

#[cfg(test)]
mod tests {
    use super::is_same_value;

    #[test]
    fn only_the_spelling_may_differ() {
        for (one, other) in [("0.50", "0.5"), ("1", "1.0"), ("TRUE", "true"), ("compact, delete", "compact,delete")] {
            assert!(is_same_value(one, other), "{one} {other}");
        }
        for (one, other) in [("9223372036854775807", "9223372036854775806"), ("compact", "compact,delete"), ("a", "A")]
        {
            assert!(!is_same_value(one, other), "{one} {other}");
        }
    }
}
