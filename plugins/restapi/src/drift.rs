//! Decides which differences between an object and its configuration count as drift.

use bulkhead_sdk::serde_json::{Map, Value as Json};

/// The changes that the server may make without causing drift. Each path is a list of keys.
#[derive(Default)]
pub(crate) struct Tolerance<'a> {
    /// The paths at which every change is ignored.
    pub(crate) changes: Vec<Vec<&'a str>>,
    /// The paths at which the server may add a value, as it adds an id.
    pub(crate) additions: Vec<Vec<&'a str>>,
    /// Whether the server may add a value at any path.
    pub(crate) any_addition: bool,
}

impl Tolerance<'_> {
    /// Returns `actual`, with each tolerated difference from `recorded` undone.
    pub(crate) fn apply(&self, recorded: &Json, actual: &Json) -> Json {
        self.apply_at(&mut Vec::new(), Some(recorded), Some(actual)).unwrap_or_default()
    }

    /// Does the work of [`apply`](Self::apply) for the value at `path`. `None` stands for an absent key.
    fn apply_at<'k>(
        &self,
        path: &mut Vec<&'k str>,
        recorded: Option<&'k Json>,
        actual: Option<&'k Json>,
    ) -> Option<Json> {
        let is_listed = |paths: &[Vec<&str>]| paths.iter().any(|candidate| candidate == path);
        let (recorded_fields, actual_fields) = match (recorded, actual) {
            _ if is_listed(&self.changes) => return recorded.cloned(),
            (None, _) if self.any_addition || is_listed(&self.additions) => return None,
            // Many APIs leave out what is null.
            (Some(Json::Null), None) => return Some(Json::Null),
            (Some(Json::Object(recorded_fields)), Some(Json::Object(actual_fields))) => {
                (Some(recorded_fields), actual_fields)
            }
            (None, Some(Json::Object(actual_fields))) if !actual_fields.is_empty() => (None, actual_fields),
            _ => return actual.cloned(),
        };
        let mut merged = Map::new();
        for key in recorded_fields.into_iter().flat_map(Map::keys).chain(actual_fields.keys()) {
            if !merged.contains_key(key) {
                path.push(key);
                let recorded_value = recorded_fields.and_then(|fields| fields.get(key));
                if let Some(value) = self.apply_at(path, recorded_value, actual_fields.get(key)) {
                    merged.insert(key.clone(), value);
                }
                path.pop();
            }
        }
        // An added object that holds only tolerated things is tolerated itself.
        if recorded_fields.is_none() && merged.is_empty() {
            return None;
        }
        Some(merged.into())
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
