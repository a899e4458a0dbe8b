//! Follows a registration through its evaluations to the end of its deployment.

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::Value as Json;

use crate::api::Api;
use crate::json::Fields;

/// The successful deployment of the job with this modify `index`, or `None` if it needs none.
pub(super) fn wait(api: &Api, evaluation: &str, index: i64) -> Result<Option<Json>> {
    let mut last = wait_until(api, "evaluation", evaluation, "complete")?;
    while !last.text("NextEval").is_empty() {
        last = wait_until(api, "evaluation", &last.text("NextEval"), "complete")?;
    }
    // An evaluation that starts no deployment names that of an earlier version, which may have failed.
    let id = last.text("DeploymentID");
    if id.is_empty() || api.get(&["deployment", &id])?.number("JobSpecModifyIndex") < index {
        return Ok(None);
    }
    wait_until(api, "deployment", &id, "successful").map(Some)
}

fn wait_until(api: &Api, kind: &str, id: &str, goal: &str) -> Result<Json> {
    loop {
        let object = api.get(&[kind, id])?;
        let (status, description) = (object.text("Status"), object.text("StatusDescription"));
        match &*status {
            _ if status == goal => return Ok(object),
            // Nomad spells it one way for evaluations, and the other for deployments.
            "failed" | "canceled" | "cancelled" => {
                return Err(Error::new(format!("the {kind} {id} ended as {status}")).detail(description));
            }
            _ => api.wait_for(&format!("the {kind} {id}, which is {status}"))?,
        }
    }
}
