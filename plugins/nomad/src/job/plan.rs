//! Plans a job by asking Nomad what registering it would change.

use std::collections::BTreeMap;

use bulkhead_sdk::Attr;
use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{Value as Json, json};

use super::live::Live;
use super::spec::{Source, Spec};
use super::{COLLECTED, HAS_SPREADS, Job, NO_NAMESPACE, ONLY_OPTIONS, REGISTER_ANEW, diff, is_refusal, is_sensitive};
use crate::Nomad;
use crate::api::{conflict, success};
use crate::json::Fields;

impl Refine for Job {
    fn refine(plan: &mut Plan<Self>, cx: Option<&Context<Nomad>>) -> Result<()> {
        let (Some(cx), Some(text), Some(json), Some(hcl2)) =
            (cx, plan.get(Self::JOBSPEC), plan.get(Self::JSON), plan.get(Self::HCL2))
        else {
            return Ok(());
        };
        let source = Source::new(&text, json, &hcl2);
        let spec = source.parse(cx)?;
        #[cfg(feature = "test-panic")]
        assert!(spec.id != "poisoned", "this build panics on the poisoned job");

        let verdict = judge(plan, cx, source, &spec)?;
        let registers = !matches!(verdict, Verdict::Same);
        Live::plan(plan, registers);
        let notes: &[u8] = match (plan.private() == COLLECTED, registers) {
            (true, true) => REGISTER_ANEW,
            (true, false) => COLLECTED,
            (false, true) => &[],
            (false, false) => ONLY_OPTIONS,
        };
        plan.set_private(notes.to_vec());
        match verdict {
            Verdict::Same => plan.keep(Self::JOBSPEC),
            Verdict::Register => {}
            Verdict::Replace(attribute) => plan.replace(attribute),
        }
        plan.set(Live::ID, spec.id.clone());
        plan.set(Live::NAME, spec.id);
        plan.set(Live::NAMESPACE, spec.namespace);
        Ok(())
    }
}

enum Verdict {
    /// The job runs as specified, and the jobspec is at most spelt differently.
    Same,
    Register,
    /// The job has moved, as this attribute shows.
    Replace(Attr<Live, String>),
}

fn judge(plan: &Plan<Job>, cx: &Context<Nomad>, source: Source, spec: &Spec) -> Result<Verdict> {
    let dry_run = |live| dry_run(plan, cx, source, spec, live);
    let Some((prior, live)) = plan.prior() else { return dry_run(None).map(|_| Verdict::Register) };
    let other_region = cx.region().is_none() && spec.region.as_ref().is_some_and(|region| *region != live.region);
    let keeps_old_job = plan.get(Job::DEREGISTER_ON_ID_CHANGE) == Some(false);
    let moves = [
        (other_region, Live::REGION),
        (spec.namespace != live.namespace, Live::NAMESPACE),
        (spec.id != live.id && !keeps_old_job, Live::ID),
    ];
    if let Some((_, attribute)) = moves.into_iter().find(|(moved, _)| *moved) {
        return Ok(Verdict::Replace(attribute));
    }
    if spec.id != live.id {
        return dry_run(None).map(|_| Verdict::Register);
    }

    // Nomad has nothing to compare a collected job with, so only an edit runs it again.
    let outcome = if plan.private() == COLLECTED { Json::Null } else { dry_run(Some(live))? };
    if let Some(changes) = diff::describe(&outcome["Diff"], !is_sensitive(cx)).filter(|_| !outcome.is_null()) {
        if outcome.number("JobModifyIndex") != live.index()? {
            return Err(conflict("job", &spec.id));
        }
        cx.warn(Error::new("Nomad will make these changes to the job").detail(changes));
        return Ok(Verdict::Register);
    }
    if !outcome.is_null() && spreads_differ(plan, cx, spec, live)? {
        cx.warn(Error::new("Nomad will make these changes to the job").detail("~ the job's `spread` blocks"));
        return Ok(Verdict::Register);
    }
    if live.status == "dead" && plan.get(Job::RERUN_IF_DEAD) == Some(true) {
        return Ok(Verdict::Register);
    }
    // An empty diff is not enough: an edit must reach Nomad even in a field that its diff leaves out.
    let before = prior.source();
    let is_respelt = || before.with_text(source.text) == source && before.parse(cx).is_ok_and(|old| old == *spec);
    Ok(if before == source || is_respelt() { Verdict::Same } else { Verdict::Register })
}

/// Whether the job's own `spread` blocks are not those of `spec`. Nomad's diff leaves them out.
fn spreads_differ(plan: &Plan<Job>, cx: &Context<Nomad>, spec: &Spec, live: &Live) -> Result<bool> {
    let wanted = spreads(&spec.job);
    if wanted.is_empty() && plan.private() != HAS_SPREADS {
        return Ok(false);
    }
    Ok(live.api(cx).find("job", &["job", &live.id])?.is_some_and(|job| spreads(&job) != wanted))
}

/// A job's own spreads, with Nomad's default filled in.
fn spreads(job: &Json) -> Vec<Json> {
    const DEFAULT_WEIGHT: i64 = 50;
    let spread = |spread: &Json| {
        let targets = spread["SpreadTarget"].as_array().into_iter().flatten();
        let targets: Vec<_> = targets.map(|target| (target.text("Value"), target.number("Percent"))).collect();
        json!([spread.text("Attribute"), spread["Weight"].as_i64().unwrap_or(DEFAULT_WEIGHT), targets])
    };
    job["Spreads"].as_array().into_iter().flatten().map(spread).collect()
}

/// Nomad's own plan, which validates the job and changes nothing.
fn dry_run(plan: &Plan<Job>, cx: &Context<Nomad>, source: Source, spec: &Spec, live: Option<&Live>) -> Result<Json> {
    let mut job = spec.job.clone();
    if let Some(live) = live.filter(|_| plan.get(Job::PRESERVE_COUNTS) == Some(true)) {
        keep_counts(&mut job, live);
    }
    let body = json!({ "Job": job, "Diff": live.is_some(), "PolicyOverride": plan.get(Job::POLICY_OVERRIDE) });
    let api = spec.api(cx).or_in_region(live.and_then(Live::region));
    let response = api.request("PUT", &["job", &spec.id, "plan"]).json(&body).idempotent().send()?;
    if live.is_none() && is_refusal(&response, NO_NAMESPACE) {
        // The same apply may yet create it.
        return Ok(Json::Null);
    }
    if response.status() == 400 || is_refusal(&response, " occurred:") {
        return Err(source.refused(cx, &response.text()));
    }
    let outcome: Json = success(response)?.json()?;
    if live.is_some() && !outcome["Diff"].is_object() {
        return Err(Error::new("Nomad's plan of the job has no diff"));
    }
    Ok(outcome)
}

fn keep_counts(job: &mut Json, live: &Live) {
    let counts: BTreeMap<_, _> = live.task_groups.iter().map(|group| (&group.name, group.count)).collect();
    for group in job.get_mut("TaskGroups").and_then(Json::as_array_mut).into_iter().flatten() {
        if let (Some(count), Some(group)) = (counts.get(&group.text("Name")), group.as_object_mut()) {
            group.insert("Count".to_owned(), json!(count));
        }
    }
}
