//! `nomad_job`: registering, reading and stopping a job.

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
use crate::api::{Api, conflict, says_not_found, split_id, success, taken};
use crate::json::Fields;

/// Nomad refuses a job with a plain-text 500, so only these words tell why.
const INDEX_MOVED: &str = "Enforcing job modify index";
const NO_NAMESPACE: &str = "nonexistent namespace";
/// The plan's note to an update that has nothing to tell Nomad. To register an unchanged job is not
/// harmless: it runs a finished batch job again, once its allocations have been collected.
const ONLY_OPTIONS: &[u8] = br#"{"only_options":true}"#;
/// The note on a finished batch job that Nomad no longer has.
const COLLECTED: &[u8] = br#"{"collected":true}"#;
/// The plan's note to the update of such a job, whose jobspec has changed.
const REGISTER_ANEW: &[u8] = br#"{"register_anew":true}"#;
/// The note on a job that has a `spread` of its own, which Nomad's diff leaves out.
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

    /// Puts a registration on record, and waits for its deployment if that is wanted.
    fn follow(&self, api: &Api, spec: &Spec, response: http::Response) -> Result<Live> {
        let registered: Json = success(response)?.json()?;
        let (index, evaluation) = (registered.number("JobModifyIndex"), registered.text("EvalID"));
        api.cx.checkpoint(Stage::Complete, self, &Live::of(spec, index));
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
        (live.deployment_id, live.deployment_status) =
            deployment.map(|done| (done.text("ID"), done.text("Status"))).unzip();
        Ok(live)
    }
}

impl Resource for Job {
    type Provider = Nomad;
    type Output = Live;

    fn create(&mut self, cx: &Context<Nomad>) -> Result<Live> {
        let spec = self.source().parse(cx).map_err(Error::rejected)?;
        let api = spec.api(cx);
        let index = vacancy(&api, &spec).map_err(Error::rejected)?;
        cx.checkpoint(Stage::Intended, self, &Live::intended(&spec, index));
        let response = self.register(&api, &spec, index)?;
        if is_refusal(&response, INDEX_MOVED) {
            return Err(in_the_way(&spec).rejected());
        }
        if is_refusal(&response, NO_NAMESPACE) {
            return Err(Self::JOBSPEC.error(format!("Nomad has no namespace {:?}", spec.namespace)).rejected());
        }
        self.follow(&api, &spec, response)
    }

    fn read(mut self, cx: &Context<Nomad>, before: Live) -> Result<Option<(Self, Live)>> {
        let api = before.api(cx);
        let Some(job) = api.find("job", &["job", &before.id])? else {
            // Nomad forgets a batch job some hours after it has finished. That is no reason to run it again.
            let stays_done = before.ran_once() && !self.rerun_if_dead;
            return Ok(stays_done.then(|| (self, before.collected(cx))));
        };
        if before.is_only_intended() {
            // A stopped job was there before the create, which would have started it.
            if job.flag("Stop") {
                return Ok(None);
            }
            // The host compares this with what was being created, to tell a stranger's job from ours.
            self.jobspec = submitted(&api, &job)?.text("Source");
        }
        cx.set_private(if job["Spreads"][0].is_null() { Vec::new() } else { HAS_SPREADS.to_vec() });
        let mut live = Live::new(&job);
        (live.deployment_id, live.deployment_status) = (before.deployment_id, before.deployment_status);
        Ok(Some((self, live)))
    }

    fn delete(&self, cx: &Context<Nomad>, live: &Live) -> Result<()> {
        if !self.deregister_on_destroy {
            return Ok(());
        }
        // Nomad has no check-and-set for this, so the index is compared just before.
        let Some(job) = live.api(cx).find("job", &["job", &live.id])? else { return Ok(()) };
        if !job.flag("Stop") && job.number("JobModifyIndex") != live.index()? {
            return Err(conflict("job", &live.id));
        }
        let purge = self.purge_on_destroy.unwrap_or_default().to_string();
        success(live.api(cx).request("DELETE", &["job", &live.id]).query("purge", &purge).idempotent().send()?)
            .map(drop)
    }
}

impl Update for Job {
    fn update(&mut self, cx: &Context<Nomad>, _: &Self, before: Live) -> Result<Live> {
        let notes = cx.private();
        if notes == ONLY_OPTIONS || notes == COLLECTED {
            cx.set_private(if notes == COLLECTED { notes } else { Vec::new() });
            return Ok(before);
        }
        let spec = self.source().parse(cx)?;
        // A job whose jobspec no longer names a region stays where it is.
        let api = spec.api(cx).or_in_region(before.region().filter(|_| spec.id == before.id));
        let is_there = spec.id == before.id && notes != REGISTER_ANEW;
        let index = if is_there { before.index()? } else { vacancy(&api, &spec)? };
        cx.set_private(Vec::new());
        let response = self.register(&api, &spec, index)?;
        if is_refusal(&response, INDEX_MOVED) {
            return Err(conflict("job", &spec.id));
        }
        self.follow(&api, &spec, response)
    }
}

impl Import for Job {
    fn import(cx: &Context<Nomad>, id: &str) -> Result<Option<(Self, Live)>> {
        let (id, namespace) = split_id(id)?;
        let api = Api::new(cx).in_namespace(namespace);
        let Some(job) = api.find("job", &["job", id])? else { return Ok(None) };
        let submission = submitted(&api, &job)?;

        // Nomad keeps the source only if whoever registered the job sent it along.
        let (jobspec, is_json) = match submission.text("Source") {
            source if source.is_empty() => (format!("{job:#}\n"), true),
            source => (source, submission["Format"] == "json"),
        };
        let imported = Self {
            jobspec,
            json: is_json.then_some(true),
            hcl2: Hcl2::with_vars(submission.text_map("VariableFlags")).into_iter().collect(),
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

/// The source from which this version of `job` was registered, or null if Nomad was not given it.
fn submitted(api: &Api, job: &Json) -> Result<Json> {
    let request = api.request("GET", &["job", &job.text("ID"), "submission"]);
    let response = request.query("version", &job.number("Version").to_string()).send()?;
    if says_not_found(&response, "job source") { Ok(Json::Null) } else { success(response)?.json() }
}

/// The modify index at which a new job can be registered. A stopped job is not in the way, since
/// that is what a destroy leaves behind.
fn vacancy(api: &Api, spec: &Spec) -> Result<i64> {
    match api.find("job", &["job", &spec.id])? {
        None => Ok(0),
        Some(job) if job.flag("Stop") => Ok(job.number("JobModifyIndex")),
        Some(_) => Err(in_the_way(spec)),
    }
}

fn in_the_way(spec: &Spec) -> Error {
    taken("job", &format!("{}@{}", spec.id, spec.namespace)).at(Job::JOBSPEC)
}

/// Whether anything that Nomad says of the job could give away a sensitive value.
fn is_sensitive(cx: &Context<Nomad>) -> bool {
    cx.is_sensitive(Job::JOBSPEC) || cx.is_sensitive(Job::HCL2)
}

fn is_refusal(response: &http::Response, words: &str) -> bool {
    response.status() >= 400 && response.text().contains(words)
}
