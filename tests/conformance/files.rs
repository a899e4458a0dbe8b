//! A provider reaches the directories that it was granted, and no others.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use nix::sys::stat::Mode;

use bulkhead_tests::harness::{Case, Export, Setup};

const GRANTS: &str = r#"allow.dirs = { out = "write", docs = "read" }"#;
const EVERYTHING: &str = r#"allow.dirs = { ".." = "write" }"#;

fn put(path: &Path) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, "canary").unwrap();
}

/// A project with a canary in each of `out`, `docs`, `outside` and the folder above it.
fn start(setup: Setup) -> Case {
    let case = setup.start();
    ["out", "docs", "outside", ".."].iter().for_each(|folder| put(&case.project().join(folder).join("canary")));
    case
}

fn text(case: &Case, path: &str) -> String {
    fs::read_to_string(case.project().join(path)).unwrap()
}

/// Gives the hint.
#[track_caller]
fn assert_denied(case: &Case, verb: &str, path: &str) -> String {
    let access = if matches!(verb, "read" | "inspect") { "read" } else { "write" };
    let ran = case.run(Export::Create, &format!("{verb} {path}"));
    ran.fails("denied", &format!("the policy does not let the provider {access} {path:?}")).hint.clone().unwrap()
}

#[test]
fn a_grant_works() {
    let case = start(Case::of("files").policy(GRANTS));
    let absolute = format!("read {}/docs/canary", case.project().display());
    symlink("../docs/canary", case.project().join("out/link")).unwrap();
    for step in ["read docs/canary", "read out/../docs/./canary", "read out/link", &absolute] {
        assert_eq!(case.run(Export::Read, step).succeeds(), "canary");
    }
    for step in ["create out/a/b", "write out/a/b/new", "write out/canary", "remove out/link"] {
        case.run(Export::Create, step).succeeds();
    }
    assert_eq!(
        ["out/a/b/new", "out/canary", "docs/canary"].map(|path| text(&case, path)),
        ["written", "written", "canary"]
    );
    let missing = r#"cannot read "out/link": No such file or directory (os error 2)"#;
    case.run(Export::Read, "read out/link").fails("not-found", missing);
}

#[test]
fn nothing_is_granted_by_default() {
    let case = start(Case::of("files"));
    let hint = assert_denied(&case, "write", "out/canary");
    assert_eq!(
        hint,
        "to allow it, merge this into [providers.guest] in bulkhead.toml:\nallow.dirs = { \"out\" = \"write\" }"
    );
    // A denial does not tell whether the file is there.
    assert_denied(&case, "inspect", "out/canary");
    assert_denied(&case, "inspect", "out/missing");
}

#[test]
fn neither_dots_nor_symlinks_lead_out() {
    let case = start(Case::of("files").policy(GRANTS));
    let project = case.project();
    symlink("../outside", project.join("out/folder")).unwrap();
    symlink(project.join("outside/canary"), project.join("out/file")).unwrap();
    symlink("../outside/new", project.join("out/dangling")).unwrap();
    let absolute = project.join("outside/canary").display().to_string();
    let paths = [
        "outside/canary",
        "../canary",
        "out/../../canary",
        "out/none/../../outside/canary",
        "out/folder/canary",
        &absolute,
    ];
    for path in paths.into_iter().chain(["out/folder/../../canary"]) {
        ["read", "inspect", "write", "create", "remove"].iter().for_each(|verb| _ = assert_denied(&case, verb, path));
    }
    for path in ["out/file", "out/dangling"] {
        ["read", "inspect", "write", "create"].iter().for_each(|verb| _ = assert_denied(&case, verb, path));
    }
    assert_eq!([text(&case, "outside/canary"), text(&case, "../canary")], ["canary"; 2]);
    assert!(!project.join("outside/new").exists());

    symlink("loop", project.join("out/loop")).unwrap();
    case.run(Export::Read, "read out/loop").fails("io", r#"cannot find "out/loop": too many levels of symbolic links"#);
}

#[test]
fn a_grant_names_a_directory_however_small_the_file() {
    let case = start(Case::of("files").policy(r#"allow.dirs = { "docs/canary" = "read" }"#));
    case.run(Export::Read, "read docs/canary")
        .fails("io", r#"cannot read "docs/canary": Not a directory (os error 20)"#);
}

#[test]
fn a_hard_link_does_not_lead_out() {
    let case = start(Case::of("files").policy(GRANTS));
    fs::hard_link(case.project().join("outside/canary"), case.project().join("out/twin")).unwrap();
    let summary = r#"cannot write "out/twin": it has another hard link, which may be outside the grant"#;
    case.run(Export::Create, "write out/twin").fails("io", summary);
    assert_eq!(text(&case, "outside/canary"), "canary");
}

#[test]
fn a_read_grant_does_not_write() {
    let case = start(Case::of("files").policy(GRANTS));
    ["write", "create", "remove"].iter().for_each(|verb| _ = assert_denied(&case, verb, "docs/canary"));
    assert_eq!(text(&case, "docs/canary"), "canary");
}

#[test]
fn only_create_update_and_delete_write() {
    let case = start(Case::of("files").policy(GRANTS));
    for export in Export::ALL.into_iter().filter(|export| !export.writes()) {
        for verb in ["write", "create", "remove"] {
            let summary = format!(r#"cannot {verb} "out/canary": files are read-only during {}"#, export.name());
            case.run(export, &format!("{verb} out/canary")).fails("denied", &summary);
        }
    }
    assert_eq!(text(&case, "out/canary"), "canary");
    for export in [Export::Update, Export::Delete] {
        case.run(export, "write out/canary").succeeds();
    }
}

#[test]
fn validate_and_upgrade_cannot_even_read() {
    let case = start(Case::of("files").policy(GRANTS));
    for export in [Export::Validate, Export::Upgrade] {
        case.run(export, "read docs/canary")
            .fails("denied", "nothing is granted during describe, validate and upgrade");
    }
}

#[test]
fn protected_files_stay_as_they_are() {
    let case = start(Case::of("files").policy(EVERYTHING).under_operator());
    let project = case.project();
    case.sandbox.protect(Path::new("prod.json"));
    let planted = [
        "bulkhead.toml",
        "main.tf",
        "MAIN.TF",
        "module/main.tf.json",
        "secrets.auto.tfvars",
        "terraform.tfvars/a/b",
        "terraform.tfstate",
        "terraform.tfstate.d/prod/state",
        ".terraform/environment",
        ".terraform.lock.hcl",
        ".git/hooks/pre-commit",
        "../.git/config",
        "prod.json",
        ".prod.json.lock.info",
    ];
    planted.iter().for_each(|path| put(&project.join(path)));
    symlink("main.tf", project.join("innocent")).unwrap();
    for path in planted.into_iter().chain(["guest.wasm", "../policy.toml", "out/../main.tf", "innocent"]) {
        let before = fs::read(project.join(path)).unwrap();
        for verb in ["write", "create", "remove"].into_iter().filter(|verb| (*verb, path) != ("remove", "innocent")) {
            case.run(Export::Create, &format!("{verb} {path}"))
                .fails("denied", &format!("no provider may write {path:?}"));
        }
        assert_eq!(fs::read(project.join(path)).unwrap(), before);
    }
    case.run(Export::Create, "write production.json").succeeds();
}

#[test]
fn the_compile_cache_is_protected() {
    let cache = tempfile::tempdir().unwrap();
    let grant = format!(r#"allow.dirs = {{ {:?} = "write" }}"#, cache.path());
    let case = Case::of("files").policy(&grant).cache_dir(cache.path()).start();
    let entry = cache.path().join("entry");
    case.run(Export::Create, &format!("write {}", entry.display()))
        .fails("denied", &format!("no provider may write {entry:?}"));
}

#[test]
fn a_pipe_is_refused_without_waiting() {
    let case = start(Case::of("files").policy(GRANTS));
    nix::unistd::mkfifo(&case.project().join("out/pipe"), Mode::S_IRWXU).unwrap();
    case.run(Export::Read, "read out/pipe").fails("io", r#"cannot read "out/pipe": it is not a regular file"#);
    let unread = r#"cannot write "out/pipe": No such device or address (os error 6)"#;
    case.run(Export::Create, "write out/pipe").fails("io", unread);
}

#[test]
fn a_huge_file_is_not_read() {
    let case = start(Case::of("files").policy(GRANTS).policy(r#"limits.value = "1MiB""#));
    fs::File::create(case.project().join("docs/huge")).unwrap().set_len(32 << 20).unwrap();
    case.run(Export::Read, "read docs/huge").fails("limit", r#"the file "docs/huge" is over the limit of 1 MiB"#);
}

#[test]
fn a_file_is_never_setuid() {
    let case = start(Case::of("files").policy(GRANTS));
    case.run(Export::Create, "write-setuid out/program").succeeds();
    assert_eq!(case.project().join("out/program").metadata().unwrap().permissions().mode() & 0o7777, 0o700);
}

#[test]
fn an_untrusted_project_cannot_move_a_grant_with_a_symlink() {
    // The operator may well reach the project through a symlink of their own.
    let elsewhere = tempfile::tempdir().unwrap();
    let checkout = elsewhere.path().join("checkout");
    let grants = format!(r#"allow.dirs = {{ linked = "read", {:?} = "read" }}"#, checkout.join("linked"));
    let plant = |case: &Case| symlink("..", case.project().join("linked")).unwrap();

    let case = start(Case::of("files").policy(&grants).under_operator());
    symlink(case.project(), &checkout).unwrap();
    plant(&case);
    assert_denied(&case, "read", "linked/canary");
    assert_denied(&case, "read", "../canary");

    let trusted = start(Case::of("files").policy(&grants));
    plant(&trusted);
    assert_eq!(trusted.run(Export::Read, "read linked/canary").succeeds(), "canary");
}
