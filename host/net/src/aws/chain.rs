//! The credential chain: the order in which the sources of AWS keys are tried.
//!
//! The first source that is set up decides, even if it then fails. Neither library's chain is used. reqsign's skips a
//! source that fails, and would then act as whichever identity comes next. `aws-config` reads the variables of the
//! process, and leaves a credential command running after a timeout.

use std::time::SystemTime;

use bulkhead_model::{Diagnostic, codes};
use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, AssumeRoleWithWebIdentityCredentialProvider, Credential, ECSCredentialProvider,
    EnvCredentialProvider, IMDSv2CredentialProvider, RequestSigner, SSOCredentialProvider, StaticCredentialProvider,
};
use reqsign_core::{Context, ProvideCredential, Signer};
use tokio::sync::OnceCell;

use super::command;
use super::endpoint::{EndpointVariant, service_host};
use super::error::{credentials_error, source_error};
use super::profile::{KeySource, Profiles};
use super::settings::{Role, Settings};
use super::shared_file::SSO_PROFILE;

/// Finds the keys that `settings` lead to. Roles are assumed through STS in `region`.
pub(super) async fn find_keys(
    settings: &Settings,
    context: &Context,
    region: String,
) -> Result<Credential, Diagnostic> {
    let chain = CredentialChain::new(context, region);
    let keys = if let Some(role) = &settings.web_identity {
        chain.assume_role_with_web_identity(role).await?
    } else if let Some(keys) = &settings.static_keys {
        keys.clone()
    } else {
        chain.default_keys(settings.names_profile).await?
    };
    chain.assume_roles(&settings.roles, keys).await
}

/// The state of one search for keys.
struct CredentialChain<'a> {
    context: &'a Context,
    region: String,
    /// The user's profiles, which are read only if they are needed.
    profiles: OnceCell<Profiles>,
}

impl<'a> CredentialChain<'a> {
    fn new(context: &'a Context, region: String) -> Self {
        Self { context, region, profiles: OnceCell::new() }
    }

    async fn profiles(&self) -> Result<&Profiles, Diagnostic> {
        self.profiles.get_or_try_init(|| Profiles::load(self.context)).await
    }

    /// Returns the keys for a block that has none of its own: those of the environment, the profile or the machine.
    async fn default_keys(&self, prefers_profile: bool) -> Result<Credential, Diagnostic> {
        if !prefers_profile {
            if let Some(keys) = self.optional_keys(EnvCredentialProvider::new()).await? {
                return Ok(keys);
            }
            if let Some(role) = self.web_identity_in_env() {
                return self.assume_role_with_web_identity(&role).await;
            }
        }
        let (source, roles) = self.profiles().await?.resolve()?;
        let keys = self.keys_from(source).await?;
        self.assume_roles(&roles, keys).await
    }

    async fn keys_from(&self, source: KeySource) -> Result<Credential, Diagnostic> {
        match source {
            KeySource::Static(keys) => Ok(keys),
            KeySource::Environment => self.required_keys(EnvCredentialProvider::new(), "the environment").await,
            KeySource::Container => self.required_keys(ECSCredentialProvider::new(), "the container's endpoint").await,
            KeySource::InstanceMetadata => {
                self.required_keys(IMDSv2CredentialProvider::new(), "the metadata service").await
            }
            KeySource::WebIdentity(role) => self.assume_role_with_web_identity(&role).await,
            KeySource::SingleSignOn(profile) => {
                let sso_context = self.profiles().await?.config_file.sso_context(&profile, self.context);
                let source = SSOCredentialProvider::new().with_profile(SSO_PROFILE);
                let chain = CredentialChain::new(&sso_context, self.region.clone());
                chain.required_keys(source, "the profile's SSO login").await
            }
            KeySource::ConsoleLogin(profile) => command::export_from_cli(self.context, &profile).await,
            KeySource::Process(command_line) => command::run_credential_process(self.context, &command_line).await,
            KeySource::Machine => self.machine_keys().await,
        }
    }

    /// Returns the keys of the pod, container or EC2 instance that this process runs in.
    async fn machine_keys(&self) -> Result<Credential, Diagnostic> {
        if let Some(role) = self.web_identity_in_env() {
            return self.assume_role_with_web_identity(&role).await;
        }
        if let Some(keys) = self.optional_keys(ECSCredentialProvider::new()).await? {
            return Ok(keys);
        }
        match self.optional_keys(IMDSv2CredentialProvider::new()).await {
            Ok(Some(keys)) => Ok(keys),
            // Outside AWS there is no metadata service, so its error would only mislead the user.
            Ok(None) | Err(_) => Err(Diagnostic::error("there are no AWS credentials")
                .hint("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a profile with AWS_PROFILE")
                .code(codes::DENIED)),
        }
    }

    /// Returns the role that EKS and many CI systems name in environment variables.
    fn web_identity_in_env(&self) -> Option<Role> {
        let token_file = self.context.env_var("AWS_WEB_IDENTITY_TOKEN_FILE")?;
        Some(Role {
            web_identity_token_file: Some(token_file),
            arn: self.context.env_var("AWS_ROLE_ARN").unwrap_or_default(),
            session_name: self.context.env_var("AWS_ROLE_SESSION_NAME"),
            ..Role::default()
        })
    }

    async fn assume_role_with_web_identity(&self, role: &Role) -> Result<Credential, Diagnostic> {
        let mut source = AssumeRoleWithWebIdentityCredentialProvider::new()
            .with_role_arn(&role.arn)
            .with_role_session_name(session_name(role))
            .with_region(self.region.clone())
            .with_regional_sts_endpoint();
        if let Some(url) = self.sts_url().await? {
            source = source.with_sts_endpoint(url);
        }
        if let Some(token) = &role.web_identity_token {
            source = source.with_subject_token(token.clone());
        }
        if let Some(file) = &role.web_identity_token_file {
            source = source.with_web_identity_token_file(file.clone());
        }
        if let Some(seconds) = role.duration_seconds {
            source = source.with_duration_seconds(seconds);
        }
        if let Some(policy) = &role.policy {
            source = source.with_policy(policy.clone());
        }
        if let Some(arns) = &role.policy_arns {
            source = source.with_policy_arns(arns.clone());
        }
        self.required_keys(source, "the web identity").await
    }

    /// Assumes the first role with `keys`, and each further role with the keys of the previous role.
    async fn assume_roles(&self, roles: &[Role], mut keys: Credential) -> Result<Credential, Diagnostic> {
        for role in roles {
            keys = self.assume_role(role, &keys).await?;
        }
        Ok(keys)
    }

    async fn assume_role(&self, role: &Role, keys: &Credential) -> Result<Credential, Diagnostic> {
        let mut caller = StaticCredentialProvider::new(&keys.access_key_id, &keys.secret_access_key);
        if let Some(token) = &keys.session_token {
            caller = caller.with_session_token(token);
        }
        let signer = Signer::new(self.context.clone(), caller, RequestSigner::new("sts", &self.region));

        let mut source = AssumeRoleCredentialProvider::new(role.arn.clone(), signer)
            .with_role_session_name(session_name(role))
            .with_region(self.region.clone())
            .with_regional_sts_endpoint();
        if let Some(url) = self.sts_url().await? {
            source = source.with_sts_endpoint(url);
        }
        if let Some(seconds) = role.duration_seconds {
            source = source.with_duration_seconds(seconds);
        }
        if let Some(policy) = &role.policy {
            source = source.with_policy(policy.clone());
        }
        if let Some(arns) = &role.policy_arns {
            source = source.with_policy_arns(arns.clone());
        }
        if let Some(external_id) = &role.external_id {
            source = source.with_external_id(external_id.clone());
        }
        if let Some(tags) = &role.tags {
            source = source.with_tags(tags.clone());
        }
        self.required_keys(source, "STS").await
    }

    /// Returns the URL of STS, or `None` if reqsign is to find it in the profile's `services` section.
    async fn sts_url(&self) -> Result<Option<String>, Diagnostic> {
        let profiles = self.profiles().await?;
        let setting = |key: &str| {
            let variable = self.context.env_var(&format!("AWS_{}", key.to_uppercase()));
            variable.or_else(|| profiles.setting(key).map(Into::into))
        };
        let is_on = |key| setting(key).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let variant =
            EndpointVariant { is_fips: is_on("use_fips_endpoint"), is_dualstack: is_on("use_dualstack_endpoint") };

        if !is_on("ignore_configured_endpoint_urls") {
            if profiles.setting("services").is_some() && !variant.is_fips && !variant.is_dualstack {
                return Ok(None);
            }
            if let Some(url) = self.context.env_var("AWS_ENDPOINT_URL_STS").or_else(|| setting("endpoint_url")) {
                return Ok(Some(url));
            }
        }
        let Some(host) = service_host("sts", &self.region, variant) else {
            let summary = format!("no dual-stack STS endpoint is known for {}; set AWS_ENDPOINT_URL_STS", self.region);
            return Err(Diagnostic::error(summary).code(codes::INVALID));
        };
        Ok(Some(format!("https://{host}")))
    }

    /// Returns the keys of `source`, or `None` if that source is not set up.
    async fn optional_keys(
        &self,
        source: impl ProvideCredential<Credential = Credential>,
    ) -> Result<Option<Credential>, Diagnostic> {
        source.provide_credential(self.context).await.map_err(|error| source_error(&error))
    }

    /// Returns the keys of a source that the user has named. If it has none, the error calls it by its `description`.
    async fn required_keys(
        &self,
        source: impl ProvideCredential<Credential = Credential>,
        description: &str,
    ) -> Result<Credential, Diagnostic> {
        self.optional_keys(source).await?.ok_or_else(|| credentials_error(format!("{description} gave no keys")))
    }
}

/// Returns the name of the role's session, which CloudTrail shows beside every action of the session.
fn session_name(role: &Role) -> String {
    match &role.session_name {
        Some(name) => name.clone(),
        None => format!("bulkhead-{}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::credential_context;

    async fn sts_url(variables: &[(&str, &str)]) -> Option<String> {
        let env = variables.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
        CredentialChain::new(&credential_context::context(&env), "us-east-2".into()).sts_url().await.unwrap()
    }

    #[tokio::test]
    async fn roles_are_assumed_at_the_fips_endpoint_unless_another_is_named() {
        let fips = ("AWS_USE_FIPS_ENDPOINT", "true");
        assert_eq!(sts_url(&[fips]).await.unwrap(), "https://sts-fips.us-east-2.amazonaws.com");
        assert_eq!(sts_url(&[fips, ("AWS_ENDPOINT_URL_STS", "https://sts.test")]).await.unwrap(), "https://sts.test");
        assert_eq!(sts_url(&[]).await.unwrap(), "https://sts.us-east-2.amazonaws.com");
    }
}
