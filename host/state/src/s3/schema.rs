//! Every setting that Terraform's or OpenTofu's `s3` backend has, and those that Bulkhead refuses.

use bulkhead_model::{Diagnostic, Value};
use serde_json::{Value as Json, json};

const STRINGS: &str = "region workspace_key_prefix acl kms_key_id dynamodb_table profile shared_credentials_file \
    endpoint dynamodb_endpoint iam_endpoint sts_endpoint sts_region ec2_metadata_service_endpoint \
    ec2_metadata_service_endpoint_mode custom_ca_bundle no_proxy retry_mode \
    role_arn session_name external_id assume_role_policy";
/// A proxy's URL may hold a password.
const SECRETS: &str = "access_key secret_key token sse_customer_key http_proxy https_proxy";
const SWITCHES: &str = "use_lockfile encrypt use_path_style force_path_style use_fips_endpoint use_dualstack_endpoint \
    insecure skip_s3_checksum skip_credentials_validation skip_metadata_api_check skip_region_validation \
    skip_requesting_account_id";
const SETS: &str = "shared_config_files shared_credentials_files allowed_account_ids forbidden_account_ids \
    assume_role_policy_arns assume_role_transitive_tag_keys";
const MAPS: &str = "state_tags lock_tags assume_role_tags";
/// What `assume_role` has replaced. Terraform no longer has them.
const OLD_ROLE: &str = "role_arn session_name external_id assume_role_duration_seconds assume_role_policy \
    assume_role_policy_arns assume_role_tags assume_role_transitive_tag_keys";

pub(super) fn schema() -> Json {
    let (string, secret) = (json!({ "type": "string" }), json!({ "type": "string", "sensitive": true }));
    let (set, map) = (json!({ "type": ["set", "string"] }), json!({ "type": ["map", "string"] }));
    let object = |groups: &[(&str, &Json)]| json!({ "nested": { "nesting": "single", "block": block(groups) } });
    let role = [("role_arn session_name duration policy", &string), ("policy_arns", &set)];
    let assumed = [("external_id source_identity", &string), ("transitive_tag_keys", &set), ("tags", &map)];
    let federated = [("web_identity_token", &secret), ("web_identity_token_file", &string)];
    block(&[
        ("bucket key", &json!({ "type": "string", "presence": "required" })),
        (STRINGS, &string),
        (SECRETS, &secret),
        (SWITCHES, &json!({ "type": "bool" })),
        (SETS, &set),
        (MAPS, &map),
        ("max_retries assume_role_duration_seconds", &json!({ "type": "number" })),
        ("endpoints", &object(&[("s3 dynamodb sts iam sso", &string)])),
        ("assume_role", &object(&[&role[..], &assumed].concat())),
        ("assume_role_with_web_identity", &object(&[role, federated].concat())),
    ])
}

fn block(groups: &[(&str, &Json)]) -> Json {
    let each = groups.iter().flat_map(|&(names, like)| names.split(' ').map(move |name| (name.into(), like.clone())));
    json!({ "attributes": each.collect::<serde_json::Map<_, _>>() })
}

pub(super) fn refuse_unsupported(settings: &Value) -> Result<(), Diagnostic> {
    let is_set = |value: &Value| !value.is_null() && value.as_str() != Some("");
    let old_role = OLD_ROLE.split(' ').map(|name| (name, is_set(settings.field(name)), "use `assume_role = { … }`"));
    let mode = settings.field("retry_mode");
    let others = [
        ("sts_region", is_set(settings.field("sts_region")), "remove it: STS is asked in the bucket's region"),
        ("endpoints.sso", is_set(settings.field("endpoints").field("sso")), "remove it: the profile names the portal"),
        ("retry_mode", is_set(mode) && mode.as_str() != Some("standard"), "remove it: the only mode is \"standard\""),
    ];
    match old_role.chain(others).find(|(_, is_set, _)| *is_set) {
        Some((name, _, hint)) => Err(Diagnostic::error(format!("the s3 backend does not support `{name}`")).hint(hint)),
        None => Ok(()),
    }
}
