//! The profiles in AWS's two shared files, and where each says that its keys come from.

use std::collections::BTreeMap;

use bulkhead_model::{Diagnostic, codes};
use reqsign_aws_v4::Credential;
use reqsign_core::Context;

use super::settings::Role;
use super::shared_file::{Settings, SharedFile};

/// The settings that do not choose an identity, by AWS's reference of settings for its SDKs and its CLI.
const PREFERENCES: &str = "account_id_endpoint_mode api_versions auth_scheme_preference aws_account_id ca_bundle \
    defaults_mode disable_host_prefix_injection disable_request_compression endpoint_discovery_enabled endpoint_url \
    ignore_configured_endpoint_urls max_attempts output parameter_validation region request_checksum_calculation \
    request_min_compression_size_bytes response_checksum_validation retry_mode s3 sdk_ua_app_id services \
    sigv4a_signing_region_set sts_regional_endpoints tcp_keepalive toolkit_artifact_guid \
    use_dualstack_endpoint use_fips_endpoint";
const PREFERENCE_PREFIXES: [&str; 4] = ["cli_", "ec2_metadata_", "metadata_service_", "s3_"];
/// Settings that have no effect without a role.
const ROLE_OPTIONS: [&str; 4] = ["duration_seconds", "external_id", "mfa_serial", "role_session_name"];

pub(super) struct Profiles {
    pub(super) config: SharedFile,
    by_name: BTreeMap<String, Profile>,
    /// The name of the profile that the user chose, or `default`.
    selected: String,
}

#[derive(Default)]
struct Profile(Settings);

/// Where a profile's first keys come from.
pub(super) enum Origin {
    Keys(Credential),
    Environment,
    Container,
    InstanceMetadata,
    WebIdentity(Role),
    /// The cached `aws sso login` of the profile with these settings.
    SingleSignOn(Settings),
    /// The cached `aws login` of the profile with this name.
    ConsoleLogin(String),
    Command(String),
    /// The profile leaves it to the machine that this runs on.
    Machine,
}

impl Profiles {
    pub(super) async fn load(context: &Context) -> Result<Self, Diagnostic> {
        let config = SharedFile::read(context, "AWS_CONFIG_FILE", "~/.aws/config").await?;
        let credentials = SharedFile::read(context, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials").await?;
        let mut by_name = BTreeMap::<String, Profile>::new();
        // `[profile default]` comes later in this order, and so takes the place of `[default]`.
        for (header, settings) in &config.sections {
            if let Some(name) = if header == "default" { Some("default") } else { header.strip_prefix("profile ") } {
                by_name.insert(name.into(), Profile(settings.clone()));
            }
        }
        for (name, settings) in credentials.sections {
            by_name.entry(name).or_default().0.extend(settings);
        }
        // Only this profile need not exist.
        by_name.entry("default".into()).or_default();
        Ok(Self { config, by_name, selected: context.env_var("AWS_PROFILE").unwrap_or_else(|| "default".into()) })
    }

    /// A setting of the selected profile.
    pub(super) fn setting(&self, key: &str) -> Option<&str> {
        self.by_name.get(&self.selected)?.get(key)
    }

    /// The origin of the selected profile's keys, and the roles to assume with them, in order.
    pub(super) fn resolve(&self) -> Result<(Origin, Vec<Role>), Diagnostic> {
        let (mut name, mut visited, mut roles) = (&*self.selected, Vec::new(), Vec::new());
        loop {
            let profile = self.by_name.get(name).ok_or_else(|| {
                let missing = Diagnostic::error(format!("there is no AWS profile {name:?}"));
                missing.hint("`aws configure list-profiles` lists the profiles").code(codes::DENIED)
            })?;
            let origin = if visited.last() == Some(&name) {
                profile
                    .own_origin(name)?
                    .ok_or_else(|| unusable(name, "is its own `source_profile`, but has no keys"))?
            } else if visited.contains(&name) {
                return Err(unusable(name, "is in a cycle of `source_profile` settings"));
            } else if let Some(role) = profile.role(name)? {
                // A profile's own keys come before any source, unless it is the selected one and names another profile.
                let defers = visited.is_empty() && profile.get("source_profile").is_some();
                let keys = profile.keys(name)?.filter(|_| !defers);
                if keys.is_none() && role.token_file.is_some() {
                    return Ok((Origin::WebIdentity(role), roles));
                }
                roles.insert(0, role);
                if let Some(keys) = keys {
                    return Ok((Origin::Keys(keys), roles));
                }
                if let Some(source) = profile.get("source_profile") {
                    visited.push(name);
                    name = source;
                    continue;
                }
                profile.origin_for_role(name)?
            } else {
                match profile.own_origin(name)? {
                    Some(origin) => origin,
                    None if visited.is_empty() => profile.check_only_preferences(name).map(|()| Origin::Machine)?,
                    None => return Err(unusable(name, "is a `source_profile`, but has no keys")),
                }
            };
            return Ok((origin, roles));
        }
    }
}

impl Profile {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    fn keys(&self, name: &str) -> Result<Option<Credential>, Diagnostic> {
        match (self.get("aws_access_key_id"), self.get("aws_secret_access_key")) {
            (Some(id), Some(secret)) => Ok(Some(Credential {
                access_key_id: id.into(),
                secret_access_key: secret.into(),
                session_token: self.get("aws_session_token").or(self.get("aws_security_token")).map(Into::into),
                expires_in: None,
            })),
            (None, None) => Ok(None),
            _ => Err(unusable(name, "has only one of `aws_access_key_id` and `aws_secret_access_key`")),
        }
    }

    fn role(&self, name: &str) -> Result<Option<Role>, Diagnostic> {
        let sources = ["source_profile", "credential_source", "web_identity_token_file"];
        let sources: Vec<_> = sources.into_iter().filter(|key| self.get(key).is_some()).collect();
        let arn = match (self.get("role_arn"), &sources[..]) {
            (None, []) => return Ok(None),
            (None, [source, ..]) => return Err(unusable(name, &format!("has `{source}`, but no `role_arn`"))),
            (Some(_), [one, other, ..]) => return Err(unusable(name, &format!("has both `{one}` and `{other}`"))),
            (Some(arn), _) => arn,
        };
        if self.get("mfa_serial").is_some() {
            let error = unusable(name, "has `mfa_serial`, and Bulkhead cannot ask for a code");
            return Err(error.hint("put its keys in the environment, with `aws configure export-credentials`"));
        }
        let seconds = self.get("duration_seconds").map(str::parse).transpose();
        Ok(Some(Role {
            arn: arn.into(),
            session_name: self.get("role_session_name").map(Into::into),
            seconds: seconds.map_err(|_| unusable(name, "has a `duration_seconds` that is not a number"))?,
            external_id: self.get("external_id").map(Into::into),
            token_file: self.get("web_identity_token_file").map(Into::into),
            ..Role::default()
        }))
    }

    /// The origin that the profile has apart from any role, in the order of AWS's SDK for Go.
    fn own_origin(&self, name: &str) -> Result<Option<Origin>, Diagnostic> {
        Ok(if let Some(keys) = self.keys(name)? {
            Some(Origin::Keys(keys))
        } else if self.get("sso_account_id").or(self.get("sso_role_name")).is_some() {
            Some(Origin::SingleSignOn(self.0.clone()))
        } else if self.get("login_session").is_some() {
            Some(Origin::ConsoleLogin(name.into()))
        } else {
            self.get("credential_process").map(|command| Origin::Command(command.into()))
        })
    }

    /// Whose keys assume the role of a profile that has no `source_profile`.
    fn origin_for_role(&self, name: &str) -> Result<Origin, Diagnostic> {
        match self.get("credential_source") {
            Some("Environment") => Ok(Origin::Environment),
            Some("EcsContainer") => Ok(Origin::Container),
            Some("Ec2InstanceMetadata") => Ok(Origin::InstanceMetadata),
            Some(other) => Err(unusable(name, &format!("has the unknown `credential_source` {other:?}"))
                .hint("it can be Environment, EcsContainer or Ec2InstanceMetadata")),
            None => Ok(self.own_origin(name)?.unwrap_or(Origin::Machine)),
        }
    }

    /// A setting that is not known here may be a way to sign in. The machine's identity would then be the wrong one.
    fn check_only_preferences(&self, name: &str) -> Result<(), Diagnostic> {
        if self.0.is_empty() && name != "default" {
            return Err(unusable(name, "is empty"));
        }
        let is_preference = |key: &str| {
            PREFERENCES.split(' ').chain(ROLE_OPTIONS).any(|known| known == key)
                || PREFERENCE_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
        };
        match self.0.keys().find(|key| !is_preference(key)) {
            Some(key) => {
                Err(unusable(name, &format!("has no keys, and has {key:?}, which Bulkhead does not understand"))
                    .hint("give it a `credential_process`; or to use this machine's own role, remove that setting"))
            }
            None => Ok(()),
        }
    }
}

fn unusable(name: &str, problem: &str) -> Diagnostic {
    Diagnostic::error(format!("the AWS profile {name:?} {problem}")).code(codes::DENIED)
}
