//! Taking over objects that already exist.

use serde_json::json;

use crate::support::*;

const ADA: &str = r#"
resource "restapi_object" "user" {
  for_each = toset(["ada"])
  path     = "/users"
  data     = jsonencode({ id = "42", name = each.key })
}
"#;

#[test]
fn an_imported_object_is_managed_without_being_made_again() {
    let (project, server) = rest_project(ADA);
    server.put("/users/42", json!({ "id": "42", "name": "ada" }));
    snapshot("import", &project.run(r#"import restapi_object.user["ada"] /users/42"#).exits(0));
    project.run(PLAN).exits(0);
    assert!(writes(&server).is_empty());

    project.run(r#"import restapi_object.user["ada"] /users/42"#).exits(1).reports("already");
    project.run("destroy -auto-approve").exits(0);
    assert_eq!(writes(&server), ["DELETE /users/42"]);
}

#[test]
fn nothing_is_recorded_for_a_missing_object_or_an_undeclared_address() {
    let (project, server) = rest_project(ADA);
    server.put("/users/42", json!({ "id": "42", "name": "ada" }));
    project.run(r#"import restapi_object.user["ada"] /users/43"#).exits(1).reports(r#"restapi_object.user["ada"]"#);
    project.run("import restapi_object.other /users/42").exits(1).reports("restapi_object.other");
    project.run("import nonsense /users/42").exits(1).reports("is not an address");
    assert!(addresses(&project).is_empty());
}
