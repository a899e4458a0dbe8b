//! The example that the README starts with.

use std::fs;
use std::path::Path;

use bulkhead_tests::Project;

use crate::support::*;

#[test]
fn the_quickstart_does_what_its_readme_says() {
    let project = Project::new(env!("CARGO_BIN_EXE_bulkhead"));
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/quickstart");
    for name in ["main.tf", "page.html.tftpl", "style.css"] {
        project.write(format!("quickstart/{name}"), fs::read(example.join(name)).unwrap());
    }
    let run = |arguments: &str| project.run(&format!("-chdir=quickstart {arguments}"));

    run(APPLY).exits(0).prints("4 added");
    assert_eq!(project.list("quickstart/site"), ["albatross.html", "index.html", "kestrel.html", "petrel.html"]);
    let index = project.read(&format!("quickstart/{}", run("output -raw index").exits(0).stdout));
    assert!(index.contains(r#"<li><a href="kestrel.html">Kestrel</a></li>"#) && index.contains("system-ui"), "{index}");

    run(PLAN).exits(0);
    run("plan -var title=Harbour").exits(0).prints("+ <h1>Harbour</h1>").prints("4 to add, 0 to change, 4 to destroy");
    run("destroy -auto-approve").exits(0);
    assert!(project.list("quickstart/site").is_empty());
}
