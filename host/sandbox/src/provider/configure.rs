//! Turns a `provider` block into a configured provider: it applies environment variables and defaults, validates the
//! result, and hides its secrets from the guest.

use std::cell::RefCell;
use std::sync::Arc;

use bulkhead_model::schema::{Attribute, Block, Hook, Presence, names_location};
use bulkhead_model::{Diagnostic, Diagnostics, Encoded, Path, Severity, Value, codes};
use bulkhead_provider::audit::{Access, Entry};
use bulkhead_provider::policy::{Grants, strings_at};
use bulkhead_provider::sensitivity::{Redactor, SensitiveSettings};
use bulkhead_provider::{Answer, Call};

use super::{Configured, Guest, Provider, collect_answer, fail_on_errors};
use crate::bindings::resources;
use crate::credentials::{Credentials, GrantedVariable, has_secret_in_location, is_credential, secret_decides_denial};
use crate::go;
use crate::location::{Location, RELOCATE_VARIABLE};
use crate::scope::{ConfigScope, ProviderConfig, ProviderScope};

impl Provider {
    /// Configures the provider with a value of its `provider` block, which may have unknown parts.
    /// Nothing is sent anywhere yet.
    pub async fn configure(&self, call: &Call, config: &Value) -> Answer<Configured> {
        collect_answer(call, async |warnings| {
            let block = &self.schema.provider;
            self.check_no_secret_in_location(call, config)?;
            let (with_env, mut variables, mut diagnostics) = self.fill_from_env(call, config);
            for variable in self.self_read_variables() {
                self.check_variable(call, &variable.name)?;
                variables.push(variable);
            }
            if let Some(secrets) = &call.operator_secrets {
                let credentials = variables.iter().filter(|variable| variable.is_credential);
                credentials.for_each(|variable| secrets.add_credential(&variable.text));
            }
            let user_value = block.mark_sensitive(&with_env);
            for error in block.validate(&user_value) {
                diagnostics.push(self.add_env_hint(error, &user_value));
            }
            fail_on_errors(diagnostics, warnings)?;

            let with_defaults = block.map_attributes(&user_value, &default_if_null);
            let sealed = block.seal(&with_defaults);
            let credentials =
                Credentials::new(self.grants(), variables, &user_value, &sealed, call.operator_secrets.as_deref());
            if self.schema.implements.contains(&Hook::Validate) {
                let diagnostics =
                    self.call_validate(call, resources::Block::Provider, block, &sealed, &user_value).await;
                fail_on_errors(diagnostics, warnings)?;
            }

            let location = self.location_of(&user_value, &with_defaults);
            let secrets = Value::tuple([user_value.clone(), credentials_among(&self.self_read_variables())]);
            let redactor = Redactor::new(&secrets, call.operator_secrets.as_deref());
            let sealed = Encoded::new(&sealed, block.ty());
            let provider_config = ProviderConfig::new(self.grants(), config, user_value, sealed, credentials);
            let scope = ConfigScope::new(self.unconfigured.provider().clone(), Some(provider_config), redactor);
            let guest = match &self.guest {
                Guest::Wit(_) => self.guest.clone(),
                Guest::Go(workers) => Guest::Go(Arc::new(workers.configured(&scope, block, &with_defaults))),
            };
            Ok(Configured {
                provider: self.clone(),
                scope,
                guest,
                sensitive_settings: Arc::new(SensitiveSettings::from_config(block, config)),
                location,
            })
        })
        .await
    }

    /// Returns whether an operator's policy gives the provider a credential that is set in the environment.
    pub(super) fn holds_operator_credentials(&self) -> bool {
        let host = self.unconfigured.host();
        let is_granted_credential = |attribute: &Attribute| {
            let mut variables = attribute.variables_in(host.env());
            is_credential(attribute) && variables.any(|(name, _)| self.grants().allow.env.contains(name))
        };
        let reads_credential = self.self_read_variables().iter().any(|variable| variable.is_credential);
        host.policy().is_operator_policy() && (reads_credential || self.schema.provider.any(&is_granted_credential))
    }

    /// Fails if one of the operator's secrets is a part of the address at which the provider's objects live.
    fn check_no_secret_in_location(&self, call: &Call, config: &Value) -> Result<(), Diagnostic> {
        let Some(secrets) = &call.operator_secrets else { return Ok(()) };
        let locations = location_strings(&self.schema.provider, config);
        if locations.iter().any(|text| has_secret_in_location(text, secrets, std::slice::from_ref(config))) {
            return Err(secret_decides_denial("the host or the path of a request"));
        }
        Ok(())
    }

    /// Fills the attributes that `config` leaves out from the environment variables that the policy grants. Also
    /// returns the variables that were used.
    fn fill_from_env(&self, call: &Call, config: &Value) -> (Value, Vec<GrantedVariable>, Diagnostics) {
        let env = self.unconfigured.host().env();
        let variables = RefCell::new(Vec::new());
        let diagnostics = RefCell::new(Diagnostics::default());

        let filled = self.schema.provider.map_attributes(config, &|attribute, value| {
            if !value.is_null() {
                return value;
            }
            for (name, text) in attribute.variables_in(env) {
                match self.check_variable(call, name).and_then(|()| attribute.parse_variable(name, text)) {
                    Ok(value) => {
                        variables.borrow_mut().push(GrantedVariable::new(name, text, attribute));
                        return value;
                    }
                    Err(diagnostic) => diagnostics.borrow_mut().push(diagnostic),
                }
            }
            value
        });

        (filled, variables.into_inner(), diagnostics.into_inner())
    }

    /// Returns the granted variables that the provider reads itself, which only a Go provider does.
    fn self_read_variables(&self) -> Vec<GrantedVariable> {
        if self.schema.is_go_provider { go_variables(self.unconfigured.provider()) } else { Vec::new() }
    }

    /// Records the use of the environment variable `name`. If the policy does not grant it, fails with a warning.
    fn check_variable(&self, call: &Call, name: &str) -> Result<(), Diagnostic> {
        let host = self.unconfigured.host();
        let grants = self.grants();
        let entry = || Entry::allowed(&grants.name, &call.subject, "configure", Access::Env { variable: name.into() });
        if grants.allow.env.iter().any(|granted| granted == name) {
            return host.audit(entry);
        }

        let mut denial =
            grants.denial_for_item(format!("{name} is set, but the policy does not grant it"), "env", name);
        denial.severity = Severity::Warning;
        let needs = denial.missing_grants.iter().map(|grant| grant.line.clone());
        host.audit(|| entry().denied(denial.summary.clone(), needs.collect()))?;
        Err(denial)
    }

    /// If `error` is about a required attribute that is missing, adds a hint that names its environment variable.
    fn add_env_hint(&self, error: Diagnostic, user_value: &Value) -> Diagnostic {
        for (name, attribute) in self.schema.provider.attributes() {
            let is_about_attribute = error.path == Some(Path::attribute(name.clone()));
            if is_about_attribute
                && attribute.presence == Presence::Required
                && user_value.field(name).is_null()
                && let Some(variable) = attribute.env.first()
            {
                return error.hint(format!("set it in the `provider` block, or in the variable {variable}"));
            }
        }
        error
    }

    /// Returns where a configuration points, if the sandbox tracks locations and every value that the user has set is
    /// known.
    fn location_of(&self, user_value: &Value, with_defaults: &Value) -> Option<Arc<Location>> {
        let host = self.unconfigured.host();
        if !host.tracks_locations() || !user_value.is_wholly_known() {
            return None;
        }
        let relocate_ids = host.env().get(RELOCATE_VARIABLE).map_or("", String::as_str);
        let mut variables = self.self_read_variables();
        variables.retain(|variable| names_location(&variable.name));
        let as_value =
            |variable: &GrantedVariable| Value::from(variable.text.as_str()).sensitive_if(variable.is_credential);
        let values: Vec<Value> = variables.iter().map(as_value).collect();
        Location::from_config(&self.schema.provider, with_defaults, &values, relocate_ids).map(Arc::new)
    }
}

/// Returns the variables in the environment of a Go provider.
pub(super) fn go_variables(provider: &ProviderScope) -> Vec<GrantedVariable> {
    go::granted_variables(provider).map(|(name, text)| GrantedVariable::for_go_provider(name, text)).collect()
}

/// Returns the texts of those `variables` that are credentials, as one value in which they are sensitive.
pub(super) fn credentials_among(variables: &[GrantedVariable]) -> Value {
    let credentials = variables.iter().filter(|variable| variable.is_credential);
    Value::tuple(credentials.map(|variable| Value::from(variable.text.as_str()).into_sensitive()))
}

/// Returns the strings in those attributes of `config` that the schema marks as saying where objects live.
pub(super) fn location_strings(block: &Block, config: &Value) -> Vec<String> {
    let strings = RefCell::new(Vec::new());
    block.map_attributes(config, &|attribute, value| {
        if attribute.location {
            strings.borrow_mut().extend(strings_at(&value, "").into_iter().map(str::to_owned));
        }
        value
    });
    strings.into_inner()
}

fn default_if_null(attribute: &Attribute, value: Value) -> Value {
    match &attribute.default {
        Some(default) if value.is_null() => default.clone(),
        _ => value,
    }
}

/// Checks that each grant which names an attribute of the `provider` block names an attribute that exists. Any other
/// name is a misspelling, which would otherwise surface later as a denial.
pub(super) fn check_attribute_grants(grants: &Grants, provider: &Block) -> Result<(), Diagnostic> {
    let allow = &grants.allow;
    for (key, names) in [("net_from", &allow.net_from), ("net_beside", &allow.net_beside), ("reveal", &allow.reveal)] {
        for name in names {
            check_attribute_exists(provider, key, name)?;
        }
    }
    Ok(())
}

/// Checks one `dotted_name` from the list `allow.KEY`.
fn check_attribute_exists(provider: &Block, key: &str, dotted_name: &str) -> Result<(), Diagnostic> {
    // These are the attributes among which the next part is looked up. An attribute that is not nested has none.
    let mut attributes = Some(provider.attributes());
    for part in dotted_name.split('.') {
        let Some(attribute) = attributes.and_then(|attributes| attributes.get(part)) else {
            let summary = format!("`allow.{key}` names `{dotted_name}`, which is not an attribute of the provider");
            let candidates = attributes.into_iter().flatten().map(|(name, _)| &**name);
            return Err(Diagnostic::error(summary).suggest(part, candidates).code(codes::POLICY));
        };
        attributes = attribute.nested.as_ref().map(|nested| nested.block.attributes());
    }
    Ok(())
}
