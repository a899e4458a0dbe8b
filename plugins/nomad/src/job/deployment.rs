//! Follows a registration through its evaluations to the end of its deployment.

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::Value as Json;

use crate::api::Api;
use crate::json::Fields;

/// The successful deployment of the job with this modify `index`, or `None` if it needs none.
pub(super) fn wait(api: &Api, evaluation: &str, index: i64) -> Result<Option<Json>> {
    let evaluated = |id: &str| wait_until(api, "evaluation", id, |evaluation| evaluation["Status"] == "complete");
    let mut last = evaluated(evaluation)?;
    while !last.text("NextEval").is_empty() {
        last = evaluated(&last.text("NextEval"))?;
    }
    let id = last.text("DeploymentID");
    if id.is_empty() {
        return Ok(None);
    }
    // An evaluation that starts no deployment names that of an earlier version, which may have failed.
    let is_earlier = |deployment: &Json| deployment.number("JobSpecModifyIndex") < index;
    let deployment = wait_until(api, "deployment", &id, |it| is_earlier(it) || it["Status"] == "successful")?;
    Ok(Some(deployment).filter(|deployment| !is_earlier(deployment)))
}

fn wait_until(api: &Api, kind: &str, id: &str, is_done: impl Fn(&Json) -> bool) -> Result<Json> {
    api.watch(&format!("the {kind} {id}"), (kind, &[kind, id]), |object| {
        let object = object.ok_or_else(|| Error::new(format!("the {kind} {id} is gone")))?;
        let (status, description) = (object.text("Status"), object.text("StatusDescription"));
        match &*status {
            _ if is_done(&object) => Ok(Poll::Ready(object)),
            // Nomad spells it one way for evaluations, and the other for deployments.
            "failed" | "canceled" | "cancelled" => {
                Err(Error::new(format!("the {kind} {id} ended as {status}")).detail(description))
            }
            // This is where Nomad says that a canary awaits promotion.
            _ => Ok(Poll::Pending(if description.is_empty() { status } else { description })),
        }
    })
}
