//! Implements the traits `Loader`, `Provider` and `Configured` for the service.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use bulkhead_model::schema::{Block, ProviderSchema};
use bulkhead_model::{Diagnostic, Diagnostics, Mode, ProviderSource, Value, plan};
use bulkhead_provider::{
    Action, Answer, Call, Configured, Loader, Object, Outcome, Planned, Provider, Running, Written,
};
use serde_json::{Value as Json, json};

use crate::Service;

static SCHEMA: LazyLock<ProviderSchema> = LazyLock::new(|| {
    let attributes = json!({
        "name": { "type": "string", "presence": "required", "replace": true },
        "value": { "type": "string", "presence": "optional" },
        "id": { "type": "string", "presence": "computed", "stable": true },
    });
    let thing =
        json!({ "implements": ["import"], "key": { "attributes": ["name"] }, "block": { "attributes": attributes } });
    let schema = json!({ "format": 2, "name": "memory", "resources": { "memory_thing": thing } });
    ProviderSchema::parse(&schema.to_string()).expect("the schema is valid")
});

fn thing_schema() -> &'static Block {
    &SCHEMA.resources["memory_thing"].block
}

fn name_of(thing: &Value) -> &str {
    thing.field("name").as_str().unwrap_or_default()
}

fn to_answer<T>(call: &Call, result: Result<T, Diagnostic>) -> Answer<T> {
    match result {
        Ok(value) => Answer { value: Some(value), diagnostics: Diagnostics::default() },
        Err(error) => Answer { value: None, diagnostics: call.with_subject(error) },
    }
}

#[async_trait]
impl Loader for Service {
    async fn load(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic> {
        let type_name = &*source.type_name;
        if type_name != self.name() {
            return Err(Diagnostic::error(format!("there is no provider {type_name:?}")));
        }
        Ok(Arc::new(self.clone()))
    }

    // The provider reaches no file, so there is nothing to keep from it.
    fn protect(&self, _: &Path) {}

    fn hide(&self, _: &Path) {}

    fn running(&self) -> Vec<Running> {
        self.running_operations()
    }
}

#[async_trait]
impl Provider for Service {
    fn name(&self) -> &str {
        &SCHEMA.name
    }

    fn sha256(&self) -> &str {
        ""
    }

    fn is_bundled(&self) -> bool {
        false
    }

    fn schema(&self) -> &ProviderSchema {
        &SCHEMA
    }

    async fn validate(&self, call: &Call, mode: Mode, type_name: &str, config: &Value) -> Diagnostics {
        match SCHEMA.get(mode, type_name) {
            Ok(schema) => call.with_subject(schema.validate(config)),
            Err(error) => call.with_subject(error),
        }
    }

    async fn upgrade(&self, call: &Call, _: &str, _: u64, attributes: &Json) -> Answer<Value> {
        let value = Value::from_json(attributes, thing_schema().ty());
        to_answer(call, value.map_err(|mismatch| Diagnostic::error(mismatch.to_string())))
    }

    async fn configure(&self, call: &Call, _: &Value) -> Answer<Arc<dyn Configured>> {
        to_answer(call, Ok(Arc::new(self.clone()) as _))
    }
}

#[async_trait]
impl Configured for Service {
    fn is_known(&self) -> bool {
        true
    }

    fn locate_file(&self, path: &str) -> String {
        path.to_owned()
    }

    fn sees_objects_of(&self, _: &dyn Configured) -> bool {
        true
    }

    async fn plan(&self, call: &Call, _: &str, prior: Option<&Object>, config: &Value) -> Answer<Planned> {
        let prior_value = prior.map_or(&Value::NULL, |prior| &prior.value);
        let proposal = plan::propose(thing_schema(), prior_value, config);
        let (action, value) = match prior {
            None => (Action::Create, proposal.planned),
            Some(prior) if prior.value.same(&proposal.planned) => (Action::None, proposal.planned),
            Some(_) if proposal.replace.is_empty() => (Action::Update, proposal.planned),
            Some(_) => (Action::Replace, plan::propose(thing_schema(), &Value::NULL, config).planned),
        };
        let mut planned = Planned::new(action, Object::new(value, Vec::new()));
        planned.replace = proposal.replace;
        to_answer(call, Ok(planned))
    }

    async fn read(&self, call: &Call, _: &str, current: &Object) -> Answer<Option<Object>> {
        to_answer(call, self.find(name_of(&current.value)).await)
    }

    async fn import(&self, call: &Call, _: &str, id: &str) -> Answer<Object> {
        let missing = || Diagnostic::error(format!("there is no thing {id:?}"));
        let found = self.find(id).await;
        to_answer(call, found.and_then(|thing| thing.ok_or_else(missing)))
    }

    async fn read_data(&self, call: &Call, type_name: &str, _: &Value) -> Answer<Value> {
        to_answer(call, Err(Diagnostic::error(format!("there is no data source {type_name:?}"))))
    }

    async fn rehearse_create(&self, call: &Call, _: &str, _: &Value, planned: &Object) -> Diagnostics {
        let name = name_of(&planned.value);
        if self.0.lock().things.contains_key(name) {
            return call.with_subject(
                Diagnostic::error(format!("the thing {name:?} already exists"))
                    .code(bulkhead_model::codes::ALREADY_EXISTS),
            );
        }
        Diagnostics::default()
    }

    async fn create(&self, call: &Call, _: &str, _: &Value, planned: &Object) -> Written {
        let name = name_of(&planned.value);
        let id = format!("id-of-{name}");
        let thing = Value::object([
            ("id", id.as_str().into()),
            ("name", name.into()),
            ("value", planned.value.field("value").clone()),
        ]);
        match self.write(call, "create", name, Some(&thing)).await {
            Ok(()) => Written::new(Outcome::Complete(Object::new(thing, Vec::new())), Diagnostics::default()),
            Err(error) => Written::new(Outcome::Gone, call.with_subject(error)),
        }
    }

    async fn update(&self, call: &Call, _: &str, _: &Value, _: &Object, planned: &Object) -> Written {
        match self.write(call, "update", name_of(&planned.value), Some(&planned.value)).await {
            Ok(()) => Written::new(Outcome::Complete(planned.clone()), Diagnostics::default()),
            Err(error) => Written::new(Outcome::Unknown, call.with_subject(error)),
        }
    }

    async fn delete(&self, call: &Call, _: &str, prior: &Object) -> Written {
        match self.write(call, "delete", name_of(&prior.value), None).await {
            Ok(()) => Written::new(Outcome::Gone, Diagnostics::default()),
            Err(error) => Written::new(Outcome::Unknown, call.with_subject(error)),
        }
    }
}

impl Service {
    async fn find(&self, name: &str) -> Result<Option<Object>, Diagnostic> {
        self.simulate_request("read", name).await?;
        Ok(self.0.lock().things.get(name).map(|thing| Object::new(thing.clone(), Vec::new())))
    }

    /// Stores `thing` under `name`, or deletes what is there if there is no `thing`.
    async fn write(
        &self,
        call: &Call,
        operation: &'static str,
        name: &str,
        thing: Option<&Value>,
    ) -> Result<(), Diagnostic> {
        if let Some(journal) = &call.journal {
            journal.before_change().await.map_err(|cause| Diagnostic::error(cause).code("journal"))?;
        }
        self.simulate_request(operation, name).await?;
        let mut state = self.0.lock();
        match thing {
            Some(thing) => state.things.insert(name.to_owned(), thing.clone()),
            None => state.things.remove(name),
        };
        state.writes.push(format!("{operation} {name}"));
        Ok(())
    }
}
