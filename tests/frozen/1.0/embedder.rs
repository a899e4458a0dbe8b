//! A program that embeds `bulkhead-sandbox`, and drives the frozen component with no engine.

use std::error::Error;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bulkhead_sandbox::{
    Action, Builder, Bundled, CONTRACT_VERSION, Call, Configured, Diagnostics, Interrupt, Journal, Mode, Object,
    Outcome, Planned, Policy, Provider, Sandbox, Stage, Value,
};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const THING: &str = "frozen_thing";
const GRANTS: &str = r#"allow = { dirs = { things = "write" }, env = ["FROZEN_STALL"] }"#;
const BUNDLED: &[Bundled] = &[Bundled::new("frozen", include_bytes!("frozen.wasm"), GRANTS)];

fn builder(project: &TempDir) -> Result<Builder> {
    let variables = [("FROZEN_STALL".to_owned(), "yes".to_owned())];
    Ok(Sandbox::builder(Policy::for_project(project.path())?).bundled(BUNDLED).env(variables))
}

async fn configure(sandbox: &Sandbox) -> Result<(Provider, Configured)> {
    let provider = sandbox.provider("frozen").await?;
    let configured = provider.configure(&Call::new("frozen"), &provider.schema().provider.empty()).await;
    Ok((provider, configured.into_result()?))
}

fn value(provider: &Provider, mode: Mode, json: Json) -> Result<Value> {
    Ok(provider.schema().get(mode, THING)?.block.read(&json)?)
}

#[derive(Default)]
struct Notebook(Mutex<Vec<Stage>>);

type Noted<'a> = Pin<Box<dyn Future<Output = std::result::Result<(), String>> + Send + 'a>>;

impl Journal for Notebook {
    fn record<'a>(&'a self, stage: Stage, _: &'a Object) -> Noted<'a> {
        self.0.lock().unwrap().push(stage);
        Box::pin(async { Ok(()) })
    }
}

#[tokio::test]
async fn it_drives_an_object_through_its_life_and_interrupts_another() -> Result {
    assert!(CONTRACT_VERSION.starts_with("1."));
    let (project, interrupt) = (TempDir::new()?, Interrupt::default());
    let sandbox = builder(&project)?.interrupt(interrupt.clone()).build()?;
    let (provider, frozen) = configure(&sandbox).await?;
    assert_eq!((provider.name(), provider.sha256().len(), frozen.is_known()), ("frozen", 64, true));
    let thing = |json| value(&provider, Mode::Managed, json);
    let notebook = Arc::new(Notebook::default());
    let call = Call::new("a thing").idempotency_token("once".to_owned()).journal(notebook.clone());

    let problems: Diagnostics =
        provider.validate(&call, Mode::Managed, THING, &thing(json!({ "name": "wrong" }))?).await;
    assert!(problems.has_errors() && problems.iter().any(|it| it.hint.as_deref() == Some("choose another")));

    let config = thing(json!({ "name": "a" }))?;
    let Planned { action, object, .. } = frozen.plan(&call, THING, None, &config).await.into_result()?;
    assert!(action == Action::Create && object.value.field("revision").is_unknown());
    let Outcome::Complete(created) = frozen.create(&call, THING, &config, &object).await.outcome else { panic!() };
    assert_eq!(*notebook.0.lock().unwrap(), [Stage::Intended, Stage::Exists, Stage::Complete]);
    assert_eq!(created.private, b"planned, created");
    let stored = Object::new(created.value.clone(), created.private.clone());
    assert_eq!(frozen.read(&call, THING, &stored).await.into_result()?, Some(created));

    let config = thing(json!({ "name": "a", "size": 2 }))?;
    let planned = frozen.plan(&call, THING, Some(&stored), &config).await.into_result()?;
    assert!(planned.action == Action::Update && planned.replace.is_empty());
    let written = frozen.update(&call, THING, &config, &stored, &planned.object).await;
    let Outcome::Complete(updated) = written.outcome else { return Err(written.diagnostics.into()) };

    let lookup = value(&provider, Mode::Data, json!({ "name": "a" }))?;
    assert_eq!(frozen.read_data(&call, THING, &lookup).await.into_result()?.field("size").to_string(), "2");
    assert_eq!(frozen.import(&call, THING, "things/a").await.into_result()?.value, updated.value);
    let upgraded = provider.upgrade(&call, THING, 0, &json!({ "name": "a", "path": "things/a" })).await;
    assert_eq!(upgraded.into_result()?.field("id").as_str(), Some("things/a"));
    assert_eq!(frozen.delete(&call, THING, &updated).await.outcome, Outcome::Gone);

    let config = thing(json!({ "name": "b", "stall_at": "exists" }))?;
    let planned = frozen.plan(&call, THING, None, &config).await.into_result()?;
    let watch = async {
        while !sandbox.running().iter().any(|it| it.progress.as_deref() == Some("stalled at exists")) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        interrupt.stop();
    };
    let both = async { tokio::join!(frozen.create(&call, THING, &config, &planned.object), watch) };
    let (written, ()) = tokio::time::timeout(Duration::from_secs(120), both).await?;
    assert!(matches!(written.outcome, Outcome::Partial(_)) && interrupt.is_stopped());
    Ok(())
}
