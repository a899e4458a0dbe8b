//! A provider whose server assigns ids, and makes only one object for each idempotency token.

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{Value as Json, json};

fn main() {}

#[derive(Provider)]
#[provider(resources(Ticket), http_read("POST /tickets/search"))]
struct Tickets {
    endpoint: String,
}

#[derive(Schema)]
#[schema(idempotent_create)]
struct Ticket {
    label: String,
}

#[derive(Schema)]
struct Assigned {
    #[schema(stable)]
    id: String,
}

impl Resource for Ticket {
    type Provider = Tickets;
    type Output = Assigned;

    fn create(&mut self, cx: &Context<Tickets>) -> Result<Assigned> {
        let request = cx.http(&cx.endpoint).post(["tickets"]).header("idempotency-key", &cx.idempotency_token());
        let ticket: Json = request.json(&json!({ "label": self.label })).send()?.success()?.json()?;
        let assigned = Assigned { id: ticket["id"].as_str().unwrap_or_default().to_owned() };
        if self.label == "trap" {
            cx.checkpoint(Stage::Exists, self, &assigned);
            panic!("ticket {} was told to trap", assigned.id);
        }
        Ok(assigned)
    }

    fn read(self, cx: &Context<Tickets>, assigned: Assigned) -> Result<Option<(Self, Assigned)>> {
        let found = cx.http(&cx.endpoint).get(["tickets", &assigned.id]).send()?.found(|_| true)?;
        Ok(found.map(|_| (self, assigned)))
    }

    fn delete(&self, cx: &Context<Tickets>, assigned: &Assigned) -> Result<()> {
        cx.http(&cx.endpoint).delete(["tickets", &assigned.id]).send()?.found(|_| true).map(drop)
    }
}
