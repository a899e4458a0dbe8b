//! `output`, `show` and `state`, which only read the state.

use bulkhead_engine::Engine;
use bulkhead_model::{Diagnostic, InstanceAddr, Str, Target, Value};
use bulkhead_state::State;
use bulkhead_views::render::text::one_line;
use bulkhead_views::{Output, json, render};
use serde_json::Value as Json;

use super::{Outcome, Session};
use crate::{Exit, args};

impl Session {
    pub(super) async fn output(&self, engine: &Engine, args: &args::Output) -> Outcome {
        let state = engine.read_outputs().await?;
        let all = state.outputs.iter().map(|(name, output)| (name, &output.value));
        let Some(name) = &args.name else {
            if args.json {
                let all: Json = all.map(|(name, value)| (&**name, json::described(value))).collect();
                self.print_data(format!("{all:#}\n")).await;
            } else if state.outputs.is_empty() {
                self.report(&[Diagnostic::warning("the state has no outputs").hint(NO_OUTPUT)]).await;
            } else {
                self.print(render::state::outputs(all)).await;
            }
            return Ok(Exit::Success);
        };
        let output = state.outputs.get(name.as_str()).ok_or_else(|| {
            let missing = Diagnostic::error(format!("the state has no output `{name}`")).hint(NO_OUTPUT);
            missing.suggest(name, state.outputs.keys().map(|name| &**name))
        })?;
        // Asking for an output by name is asking to see it.
        let value = output.value.without_sensitivity();
        if args.json {
            self.print_data(format!("{}\n", value.to_json(&value.ty()))).await;
        } else if args.raw {
            self.print_data(raw(name, &value)?).await;
        } else {
            self.print(render::state::value(&value)).await;
        }
        Ok(Exit::Success)
    }

    pub(super) async fn show_state(&self, engine: &Engine, state: &State, as_json: bool) -> Outcome {
        if as_json {
            let objects = self.progress.during("Reading", engine.show(state, None)).await?;
            self.print_data(format!("{}\n", json::state(state, &objects))).await;
            return Ok(Exit::Success);
        }
        if state.is_empty() {
            self.console.print("The state is empty.\n");
            return Ok(Exit::Success);
        }
        self.print_objects(engine, state, None).await?;
        self.print_outputs(state.outputs.iter().map(|(name, output)| (name, &output.value))).await;
        Ok(Exit::Success)
    }

    pub(super) async fn state_show(&self, engine: &Engine, address: &InstanceAddr) -> Outcome {
        self.print_objects(engine, &engine.read_state().await?, Some(address)).await
    }

    pub(super) async fn state_list(&self, engine: &Engine, filters: &[Target]) -> Outcome {
        let state = engine.read_state().await?;
        let listed: Vec<_> = state.addresses().collect();
        let unsettled: Vec<_> = state.unsettled().map(|(addr, ..)| addr).collect();
        let matches_nothing = |filter: &&Target| !listed.iter().chain(&unsettled).any(|addr| filter.contains(addr));
        if let Some(filter) = filters.iter().find(matches_nothing) {
            return Err(filter.unmatched(&listed).into());
        }
        let lines = |addresses: &[InstanceAddr]| -> String {
            let is_wanted = |addr: &&InstanceAddr| filters.is_empty() || filters.iter().any(|it| it.contains(addr));
            addresses.iter().filter(is_wanted).map(|addr| one_line(addr) + "\n").collect()
        };
        self.print(lines(&listed)).await;
        let unsettled = lines(&unsettled);
        if !unsettled.is_empty() {
            let warning = Diagnostic::warning("a run may have created these too, but has not recorded the outcome")
                .detail(unsettled.trim_end())
                .hint("`bulkhead plan` looks for them, or says how to settle them");
            self.report(&[warning]).await;
        }
        Ok(Exit::Success)
    }

    /// Prints outputs under a heading, after other results.
    pub(super) async fn print_outputs<'a>(&self, outputs: impl IntoIterator<Item = (&'a Str, &'a Value)>) {
        let text = render::state::outputs_section(outputs);
        self.write(move |console| console.print(&text)).await;
    }

    async fn print_objects(&self, engine: &Engine, state: &State, only: Option<&InstanceAddr>) -> Outcome {
        let objects = self.progress.during("Reading", engine.show(state, only)).await?;
        self.print(objects.iter().map(render::state::object).collect::<Vec<_>>().join("\n")).await;
        Ok(Exit::Success)
    }
}

const NO_OUTPUT: &str = "an `output` block gets its value from the next `bulkhead apply`";

fn raw(name: &str, value: &Value) -> Result<String, Diagnostic> {
    match value {
        Value::String(text) => Ok(text.to_string()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err(Diagnostic::error(format!("`-raw` prints only a string, number or bool, and `{name}` is none"))
            .hint("use `-json` for other values")),
    }
}
