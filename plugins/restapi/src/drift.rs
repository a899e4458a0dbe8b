//! Decides which differences between an object and its configuration count as drift.

use bulkhead_sdk::serde_json::{Map, Value as Json};

/// What the server may change without that being drift. A path is a list of keys.
#[derive(Default)]
pub(crate) struct Tolerance<'a> {
    /// Whatever happens here is ignored.
    pub(crate) changes: Vec<Vec<&'a str>>,
    /// The server may add these, as it adds an id.
    pub(crate) additions: Vec<Vec<&'a str>>,
    pub(crate) any_addition: bool,
}

impl Tolerance<'_> {
    /// `actual`, with each tolerated difference from `recorded` undone.
    pub(crate) fn apply(&self, recorded: &Json, actual: &Json) -> Json {
        self.reconcile(&mut Vec::new(), Some(recorded), Some(actual)).unwrap_or_default()
    }

    fn reconcile<'k>(
        &self,
        path: &mut Vec<&'k str>,
        recorded: Option<&'k Json>,
        actual: Option<&'k Json>,
    ) -> Option<Json> {
        let listed = |paths: &[Vec<&str>]| paths.iter().any(|listed| listed == path);
        let (before, now) = match (recorded, actual) {
            _ if listed(&self.changes) => return recorded.cloned(),
            (None, _) if self.any_addition || listed(&self.additions) => return None,
            // Many APIs leave out what is null.
            (Some(Json::Null), None) => return Some(Json::Null),
            (Some(Json::Object(before)), Some(Json::Object(now))) => (Some(before), now),
            (None, Some(Json::Object(now))) if !now.is_empty() => (None, now),
            _ => return actual.cloned(),
        };
        let mut merged = Map::new();
        for key in before.into_iter().flat_map(Map::keys).chain(now.keys()) {
            if !merged.contains_key(key) {
                path.push(key);
                let value = self.reconcile(path, before.and_then(|before| before.get(key)), now.get(key));
                merged.extend(value.map(|value| (key.clone(), value)));
                path.pop();
            }
        }
        // An added object that holds only tolerated things is tolerated itself.
        (before.is_some() || !merged.is_empty()).then_some(merged.into())
    }
}

#[cfg(test)]
mod tests {
    use bulkhead_sdk::serde_json::json;

    use super::*;

    #[test]
    fn only_listed_differences_are_undone() {
        let tolerance = Tolerance {
            changes: vec![vec!["meta", "seen"], vec!["status", "at"]],
            additions: vec![vec!["id"]],
            any_addition: false,
        };
        let recorded = json!({"name": "a", "meta": {"seen": 1}, "note": null, "size": 1});
        let actual = json!({"id": 7, "name": "b", "meta": {"seen": 2}, "status": {"at": 3}, "extra": true});
        let drifted = json!({"name": "b", "meta": {"seen": 1}, "note": null, "extra": true});
        assert_eq!(tolerance.apply(&recorded, &actual), drifted);
    }

    #[test]
    fn ignoring_additions_still_sees_an_edit() {
        let tolerance = Tolerance { any_addition: true, ..Tolerance::default() };
        assert_eq!(
            tolerance.apply(&json!({"a": {"b": 1}}), &json!({"a": {"b": 2, "c": 3}, "d": 4})),
            json!({"a": {"b": 2}})
        );
    }
}
