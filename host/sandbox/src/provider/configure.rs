//! From a `provider` block to a configured provider: variables, defaults, endpoints and secrets.

use std::sync::Arc;

use bulkhead_model::schema::{Attribute, Block, Hook, Presence};
use bulkhead_model::{Diagnostic, Diagnostics, Encoded, Path, Value, codes};
use bulkhead_provider::policy::{Grants, UsersEndpoints};
use bulkhead_provider::{Answer, Call};

use super::{Configured, Provider, SensitiveSettings, gather, note};
use crate::bindings::resources;
use crate::location::{Location, RELOCATE};
use crate::scope::{Scope, Settings};

impl Provider {
    /// Configures the provider with a value of its `provider` block, which may have unknown parts.
    /// Nothing is sent anywhere yet.
    pub async fn configure(&self, call: &Call, config: &Value) -> Answer<Configured> {
        gather(call, async |warnings| {
            let block = &self.schema.provider;
            let mut found = Diagnostics::default();
            let given = block.mark_sensitive(&self.fall_back_on_env(block, config, &mut found));
            found.extend(block.validate(&given).into_iter().map(|error| self.mention_env(error, &given)));
            note(warnings, found)?;

            let with_default = |attribute: &Attribute, value: Value| match &attribute.default {
                Some(default) if value.is_null() => default.clone(),
                _ => value,
            };
            let with_defaults = block.map_attributes(&given, &with_default);
            let sealed = Encoded::new(&block.seal(&with_defaults), block.ty());
            if self.schema.implements.contains(&Hook::Validate) {
                note(warnings, self.ask_to_validate(call, resources::Block::Provider, sealed.clone(), &given).await)?;
            }

            let host = &self.bare.plugin.host;
            let location = if host.tracks_locations && given.is_wholly_known() {
                Location::of(block, &with_defaults, host.env.get(RELOCATE).map_or("", String::as_str)).map(Arc::new)
            } else {
                None
            };
            let configured = UsersEndpoints::new(&self.bare.grants().allow, &given);
            let scope = Scope::new(self.bare.plugin.clone(), Some(Settings { given, sealed, configured }));
            Ok(Configured {
                provider: self.clone(),
                scope,
                sensitive_settings: Arc::new(SensitiveSettings::of(block, config)),
                location,
            })
        })
        .await
    }

    /// Fills attributes that the block leaves out from the variables that the policy allows.
    fn fall_back_on_env(&self, block: &Block, config: &Value, found: &mut Diagnostics) -> Value {
        let (env, grants) = (&self.bare.plugin.host.env, self.bare.grants());
        let found = std::cell::RefCell::new(found);
        block.map_attributes(config, &|attribute, value| {
            if !value.is_null() {
                return value;
            }
            for (name, text) in attribute.variables_in(env) {
                if !grants.allow.env.contains(name) {
                    let warning = Diagnostic::warning(format!("{name} is set, but the policy does not grant it"));
                    found.borrow_mut().push(warning.hint(grants.allowing("env", name)).code(codes::DENIED));
                    continue;
                }
                match attribute.parse_variable(name, text) {
                    Ok(value) => return value,
                    Err(error) => found.borrow_mut().push(error),
                }
            }
            value
        })
    }

    fn mention_env(&self, error: Diagnostic, given: &Value) -> Diagnostic {
        let mut attributes = self.schema.provider.attributes().iter();
        let about = attributes.find(|(name, _)| error.path == Some(Path::attribute((*name).clone())));
        let required =
            about.filter(|(name, attribute)| attribute.presence == Presence::Required && given.field(name).is_null());
        match required.and_then(|(_, attribute)| attribute.env.first()) {
            Some(name) => error.hint(format!("set it in the `provider` block, or in the variable {name}")),
            None => error,
        }
    }
}

/// A grant that names no attribute is a misspelling, which would otherwise surface as a denial.
pub(super) fn check_attribute_grants(grants: &Grants, provider: &Block) -> Result<(), Diagnostic> {
    let allow = &grants.allow;
    for (key, names) in [("net_from", &allow.net_from), ("net_beside", &allow.net_beside), ("reveal", &allow.reveal)] {
        for name in names {
            name.split('.').try_fold(Some(provider), |block, part| {
                let attributes = block.map(Block::attributes);
                let attribute = attributes.and_then(|attributes| attributes.get(part)).ok_or_else(|| {
                    Diagnostic::error(format!(
                        "`allow.{key}` names `{name}`, which is not an attribute of the provider"
                    ))
                    .suggest(part, attributes.into_iter().flatten().map(|(name, _)| &**name))
                    .code(codes::POLICY)
                })?;
                Ok::<_, Diagnostic>(attribute.nested.as_ref().map(|nested| &nested.block))
            })?;
        }
    }
    Ok(())
}
