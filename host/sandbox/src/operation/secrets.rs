//! Checks where an operation may send the user's credentials and the operator's secrets.

use std::collections::BTreeSet;

use bulkhead_model::Diagnostic;
use bulkhead_provider::policy::Endpoint;

use super::Operation;
use crate::credentials::{has_secret_in_location, secret_decides_denial, secret_variables_in};
use crate::error::HostError;

impl Operation {
    /// Returns the names of the policy's secret variables that the guest was given in this operation, as `var.NAME`.
    pub(crate) fn input_variables(&self) -> &BTreeSet<String> {
        self.input_variables.get_or_init(|| secret_variables_in(&self.inputs, self.call.operator_secrets.as_deref()))
    }

    /// Returns the names of the credentials in the `provider` block that a server may get, if the host attaches the
    /// secrets at these JSON `pointers`.
    pub(crate) fn block_credentials<'a>(
        &self,
        pointers: impl Iterator<Item = &'a str>,
    ) -> Result<BTreeSet<String>, HostError> {
        // A pointer that leads nowhere fails the request when its secret is attached.
        let attached: Vec<_> = pointers.filter_map(|pointer| Some(self.scope.config_string(pointer).ok()?.0)).collect();
        Ok(self.scope.known_config()?.credentials().sent_with(&attached, self.call.operator_secrets.as_deref()))
    }

    /// Returns a denial for each of the `credentials` that `endpoint` may not get.
    pub(crate) fn credential_denials(&self, credentials: &BTreeSet<String>, endpoint: &Endpoint) -> Vec<Diagnostic> {
        credentials.iter().filter_map(|name| self.grants().judge_credential(name, endpoint).err()).collect()
    }

    /// Fails if one of the operator's secrets is in the host or the path of the URL `text`.
    pub(crate) fn check_no_secret_in_url(&self, text: &str) -> Result<(), Diagnostic> {
        match &self.call.operator_secrets {
            Some(secrets) if has_secret_in_location(text, secrets, &self.inputs) => {
                Err(secret_decides_denial("the host or the path of a request"))
            }
            _ => Ok(()),
        }
    }

    /// Fails if one of the operator's secrets is in `text`, which is `what`, such as "the path of a file".
    pub(crate) fn check_no_secret_in(&self, text: &str, what: &str) -> Result<(), Diagnostic> {
        match &self.call.operator_secrets {
            Some(secrets) if secrets.occur_in(text, &self.inputs) => Err(secret_decides_denial(what)),
            _ => Ok(()),
        }
    }
}
