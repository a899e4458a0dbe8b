//! Detects changes to a topic's settings that make Kafka delete messages that it would have kept.

use super::settings::{Change, Settings};

/// The settings that limit how long messages are kept, each with Kafka's default. A negative value means no limit.
const RETENTION_LIMITS: [(&str, i64); 2] = [("retention.ms", 7 * 24 * 60 * 60 * 1000), ("retention.bytes", -1)];

/// Returns the reason why `changes` to a topic with the `prior` settings discard messages, or `None` if they do not.
///
/// The cluster's own defaults are not known here, so Kafka's stand in for a setting that the topic lacks.
pub(super) fn data_loss_reason(prior: &Settings, changes: &[Change]) -> Option<String> {
    for &(key, new_value) in changes {
        let old_value = prior.get(key).map(String::as_str);
        if key == "cleanup.policy" && adds_cleanup_policy(old_value, new_value) {
            return Some("the new `cleanup.policy` removes messages that the old one keeps".into());
        }
        if let Some(&(_, default)) = RETENTION_LIMITS.iter().find(|(name, _)| *name == key)
            && effective_limit(new_value, default) < effective_limit(old_value, default)
        {
            return Some(format!("`{key}` is lowered"));
        }
    }
    None
}

/// Returns the limit that a setting's `value` stands for, with `u64::MAX` for no limit.
fn effective_limit(value: Option<&str>, default: i64) -> u64 {
    let number = match value {
        Some(text) => text.trim().parse().unwrap_or(default),
        None => default,
    };
    u64::try_from(number).unwrap_or(u64::MAX)
}

/// Returns whether the new value of `cleanup.policy` lists a policy that the old value does not.
fn adds_cleanup_policy(old_value: Option<&str>, new_value: Option<&str>) -> bool {
    let is_new = |policy| cleanup_policies(old_value).all(|old_policy| old_policy != policy);
    cleanup_policies(new_value).any(is_new)
}

fn cleanup_policies(value: Option<&str>) -> impl Iterator<Item = &str> {
    value.unwrap_or("delete").split(',').map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loses(key: &str, before: Option<&str>, after: Option<&str>) -> bool {
        let present = before.map(|value| (key.to_owned(), value.to_owned())).into_iter().collect();
        data_loss_reason(&present, &[(key, after)]).is_some()
    }

    #[test]
    fn only_a_tighter_limit_or_another_way_to_clean_up_loses_messages() {
        assert!(loses("retention.ms", Some("2000"), Some("1000")));
        assert!(loses("retention.ms", Some("-1"), Some("999999999999")));
        assert!(loses("retention.ms", Some("-1"), None));
        assert!(loses("retention.bytes", None, Some("1000000")));
        assert!(loses("cleanup.policy", Some("compact"), None));
        assert!(loses("cleanup.policy", None, Some("compact, delete")));

        assert!(!loses("retention.ms", Some("1000"), Some("2000")));
        assert!(!loses("retention.ms", None, Some("-1")));
        assert!(!loses("cleanup.policy", Some("compact,delete"), Some("compact")));
        assert!(!loses("segment.ms", Some("2000"), Some("1000")));
    }
}
