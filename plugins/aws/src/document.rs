//! Compares a queue's JSON documents by meaning, since SQS does not give them back as they were written.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_sdk::serde_json::{self, Map, Value as Json};

/// The version of a policy that states none.
const OLD_VERSION: &str = "2008-10-17";
const DEFAULT_MAX_RECEIVE_COUNT: u32 = 10;

/// A document in which order, repetition, and the difference between `1`, `"1"` and `["1"]` are gone.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Meaning {
    Text(String),
    Set(BTreeSet<Meaning>),
    Fields(BTreeMap<String, Meaning>),
}

impl Meaning {
    fn of(json: &Json) -> Self {
        Self::respelt(json, &str::to_owned)
    }

    /// The meaning of `json` once each scalar in it has gone through `spell`.
    fn respelt(json: &Json, spell: &dyn Fn(&str) -> String) -> Self {
        match json {
            Json::Array(items) => Self::set(items.iter().map(|item| Self::respelt(item, spell))),
            Json::Object(fields) => Self::fields(fields, |_, value| Self::respelt(value, spell)),
            Json::String(text) => Self::Text(spell(text)),
            scalar => Self::Text(spell(&scalar.to_string())),
        }
    }

    fn set(items: impl Iterator<Item = Self>) -> Self {
        let mut set: BTreeSet<Self> = items.collect();
        if set.len() == 1 { set.pop_first() } else { None }.unwrap_or(Self::Set(set))
    }

    fn fields(fields: &Map<String, Json>, meaning: impl Fn(&str, &Json) -> Self) -> Self {
        let stated = fields.iter().filter(|(name, value)| !value.is_null() && (*name != "Sid" || *value != ""));
        Self::Fields(stated.map(|(name, value)| (name.clone(), meaning(name, value))).collect())
    }
}

/// The fields of a document. An empty text, which is how SQS says "none", has none.
pub(crate) fn parse(text: &str) -> Option<Map<String, Json>> {
    if text.is_empty() { Some(Map::new()) } else { serde_json::from_str(text).ok() }
}

/// Whether two access policies allow and deny the same, statement by statement.
pub(crate) fn same_policy(a: &str, b: &str) -> bool {
    // The version decides only whether `${…}` is a variable.
    let has_variables = a.contains("${") || b.contains("${");
    let (Some(mut a), Some(mut b)) = (parse(a), parse(b)) else { return a == b };
    let is_void = |policy: &Map<String, Json>| {
        let is_empty = |value: &Json| value.as_array().is_some_and(Vec::is_empty);
        policy.iter().all(|(name, value)| name == "Version" || name == "Id" || is_empty(value))
    };
    if is_void(&a) && is_void(&b) {
        return true;
    }
    for policy in [&mut a, &mut b].into_iter().filter(|_| has_variables) {
        policy.entry("Version").or_insert(OLD_VERSION.into());
    }
    // SQS fills these in when they are left out.
    for name in ["Version", "Id"] {
        if !a.contains_key(name) || !b.contains_key(name) {
            a.remove(name);
            b.remove(name);
        }
    }
    let part = |name: &str, value: &Json| if name == "Statement" { statements(value) } else { Meaning::of(value) };
    Meaning::fields(&a, part) == Meaning::fields(&b, part)
}

fn statements(json: &Json) -> Meaning {
    match json {
        Json::Array(items) => Meaning::set(items.iter().map(statements)),
        Json::Object(statement) => Meaning::fields(statement, |name, value| match name {
            "Action" | "NotAction" => Meaning::respelt(value, &str::to_ascii_lowercase),
            "Principal" | "NotPrincipal" if value == "*" => Meaning::of(&serde_json::json!({ "AWS": "*" })),
            "Principal" | "NotPrincipal" => Meaning::respelt(value, &account_of_root),
            _ => Meaning::of(value),
        }),
        other => Meaning::of(other),
    }
}

/// AWS rewrites an account's id as the ARN of its root.
fn account_of_root(principal: &str) -> String {
    match principal.split(':').collect::<Vec<_>>()[..] {
        ["arn", _, "iam", "", account, "root"] => account.to_owned(),
        _ => principal.to_owned(),
    }
}

/// Whether two redrive policies, or two redrive allow policies, say the same.
pub(crate) fn same_redrive(a: &str, b: &str) -> bool {
    let meaning = |text| {
        let mut fields = parse(text)?;
        if fields.contains_key("deadLetterTargetArn") {
            fields.entry("maxReceiveCount").or_insert(DEFAULT_MAX_RECEIVE_COUNT.into());
        }
        Some(Meaning::of(&fields.into()))
    };
    a == b || meaning(a).is_some_and(|a| Some(a) == meaning(b))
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
