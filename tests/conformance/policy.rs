//! A mistake in a policy is an error, and an operator's policy is the only one that counts.

use std::fs;

use bulkhead_model::{Diagnostic, Value};
use bulkhead_sandbox::{Bundled, Call, Policy, Sandbox};
use tempfile::TempDir;

use bulkhead_tests::harness::{Case, Export, Ran, built, invoke};

fn project(policy: &str) -> TempDir {
    let project = tempfile::tempdir().unwrap();
    fs::write(project.path().join("bulkhead.toml"), policy).unwrap();
    fs::write(project.path().join("canary"), "canary").unwrap();
    project
}

fn operators(policy: &str, project: &TempDir) -> Result<Policy, Diagnostic> {
    let file = project.path().join("operator.toml");
    fs::write(&file, policy).unwrap();
    Policy::from_operator(&file, project.path())
}

/// Has the provider `name` read the canary. The bundled `files` may, by default.
fn read_canary(policy: Policy, name: &str) -> Ran {
    let component = fs::read(built("files")).unwrap().leak();
    let bundled = vec![Bundled::new("files", component, r#"allow.dirs = { "." = "read" }"#)].leak();
    let sandbox =
        Sandbox::builder(policy).bundled(bundled).cache_dir(bulkhead_tests::harness::shared_cache()).build().unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let call = Call::new(name);
        match sandbox.provider(name).await {
            Ok(provider) => {
                let configured = provider.configure(&call, &provider.schema().provider.empty()).await;
                invoke(configured.into_result().unwrap(), call, Export::Read, "read canary".into()).await
            }
            Err(error) => Ran::of([error.subject(name)]),
        }
    })
}

#[test]
fn an_unknown_key_gets_a_suggestion() {
    let mistakes = [
        ("[providers.a]\nallow.nett = []", "nett", "net"),
        ("[providers.a]\nlimits.memroy = '1MiB'", "memroy", "memory"),
        ("[providers.a]\nsha265 = ''", "sha265", "sha256"),
        ("\n[provider.a]", "provider", "providers"),
    ];
    for (policy, typed, meant) in mistakes {
        let error = Policy::for_project(project(policy).path()).err().unwrap();
        let expected = format!("bulkhead.toml:2: the policy has no key `{typed}`\nhint: did you mean `{meant}`?");
        assert_eq!((error.code, error.to_string()), (Some("policy"), expected));
    }
}

#[test]
fn a_bad_value_is_named() {
    let mistakes = [
        ("version = 2", "it has version 2, and this Bulkhead reads 1"),
        ("version = 2\nlimits.later = 1", "it has version 2, and this Bulkhead reads 1"),
        ("limits.read_timeout = '2M'", r#""2M" is not a duration like "30s" or "2m""#),
        ("limits.memory = '256'", r#""256" is not a size like "256MiB""#),
        ("limits.read_timeout = 30", r#"30 is not a duration like "30s" or "2m""#),
        ("limits.read_timeout = '0s'", r#""0s" is not a duration like "30s" or "2m""#),
        ("limits.memory = 'lots'", r#""lots" is not a size like "256MiB""#),
        ("providers.a.allow.dirs.out = 'all'", "unknown variant `all`, expected `read` or `write`"),
        ("providers.a.limits.parallel_reads = 1", "`parallel_reads` belongs in the top-level [limits] table"),
    ];
    for (policy, problem) in mistakes {
        let error = Policy::for_project(project(policy).path()).err().unwrap();
        assert_eq!(error.to_string(), format!("bulkhead.toml:1: invalid policy: {problem}"));
    }
}

#[test]
fn the_largest_limits_overflow_nothing() {
    let sizes = ["memory", "value", "log", "cache", "component"].map(|key| format!("limits.{key} = '99999999PiB'\n"));
    let counts = ["fuel", "handles", "sockets"].map(|key| format!("limits.{key} = {}\n", i64::MAX));
    let setup = Case::of("checkpoints").policy(&sizes.concat()).policy(&counts.concat());
    setup.policy("limits.write_timeout = '500000000years'").start().run(Export::Create, "exists, lock a").succeeds();
}

#[test]
fn a_grant_must_name_an_attribute() {
    let ran = Case::of("variables").policy("allow.reveal = ['regoin']").load();
    let error = ran.fails("policy", "`allow.reveal` names `regoin`, which is not an attribute of the provider");
    assert_eq!(error.hint.as_deref(), Some("did you mean `region`?"));
}

#[test]
fn a_providers_name_grants_nothing() {
    let own = |policy: &str| {
        let project = project(policy);
        read_canary(Policy::for_project(project.path()).unwrap(), "files")
    };
    assert_eq!(own("").succeeds(), "canary");
    let impostor = format!("providers.files.source = {:?}", built("files"));
    own(&impostor).fails("denied", r#"the policy does not let the provider read "canary""#);
}

#[test]
fn an_operators_policy_is_the_only_source_of_providers_and_grants() {
    let own = "[providers.files]\nallow.dirs.'.' = 'read'\n[providers.mine]\nsource = 'mine.wasm'";
    let project = project(own);
    let under = |policy, name| read_canary(operators(policy, &project).unwrap(), name);
    for name in ["files", "mine"] {
        under("", name).fails("unknown-provider", &format!("the policy does not list the provider {name:?}"));
    }
    under("[providers.files]", "files").fails("denied", r#"the policy does not let the provider read "canary""#);
    assert_eq!(under(own, "files").succeeds(), "canary");
}

#[test]
fn an_operators_policy_refuses_net_from() {
    let error = operators("providers.a.allow.net_from = ['endpoint']", &project("")).err().unwrap();
    assert_eq!(error.summary, "`allow.net_from` is refused in an operator's policy");
}

#[test]
fn an_operators_policy_names_the_backend() {
    let policy = operators("[backend.local]\npath = 'prod.tfstate'", &project("")).unwrap();
    let check = |kind, settings: &[(&str, &str)]| {
        let settings = Value::object(settings.iter().map(|(name, text)| (*name, Value::from(*text))));
        policy.check_backend(kind, &settings).map_err(|error| error.summary)
    };
    let differs = |name| Err(format!("the backend's `{name}` is not the one that the policy permits"));
    assert_eq!(check("local", &[("path", "prod.tfstate")]), Ok(()));
    assert_eq!(check("local", &[("path", "other.tfstate")]), differs("path"));
    assert_eq!(check("local", &[]), differs("path"));
    assert_eq!(check("local", &[("path", "prod.tfstate"), ("workspace_dir", "..")]), differs("workspace_dir"));
    assert_eq!(check("http", &[]), Err(r#"the policy does not permit the backend "http""#.into()));
}

#[test]
fn a_projects_own_policy_restricts_the_backend_only_if_it_names_one() {
    let own = |policy| Policy::for_project(project(policy).path()).unwrap();
    assert!(own("").check_backend("http", &Value::NULL).is_ok());
    assert!(own("[backend.pg]").check_backend("pg", &Value::NULL).is_ok());
    let error = own("[backend.pg]").check_default_backend().unwrap_err();
    assert_eq!(error.summary, r#"the policy does not permit the backend "local""#);
}
