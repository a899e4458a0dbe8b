//! What the SDK does so that a provider loses nothing and shows no secret.

use std::collections::BTreeSet;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{Map, Value as Json};
use bulkhead_sdk::testing::{Action, Host, Reply, json};

#[derive(Provider)]
#[provider(resources(Team))]
struct Forge {}

#[derive(Schema)]
#[schema(version = 1)]
struct Team {
    #[schema(pattern = "^[A-Za-z]+$", ignore_case)]
    members: BTreeSet<String>,
}

#[derive(Schema)]
struct Assigned {
    #[schema(stable)]
    id: u32,
    #[schema(stable)]
    homepage: String,
}

impl Resource for Team {
    type Provider = Forge;
    type Output = Assigned;

    fn create(&mut self, cx: &Context<Forge>) -> Result<Assigned> {
        let id = cx.http("https://forge.test").post(["teams"]).send()?.success()?.json()?;
        Ok(Assigned { id, homepage: "https://forge.test/team".into() })
    }

    fn read(self, _: &Context<Forge>, assigned: Assigned) -> Result<Option<(Self, Assigned)>> {
        Ok(Some((self, assigned)))
    }

    fn delete(&self, _: &Context<Forge>, _: &Assigned) -> Result<()> {
        Ok(())
    }
}

impl Upgrade for Team {
    fn upgrade(_: u64, attributes: &mut Map<String, Json>) -> Result<()> {
        let homepage = attributes.remove("url").unwrap_or_default();
        attributes.insert("homepage".into(), homepage);
        Ok(())
    }
}

fn host() -> Host<Forge> {
    Host::new(json!({}))
}

#[test]
fn an_answer_that_cannot_be_decoded_is_not_quoted() {
    for body in [r#"{"token": "canary"}"#, r#""canary""#, "token=canary"] {
        let host = host();
        host.on("POST /teams", Reply::text(201, body));
        let message = host.create::<Team>(json!({ "members": ["ann"] })).unwrap_err().to_string();
        assert!(message.contains("with unexpected JSON") && !message.contains("canary"), "{message}");
    }
}

#[test]
fn options_for_strings_apply_to_each_element() -> Result<()> {
    let host = host();
    let failure = host.plan_new::<Team>(json!({ "members": ["ann", "b o b"] })).unwrap_err();
    assert!(failure.summary().contains("must match the pattern"), "{failure}");

    let team = host.load::<Team>(1, json!({ "id": 1, "homepage": "", "members": ["Ann", "bob"] }))?;
    assert_eq!(host.plan(&team, json!({ "members": ["BOB", "ann"] }))?.action(), Action::None);
    assert_ne!(host.plan(&team, json!({ "members": ["ann"] }))?.action(), Action::None);
    Ok(())
}

#[test]
fn a_stored_null_stays_null_through_an_upgrade_and_a_read() -> Result<()> {
    let host = host();
    let team = host.load::<Team>(0, json!({ "id": 1, "url": null, "members": ["ann"] }))?;
    assert_eq!(team["homepage"], Json::Null);
    assert_eq!(host.read(&team)?.map(|team| team["homepage"].clone()), Some(Json::Null));
    Ok(())
}
