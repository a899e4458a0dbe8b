//! Reads the profiles in `~/.aws/config` and `~/.aws/credentials`, and works out where a profile's keys come from.

use std::collections::BTreeMap;

use bulkhead_model::{Diagnostic, codes};
use reqsign_aws_v4::Credential;
use reqsign_core::Context;

use super::settings::Role;
use super::shared_file::{Section, SharedFile};

/// The settings that do not choose an identity, according to AWS's reference of settings for its SDKs and its CLI.
const PREFERENCES: &str = "account_id_endpoint_mode api_versions auth_scheme_preference aws_account_id ca_bundle \
    defaults_mode disable_host_prefix_injection disable_request_compression endpoint_discovery_enabled endpoint_url \
    ignore_configured_endpoint_urls max_attempts output parameter_validation region request_checksum_calculation \
    request_min_compression_size_bytes response_checksum_validation retry_mode s3 sdk_ua_app_id services \
    sigv4a_signing_region_set sts_regional_endpoints tcp_keepalive toolkit_artifact_guid \
    use_dualstack_endpoint use_fips_endpoint";
/// The prefixes of further settings that do not choose an identity.
const PREFERENCE_PREFIXES: [&str; 4] = ["cli_", "ec2_metadata_", "metadata_service_", "s3_"];
/// The settings that have no effect without a role.
const ROLE_OPTIONS: [&str; 4] = ["duration_seconds", "external_id", "mfa_serial", "role_session_name"];

/// All of the user's profiles.
pub(super) struct Profiles {
    pub(super) config_file: SharedFile,
    by_name: BTreeMap<String, Section>,
    /// The name of the profile that the user chose, or `default`.
    selected: String,
}

/// One profile, with the settings from both files.
struct Profile<'a> {
    name: &'a str,
    settings: &'a Section,
}

/// The source of a profile's first keys, with which any roles are then assumed.
pub(super) enum KeySource {
    /// Keys that are written in the profile.
    Static(Credential),
    Environment,
    Container,
    InstanceMetadata,
    WebIdentity(Role),
    /// The cached `aws sso login` of the profile with these settings.
    SingleSignOn(Section),
    /// The cached `aws login` of the profile with this name.
    ConsoleLogin(String),
    /// A `credential_process` with this command line.
    Process(String),
    /// The identity of the machine that Bulkhead runs on, because the profile names no other.
    Machine,
}

impl Profiles {
    pub(super) async fn load(context: &Context) -> Result<Self, Diagnostic> {
        let config_file = SharedFile::read(context, "AWS_CONFIG_FILE", "~/.aws/config").await?;
        let credentials_file = SharedFile::read(context, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials").await?;

        let mut by_name = BTreeMap::<String, Section>::new();
        // The sections are sorted, so `[profile default]` comes after `[default]` and replaces it.
        for (header, settings) in &config_file.sections {
            if header == "default" {
                by_name.insert(header.clone(), settings.clone());
            } else if let Some(name) = header.strip_prefix("profile ") {
                by_name.insert(name.into(), settings.clone());
            }
        }
        for (name, settings) in credentials_file.sections {
            by_name.entry(name).or_default().extend(settings);
        }
        // The default profile is the only one that need not be in either file.
        by_name.entry("default".into()).or_default();

        let selected = context.env_var("AWS_PROFILE").unwrap_or_else(|| "default".into());
        Ok(Self { config_file, by_name, selected })
    }

    /// Returns a setting of the selected profile.
    pub(super) fn setting(&self, key: &str) -> Option<&str> {
        self.by_name.get(&self.selected)?.get(key).map(String::as_str)
    }

    /// Returns the source of the selected profile's keys, and the roles to assume with those keys, in order.
    ///
    /// This follows the `source_profile` settings from the selected profile, until it reaches a profile that has keys.
    pub(super) fn resolve(&self) -> Result<(KeySource, Vec<Role>), Diagnostic> {
        let mut name = self.selected.as_str();
        let mut visited = Vec::new();
        let mut roles = Vec::new();
        loop {
            let profile = self.profile(name)?;
            let is_selected = visited.is_empty();
            if visited.last() == Some(&name) {
                let Some(source) = profile.own_source()? else {
                    return Err(profile.error("is its own `source_profile`, but has no keys"));
                };
                return Ok((source, roles));
            }
            if visited.contains(&name) {
                return Err(profile.error("is in a cycle of `source_profile` settings"));
            }
            let Some(role) = profile.role()? else {
                return Ok((profile.source_without_role(is_selected)?, roles));
            };

            let source_profile = profile.get("source_profile");
            // A profile's own keys come before any other source, unless it is the selected profile and has a
            // `source_profile`.
            let ignores_own_keys = is_selected && source_profile.is_some();
            if let Some(keys) = profile.static_keys()?
                && !ignores_own_keys
            {
                roles.insert(0, role);
                return Ok((KeySource::Static(keys), roles));
            }
            if role.web_identity_token_file.is_some() {
                return Ok((KeySource::WebIdentity(role), roles));
            }
            roles.insert(0, role);
            let Some(source_profile) = source_profile else {
                return Ok((profile.source_for_role()?, roles));
            };
            visited.push(name);
            name = source_profile;
        }
    }

    fn profile<'a>(&'a self, name: &'a str) -> Result<Profile<'a>, Diagnostic> {
        match self.by_name.get(name) {
            Some(settings) => Ok(Profile { name, settings }),
            None => Err(Diagnostic::error(format!("there is no AWS profile {name:?}"))
                .hint("`aws configure list-profiles` lists the profiles")
                .code(codes::DENIED)),
        }
    }
}

impl<'a> Profile<'a> {
    fn get(&self, key: &str) -> Option<&'a str> {
        self.settings.get(key).map(String::as_str)
    }

    fn has(&self, key: &str) -> bool {
        self.settings.contains_key(key)
    }

    fn static_keys(&self) -> Result<Option<Credential>, Diagnostic> {
        match (self.get("aws_access_key_id"), self.get("aws_secret_access_key")) {
            (Some(id), Some(secret)) => Ok(Some(Credential {
                access_key_id: id.into(),
                secret_access_key: secret.into(),
                session_token: self.get("aws_session_token").or(self.get("aws_security_token")).map(Into::into),
                expires_in: None,
            })),
            (None, None) => Ok(None),
            _ => Err(self.error("has only one of `aws_access_key_id` and `aws_secret_access_key`")),
        }
    }

    /// Returns the role that the profile assumes, if it has one.
    fn role(&self) -> Result<Option<Role>, Diagnostic> {
        let source_keys = ["source_profile", "credential_source", "web_identity_token_file"];
        let sources: Vec<_> = source_keys.into_iter().filter(|key| self.has(key)).collect();
        let arn = match (self.get("role_arn"), &sources[..]) {
            (None, []) => return Ok(None),
            (None, [source, ..]) => return Err(self.error(&format!("has `{source}`, but no `role_arn`"))),
            (Some(_), [first, second, ..]) => return Err(self.error(&format!("has both `{first}` and `{second}`"))),
            (Some(arn), _) => arn,
        };
        if self.has("mfa_serial") {
            let error = self.error("has `mfa_serial`, and Bulkhead cannot ask for an MFA code");
            return Err(error.hint("put its keys in the environment, with `aws configure export-credentials`"));
        }
        let Ok(duration_seconds) = self.get("duration_seconds").map(str::parse).transpose() else {
            return Err(self.error("has a `duration_seconds` that is not a number"));
        };
        Ok(Some(Role {
            arn: arn.into(),
            session_name: self.get("role_session_name").map(Into::into),
            duration_seconds,
            external_id: self.get("external_id").map(Into::into),
            web_identity_token_file: self.get("web_identity_token_file").map(Into::into),
            ..Role::default()
        }))
    }

    /// Returns the source of keys that the profile has apart from any role. The order is that of AWS's SDK for Go.
    fn own_source(&self) -> Result<Option<KeySource>, Diagnostic> {
        if let Some(keys) = self.static_keys()? {
            return Ok(Some(KeySource::Static(keys)));
        }
        if self.has("sso_account_id") || self.has("sso_role_name") {
            return Ok(Some(KeySource::SingleSignOn(self.settings.clone())));
        }
        if self.has("login_session") {
            return Ok(Some(KeySource::ConsoleLogin(self.name.into())));
        }
        Ok(self.get("credential_process").map(|command_line| KeySource::Process(command_line.into())))
    }

    /// Returns the source of keys for a profile that has no role. Only the selected profile may fall back to the
    /// machine.
    fn source_without_role(&self, is_selected: bool) -> Result<KeySource, Diagnostic> {
        if let Some(source) = self.own_source()? {
            return Ok(source);
        }
        if !is_selected {
            return Err(self.error("is a `source_profile`, but has no keys"));
        }
        self.check_only_preferences()?;
        Ok(KeySource::Machine)
    }

    /// Returns the source of the keys that assume the role of a profile which has no `source_profile`.
    fn source_for_role(&self) -> Result<KeySource, Diagnostic> {
        match self.get("credential_source") {
            Some("Environment") => Ok(KeySource::Environment),
            Some("EcsContainer") => Ok(KeySource::Container),
            Some("Ec2InstanceMetadata") => Ok(KeySource::InstanceMetadata),
            Some(other) => {
                let error = self.error(&format!("has the unknown `credential_source` {other:?}"));
                Err(error.hint("it can be Environment, EcsContainer or Ec2InstanceMetadata"))
            }
            None => Ok(self.own_source()?.unwrap_or(KeySource::Machine)),
        }
    }

    /// Fails unless it is safe to use the machine's identity for this profile.
    ///
    /// A setting that is not known here may be a way to sign in, and the machine's identity would then be the wrong
    /// identity to use.
    fn check_only_preferences(&self) -> Result<(), Diagnostic> {
        if self.settings.is_empty() && self.name != "default" {
            return Err(self.error("is empty"));
        }
        if let Some(key) = self.settings.keys().find(|key| !is_preference(key)) {
            let error = self.error(&format!("has no keys, and has {key:?}, which Bulkhead does not understand"));
            let hint = "give it a `credential_process`; or to use this machine's own role, remove that setting";
            return Err(error.hint(hint));
        }
        Ok(())
    }

    /// Returns an error about this profile. `problem` completes a sentence whose subject is the profile.
    fn error(&self, problem: &str) -> Diagnostic {
        Diagnostic::error(format!("the AWS profile {:?} {problem}", self.name)).code(codes::DENIED)
    }
}

/// Returns whether `key` is a setting that is known not to choose an identity.
fn is_preference(key: &str) -> bool {
    PREFERENCES.split(' ').any(|preference| preference == key)
        || ROLE_OPTIONS.contains(&key)
        || PREFERENCE_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}
