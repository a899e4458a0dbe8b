//! Compares a queue's JSON documents by meaning, since SQS does not give them back as they were written.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_sdk::serde_json::{self, Map, Value as Json};

/// The version that AWS assumes for a policy that states none.
const DEFAULT_VERSION: &str = "2008-10-17";
const DEFAULT_MAX_RECEIVE_COUNT: u32 = 10;

/// A document in a form that can be compared. Order, repetition, and the difference between `1`, `"1"` and `["1"]`
/// are removed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Normalized {
    Text(String),
    Set(BTreeSet<Normalized>),
    Fields(BTreeMap<String, Normalized>),
}

impl Normalized {
    fn of(json: &Json) -> Self {
        Self::with_rewritten_scalars(json, &str::to_owned)
    }

    /// Normalizes `json`, passing each scalar in it through `rewrite`.
    fn with_rewritten_scalars(json: &Json, rewrite: &dyn Fn(&str) -> String) -> Self {
        match json {
            Json::Array(items) => Self::set(items.iter().map(|item| Self::with_rewritten_scalars(item, rewrite))),
            Json::Object(fields) => Self::fields(fields, |_, value| Self::with_rewritten_scalars(value, rewrite)),
            Json::String(text) => Self::Text(rewrite(text)),
            scalar => Self::Text(rewrite(&scalar.to_string())),
        }
    }

    /// Collects `items` into a set. A set of one item is the same as that item.
    fn set(items: impl Iterator<Item = Self>) -> Self {
        let mut set: BTreeSet<Self> = items.collect();
        if set.len() == 1
            && let Some(only) = set.pop_first()
        {
            return only;
        }
        Self::Set(set)
    }

    /// Normalizes each field of an object. A null field and an empty `Sid` are the same as none.
    fn fields(fields: &Map<String, Json>, normalize: impl Fn(&str, &Json) -> Self) -> Self {
        let mut normalized = BTreeMap::new();
        for (name, value) in fields {
            let is_unset = value.is_null() || (name == "Sid" && value == "");
            if !is_unset {
                normalized.insert(name.clone(), normalize(name, value));
            }
        }
        Self::Fields(normalized)
    }
}

/// Parses a document, or returns `None` if it is not a JSON object. SQS gives an empty text for an unset document,
/// so that parses as an empty object.
pub(crate) fn parse(text: &str) -> Option<Map<String, Json>> {
    if text.is_empty() { Some(Map::new()) } else { serde_json::from_str(text).ok() }
}

/// Returns whether two access policies allow and deny the same, statement by statement.
pub(crate) fn same_policy(a: &str, b: &str) -> bool {
    // The version decides only whether `${…}` is a variable.
    let has_variables = a.contains("${") || b.contains("${");
    let (Some(mut a), Some(mut b)) = (parse(a), parse(b)) else { return a == b };
    let has_no_statements = |policy: &Map<String, Json>| {
        let is_empty = |value: &Json| value.as_array().is_some_and(Vec::is_empty);
        policy.iter().all(|(name, value)| name == "Version" || name == "Id" || is_empty(value))
    };
    if has_no_statements(&a) && has_no_statements(&b) {
        return true;
    }
    if has_variables {
        a.entry("Version").or_insert(DEFAULT_VERSION.into());
        b.entry("Version").or_insert(DEFAULT_VERSION.into());
    }
    // SQS fills these in when they are left out.
    for name in ["Version", "Id"] {
        if !a.contains_key(name) || !b.contains_key(name) {
            a.remove(name);
            b.remove(name);
        }
    }
    let normalize_field = |name: &str, value: &Json| {
        if name == "Statement" { normalize_statements(value) } else { Normalized::of(value) }
    };
    Normalized::fields(&a, normalize_field) == Normalized::fields(&b, normalize_field)
}

fn normalize_statements(json: &Json) -> Normalized {
    match json {
        Json::Array(items) => Normalized::set(items.iter().map(normalize_statements)),
        Json::Object(statement) => Normalized::fields(statement, |name, value| match name {
            "Action" | "NotAction" => Normalized::with_rewritten_scalars(value, &str::to_ascii_lowercase),
            "Principal" | "NotPrincipal" if value == "*" => Normalized::of(&serde_json::json!({ "AWS": "*" })),
            "Principal" | "NotPrincipal" => Normalized::with_rewritten_scalars(value, &account_of_root),
            _ => Normalized::of(value),
        }),
        other => Normalized::of(other),
    }
}

/// Returns the account id if `principal` is the ARN of an account's root. AWS rewrites an account id as that ARN.
fn account_of_root(principal: &str) -> String {
    match principal.split(':').collect::<Vec<_>>()[..] {
        ["arn", _, "iam", "", account, "root"] => account.to_owned(),
        _ => principal.to_owned(),
    }
}

/// Returns whether two redrive policies, or two redrive allow policies, mean the same.
pub(crate) fn same_redrive(a: &str, b: &str) -> bool {
    let normalize = |text| {
        let mut fields = parse(text)?;
        if fields.contains_key("deadLetterTargetArn") {
            fields.entry("maxReceiveCount").or_insert(DEFAULT_MAX_RECEIVE_COUNT.into());
        }
        Some(Normalized::of(&fields.into()))
    };
    a == b || normalize(a).is_some_and(|a| Some(a) == normalize(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    const POLICY: &str = r#"{"Statement": [
        {"Effect": "Allow", "Principal": {"AWS": "111122223333"}, "Action": ["sqs:SendMessage", "sqs:PurgeQueue"]},
        {"Effect": "Deny", "Principal": "*", "Resource": "q", "Condition": {"Bool": {"aws:SecureTransport": false}}}
    ]}"#;

    fn same_after(from: &str, to: &str) -> bool {
        assert!(POLICY.contains(from), "{from}");
        let changed = POLICY.replacen(from, to, 1);
        assert!(parse(&changed).is_some(), "{changed}");
        assert_eq!(same_policy(POLICY, &changed), same_policy(&changed, POLICY));
        same_policy(POLICY, &changed)
    }

    #[test]
    fn what_aws_rewrites_is_no_change() {
        for (from, to) in [
            ("{", r#"{"Version": "2008-10-17", "Id": "default","#),
            (r#""111122223333""#, r#"["arn:aws:iam::111122223333:root"]"#),
            (r#""sqs:SendMessage", "sqs:PurgeQueue""#, r#""SQS:PurgeQueue", "SQS:SendMessage""#),
            (r#""*""#, r#"{"AWS": "*"}, "Sid": """#),
            ("false", r#"["false"]"#),
        ] {
            assert!(same_after(from, to), "{to}");
        }
        assert!(same_policy("", r#"{"Version": "2012-10-17", "Statement": []}"#));
    }

    #[test]
    fn any_other_edit_is_one() {
        for (from, to) in [
            ("Allow", "Deny"),
            ("Action", "NotAction"),
            ("PurgeQueue", "DeleteQueue"),
            (r#""111122223333""#, r#""arn:aws:iam::111122223333:user/root""#),
            (r#""q""#, r#""Q""#),
            ("false", "true"),
            (r#""*""#, r#""*", "Sid": "named""#),
            ("{", r#"{"Unknown": 1,"#),
        ] {
            assert!(!same_after(from, to), "{to}");
        }
        assert!(!same_policy("", POLICY) && !same_policy("", "[]"));
    }

    #[test]
    fn a_missing_version_matters_only_to_variables() {
        let with = |version: &str| format!(r#"{{{version} "Statement": {{"Resource": "${{aws:username}}"}}}}"#);
        assert!(same_policy(&with(""), &with(r#""Version": "2008-10-17","#)));
        assert!(!same_policy(&with(""), &with(r#""Version": "2012-10-17","#)));
    }

    #[test]
    fn a_count_may_be_text_or_left_to_its_default() {
        let with = |count: &str| format!(r#"{{"deadLetterTargetArn": "arn"{count}}}"#);
        assert!(same_redrive(&with(r#", "maxReceiveCount": "10""#), &with("")));
        assert!(!same_redrive(&with(r#", "maxReceiveCount": 4"#), &with("")));
        assert!(same_redrive("{}", "") && !same_redrive(&with(""), ""));
    }
}
