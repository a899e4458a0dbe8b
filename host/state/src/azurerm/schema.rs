//! The settings of the `azurerm` backend: all of Terraform's and OpenTofu's, and `blob_endpoint`.

use serde_json::{Value as Json, json};

pub(super) fn schema() -> Json {
    let required = json!({ "type": "string", "presence": "required" });
    let text = |env: &[&str]| json!({ "type": "string", "env": env });
    let secret = |env: &[&str]| json!({ "type": "string", "env": env, "sensitive": true });
    let switch = |env: &str| json!({ "type": "bool", "env": [env] });
    let attributes = [
        ("storage_account_name", required.clone()),
        ("container_name", required.clone()),
        ("key", required),
        ("snapshot", switch("ARM_SNAPSHOT")),
        ("timeout_seconds", json!({ "type": "number", "integer": true, "min": 0, "env": ["ARM_TIMEOUT_SECONDS"] })),
        ("customer_provided_key", secret(&["ARM_CUSTOMER_PROVIDED_KEY"])),
        // The second spelling is the one in OpenTofu's source.
        ("encryption_scope", text(&["ARM_ENCRYPTION_SCOPE", "ARM_ENCYRPTION_SCOPE"])),
        // Where the account is.
        ("environment", text(&["ARM_ENVIRONMENT"])),
        ("metadata_host", text(&["ARM_METADATA_HOSTNAME", "ARM_METADATA_HOST"])),
        ("blob_endpoint", text(&["BULKHEAD_BLOB_ENDPOINT"])),
        ("lookup_blob_endpoint", switch("ARM_USE_DNS_ZONE_ENDPOINT")),
        ("resource_group_name", text(&[])),
        ("subscription_id", text(&["ARM_SUBSCRIPTION_ID"])),
        ("endpoint", json!({ "type": "string", "presence": "unsupported" })),
        // What the blob service is shown.
        ("access_key", secret(&["ARM_ACCESS_KEY"])),
        ("sas_token", secret(&["ARM_SAS_TOKEN"])),
        ("use_azuread_auth", switch("ARM_USE_AZUREAD")),
        // Who signs in.
        ("tenant_id", text(&["ARM_TENANT_ID"])),
        ("client_id", text(&["ARM_CLIENT_ID"])),
        ("client_id_file_path", text(&["ARM_CLIENT_ID_FILE_PATH"])),
        ("client_secret", secret(&["ARM_CLIENT_SECRET"])),
        ("client_secret_file_path", text(&["ARM_CLIENT_SECRET_FILE_PATH"])),
        ("use_oidc", switch("ARM_USE_OIDC")),
        ("oidc_token", secret(&["ARM_OIDC_TOKEN"])),
        ("oidc_token_file_path", text(&["ARM_OIDC_TOKEN_FILE_PATH"])),
        ("oidc_request_url", text(&["ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL", "SYSTEM_OIDCREQUESTURI"])),
        (
            "oidc_request_token",
            secret(&["ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN"]),
        ),
        (
            "ado_pipeline_service_connection_id",
            text(&[
                "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID",
                "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID",
                "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID",
            ]),
        ),
        // OpenTofu's name for the same.
        ("ado_service_connection_id", text(&[])),
        ("use_aks_workload_identity", switch("ARM_USE_AKS_WORKLOAD_IDENTITY")),
        ("use_msi", switch("ARM_USE_MSI")),
        ("msi_endpoint", text(&["ARM_MSI_ENDPOINT"])),
        ("use_cli", switch("ARM_USE_CLI")),
        // Refused only where Terraform would use them, since the variables may be meant for a provider.
        ("client_certificate", secret(&["ARM_CLIENT_CERTIFICATE"])),
        ("client_certificate_path", text(&["ARM_CLIENT_CERTIFICATE_PATH"])),
        ("client_certificate_password", secret(&["ARM_CLIENT_CERTIFICATE_PASSWORD"])),
    ];
    json!({ "attributes": Json::from_iter(attributes) })
}
