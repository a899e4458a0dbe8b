//! Tests of the file functions: their confinement to the project, and errors in templates.

use bulkhead_config::{Confinement, Evaluator};

use crate::support::{assert_contains, eval_with, location, project};

#[test]
#[cfg(unix)]
fn confined_file_functions_stay_inside_the_project() {
    let dir = project(&[("canary", "outside"), ("root/sub/a.txt", "inside"), ("root/t", "${file(\"../canary\")}")]);
    let root = dir.path().join("root");
    let links = [("out", "../canary"), ("up", ".."), ("dangling", "../absent"), ("in", "sub/a.txt"), ("loop", "loop")];
    for (name, target) in links {
        std::os::unix::fs::symlink(target, root.join(name)).unwrap();
    }
    let unconfined = Evaluator::new(&root);
    let confined = Evaluator::new(&root).confined(Some(Confinement::new(&root, &root).into()));

    for path in ["sub/a.txt", "in", "sub/../in", "../root/in", "up/root/in", &format!("{}/in", root.display())] {
        assert_eq!(eval_with(&confined, &format!("file({path:?})")), Ok("inside".into()), "{path}");
    }
    let absolute = format!("{}/canary", dir.path().display());
    for path in ["../canary", "out", "up/canary", "sub/../../canary", &absolute] {
        assert_eq!(eval_with(&unconfined, &format!("file({path:?})")), Ok("outside".into()), "{path}");
    }
    for path in ["../canary", "out", "up/canary", "absent/../out", &absolute, "dangling", "../absent/../root/in"] {
        for call in
            ["file(_)", "fileexists(_)", "filebase64(_)", "filesha256(_)", "templatefile(_, {})", "try(file(_), 1)"]
        {
            let error = eval_with(&confined, &call.replace('_', &format!("{path:?}"))).expect_err(path);
            assert_contains(&error, "the policy keeps file functions inside the project");
        }
    }
    assert_contains(&eval_with(&confined, "templatefile(\"t\", {})").unwrap_err(), "inside the project");
    assert_contains(&eval_with(&confined, "file(\"loop\")").unwrap_err(), "too many symbolic links");
    assert_eq!(eval_with(&confined, "fileexists(\"absent/a\")"), Ok(false.into()));
}

#[test]
fn an_error_in_a_template_points_into_it() {
    let dir = project(&[("a.tftpl", "one\n%{ if false }${var.b}%{ endif }"), ("b.tftpl", "\n\n${1 +}"), ("empty", "")]);
    let eval = |expr| eval_with(&Evaluator::new(dir.path()), expr);
    assert_contains(
        &eval("templatefile(\"a.tftpl\", {})").unwrap_err(),
        "a.tftpl:2: the template is not given a variable `var`",
    );
    assert_eq!(eval("templatefile(\"a.tftpl\", { var = { b = 1 } })"), Ok("one\n".into()));
    assert_eq!(location(&eval("templatefile(\"b.tftpl\", {})").unwrap_err()), (3, "}"));
    assert_eq!(eval("templatefile(\"empty\", {})"), Ok("".into()));
}
