//! Drives a provider with no engine, state or configuration files: the sandbox alone.
//!
//! The program creates `greeting.txt` in a temporary folder with the `local` provider, then deletes it.

#![allow(clippy::print_stdout)]

use bulkhead_sandbox::{Bundled, Call, Mode, Outcome, Policy, Sandbox};

const LOCAL: Bundled =
    Bundled::new("local", include_bytes!("../../cli/providers/local.wasm"), r#"allow.dirs = { "." = "write" }"#);

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let project = tempfile::tempdir()?;
    let sandbox = Sandbox::builder(Policy::for_project(project.path())?).bundled(&[LOCAL]).build()?;
    let provider = sandbox.provider("local").await?;

    let call = Call::new("the greeting");
    let local = provider.configure(&call, &provider.schema().provider.empty()).await.into_result()?;
    let block = &provider.schema().get(Mode::Managed, "local_file")?.block;
    let config = block.read(&serde_json::json!({ "filename": "greeting.txt", "content": "Ahoy" }))?;
    let diagnostics = provider.validate(&call, Mode::Managed, "local_file", &config).await;
    if diagnostics.has_errors() {
        return Err(diagnostics.into());
    }

    let planned = local.plan(&call, "local_file", None, &config).await.into_result()?;
    let created = local.create(&call, "local_file", &config, &planned.object).await;
    let Outcome::Complete(file) = created.outcome else { return Err(created.diagnostics.into()) };
    let contents = std::fs::read_to_string(project.path().join("greeting.txt"))?;
    println!("{contents} has the id {}", file.value.field("id"));

    let deleted = local.delete(&call, "local_file", &file).await;
    if deleted.outcome != Outcome::Gone {
        return Err(deleted.diagnostics.into());
    }
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}
