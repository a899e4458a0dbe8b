//! `plugin call`: one operation, with JSON in and out and a trace of what the provider does.

mod json;
mod trace;

use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, Diagnostics, Mode, Path, Value};
use bulkhead_provider::Policy;
use bulkhead_sandbox::{Action, Answer, Call, Configured, Object, Outcome, Planned, Provider, Verdict, Written};
use bulkhead_views::render::{self, Secrets};
use serde_json::{Value as Json, json};

use self::json::{Input, output};
use crate::folder::Folder;
use crate::options::{CallOptions, Export};
use crate::{Author, Conclusion};

impl Author {
    /// `plugin call`: runs one operation, and traces it.
    pub async fn call(&self, options: CallOptions) -> Result<Conclusion, Diagnostics> {
        let CallOptions { operation, type_name, inputs } = options;
        let input = self.interrupt.run_blocking(move || Input::read(&inputs)).await??;
        // As in a configuration, a type's name begins with its provider's.
        let name = type_name.split('_').next().unwrap_or_default();
        let dir = match Folder::find(&self.dir) {
            Ok(folder) if folder.name == name && !self.dir.join("bulkhead.toml").exists() => {
                folder.built().map(|_| folder.example())?
            }
            _ => self.dir.clone(),
        };

        let (calls, operations) = (self.console.clone(), self.console.clone());
        let sandbox = (self.sandbox_builder)(Policy::choose(self.policy.as_deref(), &dir)?, &self.interrupt)
            .tap(move |call| {
                trace::host_call(call).inspect(|line| calls.say(line));
                Verdict::Proceed
            })
            .meter(move |measured| operations.say(&trace::operation(measured)))
            .build()?;
        let provider = &sandbox.provider(name).await?;
        let mode = if operation == Export::ReadData { Mode::Data } else { Mode::Managed };
        let block = &provider.schema().get(mode, &type_name)?.block;

        let (call, said) = (Call::new(&type_name), Diagnostics::default());
        let mut caller = Caller { provider, mode, type_name: &type_name, block, call, input, said };
        let answer = caller.run(operation).await.map_err(|errors| caller.said.extend(errors));
        if !caller.said.is_empty() {
            self.console.new_paragraph();
            self.console.say(&render::diagnostics(&caller.said, &Secrets::default()));
        }
        if let Ok(mut answer) = answer {
            answer["format_version"] = "1.0".into();
            self.console.print_data(&format!("{answer:#}\n"));
        }
        Ok(if caller.said.has_errors() { Conclusion::Failed } else { Conclusion::Passed })
    }
}

/// Makes one call, after those that the engine would make to prepare it.
struct Caller<'a> {
    provider: &'a Provider,
    mode: Mode,
    type_name: &'a str,
    block: &'a Block,
    call: Call,
    input: Input,
    /// Warnings, and the errors of a write, which has an output all the same.
    said: Diagnostics,
}

impl Caller<'_> {
    async fn run(&mut self, operation: Export) -> Result<Json, Diagnostics> {
        let (call, type_name, block) = (&self.call.clone(), self.type_name, self.block);
        let bare = |value| output(Some(&Object::new(value, Vec::new())), block);
        Ok(match operation {
            Export::Validate => self.config().await.map(|_| json!({}))?,
            Export::Upgrade => {
                let (version, stored) = (self.input.schema_version()?, self.input.get("state")?);
                let upgraded = self.provider.upgrade(call, type_name, version, stored).await;
                bare(self.take(upgraded)?)
            }
            Export::Plan => {
                let prior = self.input.has("state").then(|| self.input.object(block)).transpose()?;
                let (.., Planned { action, object, replace, .. }) = self.plan(prior.as_ref()).await?;
                let mut planned = output(Some(&object), block);
                planned["action"] = format!("{action:?}").to_lowercase().into();
                planned["replace"] = replace.iter().map(Path::to_pointer).collect();
                planned
            }
            Export::Create => {
                let (connection, config, planned) = self.plan(None).await?;
                self.written(connection.create(call, type_name, &config, &planned.object).await)
            }
            Export::Update => {
                let prior = self.input.object(block)?;
                let (connection, config, planned) = self.plan(Some(&prior)).await?;
                in_place(&planned)?;
                self.written(connection.update(call, type_name, &config, &prior, &planned.object).await)
            }
            Export::Delete => {
                let prior = self.input.object(block)?;
                let deleted = self.connect().await?.delete(call, type_name, &prior).await;
                self.written(deleted)
            }
            Export::Read => {
                let current = self.input.object(block)?;
                let read = self.connect().await?.read(call, type_name, &current).await;
                output(self.take(read)?.as_ref(), block)
            }
            Export::Import => {
                let imported = self.connect().await?.import(call, type_name, self.input.id()?).await;
                output(Some(&self.take(imported)?), block)
            }
            Export::ReadData => {
                let config = self.config().await?;
                let read = self.connect().await?.read_data(call, type_name, &config).await;
                bare(self.take(read)?)
            }
        })
    }

    async fn connect(&mut self) -> Result<Configured, Diagnostics> {
        let settings = self.input.block("provider", &self.provider.schema().provider)?;
        let call = Call::new(format_args!("provider {:?}", self.provider.name()));
        self.take(self.provider.configure(&call, &settings).await)
    }

    async fn config(&mut self) -> Result<Value, Diagnostics> {
        let config = self.input.block("config", self.block)?;
        let diagnostics = self.provider.validate(&self.call, self.mode, self.type_name, &config).await;
        self.take(Answer { value: (!diagnostics.has_errors()).then_some(config), diagnostics })
    }

    async fn plan(&mut self, prior: Option<&Object>) -> Result<(Configured, Value, Planned), Diagnostics> {
        let (connection, config) = (self.connect().await?, self.config().await?);
        let planned = connection.plan(&self.call, self.type_name, prior, &config).await;
        Ok((connection, config, self.take(planned)?))
    }

    fn take<T>(&mut self, Answer { value, diagnostics }: Answer<T>) -> Result<T, Diagnostics> {
        let Some(value) = value else { return Err(diagnostics) };
        self.said.extend(diagnostics);
        Ok(value)
    }

    fn written(&mut self, Written { outcome, diagnostics, .. }: Written) -> Json {
        self.said.extend(diagnostics);
        let (word, object) = match &outcome {
            Outcome::Complete(object) => ("complete", Some(object)),
            Outcome::Partial(object) => ("partial", Some(object)),
            Outcome::Intended(object) => ("intended", Some(object)),
            Outcome::Gone => ("gone", None),
            Outcome::Unknown => ("unknown", None),
        };
        let mut written = output(object, self.block);
        written["outcome"] = word.into();
        written
    }
}

/// A provider's update may count on never seeing a change that the plan would make by replacing.
fn in_place(planned: &Planned) -> Result<(), Diagnostic> {
    let Some(path) = planned.replace.first().filter(|_| planned.action == Action::Replace) else { return Ok(()) };
    Err(Diagnostic::error(format!("`{path}` cannot be changed in place")).hint("call delete, and then create"))
}
