//! The search for AWS keys.
//!
//! reqsign's own chain passes over a source that fails, and would then act as whoever comes next.
//! Here the first source that is set up decides.

use bulkhead_model::Diagnostic;
use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, AssumeRoleWithWebIdentityCredentialProvider as WebIdentity, Credential,
    DefaultCredentialProvider, ECSCredentialProvider, EnvCredentialProvider, IMDSv2CredentialProvider,
    ProcessCredentialProvider, RequestSigner, SharedConfig, StaticCredentialProvider,
};
use reqsign_core::{Context, Error, ProvideCredential, ProvideCredentialDyn, Signer};

use super::settings::Role;
use super::{Identity, check_region};
use crate::surroundings::explain;

type Source = Box<dyn ProvideCredentialDyn<Credential = Credential>>;

pub(super) async fn search(identity: &Identity) -> Result<Credential, Diagnostic> {
    let (settings, context) = (&identity.settings, &identity.context);
    let region = identity.region().await?.unwrap_or_else(|| "us-east-1".into());
    check_region(&region)?;
    let mut keys = match (&settings.web_identity, &settings.keys) {
        (Some(role), _) => first(context, vec![Box::new(web_identity(role, &region))]).await?,
        (None, Some(keys)) => Some(keys.clone()),
        (None, None) => ambient(context, settings.names_profile).await?,
    };
    for role in &settings.roles {
        let Some(so_far) = &keys else { break };
        keys = first(context, vec![Box::new(assume(role, &region, so_far, context))]).await?;
    }
    keys.ok_or_else(|| {
        Diagnostic::error("there are no AWS credentials")
            .hint("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a profile with AWS_PROFILE")
            .code("denied")
    })
}

async fn ambient(context: &Context, names_profile: bool) -> Result<Option<Credential>, Diagnostic> {
    let mut sources: Vec<Source> = Vec::new();
    if !names_profile {
        sources.push(Box::new(EnvCredentialProvider::new()));
        if context.env_var("AWS_WEB_IDENTITY_TOKEN_FILE").is_some() {
            sources.push(Box::new(WebIdentity::new()));
        }
    }
    let profile = DefaultCredentialProvider::builder().no_env().no_web_identity().no_process().no_ecs().no_imds();
    sources.push(Box::new(profile.build()));
    sources.push(Box::new(WebIdentity::new()));
    if let Some(keys) = first(context, sources).await? {
        return Ok(Some(keys));
    }

    let profile = SharedConfig::new().load(context).await.map_err(|error| failed(&error))?;
    if let Some(command) = profile.get("credential_process") {
        return first(context, vec![Box::new(ProcessCredentialProvider::new().with_command(command))]).await;
    }
    // A profile may hold only preferences, and leave the keys to the machine.
    if profile.name() != "default" && profile.get("region").or(profile.get("output")).is_none() {
        let missing = Diagnostic::error(format!("there is no AWS profile {:?}, or it has no keys", profile.name()));
        return Err(missing.hint("`aws configure list-profiles` lists the profiles").code("denied"));
    }
    match first(context, vec![Box::new(ECSCredentialProvider::new())]).await? {
        // Off AWS there is no metadata service, which is no failure.
        None => Ok(IMDSv2CredentialProvider::new().provide_credential(context).await.ok().flatten()),
        keys => Ok(keys),
    }
}

async fn first(context: &Context, sources: Vec<Source>) -> Result<Option<Credential>, Diagnostic> {
    for source in sources {
        if let Some(keys) = source.provide_credential_dyn(context).await.map_err(|error| failed(&error))? {
            return Ok(Some(keys));
        }
    }
    Ok(None)
}

/// Applies `with` if the user set `value`.
fn maybe<P, T: Clone>(provider: P, value: &Option<T>, with: impl FnOnce(P, T) -> P) -> P {
    match value {
        Some(value) => with(provider, value.clone()),
        None => provider,
    }
}

fn web_identity(role: &Role, region: &str) -> WebIdentity {
    let source = WebIdentity::new().with_role_arn(&role.arn).with_region(region.into()).with_regional_sts_endpoint();
    let source = maybe(source, &role.token, WebIdentity::with_subject_token);
    let source = maybe(source, &role.token_file, WebIdentity::with_web_identity_token_file);
    let source = maybe(source, &role.session_name, WebIdentity::with_role_session_name);
    let source = maybe(source, &role.seconds, WebIdentity::with_duration_seconds);
    let source = maybe(source, &role.policy, WebIdentity::with_policy);
    maybe(source, &role.policy_arns, WebIdentity::with_policy_arns)
}

fn assume(role: &Role, region: &str, keys: &Credential, context: &Context) -> AssumeRoleCredentialProvider {
    use AssumeRoleCredentialProvider as Assume;
    let caller = StaticCredentialProvider::new(&keys.access_key_id, &keys.secret_access_key);
    let caller = maybe(caller, &keys.session_token, |caller, token| caller.with_session_token(&token));
    let signer = Signer::new(context.clone(), caller, RequestSigner::new("sts", region));
    let source = Assume::new(role.arn.clone(), signer).with_region(region.into()).with_regional_sts_endpoint();
    let source = maybe(source, &role.session_name, Assume::with_role_session_name);
    let source = maybe(source, &role.seconds, Assume::with_duration_seconds);
    let source = maybe(source, &role.policy, Assume::with_policy);
    let source = maybe(source, &role.policy_arns, Assume::with_policy_arns);
    let source = maybe(source, &role.external_id, Assume::with_external_id);
    maybe(source, &role.tags, Assume::with_tags)
}

/// The cause goes in the hint, which only the user sees: it may quote a command's output.
pub(super) fn failed(error: &Error) -> Diagnostic {
    Diagnostic::error("cannot get AWS credentials").hint(explain(error)).code("denied")
}
