//! Where variables get their values.

use crate::support::*;

#[test]
fn later_sources_win() {
    let project = project("variable \"v\" { default = \"default\" }\noutput \"v\" { value = var.v }\n");
    let value = |flags: &str, env: &[(&str, &str)]| {
        project.run_with_env(&format!("{APPLY} {flags}"), env).exits(0);
        project.run("output -raw v").exits(0).stdout
    };
    let env = [("TF_VAR_v", "environment")];
    assert_eq!(value("", &[]), "default");
    assert_eq!(value("", &env), "environment");
    project.write("terraform.tfvars", "v = \"tfvars\"\n").write("named.tfvars", "v = \"named\"\n");
    assert_eq!(value("", &env), "tfvars");
    assert_eq!(value("-var v=flag -var-file=named.tfvars", &env), "named");
    assert_eq!(value("--var-file named.tfvars --var=v=flag", &env), "flag");
    assert_eq!(value("", &[("TF_CLI_ARGS_apply", "-var 'v=two words'")]), "two words");
}

#[test]
fn a_value_that_fits_no_variable_is_an_error() {
    let project = project("variable \"size\" { type = number }\n");
    project.run("plan -var szie=1").exits(1).reports("did you mean `size`?");
    project.run("plan -var size=large").exits(1).reports("size").reports("number");
    project.run("plan -var-file=absent.tfvars").exits(1).reports("absent.tfvars");
}
