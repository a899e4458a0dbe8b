//! Checks which AWS account the credentials belong to.
//!
//! SQS says "does not exist" about another account's queue too. That answer therefore proves that a queue is gone
//! only if it was given to the queue's own account.

use std::time::Duration;

use bulkhead_sdk::prelude::*;

use crate::api::Api;
use crate::location::QueueUrl;
use crate::non_empty;
use crate::partition::{Partition, amazon_endpoint};

/// The only request to STS that the host (Bulkhead, which holds the keys) signs even if `bulkhead.toml` does not
/// grant that service.
const GET_CALLER_IDENTITY: &str = "Action=GetCallerIdentity&Version=2011-06-15";
const ACCOUNT_TTL: Duration = Duration::from_secs(60);

/// Fails unless the keys belong to the account of the queue at `url`.
pub(crate) fn check_owns(api: &Api, url: &str) -> Result<()> {
    let owner = QueueUrl::parse(url)?.account;
    let state_rm_hint = "if the queue is really gone, remove it from the state with `state rm`";
    let caller = api.cx.cached("account", ACCOUNT_TTL, || caller_account(api)).map_err(|cause| {
        Error::new(format!("SQS does not show the queue, and STS did not say whose the keys are: {cause}"))
            .hint(state_rm_hint)
    })?;
    match caller {
        Some(caller) if caller != owner => {
            Err(Error::new(format!("the queue is in the account {owner}, but the keys are of the account {caller}"))
                .detail("SQS does not show it to them, so there is no telling whether it exists.")
                .hint(format!("use the keys of its account; {state_rm_hint}")))
        }
        _ => Ok(()),
    }
}

/// Returns the account of the keys, or `None` for an emulator that serves only SQS and has no accounts.
fn caller_account(api: &Api) -> Result<Option<String>> {
    let cx = api.cx;
    let custom_endpoint =
        cx.endpoints.iter().find_map(|endpoints| non_empty(&endpoints.sts)).or(non_empty(&cx.sts_endpoint));
    // An emulator serves all its services at one address.
    let emulator = match cx.custom_sqs_endpoint() {
        Some(url) if custom_endpoint.is_none() && !is_amazon_url(url, &api.region) => Some(url),
        _ => None,
    };
    let endpoint = match custom_endpoint.or(emulator) {
        Some(url) => url.to_owned(),
        None => amazon_endpoint("sts", &api.region),
    };

    let client = cx.http(&endpoint).tls(cx.tls_options()).sigv4("sts", &api.region);
    let request = client.post([]).header("content-type", "application/x-www-form-urlencoded");
    let response = request.body(GET_CALLER_IDENTITY).idempotent().send()?;
    if emulator.is_some() && matches!(response.status(), 400 | 404 | 501) {
        return Ok(None);
    }
    let response = response.success()?;
    let text = response.text();
    if let Some((_, rest)) = text.split_once("<Account>")
        && let Some((account, _)) = rest.split_once("</Account>")
    {
        return Ok(Some(account.trim().to_owned()));
    }
    Err(response.error("with no account"))
}

fn is_amazon_url(url: &str, region: &str) -> bool {
    let host = url.split('/').nth(2).unwrap_or_default();
    host.contains(".amazonaws.") || host.contains(Partition::of(region).domain) || host.contains(".api.aws")
}
