//! The schema of the `s3` backend, which has every setting of Terraform's and OpenTofu's, and the check that refuses
//! the settings that Bulkhead does not support.

use bulkhead_model::{Diagnostic, Value};
use serde_json::{Value as Json, json};

// Each of these constants lists the names of settings, separated by spaces.
const STRINGS: &str = "region workspace_key_prefix acl kms_key_id dynamodb_table profile shared_credentials_file \
    endpoint dynamodb_endpoint iam_endpoint sts_endpoint sts_region ec2_metadata_service_endpoint \
    ec2_metadata_service_endpoint_mode custom_ca_bundle no_proxy retry_mode \
    role_arn session_name external_id assume_role_policy";
/// The sensitive strings. The proxies are among them because a proxy's URL may hold a password.
const SECRETS: &str = "access_key secret_key token sse_customer_key http_proxy https_proxy";
const BOOLEANS: &str = "use_lockfile encrypt use_path_style force_path_style use_fips_endpoint use_dualstack_endpoint \
    insecure skip_s3_checksum skip_credentials_validation skip_metadata_api_check skip_region_validation \
    skip_requesting_account_id";
const STRING_SETS: &str = "shared_config_files shared_credentials_files allowed_account_ids forbidden_account_ids \
    assume_role_policy_arns assume_role_transitive_tag_keys";
const STRING_MAPS: &str = "state_tags lock_tags assume_role_tags";
/// The settings that `assume_role` replaces. Current releases of Terraform do not have them either.
const LEGACY_ROLE_SETTINGS: &str = "role_arn session_name external_id assume_role_duration_seconds assume_role_policy \
    assume_role_policy_arns assume_role_tags assume_role_transitive_tag_keys";

pub(crate) fn schema() -> Json {
    let string = json!({ "type": "string" });
    let secret = json!({ "type": "string", "sensitive": true });
    let string_set = json!({ "type": ["set", "string"] });
    let string_map = json!({ "type": ["map", "string"] });

    let endpoints = nested_object(&[("s3 dynamodb sts iam sso", &string)]);
    let assume_role = nested_object(&[
        ("role_arn session_name duration policy", &string),
        ("policy_arns", &string_set),
        ("external_id source_identity", &string),
        ("transitive_tag_keys", &string_set),
        ("tags", &string_map),
    ]);
    let assume_role_with_web_identity = nested_object(&[
        ("role_arn session_name duration policy", &string),
        ("policy_arns", &string_set),
        ("web_identity_token", &secret),
        ("web_identity_token_file", &string),
    ]);
    block(&[
        ("bucket key", &json!({ "type": "string", "presence": "required" })),
        (STRINGS, &string),
        (SECRETS, &secret),
        (BOOLEANS, &json!({ "type": "bool" })),
        (STRING_SETS, &string_set),
        (STRING_MAPS, &string_map),
        ("max_retries assume_role_duration_seconds", &json!({ "type": "number" })),
        ("endpoints", &endpoints),
        ("assume_role", &assume_role),
        ("assume_role_with_web_identity", &assume_role_with_web_identity),
    ])
}

/// Returns the schema of a block. Each group is a list of names, separated by spaces, and the schema that they share.
fn block(groups: &[(&str, &Json)]) -> Json {
    let mut attributes = serde_json::Map::new();
    for &(names, attribute) in groups {
        for name in names.split(' ') {
            attributes.insert(name.into(), attribute.clone());
        }
    }
    json!({ "attributes": attributes })
}

/// Returns the schema of an attribute whose value is an object. `groups` are as for [`block`].
fn nested_object(groups: &[(&str, &Json)]) -> Json {
    json!({ "nested": { "nesting": "single", "block": block(groups) } })
}

/// Fails if `settings` use something that the schema accepts and Bulkhead does not support.
pub(super) fn refuse_unsupported(settings: &Value) -> Result<(), Diagnostic> {
    for name in LEGACY_ROLE_SETTINGS.split(' ') {
        if is_set(settings.field(name)) {
            return Err(unsupported(name).hint("use `assume_role = { … }`"));
        }
    }
    if is_set(settings.field("sts_region")) {
        return Err(unsupported("sts_region").hint("remove it: Bulkhead calls STS in the bucket's region"));
    }
    if is_set(settings.field("endpoints").field("sso")) {
        return Err(unsupported("endpoints.sso").hint("remove it: the SSO settings come from the AWS profile"));
    }
    let retry_mode = settings.field("retry_mode");
    if is_set(retry_mode) && retry_mode.as_str() != Some("standard") {
        return Err(unsupported("retry_mode").hint("remove it: the only mode is \"standard\""));
    }
    Ok(())
}

fn is_set(value: &Value) -> bool {
    !value.is_null() && value.as_str() != Some("")
}

fn unsupported(setting: &str) -> Diagnostic {
    Diagnostic::error(format!("the s3 backend does not support `{setting}`"))
}
