//! A whole provider: queues behind a REST API, with updates, drift and import.

use bulkhead_sdk::prelude::*;

/// Acme's queue service.
#[derive(Provider)]
#[provider(resources(Queue))]
struct Acme {
    /// Where the API lives.
    endpoint: String,
    /// An API token. The host attaches it; this code cannot read it.
    #[schema(env = "ACME_TOKEN")]
    token: Secret,
}

/// A message queue.
#[derive(Schema, serde::Serialize, serde::Deserialize)]
struct Queue {
    /// Free text shown to operators.
    note: Option<String>,
    /// Where the queue runs.
    #[schema(default = "west", replace)]
    region: String,
}

#[derive(Schema, serde::Deserialize)]
struct Assigned {
    /// Chosen by the server.
    #[schema(stable)]
    id: String,
}

fn api(cx: &Context<Acme>) -> http::Client {
    cx.http(&cx.endpoint).bearer(&cx.token)
}

/// A proxy can answer 404 too, so only the API's own words count.
fn is_gone(reply: &http::Response) -> bool {
    reply.text().contains(r#""error":"not found""#)
}

impl Resource for Queue {
    type Provider = Acme;
    type Output = Assigned;

    fn create(&mut self, cx: &Context<Acme>) -> Result<Assigned> {
        api(cx).post(["queues"]).json(self).send()?.success()?.json()
    }

    fn read(self, cx: &Context<Acme>, queue: Assigned) -> Result<Option<(Self, Assigned)>> {
        Self::import(cx, &queue.id)
    }

    fn delete(&self, cx: &Context<Acme>, queue: &Assigned) -> Result<()> {
        api(cx).delete(["queues", &queue.id]).send()?.found(is_gone).map(drop)
    }
}

impl Update for Queue {
    fn update(&mut self, cx: &Context<Acme>, _prior: &Self, queue: Assigned) -> Result<Assigned> {
        api(cx).put(["queues", &queue.id]).json(self).send()?.success()?.json()
    }
}

impl Import for Queue {
    fn import(cx: &Context<Acme>, id: &str) -> Result<Option<(Self, Assigned)>> {
        let found = api(cx).get(["queues", id]).send()?.found(is_gone)?;
        found.map(|reply| Ok((reply.json()?, reply.json()?))).transpose()
    }
}
