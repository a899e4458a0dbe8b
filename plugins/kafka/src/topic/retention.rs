//! Which changes to a topic's settings make Kafka delete messages that it would have kept.

use super::settings::{Change, Settings};

/// The limits past which messages go, each with Kafka's default. A negative limit is none.
const LIMITS: [(&str, i64); 2] = [("retention.ms", 7 * 24 * 60 * 60 * 1000), ("retention.bytes", -1)];

/// Why `changes` to a topic with these `present` settings discard messages, if they do.
///
/// The cluster's own defaults are not known here, so Kafka's stand in for a setting that the topic lacks.
pub(super) fn loss(present: &Settings, changes: &[Change]) -> Option<String> {
    for &(key, wanted) in changes {
        let before = present.get(key).map(String::as_str);
        if key == "cleanup.policy" && policies(wanted).any(|policy| policies(before).all(|old| old != policy)) {
            return Some("the new `cleanup.policy` removes messages that the old one keeps".into());
        }
        let Some((_, default)) = LIMITS.iter().find(|(name, _)| *name == key) else { continue };
        let limit = |value: Option<&str>| {
            let number = value.and_then(|text| text.trim().parse().ok()).unwrap_or(*default);
            u64::try_from(number).unwrap_or(u64::MAX)
        };
        if limit(wanted) < limit(before) {
            return Some(format!("`{key}` is lowered"));
        }
    }
    None
}

fn policies(setting: Option<&str>) -> impl Iterator<Item = &str> {
    setting.unwrap_or("delete").split(',').map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loses(key: &str, before: Option<&str>, after: Option<&str>) -> bool {
        let present = before.map(|value| (key.to_owned(), value.to_owned())).into_iter().collect();
        loss(&present, &[(key, after)]).is_some()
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
