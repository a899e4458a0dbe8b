//! `output`, `show` and `state`.

use serde_json::{Value as Json, json};

use crate::support::*;

const MAIN: &str = r#"
resource "local_file" "page" {
  for_each = toset(["about", "index"])
  filename = "${each.key}.txt"
  content  = "The ${each.key} page\nin two lines\n"
}

resource "local_file" "page_list" {
  filename = "list.json"
  content  = jsonencode({ pages = keys(local_file.page) })
}

output "name" { value = "say \"hi\"" }
output "size" { value = 12345678901234567890.5 }
output "nested" { value = { list = [1, null], "odd key" = {} } }
"#;

#[test]
fn outputs_are_printed_for_people_and_for_programs() {
    let project = applied(MAIN);
    let stdout = |arguments| project.run(arguments).exits(0).stdout;
    snapshot("output", &project.run("output"));
    assert_eq!(stdout("output name"), "\"say \\\"hi\\\"\"\n");
    assert_eq!(stdout("output -raw name"), "say \"hi\"");
    assert_eq!(stdout("output -raw size"), "12345678901234567890.5");
    assert_eq!(stdout("output -json nested"), "{\"list\":[1,null],\"odd key\":{}}\n");
    let all: Json = serde_json::from_str(&stdout("output -json")).unwrap();
    assert_eq!(all["name"], json!({ "sensitive": false, "type": "string", "value": "say \"hi\"" }));

    project.run("output -raw nested").exits(1).reports("use `-json`");
    project.run("output nmae").exits(1).reports("did you mean `name`?");
}

#[test]
fn objects_are_listed_and_shown() {
    let project = applied(MAIN);
    let pages = "local_file.page[\"about\"]\nlocal_file.page[\"index\"]\n";
    assert_eq!(project.run("state list").exits(0).stdout, format!("{pages}local_file.page_list\n"));
    assert_eq!(project.run("state list local_file.page").exits(0).stdout, pages);
    project.run("state list local_file.pag").exits(1).reports("nothing in the state is at `local_file.pag`");

    let one = project.run(r#"state show local_file.page["index"]"#).exits(0).prints("The index page");
    snapshot("show", &project.run("show").prints(&one.stdout));
    project.run("state show local_file.other").exits(1).reports("local_file.other");
}

#[test]
fn with_no_state_there_is_nothing_to_show_and_none_is_made() {
    let project = project(MAIN);
    project.run("show").exits(0).prints("The state is empty.");
    assert_eq!(project.run("state list").exits(0).stdout, "");
    assert_eq!(project.run("output").exits(0).reports("the state has no outputs").stdout, "");
    assert_eq!(project.run("output -json").exits(0).stdout, "{}\n");
    assert_eq!(project.list(""), ["main.tf"]);
}
