//! The resource `nomad_variable`. Its private state holds the modify index that was last seen, for check-and-set.

use std::collections::BTreeMap;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{self, Value as Json, json};

use crate::Nomad;
use crate::api::{Api, already_exists_error, conflict_error, split_id, success};
use crate::json::Fields;

type Items = BTreeMap<String, String>;

/// Keys and values that Nomad keeps encrypted.
#[derive(Schema, Default)]
#[schema(exactly_one_of(items, items_wo), at_most_one_of(items, items_wo_version), key(path, namespace))]
pub(crate) struct Variable {
    /// Where it is stored.
    #[schema(replace, max = 128, pattern = "^[a-zA-Z0-9_~/-]+$")]
    path: String,
    /// Its namespace.
    #[schema(replace, default = "default")]
    namespace: String,
    /// The keys and values.
    #[schema(sensitive, min = 1)]
    items: Option<Items>,
    /// The same as a JSON object, which is never stored in the state.
    #[schema(sensitive, write_only)]
    items_wo: Option<String>,
    /// Raise this to write `items_wo` again.
    #[schema(min = 1)]
    items_wo_version: Option<u64>,
}

#[derive(Schema)]
pub(crate) struct VariableOutput {
    /// `path@namespace`.
    #[schema(stable)]
    id: String,
}

impl Variable {
    fn api<'a>(&self, cx: &'a Context<Nomad>) -> Api<'a> {
        Api::new(cx).in_namespace(&self.namespace)
    }

    fn output(&self) -> VariableOutput {
        VariableOutput { id: format!("{}@{}", self.path, self.namespace) }
    }

    fn find(&self, cx: &Context<Nomad>) -> Result<Option<Json>> {
        self.api(cx).find("variable", &["var", &self.path])
    }

    /// Returns the items to write, and clears the write-only `items_wo`.
    fn take_items(&mut self) -> Result<Items> {
        match self.items_wo.take() {
            Some(json) => parse_items(&json),
            None => Ok(self.items.clone().unwrap_or_default()),
        }
    }

    /// Writes the items, unless the modify index differs from `index`. Returns whether they were written.
    fn write(&self, cx: &Context<Nomad>, items: &Items, index: Option<u64>) -> Result<bool> {
        let mut request = self.api(cx).request("PUT", &["var", &self.path]).json(&json!({ "Items": items }));
        if let Some(index) = index {
            request = request.query("cas", &index.to_string());
        }
        let response = request.send()?;
        if response.status() == 409 {
            return Ok(false);
        }
        save_modify_index(cx, &serde_json::from_slice(success(response)?.body())?);
        Ok(true)
    }
}

fn save_modify_index(cx: &Context<Nomad>, live: &Json) {
    cx.set_private(json!({ "modify_index": live["ModifyIndex"] }).to_string().into_bytes());
}

fn saved_modify_index(cx: &Context<Nomad>) -> Option<u64> {
    serde_json::from_slice::<Json>(&cx.private()).ok()?["modify_index"].as_u64()
}

fn parse_items(json: &str) -> Result<Items> {
    // The parser's own message could quote a value.
    serde_json::from_str(json).map_err(|_| Variable::ITEMS_WO.error("`items_wo` must be a JSON object of strings"))
}

impl Resource for Variable {
    type Provider = Nomad;
    type Output = VariableOutput;

    fn create(&mut self, cx: &Context<Nomad>) -> Result<VariableOutput> {
        let items = self.take_items()?;
        let output = self.output();
        if self.find(cx)?.is_none() {
            cx.checkpoint(Stage::Intended, self, &output);
            if self.write(cx, &items, Some(0))? {
                return Ok(output);
            }
        }
        Err(already_exists_error("variable", &output.id).at(Self::PATH).rejected())
    }

    fn read(mut self, cx: &Context<Nomad>, output: VariableOutput) -> Result<Option<(Self, VariableOutput)>> {
        let Some(live) = self.find(cx)? else { return Ok(None) };
        save_modify_index(cx, &live);
        self.items = if self.items_wo_version.is_none() { Some(live.text_map("Items")) } else { None };
        Ok(Some((self, output)))
    }

    fn delete(&self, cx: &Context<Nomad>, output: &VariableOutput) -> Result<()> {
        let mut request = self.api(cx).request("DELETE", &["var", &self.path]).idempotent();
        if let Some(index) = saved_modify_index(cx) {
            request = request.query("cas", &index.to_string());
        }
        let response = request.send()?;
        if response.status() != 409 {
            return success(response).map(drop);
        }
        // Nomad reports a conflict for a variable that is already gone, too.
        if self.find(cx)?.is_some() { Err(conflict_error("variable", &output.id)) } else { Ok(()) }
    }
}

impl Update for Variable {
    fn update(&mut self, cx: &Context<Nomad>, _: &Self, output: VariableOutput) -> Result<VariableOutput> {
        let items = self.take_items()?;
        if self.write(cx, &items, saved_modify_index(cx))? {
            Ok(output)
        } else {
            Err(conflict_error("variable", &output.id))
        }
    }
}

impl Import for Variable {
    fn import(cx: &Context<Nomad>, id: &str) -> Result<Option<(Self, VariableOutput)>> {
        let (path, namespace) = split_id(id)?;
        let variable = Self { path: path.to_owned(), namespace: namespace.to_owned(), ..Self::default() };
        variable.read(cx, VariableOutput { id: id.to_owned() })
    }
}

impl Validate for Variable {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        if let Some(path) = config.get(Self::PATH) {
            let parts: Vec<_> = path.split('/').collect();
            if matches!(*parts, ["nomad", ..])
                && !matches!(*parts, [_, "jobs" | "sentinel", ..] | [_, "job-templates", _])
            {
                let error = Self::PATH.error(format!("the path {path:?} is reserved"));
                problems.error(error.hint("under `nomad`, only `jobs`, `sentinel` and `job-templates/NAME` are free"));
            }
        }
        let items = config.get(Self::ITEMS_WO);
        if items != Some(None)
            && config.get(Self::ITEMS) == Some(None)
            && config.get(Self::ITEMS_WO_VERSION) == Some(None)
        {
            problems.error(Self::ITEMS_WO.error("`items_wo` needs an `items_wo_version`"));
        }
        if let Some(Some(json)) = items
            && let Err(error) = parse_items(&json)
        {
            problems.error(error);
        }
    }
}

#[cfg(test)]
mod tests {
    use bulkhead_sdk::testing::{Host, Reply};

    use super::*;

    /// A Nomad that does not have the variable `app`.
    fn host() -> Host<Nomad> {
        let host = Host::new(json!({ "address": "http://nomad.test:4646", "secret_id": "token" }));
        host.on("GET /v1/var/app", Reply::text(404, "variable not found"));
        host
    }

    fn config(colour: &str) -> Json {
        json!({ "path": "app", "items": { "colour": colour } })
    }

    #[test]
    fn each_write_is_conditional_on_the_index_last_seen() -> Result<()> {
        let host = host();
        host.on("PUT /v1/var/app", Reply::json(200, json!({ "ModifyIndex": 7 })));
        host.on("PUT /v1/var/app", Reply::text(409, ""));
        let variable = host.create::<Variable>(config("red"))?;
        let failure = host.apply(&variable, config("blue")).unwrap_err();
        assert_eq!(failure.summary(), r#"the variable "app@default" was changed in Nomad after it was last read"#);

        let sent = host.take_requests();
        assert_eq!(sent.iter().filter_map(|request| request.query("cas")).collect::<Vec<_>>(), ["0", "7"]);
        assert!(sent.iter().all(|request| request.header("x-nomad-token") == Some("token")));
        Ok(())
    }

    #[test]
    fn a_lost_answer_leaves_the_intent_but_a_lost_race_does_not() {
        let host = host();
        for (reply, left) in [(Reply::lost(), Some(Stage::Intended)), (Reply::text(409, ""), None)] {
            host.on("PUT /v1/var/app", reply);
            assert!(host.create::<Variable>(config("red")).is_err());
            assert_eq!(host.last_checkpoint::<Variable>().map(|(stage, _)| stage), left);
        }
    }

    #[test]
    fn only_nomads_own_404_means_gone() -> Result<()> {
        let host = host();
        assert_eq!(host.import::<Variable>("app@default")?, None);
        host.on("GET /v1/var/app", Reply::text(404, "<h1>Not Found</h1>"));
        assert!(host.import::<Variable>("app@default").unwrap_err().summary().ends_with("answered 404"));
        Ok(())
    }
}
