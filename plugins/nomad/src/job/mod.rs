//! The resource `nomad_job`: registering, reading and stopping a job.
//!
//! A job's *modify index* is a number that Nomad raises with each change to its specification. Registrations are
//! conditional on it, so that they never overwrite a change that was made elsewhere.

mod censor;
mod deployment;
mod diff;
mod live;
mod plan;
mod spec;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{Value as Json, json};

use self::live::Live;
use self::spec::{Hcl2, Source, Spec};
use crate::Nomad;
use crate::api::{Api, already_exists_error, conflict_error, says_not_found, split_id, success};
use crate::json::Fields;

// Nomad refuses a job with a plain-text 500, so only these words tell why.
const INDEX_MISMATCH: &str = "Enforcing job modify index";
const NO_NAMESPACE: &str = "nonexistent namespace";

/// The planned private state of an update that changes nothing in Nomad. Registering an unchanged job is not
/// harmless: it runs a finished batch job again, once its allocations have been garbage-collected.
const ONLY_OPTIONS: &[u8] = br#"{"only_options":true}"#;
/// The private state of a finished batch job that Nomad has garbage-collected.
const COLLECTED: &[u8] = br#"{"collected":true}"#;
/// The planned private state of a garbage-collected job that must be registered again.
const REGISTER_ANEW: &[u8] = br#"{"register_anew":true}"#;
/// The private state of a job that has a job-level `spread` block, which Nomad's diff leaves out.
const HAS_SPREADS: &[u8] = br#"{"has_spreads":true}"#;

/// A job.
#[derive(Schema, Default)]
#[schema(announces_create, timeouts(create = "5m", update = "5m"), key(id, namespace))]
pub(crate) struct Job {
    /// The job's specification.
    jobspec: String,
    /// Whether `jobspec` is JSON rather than HCL.
    json: Option<bool>,
    /// How to read a `jobspec` in HCL.
    #[schema(block, max = 1)]
    hcl2: Vec<Hcl2>,
    /// Returns once the job is registered, without waiting for its deployment.
    #[schema(default = true)]
    detach: bool,
    /// Leaves the count of each existing group as it is, as an autoscaler needs.
    #[schema(default = false)]
    preserve_counts: bool,
    /// Registers the job again whenever it is dead.
    #[schema(default = false)]
    rerun_if_dead: bool,
    /// Overrides soft-mandatory Sentinel policies.
    policy_override: Option<bool>,
    /// Stops the job when it is destroyed.
    #[schema(default = true)]
    deregister_on_destroy: bool,
    /// Stops the old job when the id in `jobspec` changes.
    #[schema(default = true)]
    deregister_on_id_change: bool,
    /// Also removes the job from Nomad's records when it is destroyed.
    purge_on_destroy: Option<bool>,

    preserve_resources: Unsupported<bool>,
    read_allocation_ids: Unsupported<bool>,
}

impl Job {
    fn source(&self) -> Source<'_> {
        Source::new(&self.jobspec, self.json, &self.hcl2)
    }

    /// Registers the job, if its modify index is still `index`.
    fn register(&self, api: &Api, spec: &Spec, index: i64) -> Result<http::Response> {
        let body = json!({
            "Job": spec.job,
            "Submission": self.source().submission(),
            "EnforceIndex": true,
            "JobModifyIndex": index,
            "PolicyOverride": self.policy_override,
            "PreserveCounts": self.preserve_counts,
        });
        api.request("PUT", &["jobs"]).json(&body).send()
    }

    /// Saves a checkpoint of a registration, waits for its deployment unless `detach` is set, and reads the job back.
    fn finish_registration(&self, api: &Api, spec: &Spec, response: http::Response) -> Result<Live> {
        let registered: Json = success(response)?.json()?;
        let index = registered.number("JobModifyIndex");
        let evaluation = registered.text("EvalID");
        api.cx.checkpoint(Stage::Complete, self, &Live::from_spec(spec, index));
        let read_back = || {
            api.watch("the job to read back", ("job", &["job", &spec.id]), |job| match job {
                Some(job) => Ok(Poll::Ready(Live::new(&job))),
                None => Err(Error::new(format!("the job {:?} was purged after it was registered", spec.id))),
            })
        };
        if self.detach || evaluation.is_empty() {
            return read_back();
        }

        api.cx.checkpoint(Stage::Complete, self, &read_back()?);
        let deployment = deployment::wait(api, &evaluation, index).map_err(|error| match error.code() {
            Some("timeout") => error.hint("the job is registered; `timeouts` bounds the wait, and `detach` skips it"),
            _ => error,
        })?;
        let mut live = read_back()?;
        if let Some(deployment) = deployment {
            live.deployment_id = Some(deployment.text("ID"));
            live.deployment_status = Some(deployment.text("Status"));
        }
        Ok(live)
    }
}

impl Resource for Job {
    type Provider = Nomad;
    type Output = Live;

    fn create(&mut self, cx: &Context<Nomad>) -> Result<Live> {
        let spec = self.source().parse(cx).map_err(Error::rejected)?;
        let api = spec.api(cx);
        let index = index_for_new_job(&api, &spec).map_err(Error::rejected)?;
        cx.checkpoint(Stage::Intended, self, &Live::intended(&spec, index));
        let response = self.register(&api, &spec, index)?;
        if is_refusal(&response, INDEX_MISMATCH) {
            return Err(job_exists_error(&spec).rejected());
        }
        if is_refusal(&response, NO_NAMESPACE) {
            return Err(Self::JOBSPEC.error(format!("Nomad has no namespace {:?}", spec.namespace)).rejected());
        }
        self.finish_registration(&api, &spec, response)
    }

    fn read(mut self, cx: &Context<Nomad>, prior: Live) -> Result<Option<(Self, Live)>> {
        let api = prior.api(cx);
        let Some(job) = api.find("job", &["job", &prior.id])? else {
            // Nomad forgets a batch job some hours after it has finished. That is no reason to run it again.
            if prior.ran_once() && !self.rerun_if_dead {
                return Ok(Some((self, prior.collected(cx))));
            }
            return Ok(None);
        };
        if prior.is_only_intended() {
            // A stopped job was there before the create, which would have started it.
            if job.flag("Stop") {
                return Ok(None);
            }
            // Bulkhead compares this with what was being created, to tell someone else's job from this one.
            self.jobspec = read_submission(&api, &job)?.text("Source");
        }
        cx.set_private(if job["Spreads"][0].is_null() { Vec::new() } else { HAS_SPREADS.to_vec() });
        let mut live = Live::new(&job);
        live.deployment_id = prior.deployment_id;
        live.deployment_status = prior.deployment_status;
        Ok(Some((self, live)))
    }

    fn delete(&self, cx: &Context<Nomad>, live: &Live) -> Result<()> {
        if !self.deregister_on_destroy {
            return Ok(());
        }
        // Nomad has no check-and-set for this, so the index is compared just before.
        let Some(job) = live.api(cx).find("job", &["job", &live.id])? else { return Ok(()) };
        if !job.flag("Stop") && job.number("JobModifyIndex") != live.index()? {
            return Err(conflict_error("job", &live.id));
        }
        let purge = self.purge_on_destroy.unwrap_or_default().to_string();
        let request = live.api(cx).request("DELETE", &["job", &live.id]).query("purge", &purge);
        success(request.idempotent().send()?)?;
        Ok(())
    }
}

impl Update for Job {
    fn update(&mut self, cx: &Context<Nomad>, _: &Self, prior: Live) -> Result<Live> {
        let private_state = cx.private();
        if private_state == ONLY_OPTIONS || private_state == COLLECTED {
            cx.set_private(if private_state == COLLECTED { private_state } else { Vec::new() });
            return Ok(prior);
        }
        let spec = self.source().parse(cx)?;
        let is_same_job = spec.id == prior.id;
        // A job stays where it is when the region is removed from its jobspec.
        let prior_region = if is_same_job { prior.region() } else { None };
        let api = spec.api(cx).or_in_region(prior_region);
        let is_registered = is_same_job && private_state != REGISTER_ANEW;
        let index = if is_registered { prior.index()? } else { index_for_new_job(&api, &spec)? };
        cx.set_private(Vec::new());
        let response = self.register(&api, &spec, index)?;
        if is_refusal(&response, INDEX_MISMATCH) {
            return Err(conflict_error("job", &spec.id));
        }
        self.finish_registration(&api, &spec, response)
    }
}

impl Import for Job {
    fn import(cx: &Context<Nomad>, id: &str) -> Result<Option<(Self, Live)>> {
        let (id, namespace) = split_id(id)?;
        let api = Api::new(cx).in_namespace(namespace);
        let Some(job) = api.find("job", &["job", id])? else { return Ok(None) };
        let submission = read_submission(&api, &job)?;

        // Nomad keeps the source only if whoever registered the job sent it along.
        let (jobspec, is_json) = match submission.text("Source") {
            source if source.is_empty() => (format!("{job:#}\n"), true),
            source => (source, submission["Format"] == "json"),
        };
        let imported = Self {
            jobspec,
            json: if is_json { Some(true) } else { None },
            hcl2: Hcl2::blocks_for(submission.text_map("VariableFlags")),
            detach: true,
            deregister_on_destroy: true,
            deregister_on_id_change: true,
            ..Self::default()
        };
        Ok(Some((imported, Live::new(&job))))
    }
}

impl Validate for Job {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        let hcl2 = config.get(Self::HCL2).unwrap_or_default();
        if hcl2.iter().any(|hcl2| hcl2.allow_fs) {
            let error = Self::HCL2.error("`allow_fs` is not supported by this provider");
            problems.error(error.hint("read the file in the configuration, and pass its text in `vars`"));
        }
        if let (Some(jobspec), Some(json)) = (config.get(Self::JOBSPEC), config.get(Self::JSON))
            && let Err(error) = Source::new(&jobspec, json, &hcl2).check()
        {
            problems.error(error);
        }
    }
}

/// Returns the source from which this version of `job` was registered, or null if Nomad was not given it.
fn read_submission(api: &Api, job: &Json) -> Result<Json> {
    let request = api.request("GET", &["job", &job.text("ID"), "submission"]);
    let response = request.query("version", &job.number("Version").to_string()).send()?;
    if says_not_found(&response, "job source") { Ok(Json::Null) } else { success(response)?.json() }
}

/// Returns the modify index at which a new job can be registered, and fails if the job exists. A stopped job may be
/// overwritten, since that is what a destroy leaves behind.
fn index_for_new_job(api: &Api, spec: &Spec) -> Result<i64> {
    match api.find("job", &["job", &spec.id])? {
        None => Ok(0),
        Some(job) if job.flag("Stop") => Ok(job.number("JobModifyIndex")),
        Some(_) => Err(job_exists_error(spec)),
    }
}

fn job_exists_error(spec: &Spec) -> Error {
    already_exists_error("job", &format!("{}@{}", spec.id, spec.namespace)).at(Job::JOBSPEC)
}

/// Returns whether anything that Nomad says about the job could reveal a sensitive value.
fn is_sensitive(cx: &Context<Nomad>) -> bool {
    cx.is_sensitive(Job::JOBSPEC) || cx.is_sensitive(Job::HCL2)
}

/// Returns whether `response` is an error whose body contains `words`.
fn is_refusal(response: &http::Response, words: &str) -> bool {
    response.status() >= 400 && response.text().contains(words)
}
