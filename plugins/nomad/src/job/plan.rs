//! Plans a job by asking Nomad what registering it would change.

use std::collections::BTreeMap;

use bulkhead_sdk::Attr;
use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{Value as Json, json};

use super::live::Live;
use super::spec::{Source, Spec};
use super::{COLLECTED, HAS_SPREADS, Job, NO_NAMESPACE, ONLY_OPTIONS, REGISTER_ANEW, diff, is_refusal, is_sensitive};
use crate::Nomad;
use crate::api::{conflict_error, success};
use crate::json::Fields;

impl Refine for Job {
    fn refine(plan: &mut Plan<Self>, cx: Option<&Context<Nomad>>) -> Result<()> {
        let Some(cx) = cx else { return Ok(()) };
        let Some(text) = plan.get(Self::JOBSPEC) else { return Ok(()) };
        let Some(json) = plan.get(Self::JSON) else { return Ok(()) };
        let Some(hcl2) = plan.get(Self::HCL2) else { return Ok(()) };
        let source = Source::new(&text, json, &hcl2);
        let spec = source.parse(cx)?;
        #[cfg(feature = "test-panic")]
        assert!(spec.id != "poisoned", "this build panics on the poisoned job");

        let action = choose_action(plan, cx, source, &spec)?;
        let registers = !matches!(action, JobAction::Keep);
        Live::plan(plan, registers);
        let private_state: &[u8] = match (plan.private() == COLLECTED, registers) {
            (true, true) => REGISTER_ANEW,
            (true, false) => COLLECTED,
            (false, true) => &[],
            (false, false) => ONLY_OPTIONS,
        };
        plan.set_private(private_state.to_vec());
        match action {
            JobAction::Keep => plan.keep(Self::JOBSPEC),
            JobAction::Register => {}
            JobAction::Replace(attribute) => plan.replace(attribute),
        }
        plan.set(Live::ID, spec.id.clone());
        plan.set(Live::NAME, spec.id);
        plan.set(Live::NAMESPACE, spec.namespace);
        Ok(())
    }
}

/// What the apply has to do to a job.
enum JobAction {
    /// The job runs as specified, and the jobspec is at most formatted differently.
    Keep,
    /// The job must be registered, which is how Nomad both creates and updates one.
    Register,
    /// The job must be replaced, because this attribute changes.
    Replace(Attr<Live, String>),
}

/// Decides what the apply has to do, and warns of the changes that Nomad would make.
fn choose_action(plan: &Plan<Job>, cx: &Context<Nomad>, source: Source, spec: &Spec) -> Result<JobAction> {
    let Some((prior, live)) = plan.prior() else {
        dry_run(plan, cx, source, spec, None)?;
        return Ok(JobAction::Register);
    };
    if cx.region().is_none() && spec.region.as_ref().is_some_and(|region| *region != live.region) {
        return Ok(JobAction::Replace(Live::REGION));
    }
    if spec.namespace != live.namespace {
        return Ok(JobAction::Replace(Live::NAMESPACE));
    }
    if spec.id != live.id {
        let keeps_old_job = plan.get(Job::DEREGISTER_ON_ID_CHANGE) == Some(false);
        if !keeps_old_job {
            return Ok(JobAction::Replace(Live::ID));
        }
        dry_run(plan, cx, source, spec, None)?;
        return Ok(JobAction::Register);
    }

    // Nomad has nothing to compare a garbage-collected job with, so only an edit runs it again.
    if plan.private() != COLLECTED {
        let nomad_plan = dry_run(plan, cx, source, spec, Some(live))?;
        if let Some(changes) = diff::describe(&nomad_plan["Diff"], !is_sensitive(cx)) {
            if nomad_plan.number("JobModifyIndex") != live.index()? {
                return Err(conflict_error("job", &spec.id));
            }
            cx.warn(Error::new("Nomad will make these changes to the job").detail(changes));
            return Ok(JobAction::Register);
        }
        if spreads_differ(plan, cx, spec, live)? {
            cx.warn(Error::new("Nomad will make these changes to the job").detail("~ the job's `spread` blocks"));
            return Ok(JobAction::Register);
        }
    }
    if live.status == "dead" && plan.get(Job::RERUN_IF_DEAD) == Some(true) {
        return Ok(JobAction::Register);
    }
    // An empty diff is not enough: an edit must reach Nomad even in a field that its diff leaves out.
    let prior_source = prior.source();
    if prior_source == source {
        return Ok(JobAction::Keep);
    }
    let only_text_differs = prior_source.with_text(source.text) == source;
    if only_text_differs && prior_source.parse(cx).is_ok_and(|prior_spec| prior_spec == *spec) {
        return Ok(JobAction::Keep);
    }
    Ok(JobAction::Register)
}

/// Returns whether the job-level `spread` blocks in Nomad differ from those of `spec`. Nomad's diff leaves them out.
fn spreads_differ(plan: &Plan<Job>, cx: &Context<Nomad>, spec: &Spec, live: &Live) -> Result<bool> {
    let wanted = spreads(&spec.job);
    if wanted.is_empty() && plan.private() != HAS_SPREADS {
        return Ok(false);
    }
    let job = live.api(cx).find("job", &["job", &live.id])?;
    Ok(job.is_some_and(|job| spreads(&job) != wanted))
}

/// Returns the job-level `spread` blocks in a form that can be compared, with Nomad's default weight filled in.
fn spreads(job: &Json) -> Vec<Json> {
    const DEFAULT_WEIGHT: i64 = 50;
    let spread = |spread: &Json| {
        let targets = spread.items("SpreadTarget").iter();
        let targets: Vec<_> = targets.map(|target| (target.text("Value"), target.number("Percent"))).collect();
        json!([spread.text("Attribute"), spread["Weight"].as_i64().unwrap_or(DEFAULT_WEIGHT), targets])
    };
    job.items("Spreads").iter().map(spread).collect()
}

/// Returns Nomad's own plan, which validates the job and changes nothing. With a `live` job, the plan has a diff.
/// Without one, the result is null if the job's namespace does not exist.
fn dry_run(plan: &Plan<Job>, cx: &Context<Nomad>, source: Source, spec: &Spec, live: Option<&Live>) -> Result<Json> {
    let mut job = spec.job.clone();
    if let Some(live) = live
        && plan.get(Job::PRESERVE_COUNTS) == Some(true)
    {
        keep_counts(&mut job, live);
    }
    let body = json!({ "Job": job, "Diff": live.is_some(), "PolicyOverride": plan.get(Job::POLICY_OVERRIDE) });
    let api = spec.api(cx).or_in_region(live.and_then(Live::region));
    let response = api.request("PUT", &["job", &spec.id, "plan"]).json(&body).idempotent().send()?;
    if live.is_none() && is_refusal(&response, NO_NAMESPACE) {
        // The same apply may still create the namespace.
        return Ok(Json::Null);
    }
    if response.status() == 400 || is_refusal(&response, " occurred:") {
        return Err(source.rejection_error(cx, &response.text()));
    }
    let nomad_plan: Json = success(response)?.json()?;
    if live.is_some() && !nomad_plan["Diff"].is_object() {
        return Err(Error::new("Nomad's plan of the job has no diff"));
    }
    Ok(nomad_plan)
}

/// Sets the count of each group in `job` to the count that it has in Nomad.
fn keep_counts(job: &mut Json, live: &Live) {
    let counts: BTreeMap<_, _> = live.task_groups.iter().map(|group| (&group.name, group.count)).collect();
    let Some(Json::Array(groups)) = job.get_mut("TaskGroups") else { return };
    for group in groups {
        if let Some(count) = counts.get(&group.text("Name"))
            && let Some(fields) = group.as_object_mut()
        {
            fields.insert("Count".to_owned(), json!(count));
        }
    }
}
