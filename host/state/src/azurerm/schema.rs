//! The settings of the `azurerm` backend: all of Terraform's and OpenTofu's, and `blob_endpoint`.

use serde_json::{Value as Json, json};

pub(crate) fn schema() -> Json {
    let required = json!({ "type": "string", "presence": "required" });
    let string = |env: &[&str]| json!({ "type": "string", "env": env });
    let secret = |env: &[&str]| json!({ "type": "string", "env": env, "sensitive": true });
    let boolean = |env: &str| json!({ "type": "bool", "env": [env] });
    let attributes = [
        ("storage_account_name", required.clone()),
        ("container_name", required.clone()),
        ("key", required),
        ("snapshot", boolean("ARM_SNAPSHOT")),
        ("timeout_seconds", json!({ "type": "number", "integer": true, "min": 0, "env": ["ARM_TIMEOUT_SECONDS"] })),
        ("customer_provided_key", secret(&["ARM_CUSTOMER_PROVIDED_KEY"])),
        // The second spelling is the one in OpenTofu's source.
        ("encryption_scope", string(&["ARM_ENCRYPTION_SCOPE", "ARM_ENCYRPTION_SCOPE"])),
        // The location of the storage account.
        ("environment", string(&["ARM_ENVIRONMENT"])),
        ("metadata_host", string(&["ARM_METADATA_HOSTNAME", "ARM_METADATA_HOST"])),
        ("blob_endpoint", string(&["BULKHEAD_BLOB_ENDPOINT"])),
        ("lookup_blob_endpoint", boolean("ARM_USE_DNS_ZONE_ENDPOINT")),
        ("resource_group_name", string(&[])),
        ("subscription_id", string(&["ARM_SUBSCRIPTION_ID"])),
        ("endpoint", json!({ "type": "string", "presence": "unsupported" })),
        // The kind of credential that is sent to the blob service.
        ("access_key", secret(&["ARM_ACCESS_KEY"])),
        ("sas_token", secret(&["ARM_SAS_TOKEN"])),
        ("use_azuread_auth", boolean("ARM_USE_AZUREAD")),
        // The identity that signs in to Microsoft Entra ID.
        ("tenant_id", string(&["ARM_TENANT_ID"])),
        ("client_id", string(&["ARM_CLIENT_ID"])),
        ("client_id_file_path", string(&["ARM_CLIENT_ID_FILE_PATH"])),
        ("client_secret", secret(&["ARM_CLIENT_SECRET"])),
        ("client_secret_file_path", string(&["ARM_CLIENT_SECRET_FILE_PATH"])),
        ("use_oidc", boolean("ARM_USE_OIDC")),
        ("oidc_token", secret(&["ARM_OIDC_TOKEN"])),
        ("oidc_token_file_path", string(&["ARM_OIDC_TOKEN_FILE_PATH"])),
        (
            "oidc_request_url",
            string(&["ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL", "SYSTEM_OIDCREQUESTURI"]),
        ),
        (
            "oidc_request_token",
            secret(&["ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN"]),
        ),
        (
            "ado_pipeline_service_connection_id",
            string(&[
                "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID",
                "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID",
                "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID",
            ]),
        ),
        // This is OpenTofu's name for `ado_pipeline_service_connection_id`.
        ("ado_service_connection_id", string(&[])),
        ("use_aks_workload_identity", boolean("ARM_USE_AKS_WORKLOAD_IDENTITY")),
        ("use_msi", boolean("ARM_USE_MSI")),
        ("msi_endpoint", string(&["ARM_MSI_ENDPOINT"])),
        ("use_cli", boolean("ARM_USE_CLI")),
        // Client certificates are not supported. They are refused only where Terraform would use them, since the
        // variables may be meant for a provider.
        ("client_certificate", secret(&["ARM_CLIENT_CERTIFICATE"])),
        ("client_certificate_path", string(&["ARM_CLIENT_CERTIFICATE_PATH"])),
        ("client_certificate_password", secret(&["ARM_CLIENT_CERTIFICATE_PASSWORD"])),
    ];
    json!({ "attributes": Json::from_iter(attributes) })
}
