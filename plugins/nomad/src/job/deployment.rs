//! Follows a registration through its evaluations to the end of its deployment.

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::Value as Json;

use crate::api::Api;
use crate::json::Fields;

/// Waits for the deployment of the job with this modify `index` to succeed. Returns `None` if the job needs none.
pub(super) fn wait(api: &Api, evaluation: &str, index: i64) -> Result<Option<Json>> {
    let wait_for_evaluation =
        |id: &str| wait_until(api, "evaluation", id, |evaluation| evaluation["Status"] == "complete");
    let mut last = wait_for_evaluation(evaluation)?;
    while !last.text("NextEval").is_empty() {
        last = wait_for_evaluation(&last.text("NextEval"))?;
    }
    let id = last.text("DeploymentID");
    if id.is_empty() {
        return Ok(None);
    }
    // An evaluation that starts no deployment names that of an earlier version, which may have failed.
    let is_earlier = |deployment: &Json| deployment.number("JobSpecModifyIndex") < index;
    let is_done = |deployment: &Json| is_earlier(deployment) || deployment["Status"] == "successful";
    let deployment = wait_until(api, "deployment", &id, is_done)?;
    if is_earlier(&deployment) { Ok(None) } else { Ok(Some(deployment)) }
}

/// Polls an evaluation or a deployment until `is_done`. Fails if it disappears, fails or is cancelled.
fn wait_until(api: &Api, kind: &str, id: &str, is_done: impl Fn(&Json) -> bool) -> Result<Json> {
    api.watch(&format!("the {kind} {id}"), (kind, &[kind, id]), |object| {
        let object = object.ok_or_else(|| Error::new(format!("the {kind} {id} is gone")))?;
        if is_done(&object) {
            return Ok(Poll::Ready(object));
        }
        let status = object.text("Status");
        let description = object.text("StatusDescription");
        match status.as_str() {
            // Nomad spells it one way for evaluations, and the other for deployments.
            "failed" | "canceled" | "cancelled" => {
                Err(Error::new(format!("the {kind} {id} ended as {status}")).detail(description))
            }
            // This is where Nomad says that a canary awaits promotion.
            _ => Ok(Poll::Pending(if description.is_empty() { status } else { description })),
        }
    })
}
