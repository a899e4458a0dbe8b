//! Decides which values are sensitive, and keeps them out of the text that a provider or a server gives.
//!
//! A *mark* is the flag on a value that says that it is sensitive, as in Terraform. A provider never sees one. The host
//! removes the marks from what a provider is given, and marks the provider's answer by six rules:
//!
//! | A part of an object is sensitive if | See |
//! |---|---|
//! | The schema says so, or the configuration that it comes from is marked | [`mark_answer`] |
//! | The state has a mark at its path | [`mark_stored`] |
//! | It is computed, and repeats a secret from one of the object's arguments | [`SensitiveStrings`] |
//! | It is computed, and repeats a sensitive setting of the `provider` block | [`SensitiveSettings`] |
//! | Another resource manages the same attribute of the same object, and it is sensitive there | [`SharedAttributes`] |
//! | It holds one of the operator's secrets | [`OperatorSecrets`] |
//!
//! Messages and logs carry no marks. A [`Redactor`] searches them for the secrets instead.

mod operator_secrets;
mod provider_settings;
mod redaction;
mod run_strings;
mod secret_texts;
mod shared_attributes;
mod spellings;

use bulkhead_model::schema::Block;
use bulkhead_model::{Path, Value};

pub use self::operator_secrets::OperatorSecrets;
pub use self::provider_settings::SensitiveSettings;
pub use self::redaction::{Redactor, Secrets};
pub use self::run_strings::SensitiveStrings;
pub use self::shared_attributes::{SharedAttributes, StoredMarks, with_prior_marks};

/// Marks an `object` that a provider has returned.
///
/// `input` is what the object was made from, such as its configuration or its plan, with the marks that it had.
pub fn mark_answer(block: &Block, object: &Value, input: &Value, run_strings: Option<&SensitiveStrings>) -> Value {
    let marked = block.mark_with_sensitivity_of(object, input);
    match run_strings {
        Some(run_strings) => run_strings.mark_repeated(block, marked),
        None => marked,
    }
}

/// Marks an `object` that is planned from `config`, as [`mark_answer`] does, and also where it repeats `settings`.
pub fn mark_plan(
    block: &Block,
    object: &Value,
    config: &Value,
    settings: &SensitiveSettings,
    run_strings: Option<&SensitiveStrings>,
) -> Value {
    // The settings come first, since an id that contains one of them is found by the marks that they leave.
    let marked = settings.mark(block, block.mark_with_sensitivity_of(object, config));
    match run_strings {
        Some(run_strings) => run_strings.mark_repeated(block, marked),
        None => marked,
    }
}

/// Marks an `object` from the state, which has recorded its marks as `sensitive_paths`.
pub fn mark_stored(block: &Block, object: &Value, sensitive_paths: &[Path]) -> Value {
    block.mark_with_sensitivity_of(object, &object.with_sensitive_paths(sensitive_paths))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_planned_id_that_contains_a_sensitive_setting_is_sensitive() {
        let block = |attributes| serde_json::from_value::<Block>(json!({ "attributes": attributes })).unwrap();
        let computed = json!({ "type": "string", "presence": "computed" });
        let resource = block(json!({ "id": computed, "team": computed }));
        let secret = Value::from("hunter2").into_sensitive();
        let provider = block(json!({ "team": { "type": "string" } }));
        let settings = SensitiveSettings::from_config(&provider, &Value::object([("team", secret.clone())]));
        let run_strings = SensitiveStrings::default();
        run_strings.add(&secret);

        let object = Value::object([("id", "queue-hunter2".into()), ("team", "hunter2".into())]);
        let marked = mark_plan(&resource, &object, &Value::NULL, &settings, Some(&run_strings));
        assert_eq!(marked.sensitive_paths(), [Path::attribute("id"), Path::attribute("team")]);
    }
}
