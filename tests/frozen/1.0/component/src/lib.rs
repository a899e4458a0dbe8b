//! A provider on the bare bindings of contract 1.0.0. Its objects are files, so that they can be frozen too.

mod probes;

use bulkhead::provider::operation::{self, Stage};
use bulkhead::provider::types::{Diagnostic, Error, Object, Severity, Value};
use bulkhead::provider::{files, types};
use exports::bulkhead::provider::resources::{Block, Guest, Outcome, Planned, State};
use serde_json::{Value as Json, json};
use wasip2::clocks::monotonic_clock;

wit_bindgen::generate!({ path: "wit", world: "provider" });
export!(Frozen);

struct Frozen;

impl Guest for Frozen {
    fn describe() -> String {
        include_str!("schema.json").into()
    }

    fn validate(block: Block, config: Value) -> Vec<Diagnostic> {
        let (block, attribute) = match block {
            Block::Provider => ("provider".into(), "broker"),
            Block::Managed(name) => (format!("resource {name}"), "name"),
            Block::Data(name) => (format!("data {name}"), "name"),
        };
        let severity = match parse(&config.json)[attribute].as_str() {
            Some("wrong") => Severity::Error,
            Some("odd") => Severity::Warning,
            _ => return Vec::new(),
        };
        vec![Diagnostic {
            severity,
            summary: format!("{block} has a poor {attribute}"),
            detail: Some(format!("Unknown so far: {:?}.", config.unknown)),
            path: Some(format!("/{attribute}")),
            hint: Some("choose another".into()),
        }]
    }

    /// A new thing's id is known at once, and a thing cannot shrink in place.
    fn plan(_: String, config: Value, prior: Option<Object>, mut proposed: Object) -> Planned {
        let (mut thing, mut replace) = (parse(&proposed.value.json), Vec::new());
        match (prior, parse(&config.json)["name"].as_str()) {
            (None, Some(name)) => {
                thing["id"] = format!("things/{name}").into();
                proposed.value.unknown.retain(|pointer| pointer != "/id");
                proposed.private = b"planned".into();
            }
            (Some(prior), _) if thing["size"].as_u64() < parse(&prior.value.json)["size"].as_u64() => {
                replace.push("/size".into());
            }
            _ => {}
        }
        proposed.value.json = thing.to_string();
        Planned { object: proposed, replace, diagnostics: Vec::new() }
    }

    fn create(type_name: String, config: Value, planned: Object) -> Outcome {
        let mut thing = parse(&planned.value.json);
        answer(|| match type_name.as_str() {
            "frozen_probe" => {
                thing["result"] = probes::run(&thing)?.to_string().into();
                Ok(present(&thing, b""))
            }
            "frozen_ticket" => {
                thing["id"] = format!("things/{}", operation::idempotency_token()).into();
                store(&thing)?;
                stall(&thing, "sent");
                Ok(present(&thing, b""))
            }
            _ if load(text(&thing["id"]))?.is_some() => Err(invalid("the name is taken")),
            _ => {
                let private = [&planned.private[..], b", created"].concat();
                fill(&mut thing, &config, 1);
                operation::checkpoint(Stage::Intended, &object(&thing, &private));
                stall(&thing, "intended");
                store(&thing)?;
                stall(&thing, "sent");
                operation::checkpoint(Stage::Exists, &object(&thing, &private));
                stall(&thing, "exists");
                operation::checkpoint(Stage::Complete, &object(&thing, &private));
                stall(&thing, "complete");
                Ok(present(&thing, &private))
            }
        })
    }

    fn read(type_name: String, current: Object) -> Outcome {
        answer(|| match type_name.as_str() {
            "frozen_probe" => Ok(State::Present(current)),
            _ => find(text(&parse(&current.value.json)["id"]), &current.private),
        })
    }

    fn update(_: String, config: Value, prior: Object, planned: Object) -> Outcome {
        let mut thing = parse(&planned.value.json);
        fill(&mut thing, &config, parse(&prior.value.json)["revision"].as_u64().unwrap_or_default() + 1);
        answer(|| {
            store(&thing)?;
            stall(&thing, "updated");
            Ok(present(&thing, &[&planned.private[..], b", updated"].concat()))
        })
    }

    fn delete(_: String, prior: Object) -> Outcome {
        let thing = parse(&prior.value.json);
        stall(&thing, "deleting");
        answer(|| match thing["id"].as_str().map(files::remove) {
            Some(Err(error)) if error.code != "not-found" => Err(error),
            _ => Ok(State::Gone),
        })
    }

    fn import(_: String, id: String) -> Outcome {
        answer(|| find(&id, b"imported"))
    }

    /// Version 0 had `path` for `id`.
    fn upgrade(_: String, version: u64, json: String) -> Outcome {
        let mut thing = parse(&json);
        thing["id"] = thing.as_object_mut().and_then(|thing| thing.remove("path")).unwrap_or_default();
        answer(|| if version == 0 { Ok(present(&thing, b"")) } else { Err(invalid("there is no such version")) })
    }

    fn read_data(_: String, config: Value) -> Outcome {
        let mut found = parse(&config.json);
        let id = found["id"].as_str().map_or_else(|| format!("things/{}", text(&found["name"])), str::to_owned);
        answer(|| {
            let Some(thing) = load(&id)? else { return Ok(State::Gone) };
            found["size"] = thing["size"].clone();
            Ok(present(&found, b""))
        })
    }
}

/// Sets what is computed. Only the length of the write-only `phrase` shows.
fn fill(thing: &mut Json, config: &Value, revision: u64) {
    let phrase = text(&parse(&config.json)["phrase"]).len();
    thing["summary"] = format!("note {}, phrase of {phrase}", thing["note"]).into();
    thing["revision"] = revision.into();
    if thing["shade"].is_null() {
        thing["shade"] = json!("light");
    }
}

/// Waits here for ever, if both the provider and the object say so.
fn stall(thing: &Json, point: &str) {
    if thing["stall_at"] == point && !parse(&operation::provider_config().json)["stall"].is_null() {
        operation::progress(&format!("stalled at {point}"));
        monotonic_clock::subscribe_duration(3_600_000_000_000).block();
    }
}

fn load(id: &str) -> Result<Option<Json>, Error> {
    match files::read(id) {
        Err(error) if error.code == "not-found" => Ok(None),
        read => Ok(Some(parse(&String::from_utf8_lossy(&read?)))),
    }
}

fn find(id: &str, private: &[u8]) -> Result<State, Error> {
    Ok(load(id)?.map_or(State::Gone, |thing| present(&thing, private)))
}

fn store(thing: &Json) -> Result<(), Error> {
    files::create_directories("things", 0o777)?;
    files::write(text(&thing["id"]), format!("{thing}\n").as_bytes(), 0o666)
}

fn answer(work: impl FnOnce() -> Result<State, Error>) -> Outcome {
    match work() {
        Ok(state) => Outcome { state, diagnostics: Vec::new() },
        Err(Error { message: summary, .. }) => {
            let error = Diagnostic { severity: Severity::Error, summary, detail: None, path: None, hint: None };
            Outcome { state: State::Unknown, diagnostics: vec![error] }
        }
    }
}

fn invalid(message: &str) -> Error {
    Error { code: "invalid".into(), message: message.into() }
}

fn present(thing: &Json, private: &[u8]) -> State {
    State::Present(object(thing, private))
}

fn object(thing: &Json, private: &[u8]) -> Object {
    Object { value: types::Value { json: thing.to_string(), unknown: Vec::new() }, private: private.into() }
}

fn parse(json: &str) -> Json {
    serde_json::from_str(json).unwrap_or_default()
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}
