//! `output`, `show`, `state list` and `state show`, which only read the state.

use bulkhead_engine::Engine;
use bulkhead_model::{Diagnostic, InstanceAddr, Str, Target, Value};
use bulkhead_state::State;
use bulkhead_views::render::text::one_line;
use bulkhead_views::{Output, json, render};
use serde_json::Value as Json;

use super::{CommandResult, Session};
use crate::{Exit, args};

const NO_OUTPUT_HINT: &str = "an `output` block gets its value from the next `bulkhead apply`";

impl Session {
    pub(super) async fn output(&self, engine: &Engine, args: &args::Output) -> CommandResult {
        let mut state = engine.read_outputs().await?;
        engine.hide_secret_outputs(&mut state);
        let Some(name) = &args.name else {
            let outputs = state.outputs.iter().map(|(name, output)| (name, &output.value));
            if args.json {
                let document: Json = outputs.map(|(name, value)| (&**name, json::described(value))).collect();
                self.print_data(format!("{document:#}\n")).await;
            } else if state.outputs.is_empty() {
                self.report(&[Diagnostic::warning("the state has no outputs").hint(NO_OUTPUT_HINT)]).await;
            } else {
                self.print(render::state::outputs(outputs)).await;
            }
            return Ok(Exit::Success);
        };
        let Some(output) = state.outputs.get(name.as_str()) else {
            let error = Diagnostic::error(format!("the state has no output `{name}`")).hint(NO_OUTPUT_HINT);
            return Err(error.suggest(name, state.outputs.keys().map(|name| &**name)).into());
        };
        // A user who asks for an output by name wants to see it, even if it is sensitive.
        let value = output.value.without_sensitivity();
        if args.json {
            self.print_data(format!("{}\n", value.to_json(&value.ty()))).await;
        } else if args.raw {
            self.print_data(raw_text(name, &value)?).await;
        } else {
            self.print(render::state::value(&value)).await;
        }
        Ok(Exit::Success)
    }

    pub(super) async fn show_state(&self, engine: &Engine, mut state: State, as_json: bool) -> CommandResult {
        engine.hide_secret_outputs(&mut state);
        let state = &state;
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

    pub(super) async fn state_show(&self, engine: &Engine, address: &InstanceAddr) -> CommandResult {
        let state = engine.read_state().await?;
        self.print_objects(engine, &state, Some(address)).await
    }

    pub(super) async fn state_list(&self, engine: &Engine, filters: &[Target]) -> CommandResult {
        let state = engine.read_state().await?;
        let recorded: Vec<_> = state.addresses().collect();
        // An unsettled create is one that was sent to the server, and whose result is not known.
        let unsettled: Vec<_> = state.unsettled().map(|(addr, ..)| addr).collect();
        for filter in filters {
            if !recorded.iter().chain(&unsettled).any(|addr| filter.contains(addr)) {
                return Err(filter.unmatched(&recorded).into());
            }
        }
        self.print(list_matching(&recorded, filters)).await;
        let unsettled_lines = list_matching(&unsettled, filters);
        if !unsettled_lines.is_empty() {
            let warning = Diagnostic::warning("a run may have created these too, but has not recorded the outcome")
                .detail(unsettled_lines.trim_end())
                .hint("run `bulkhead plan`, which looks for these objects or says what to do about them");
            self.report(&[warning]).await;
        }
        Ok(Exit::Success)
    }

    /// Prints outputs under a heading, as the last section of a result.
    pub(super) async fn print_outputs<'a>(&self, outputs: impl IntoIterator<Item = (&'a Str, &'a Value)>) {
        let text = render::state::outputs_section(outputs);
        self.write_unless_interrupted(move |console| console.print(&text)).await;
    }

    async fn print_objects(&self, engine: &Engine, state: &State, only: Option<&InstanceAddr>) -> CommandResult {
        let objects = self.progress.during("Reading", engine.show(state, only)).await?;
        let blocks: Vec<_> = objects.iter().map(render::state::object).collect();
        self.print(blocks.join("\n")).await;
        Ok(Exit::Success)
    }
}

/// Returns a line for each address that one of the `filters` matches, or for every address if there are no filters.
fn list_matching(addresses: &[InstanceAddr], filters: &[Target]) -> String {
    let is_match = |addr: &&InstanceAddr| filters.is_empty() || filters.iter().any(|filter| filter.contains(addr));
    addresses.iter().filter(is_match).map(|addr| one_line(addr) + "\n").collect()
}

/// Returns a value as `-raw` prints it.
fn raw_text(name: &str, value: &Value) -> Result<String, Diagnostic> {
    match value {
        Value::String(text) => Ok(text.to_string()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err(Diagnostic::error(format!("`-raw` needs a string, number or bool, and `{name}` has another type"))
            .hint("use `-json` for other values")),
    }
}
