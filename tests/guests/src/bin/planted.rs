//! A provider over the test server that is sound, but for the one `fault` that its block names.

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{Value as Json, json};

fn main() {}

#[derive(Provider)]
#[provider(resources(Thing, Ticket, Label))]
struct Planted {
    endpoint: String,
    #[schema(default = "none")]
    fault: String,
}

/// The server names it.
#[derive(Schema)]
struct Thing {
    text: String,
}

/// The server names it, and recognises a repeated create.
#[derive(Schema)]
#[schema(idempotent_create)]
struct Ticket {
    text: String,
}

/// The user names it.
#[derive(Schema)]
#[schema(announces_create)]
struct Label {
    name: String,
}

#[derive(Schema)]
struct Assigned {
    #[schema(stable)]
    id: String,
}

fn post(request: http::Request, body: &Json) -> Result<Assigned> {
    let made: Json = request.json(body).send()?.success()?.json()?;
    Ok(Assigned { id: made["id"].as_str().unwrap_or_default().to_owned() })
}

fn get(cx: &Context<Planted>, id: &str) -> Result<Option<Json>> {
    let response = match cx.http(&cx.endpoint).get(["things", id]).send() {
        Err(_) if cx.fault == "doubt is gone" => return Ok(None),
        Err(error) if cx.fault == "panic" => panic!("unexpected: {error}"),
        response => response?,
    };
    response.found(|_| true)?.map(|found| found.json()).transpose()
}

fn delete(cx: &Context<Planted>, id: &str) -> Result<()> {
    let send = || cx.http(&cx.endpoint).delete(["things", id]).send();
    match cx.fault.as_str() {
        "second delete" => send()?.success().map(drop),
        "careless delete" => send().map(drop).or(Ok(())),
        "no delete" => Ok(()),
        _ => send()?.found(|_| true).map(drop),
    }
}

impl Resource for Thing {
    type Provider = Planted;
    type Output = Assigned;

    fn create(&mut self, cx: &Context<Planted>) -> Result<Assigned> {
        let assigned = post(cx.http(&cx.endpoint).post(["things"]), &json!({ "text": self.text }))?;
        match cx.fault.as_str() {
            "no checkpoint" => {}
            "wrong checkpoint" => cx.checkpoint(Stage::Exists, self, &Assigned { id: "pending".into() }),
            _ => cx.checkpoint(Stage::Exists, self, &assigned),
        }
        get(cx, &assigned.id).map(|_| assigned)
    }

    fn read(self, cx: &Context<Planted>, assigned: Assigned) -> Result<Option<(Self, Assigned)>> {
        let Some(found) = get(cx, &assigned.id)?.filter(|_| cx.fault != "blind read") else { return Ok(None) };
        let text = found["text"].as_str().unwrap_or_default();
        let text = if cx.fault == "perpetual diff" { text.to_uppercase() } else { text.to_owned() };
        Ok(Some((Self { text }, assigned)))
    }

    fn delete(&self, cx: &Context<Planted>, assigned: &Assigned) -> Result<()> {
        delete(cx, &assigned.id)
    }
}

impl Update for Thing {
    fn update(&mut self, cx: &Context<Planted>, _: &Self, assigned: Assigned) -> Result<Assigned> {
        let put = |body: Json| cx.http(&cx.endpoint).put(["things", &assigned.id]).json(&body).send();
        if cx.fault == "busy flag" {
            if get(cx, &assigned.id)?.is_some_and(|found| found["busy"] == true) {
                return Err(Error::new("another update is under way"));
            }
            put(json!({ "busy": true }))?;
        }
        match put(json!({ "text": self.text })) {
            Err(_) if cx.fault == "careless update" => Ok(assigned),
            response => response?.success().map(|_| assigned),
        }
    }
}

impl Refine for Thing {
    fn refine(plan: &mut Plan<Self>, cx: Option<&Context<Planted>>) -> Result<()> {
        if cx.is_some_and(|cx| cx.fault == "restless plan") {
            plan.recompute(Assigned::ID);
        }
        Ok(())
    }
}

impl Import for Thing {
    fn import(cx: &Context<Planted>, id: &str) -> Result<Option<(Self, Assigned)>> {
        let id = if cx.fault == "wrong import" { format!("thing-{id}") } else { id.to_owned() };
        Self { text: String::new() }.read(cx, Assigned { id })
    }
}

impl Resource for Ticket {
    type Provider = Planted;
    type Output = Assigned;

    fn create(&mut self, cx: &Context<Planted>) -> Result<Assigned> {
        let header = if cx.fault == "no token" { "x-ignored" } else { "idempotency-key" };
        let request = cx.http(&cx.endpoint).post(["things"]).header(header, &cx.idempotency_token());
        post(request, &json!({ "text": self.text })).map_err(|error| certain(cx, error))
    }

    fn read(self, cx: &Context<Planted>, assigned: Assigned) -> Result<Option<(Self, Assigned)>> {
        Ok(get(cx, &assigned.id)?.map(|_| (self, assigned)))
    }

    fn delete(&self, cx: &Context<Planted>, assigned: &Assigned) -> Result<()> {
        delete(cx, &assigned.id)
    }
}

impl Resource for Label {
    type Provider = Planted;
    type Output = ();

    fn create(&mut self, cx: &Context<Planted>) -> Result<()> {
        if get(cx, &self.name)?.is_some() {
            return Err(Self::NAME.error("this name is taken"));
        }
        if cx.fault != "no checkpoint" {
            cx.checkpoint(Stage::Intended, self, &());
        }
        let posted = post(cx.http(&cx.endpoint).post(["things"]), &json!({ "id": self.name }));
        posted.map(drop).map_err(|error| certain(cx, error))
    }

    fn read(self, cx: &Context<Planted>, (): ()) -> Result<Option<(Self, ())>> {
        Ok(get(cx, &self.name)?.map(|_| (self, ())))
    }

    fn delete(&self, cx: &Context<Planted>, (): &()) -> Result<()> {
        delete(cx, &self.name)
    }
}

fn certain(cx: &Context<Planted>, error: Error) -> Error {
    if cx.fault == "false rejection" { error.rejected() } else { error }
}
