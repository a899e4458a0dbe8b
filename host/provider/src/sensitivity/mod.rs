//! Decides which values are sensitive, and keeps them out of the text that a provider or a server gives.
//!
//! A *mark* is the flag on a value that says that it is sensitive, as in Terraform. A provider never sees one. The host
//! removes the marks from what a provider is given, and marks the provider's answer by five rules:
//!
//! | A part of an object is sensitive if | See |
//! |---|---|
//! | The schema says so, or the configuration that it comes from is marked | [`mark_answer`] |
//! | The state has a mark at its path | [`mark_stored`] |
//! | It is computed, and repeats a secret from one of the object's arguments | [`SensitiveStrings`] |
//! | It is computed, and repeats a sensitive setting of the `provider` block | [`SensitiveSettings`] |
//! | Another resource manages the same attribute of the same object, and it is sensitive there | [`SharedAttributes`] |
//!
//! Messages and logs carry no marks. A [`Redactor`] searches them for the secrets instead.

mod provider_settings;
mod redaction;
mod run_strings;
mod shared_attributes;
mod spellings;

use bulkhead_model::schema::Block;
use bulkhead_model::{Path, Value};

pub use self::provider_settings::SensitiveSettings;
pub use self::redaction::{Redactor, Secrets};
pub use self::run_strings::SensitiveStrings;
pub use self::shared_attributes::{SharedAttributes, StoredMarks, with_prior_marks};

/// Marks an `object` that a provider has planned or returned.
///
/// `input` is what the object was made from, such as its configuration or its plan, with the marks that it had.
pub fn mark_answer(block: &Block, object: &Value, input: &Value, run_strings: Option<&SensitiveStrings>) -> Value {
    let marked = block.mark_with_sensitivity_of(object, input);
    match run_strings {
        Some(run_strings) => run_strings.mark_repeated(block, marked),
        None => marked,
    }
}

/// Marks an `object` from the state, which has recorded its marks as `sensitive_paths`.
pub fn mark_stored(block: &Block, object: &Value, sensitive_paths: &[Path]) -> Value {
    block.mark_with_sensitivity_of(object, &object.with_sensitive_paths(sensitive_paths))
}
