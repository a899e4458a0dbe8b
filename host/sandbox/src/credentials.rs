//! Works out which of the user's credentials a request or a connection may give to its server.
//!
//! The host knows exactly where a secret goes if it attaches that secret itself. A value that the guest can see is
//! *held*, and counts as going to every server that the guest talks to.

use std::collections::BTreeSet;

use bulkhead_model::schema::{Attribute, may_name_credential};
use bulkhead_model::{Diagnostic, Value, codes};
use bulkhead_provider::policy::{Grants, VARIABLE_PREFIX, strings_at};
use bulkhead_provider::sensitivity::OperatorSecrets;
use url::{Position, Url};

/// The credentials in one `provider` block.
#[derive(Default)]
pub(crate) struct Credentials {
    /// The granted environment variables that only the host can see.
    attachable: Vec<GrantedVariable>,
    /// The names of the credentials that the guest can see, as `allow.send` writes them.
    held: BTreeSet<String>,
}

/// An environment variable that has filled in an attribute of a `provider` block.
pub(crate) struct GrantedVariable {
    pub(crate) name: String,
    pub(crate) text: String,
    /// Whether the guest gets only a pointer to the attribute's value.
    is_sealed: bool,
    /// Whether the schema says that the attribute is a credential.
    pub(crate) is_credential: bool,
}

impl GrantedVariable {
    pub(crate) fn new(name: &str, text: &str, attribute: &Attribute) -> Self {
        Self {
            name: name.to_owned(),
            text: text.to_owned(),
            is_sealed: attribute.secret,
            is_credential: is_credential(attribute),
        }
    }

    /// Describes a variable that a Go provider reads itself. Only its name can tell whether it is a credential.
    pub(crate) fn for_go_provider(name: &str, text: &str) -> Self {
        let has_password = Url::parse(text).is_ok_and(|url| url.password().is_some());
        let is_credential = has_password || may_name_credential(name);
        Self { name: name.to_owned(), text: text.to_owned(), is_sealed: false, is_credential }
    }
}

/// Returns whether this attribute of a `provider` block holds a credential.
pub(crate) fn is_credential(attribute: &Attribute) -> bool {
    attribute.secret || attribute.sensitive
}

impl Credentials {
    /// Sorts the credentials of a block. `user_value` is all that the user has set, and `sealed` is what the guest
    /// gets.
    pub(crate) fn new(
        grants: &Grants,
        variables: Vec<GrantedVariable>,
        user_value: &Value,
        sealed: &Value,
        secrets: Option<&OperatorSecrets>,
    ) -> Self {
        let revealed: Vec<&str> = grants.allow.reveal.iter().flat_map(|name| strings_at(user_value, name)).collect();
        let mut credentials = Self::default();
        for variable in variables {
            if !variable.is_credential && !grants.is_bound(&variable.name) {
                continue;
            }
            if variable.is_sealed && !revealed.contains(&variable.text.as_str()) {
                credentials.attachable.push(variable);
            } else {
                credentials.held.insert(variable.name);
            }
        }

        let visible = [sealed.clone(), Value::tuple(revealed.into_iter().map(Value::from))];
        credentials.held.extend(secret_variables_in(&visible, secrets));
        credentials
    }

    /// Returns the names of the credentials that the guest holds, and of those in the `attached` secrets.
    pub(crate) fn sent_with(&self, attached: &[&str], secrets: Option<&OperatorSecrets>) -> BTreeSet<String> {
        let mut names = self.held.clone();
        let variables = self.attachable.iter().filter(|variable| attached.contains(&variable.text.as_str()));
        names.extend(variables.map(|variable| variable.name.clone()));
        if secrets.is_some() {
            let values: Vec<Value> = attached.iter().copied().map(Value::from).collect();
            names.extend(secret_variables_in(&values, secrets));
        }
        names
    }
}

/// Returns the name of each of the policy's secret variables that is somewhere in `values`, as `var.NAME`.
pub(crate) fn secret_variables_in(values: &[Value], secrets: Option<&OperatorSecrets>) -> BTreeSet<String> {
    let names = secrets.map(|secrets| secrets.variables_in(values)).unwrap_or_default();
    names.into_iter().map(|name| format!("{VARIABLE_PREFIX}{name}")).collect()
}

/// Returns the denial for a secret that would decide `what`, such as "the path of a file".
pub(crate) fn secret_decides_denial(what: &str) -> Diagnostic {
    Diagnostic::error(format!("a secret of the policy cannot be a part of {what}"))
        .hint("whoever can see where a provider goes could learn the secret; send it in a header or a body instead")
        .code(codes::DENIED)
}

/// Returns whether the host or the path of the URL `text` holds one of the `secrets`. Its login and its query may.
pub(crate) fn has_secret_in_location(text: &str, secrets: &OperatorSecrets, inputs: &[Value]) -> bool {
    let has_secret = |part: &str| secrets.occur_in(part, inputs);
    let Some(url) = Url::parse(text).ok().filter(Url::has_host) else { return has_secret(text) };
    let login = &url[Position::BeforeUsername..Position::BeforeHost];
    let location = &url[Position::BeforeHost..Position::AfterPath];
    let query = text.split_once('?').map_or("", |(_, query)| query);
    // Parsing may have split or changed a secret, so the original text counts too.
    has_secret(location) || (has_secret(text) && !has_secret(login) && !has_secret(query))
}
