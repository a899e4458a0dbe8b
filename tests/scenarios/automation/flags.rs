//! The command lines of a typical pipeline.

use crate::support::*;

#[test]
fn the_usual_flags_and_variables_are_taken() {
    let project = project(ONE_FILE);
    let env = [("TF_IN_AUTOMATION", "true"), ("TF_CLI_ARGS", "-no-color"), ("TF_CLI_ARGS_plan", "-out=saved")];
    for arguments in [
        "init -input=false -upgrade -lock=true -lockfile=readonly",
        "plan -input=false -refresh -lock=true -lock-timeout=1m -compact-warnings",
        "apply -input=false -auto-approve -compact-warnings -parallelism=2 saved",
    ] {
        project.run_with_env(arguments, &env).exits(0).never_shows("bulkhead ");
    }
    assert_eq!(project.read("motd.txt"), "hello");
    assert_eq!(project.run("show terraform.tfstate").exits(0).stdout, project.run("show").stdout);

    let hint = "needs its key";
    project.run("plan -replace=local_file.absent").exits(0).reports(hint);
    project.run("plan -replace=local_file.absent -compact-warnings").reports("`-replace` names").never_shows(hint);
}
