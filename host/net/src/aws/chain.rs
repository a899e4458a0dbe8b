//! The search for AWS keys.
//!
//! The first source that is set up decides. reqsign's own chain passes over a source that fails, and would then act
//! as whoever comes next. `aws-config` reads the process's own variables, and leaves a credential command running
//! after a timeout.

use std::time::SystemTime;

use bulkhead_model::{Diagnostic, codes};
use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, AssumeRoleWithWebIdentityCredentialProvider as WebIdentity, Credential,
    ECSCredentialProvider, EnvCredentialProvider, IMDSv2CredentialProvider, RequestSigner, SSOCredentialProvider,
    StaticCredentialProvider,
};
use reqsign_core::{Context, Error, ProvideCredential, Signer};
use tokio::sync::OnceCell;

use super::profile::{Origin, Profiles};
use super::settings::Role;
use super::shared_file::SSO_PROFILE;
use super::{EndpointVariant, Identity, check_region, command, service_host};
use crate::credential_context::explain;

pub(super) async fn search(identity: &Identity) -> Result<Credential, Diagnostic> {
    let region = identity.region().await?.unwrap_or_else(|| "us-east-1".into());
    check_region(&region)?;
    let (settings, search) = (&identity.settings, Search::new(&identity.context, region));
    let mut keys = match (&settings.web_identity, &settings.keys) {
        (Some(role), _) => search.web_identity(role).await?,
        (None, Some(keys)) => keys.clone(),
        (None, None) => search.ambient(settings.names_profile).await?,
    };
    for role in &settings.roles {
        keys = search.assume(role, &keys).await?;
    }
    Ok(keys)
}

struct Search<'a> {
    context: &'a Context,
    region: String,
    /// Read only if they are needed.
    profiles: OnceCell<Profiles>,
}

impl<'a> Search<'a> {
    fn new(context: &'a Context, region: String) -> Self {
        Self { context, region, profiles: OnceCell::new() }
    }

    async fn profiles(&self) -> Result<&Profiles, Diagnostic> {
        self.profiles.get_or_try_init(|| Profiles::load(self.context)).await
    }

    /// The keys that the variables, the profile or the machine give.
    async fn ambient(&self, prefers_profile: bool) -> Result<Credential, Diagnostic> {
        if !prefers_profile {
            if let Some(keys) = self.ask(EnvCredentialProvider::new()).await? {
                return Ok(keys);
            }
            if let Some(role) = self.role_in_variables() {
                return self.web_identity(&role).await;
            }
        }
        let (origin, roles) = self.profiles().await?.resolve()?;
        let mut keys = self.keys_from(origin).await?;
        for role in &roles {
            keys = self.assume(role, &keys).await?;
        }
        Ok(keys)
    }

    async fn keys_from(&self, origin: Origin) -> Result<Credential, Diagnostic> {
        match origin {
            Origin::Keys(keys) => Ok(keys),
            Origin::Environment => self.require(EnvCredentialProvider::new(), "the environment").await,
            Origin::Container => self.require(ECSCredentialProvider::new(), "the container's endpoint").await,
            Origin::InstanceMetadata => self.require(IMDSv2CredentialProvider::new(), "the metadata service").await,
            Origin::WebIdentity(role) => self.web_identity(&role).await,
            Origin::SingleSignOn(profile) => {
                let tidied = self.profiles().await?.config.with_only_sso_of(&profile, self.context);
                let source = SSOCredentialProvider::new().with_profile(SSO_PROFILE);
                Search::new(&tidied, self.region.clone()).require(source, "the profile's SSO login").await
            }
            Origin::ConsoleLogin(profile) => command::export_from_cli(self.context, &profile).await,
            Origin::Command(line) => command::run_credential_process(self.context, &line).await,
            Origin::Machine => self.machine().await,
        }
    }

    async fn machine(&self) -> Result<Credential, Diagnostic> {
        if let Some(role) = self.role_in_variables() {
            return self.web_identity(&role).await;
        }
        if let Some(keys) = self.ask(ECSCredentialProvider::new()).await? {
            return Ok(keys);
        }
        // Off AWS there is no metadata service, so its failure is not the news.
        self.ask(IMDSv2CredentialProvider::new()).await.ok().flatten().ok_or_else(|| {
            Diagnostic::error("there are no AWS credentials")
                .hint("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a profile with AWS_PROFILE")
                .code(codes::DENIED)
        })
    }

    /// The role that EKS and many CI systems name.
    fn role_in_variables(&self) -> Option<Role> {
        Some(Role {
            token_file: Some(self.context.env_var("AWS_WEB_IDENTITY_TOKEN_FILE")?),
            arn: self.context.env_var("AWS_ROLE_ARN").unwrap_or_default(),
            session_name: self.context.env_var("AWS_ROLE_SESSION_NAME"),
            ..Role::default()
        })
    }

    async fn web_identity(&self, role: &Role) -> Result<Credential, Diagnostic> {
        let source = WebIdentity::new().with_role_arn(&role.arn).with_role_session_name(self.session_name(role));
        let source = source.with_region(self.region.clone()).with_regional_sts_endpoint();
        let source = maybe(source, &self.sts_url().await?, WebIdentity::with_sts_endpoint);
        let source = maybe(source, &role.token, WebIdentity::with_subject_token);
        let source = maybe(source, &role.token_file, WebIdentity::with_web_identity_token_file);
        let source = maybe(source, &role.seconds, WebIdentity::with_duration_seconds);
        let source = maybe(source, &role.policy, WebIdentity::with_policy);
        self.require(maybe(source, &role.policy_arns, WebIdentity::with_policy_arns), "the web identity").await
    }

    async fn assume(&self, role: &Role, keys: &Credential) -> Result<Credential, Diagnostic> {
        use AssumeRoleCredentialProvider as Assume;
        let caller = StaticCredentialProvider::new(&keys.access_key_id, &keys.secret_access_key);
        let caller = maybe(caller, &keys.session_token, |caller, token| caller.with_session_token(&token));
        let signer = Signer::new(self.context.clone(), caller, RequestSigner::new("sts", &self.region));
        let source = Assume::new(role.arn.clone(), signer).with_role_session_name(self.session_name(role));
        let source = source.with_region(self.region.clone()).with_regional_sts_endpoint();
        let source = maybe(source, &self.sts_url().await?, Assume::with_sts_endpoint);
        let source = maybe(source, &role.seconds, Assume::with_duration_seconds);
        let source = maybe(source, &role.policy, Assume::with_policy);
        let source = maybe(source, &role.policy_arns, Assume::with_policy_arns);
        let source = maybe(source, &role.external_id, Assume::with_external_id);
        self.require(maybe(source, &role.tags, Assume::with_tags), "STS").await
    }

    /// CloudTrail shows this name beside all that the session does.
    fn session_name(&self, role: &Role) -> String {
        let usual = || format!("bulkhead-{}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
        role.session_name.clone().unwrap_or_else(usual)
    }

    /// The URL of STS, unless it is for reqsign to find in the profile's `services`.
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
        let host = service_host("sts", &self.region, variant).ok_or_else(|| {
            Diagnostic::error(format!("set AWS_ENDPOINT_URL_STS for dual-stack in {}", self.region))
                .code(codes::INVALID)
        })?;
        Ok(Some(format!("https://{host}")))
    }

    async fn ask(
        &self,
        source: impl ProvideCredential<Credential = Credential>,
    ) -> Result<Option<Credential>, Diagnostic> {
        source.provide_credential(self.context).await.map_err(|error| failed(&error))
    }

    /// Asks a source that the user has named, which `what` describes.
    async fn require(
        &self,
        source: impl ProvideCredential<Credential = Credential>,
        what: &str,
    ) -> Result<Credential, Diagnostic> {
        self.ask(source).await?.ok_or_else(|| no_credentials(format!("{what} gave no keys")))
    }
}

/// Applies `with` if the user set `value`.
fn maybe<P, T: Clone>(provider: P, value: &Option<T>, with: impl FnOnce(P, T) -> P) -> P {
    match value {
        Some(value) => with(provider, value.clone()),
        None => provider,
    }
}

pub(super) fn failed(error: &Error) -> Diagnostic {
    no_credentials(explain(error))
}

/// The cause goes in the hint, which only the user sees: it may quote a command's output.
pub(super) fn no_credentials(cause: String) -> Diagnostic {
    Diagnostic::error("cannot get AWS credentials").hint(cause).code(codes::DENIED)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::credential_context;

    async fn sts_url(variables: &[(&str, &str)]) -> Option<String> {
        let env = variables.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
        Search::new(&credential_context::context(&env), "us-east-2".into()).sts_url().await.unwrap()
    }

    #[tokio::test]
    async fn roles_are_assumed_at_the_fips_endpoint_unless_another_is_named() {
        let fips = ("AWS_USE_FIPS_ENDPOINT", "true");
        assert_eq!(sts_url(&[fips]).await.unwrap(), "https://sts-fips.us-east-2.amazonaws.com");
        assert_eq!(sts_url(&[fips, ("AWS_ENDPOINT_URL_STS", "https://sts.test")]).await.unwrap(), "https://sts.test");
        assert_eq!(sts_url(&[]).await.unwrap(), "https://sts.us-east-2.amazonaws.com");
    }
}
