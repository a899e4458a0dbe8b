//! Whose the keys are. SQS says "does not exist" of another account's queue too, so that answer is
//! evidence only if it was given to the queue's own account.

use std::time::Duration;

use bulkhead_sdk::prelude::*;

use crate::api::Api;
use crate::given;
use crate::location::QueueUrl;
use crate::partition::{Partition, amazon_endpoint};

/// The one request to STS that the host signs with no grant for that service.
const WHO_AM_I: &str = "Action=GetCallerIdentity&Version=2011-06-15";
const REMEMBERED_FOR: Duration = Duration::from_secs(60);

/// Fails unless the keys belong to the account of the queue at `url`.
pub(crate) fn check_owns(api: &Api, url: &str) -> Result<()> {
    let owner = QueueUrl::parse(url)?.account;
    let way_through = "if the queue is really gone, remove it from the state with `state rm`";
    let caller = api.cx.cached("account", REMEMBERED_FOR, || caller(api)).map_err(|cause| {
        Error::new(format!("SQS does not show the queue, and STS did not say whose the keys are: {cause}"))
            .hint(way_through)
    })?;
    match caller {
        Some(caller) if caller != owner => {
            Err(Error::new(format!("the queue is in the account {owner}, but the keys are of the account {caller}"))
                .detail("SQS does not show it to them, so there is no telling whether it exists.")
                .hint(format!("use the keys of its account; {way_through}")))
        }
        _ => Ok(()),
    }
}

/// The account of the keys, or `None` for an emulator of SQS alone, which has no accounts.
fn caller(api: &Api) -> Result<Option<String>> {
    let cx = api.cx;
    let chosen = cx.endpoints.iter().find_map(|endpoints| given(&endpoints.sts)).or(given(&cx.sts_endpoint));
    // An emulator serves all its services at one address.
    let emulator = cx.chosen_sqs_endpoint().filter(|url| chosen.is_none() && !is_amazons(url, &api.region));
    let endpoint = chosen.or(emulator).map_or_else(|| amazon_endpoint("sts", &api.region), str::to_owned);

    let client = cx.http(&endpoint).tls(cx.tls_options()).sigv4("sts", &api.region);
    let request = client.post([]).header("content-type", "application/x-www-form-urlencoded");
    let response = request.body(WHO_AM_I).idempotent().send()?;
    if emulator.is_some() && matches!(response.status(), 400 | 404 | 501) {
        return Ok(None);
    }
    let response = response.success()?;
    let text = response.text();
    let account = text.split_once("<Account>").and_then(|(_, rest)| rest.split_once("</Account>"));
    account.map(|(account, _)| Some(account.trim().to_owned())).ok_or_else(|| response.error("with no account"))
}

fn is_amazons(url: &str, region: &str) -> bool {
    let host = url.split('/').nth(2).unwrap_or_default();
    host.contains(".amazonaws.") || host.contains(Partition::of(region).domain) || host.contains(".api.aws")
}
