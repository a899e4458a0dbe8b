//! What `plugin build` says about a Go module that it cannot build. `support.rs` builds those that it can.

use std::fs;

use bulkhead_tests::Project;

use crate::support::*;

#[test]
fn a_dependency_with_no_port_is_named() {
    let module = copy_module(&sources(), "unported");
    fs::create_dir(module.join("terminal")).unwrap();
    fs::write(module.join("terminal/terminal.go"), "package terminal\n\nvar Width = width()\n").unwrap();
    fs::write(module.join("terminal/width_linux.go"), "package terminal\n\nfunc width() int { return 80 }\n").unwrap();
    fs::write(
        module.join("cmd/sdk/terminal.go"),
        "package main\n\nimport _ \"example.com/terraform-provider-things/terminal\"\n",
    )
    .unwrap();
    plugin_build(&module.join("cmd/sdk"))
        .exits(1)
        .reports("do not compile for WebAssembly: example.com/terraform-provider-things/terminal");
    plugin_build(&module).exits(1).reports("several programs");
    assert!(!module.join("things.wasm").exists());
}

#[test]
fn go_is_all_that_it_needs() {
    let project = Project::new(BULKHEAD);
    project.write("go.mod", "module example.com/terraform-provider-acme/v2\n");
    project.run_with_env("plugin build", &[("PATH", "/nowhere")]).exits(1).reports("`go` is not installed");
    assert_eq!(project.list(""), ["go.mod"]);
}
