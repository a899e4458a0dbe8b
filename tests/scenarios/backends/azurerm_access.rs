//! Each way of getting access to a storage account. Azurite checks keys and signatures; Entra,
//! Resource Manager, the issuers of ID tokens and the Azure CLI are imitations on loopback.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use bulkhead_tests::{AzureCloud, AzurermPlace, Azurite, Finished, Place, Project, Request, Response, Server};
use serde_json::json;

use crate::support::*;

type Variables<'a> = &'a [(&'a str, &'a str)];

const APPLICATION: Variables = &[("ARM_USE_AZUREAD", "true"), ("ARM_TENANT_ID", "tenant"), ("ARM_CLIENT_ID", "app")];
const ACCOUNT: &str = "/subscriptions/sub/resourceGroups/group/providers/Microsoft.Storage/storageAccounts/bulkhead";

/// A project with a state, and no credentials yet.
struct Site {
    project: Project,
    place: AzurermPlace,
}

impl Site {
    fn new() -> Self {
        let place = AzurermPlace::fresh();
        let outputs = json!({ "proof": { "value": "it was read", "type": "string" } });
        let state = json!({ "version": 4, "serial": 1, "lineage": "l", "outputs": outputs, "resources": [] });
        place.store(Some(state.to_string().as_bytes()));
        let endpoint = place.cloud().blob_endpoint();
        place.cloud().services.intercept(move |request| answer(request, &endpoint));
        Self { project: project("").kept_in(&place), place }
    }

    fn run(&self, command: &str, variables: &[Variables]) -> Finished {
        let none: Variables = &[("ARM_ACCESS_KEY", ""), ("BULKHEAD_BLOB_ENDPOINT", "")];
        self.project.run_with_env(command, &[none, &variables.concat()].concat()).never_shows("canary")
    }

    /// Reads the state, and gives the requests that it took to be let in.
    #[track_caller]
    fn reads(&self, variables: &[Variables]) -> Vec<Request> {
        self.run("output", variables).exits(0).prints("it was read");
        let requests = self.place.cloud().services.take_requests();
        requests.into_iter().filter(|request| request.path != "/metadata/endpoints").collect()
    }

    fn url(&self, path: &str) -> String {
        self.place.cloud().services.url() + path
    }

    fn set(&self, setting: &str) {
        self.project.edit("backend.tf", "  key", &format!("  {setting}\n  key"));
    }
}

fn field(form: &str, name: &str) -> Option<String> {
    let value = form.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
    Some(value.replace("%3A", ":").replace("%2F", "/"))
}

fn answer(request: &Request, blob_endpoint: &str) -> Option<Response> {
    let (form, query) = (|name| field(&request.body, name), |name| field(request.query.as_deref()?, name));
    let bears = |token: &str| request.header("authorization") == Some(&format!("Bearer {token}"));
    let manages = bears(&AzureCloud::token(AzureCloud::AUDIENCE));
    let body = match request.line().as_str() {
        "GET /metadata/endpoints" => return None,
        "POST /tenant/oauth2/v2.0/token" => {
            let proof =
                form("client_secret").or(form("client_assertion").filter(|_| form("client_assertion_type").is_some()));
            if (form("client_id").as_deref(), proof.as_deref()) != (Some("app"), Some("canary-proof")) {
                return Some(Response::json(401, &json!({ "error_description": format!("AADSTS7000215: {proof:?}") })));
            }
            json!({ "access_token": AzureCloud::token(form("scope")?.strip_suffix("/.default")?), "expires_in": 3599 })
        }
        "GET /github" if bears("canary-job") && query("audience")? == "api://AzureADTokenExchange" => {
            json!({ "value": "canary-proof" })
        }
        "POST /pipelines" if bears("canary-job") && query("serviceConnectionId")? == "link" => {
            json!({ "oidcToken": "canary-proof" })
        }
        "GET /identity" => json!({ "access_token": AzureCloud::token(&query("resource")?), "expires_in": "3599" }),
        line if manages && line == format!("POST {ACCOUNT}/listKeys") => json!({ "keys": [{ "value": Azurite::KEY }] }),
        line if manages && line == format!("GET {ACCOUNT}") => {
            json!({ "properties": { "primaryEndpoints": { "blob": format!("{blob_endpoint}/") } } })
        }
        _ => return Some(Response::json(403, &json!({ "error": { "message": "not for you" } }))),
    };
    Some(Response::json(200, &body))
}

#[test]
fn a_key_or_a_signature_is_checked_by_the_service() {
    let site = Site::new();
    assert!(site.reads(&[&[("ARM_ACCESS_KEY", Azurite::KEY)]]).is_empty());
    site.run("output", &[&[("ARM_ACCESS_KEY", "canaryAA")]]).exits(1).reports("403");

    site.project.write("main.tf", ONE_FILE);
    let (reader, writer) = (Azurite::sas("rl"), format!("?{}", Azurite::sas("rwdl")));
    site.reads(&[&[("ARM_SAS_TOKEN", &reader)]]);
    site.run(APPLY, &[&[("ARM_SAS_TOKEN", &reader)]]).exits(1).reports("cannot lock").never_shows("sig=");
    site.run(APPLY, &[&[("ARM_SAS_TOKEN", &writer)]]).exits(0);
}

#[test]
fn a_client_secret_gets_one_token_for_a_whole_run() {
    let site = Site::new();
    site.project.write("secret", "canary-proof\n");
    site.reads(&[APPLICATION, &[("ARM_CLIENT_SECRET_FILE_PATH", "secret")]]);
    site.project.write("main.tf", ONE_FILE);
    site.run(APPLY, &[APPLICATION, &[("ARM_CLIENT_SECRET", "canary-proof")]]).exits(0);
    assert_eq!(writes(&site.place.cloud().services), ["POST /tenant/oauth2/v2.0/token"]);
}

#[test]
fn a_token_that_has_run_out_is_replaced() {
    let site = Site::new();
    let token = json!({ "access_token": AzureCloud::token("https://storage.azure.com"), "expires_in": 0 });
    site.place.cloud().services.intercept(move |it| (it.method == "POST").then(|| Response::json(200, &token)));
    // One request for the journal, and one for the state.
    site.run("state list", &[APPLICATION, &[("ARM_CLIENT_SECRET", "canary-proof")]]).exits(0);
    assert_eq!(writes(&site.place.cloud().services).len(), 2);
}

#[test]
fn a_source_that_fails_or_is_incomplete_does_not_hand_over_to_the_next() {
    let site = Site::new();
    let identity = site.url("/identity");
    let next: Variables = &[("ARM_USE_MSI", "true"), ("ARM_MSI_ENDPOINT", &identity)];
    let cases: [(Variables, _); 6] = [
        (&[("ARM_CLIENT_SECRET", "canary-wrong")], "401 Unauthorized: AADSTS7000215"),
        (&[("ARM_CLIENT_SECRET", "canary-proof"), ("ARM_TENANT_ID", "")], "`client_secret` needs `tenant_id`"),
        (&[("ARM_CLIENT_SECRET_FILE_PATH", "absent")], "the file for `client_secret`"),
        (&[("ARM_USE_OIDC", "true")], "there is no ID token"),
        (&[("ARM_CLIENT_CERTIFICATE", "canary")], "`client_certificate` (ARM_CLIENT_CERTIFICATE) is not supported"),
        (&[("ARM_USE_AZUREAD", "false")], "no authentication method is set"),
    ];
    for (variables, complaint) in cases {
        site.run("output", &[APPLICATION, next, variables]).exits(1).reports(complaint);
    }
    assert!(site.place.cloud().services.take_requests().iter().all(|request| request.path != "/identity"));
}

#[test]
fn an_id_token_comes_from_a_setting_a_file_or_the_ci_service() {
    let site = Site::new();
    site.project.write("token", "canary-proof\n");
    let (github, pipelines, file) = (site.url("/github?job=1"), site.url("/pipelines"), site.project.path("token"));
    let sources: [Variables; 4] = [
        &[("ARM_OIDC_TOKEN", "canary-proof")],
        &[("ARM_OIDC_TOKEN_FILE_PATH", "token")],
        &[("ACTIONS_ID_TOKEN_REQUEST_URL", &github), ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "canary-job")],
        &[
            ("SYSTEM_OIDCREQUESTURI", &pipelines),
            ("SYSTEM_ACCESSTOKEN", "canary-job"),
            ("ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID", "link"),
        ],
    ];
    for source in sources {
        site.reads(&[APPLICATION, &[("ARM_USE_OIDC", "true")], source]);
    }
    site.reads(&[
        &[("ARM_USE_AZUREAD", "true"), ("ARM_USE_AKS_WORKLOAD_IDENTITY", "true")],
        &[("AZURE_TENANT_ID", "tenant"), ("AZURE_CLIENT_ID", "app")],
        &[("AZURE_FEDERATED_TOKEN_FILE", &file.to_string_lossy())],
    ]);
}

#[test]
fn a_managed_identity_is_asked_for_as_its_host_expects() {
    let site = Site::new();
    let (managed, url) = (&[("ARM_USE_AZUREAD", "true"), ("ARM_USE_MSI", "true")], site.url("/identity"));
    let machine = site.reads(&[managed, &[("ARM_MSI_ENDPOINT", &url), ("ARM_CLIENT_ID", "assigned")]]).remove(0);
    assert_eq!(machine.header("metadata"), Some("true"));
    assert_eq!(field(&machine.query.unwrap_or_default(), "client_id").as_deref(), Some("assigned"));

    // MSI_ENDPOINT keeps even a broken build on loopback.
    let hosted: Variables = &[("IDENTITY_ENDPOINT", &url), ("IDENTITY_HEADER", "canary"), ("MSI_ENDPOINT", &url)];
    assert_eq!(site.reads(&[managed, hosted])[0].header("x-identity-header"), Some("canary"));
}

#[test]
fn the_key_and_the_endpoint_are_looked_up_through_resource_manager() {
    let site = Site::new();
    site.set("resource_group_name = \"group\"");
    site.set("lookup_blob_endpoint = true");
    let secret: Variables = &[("ARM_USE_AZUREAD", "false"), ("ARM_CLIENT_SECRET", "canary-proof")];
    site.run("output", &[APPLICATION, secret]).exits(1).reports("`subscription_id` is needed");
    site.run("output", &[APPLICATION, secret, &[("ARM_SUBSCRIPTION_ID", "other")]]).exits(1).reports("not for you");
    let asked: Vec<_> =
        site.reads(&[APPLICATION, secret, &[("ARM_SUBSCRIPTION_ID", "sub")]]).iter().map(Request::line).collect();
    assert!(asked.contains(&format!("GET {ACCOUNT}")) && asked.contains(&format!("POST {ACCOUNT}/listKeys")));
}

#[test]
fn the_azure_cli_is_the_last_resort_and_knows_the_subscription() {
    let site = Site::new();
    let script = r#"#!/bin/sh
[ -z "$LOGGED_OUT" ] || { echo "ERROR: not logged in" >&2; exit 1; }
case $2 in
  show) echo '{"id": "sub"}' ;;
  get-access-token) echo "{\"accessToken\": \"token-for-${3#--resource=https://}\", \"expires_on\": 4000000000}" ;;
esac
"#;
    site.project.write("bin/az", script);
    fs::set_permissions(site.project.path("bin/az"), Permissions::from_mode(0o755)).expect("a file of our own");
    let bin = site.project.path("bin");
    let path: Variables = &[("PATH", &bin.to_string_lossy())];

    site.reads(&[path, &[("ARM_USE_AZUREAD", "true")]]);
    site.set("resource_group_name = \"group\"");
    assert_eq!(site.reads(&[path])[0].line(), format!("POST {ACCOUNT}/listKeys"));
    site.run("output", &[path, &[("LOGGED_OUT", "1")]]).exits(1).reports("not logged in").reports("az login");
    site.run("output", &[path, &[("ARM_USE_CLI", "false")]]).exits(1).reports("there are no Azure credentials");
}

#[test]
fn each_cloud_has_its_own_hosts() {
    // This proxy opens no tunnel, and only notes which was asked for.
    let (site, proxy) = (Site::new(), Server::start());
    let url = proxy.url();
    let cloud = |name| [("HTTPS_PROXY", url.as_str()), ("ARM_METADATA_HOST", ""), ("ARM_ENVIRONMENT", name)];
    let (key, secret): (Variables, Variables) =
        (&[("ARM_ACCESS_KEY", Azurite::KEY)], &[("ARM_CLIENT_SECRET", "canary")]);
    for (name, access, host) in [
        ("", key, "bulkhead.blob.core.windows.net:443"),
        ("china", key, "bulkhead.blob.core.chinacloudapi.cn:443"),
        ("usgovernment", secret, "login.microsoftonline.us:443"),
    ] {
        site.run("output", &[APPLICATION, access, &cloud(name)]).exits(1);
        assert_eq!(proxy.take_requests()[0].path, host);
    }
    site.run("output", &[key, &cloud("chnia")]).exits(1).reports("is not an Azure cloud");
}

/// The CLI's refusals are those of `Profile.get_raw_token` in azure-cli.
#[test]
fn the_azure_cli_works_with_a_tenant_after_a_login_by_managed_identity() {
    let site = Site::new();
    let script = r#"#!/bin/sh
echo "$4" >>asked
case $* in *--tenant*) echo "ERROR: Tenant shouldn't be specified for managed identity account" >&2; exit 1 ;; esac
echo "{\"accessToken\": \"token-for-${3#--resource=https://}\", \"expires_on\": 4000000000}"
"#;
    site.project.write("bin/az", script);
    fs::set_permissions(site.project.path("bin/az"), Permissions::from_mode(0o755)).expect("a file of our own");
    let bin = site.project.path("bin");
    let login: Variables = &[("PATH", &bin.to_string_lossy()), ("ARM_USE_AZUREAD", "true"), ("ARM_TENANT_ID", "t")];
    site.reads(&[login]);
    site.reads(&[login, &[("ARM_SUBSCRIPTION_ID", "sub")]]);
    assert_eq!(site.project.read("asked"), "--tenant=t\n--output=json\n--subscription=sub\n");
}

#[test]
fn a_token_that_can_only_read_is_enough_for_outputs() {
    let site = Site::new();
    let token = Azurite::sas("r");
    site.reads(&[&[("ARM_SAS_TOKEN", &token)]]);
    site.run("state list", &[&[("ARM_SAS_TOKEN", &token)]]).exits(1).reports("journal");
}
