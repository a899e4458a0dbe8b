//! The computed attributes of `nomad_job`, which describe the job as Nomad has it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::Value as Json;

use super::spec::Spec;
use super::{COLLECTED, Job};
use crate::Nomad;
use crate::api::Api;
use crate::json::Fields;

/// The status of a job in the checkpoint (the record for crash recovery) that precedes its registration. Nomad has
/// no such status.
const INTENDED: &str = "intended";

#[derive(Schema, Default)]
pub(crate) struct Live {
    /// The job's id.
    #[schema(quotes = "hcl2")]
    pub(super) id: String,
    /// The job's id, too.
    #[schema(quotes = "hcl2")]
    name: String,
    /// Its namespace.
    #[schema(quotes = "hcl2")]
    pub(super) namespace: String,
    /// Its region.
    #[schema(quotes = "hcl2")]
    pub(super) region: String,
    /// Its scheduler, such as `service`.
    #[schema(quotes = "hcl2")]
    r#type: String,
    /// `pending`, `running` or `dead`.
    pub(super) status: String,
    /// More about the status.
    status_description: String,
    /// The index of the last change to its specification.
    pub(super) modify_index: String,
    /// The index at which it was first registered.
    create_index: i64,
    /// Its version, from 0.
    version: i64,
    /// When that version was submitted, in nanoseconds since 1970.
    submit_time: String,
    /// Its priority.
    #[schema(echoes = "jobspec", echoes = "hcl2")]
    priority: i64,
    /// The job that launched it, if any.
    parent_id: String,
    /// Whether it has been stopped.
    stop: bool,
    /// Whether this version has been deployed successfully.
    stable: bool,
    /// Whether it is placed whole or not at all.
    #[schema(echoes = "jobspec", echoes = "hcl2")]
    all_at_once: bool,
    /// Where it may run.
    #[schema(echoes = "jobspec", echoes = "hcl2")]
    datacenters: BTreeSet<String>,
    /// The constraints on the whole job.
    #[schema(echoes = "jobspec", echoes = "hcl2")]
    constraints: Vec<Constraint>,
    /// How it is updated.
    #[schema(echoes = "jobspec", echoes = "hcl2")]
    update_strategy: Vec<Strategy>,
    /// When it is launched, if it is periodic.
    #[schema(echoes = "jobspec", echoes = "hcl2")]
    periodic_config: Vec<Periodic>,
    /// Its groups.
    #[schema(echoes = "jobspec", echoes = "hcl2")]
    pub(super) task_groups: Vec<Group>,
    /// The deployment that was waited for, unless `detach` is set.
    pub(super) deployment_id: Option<String>,
    /// How that deployment ended.
    pub(super) deployment_status: Option<String>,

    allocation_ids: Unsupported<Vec<String>>,
}

#[derive(Schema)]
pub(crate) struct Constraint {
    ltarget: String,
    rtarget: String,
    operand: String,
}

#[derive(Schema)]
pub(crate) struct Strategy {
    stagger: String,
    max_parallel: i64,
    health_check: String,
    min_healthy_time: String,
    healthy_deadline: String,
    auto_revert: bool,
    canary: i64,
}

#[derive(Schema)]
pub(crate) struct Periodic {
    enabled: bool,
    spec: String,
    spec_type: String,
    prohibit_overlap: bool,
    timezone: String,
}

#[derive(Schema)]
pub(crate) struct Group {
    pub(super) name: String,
    pub(super) count: i64,
    meta: BTreeMap<String, String>,
    update_strategy: Vec<Strategy>,
    volumes: Vec<Volume>,
    task: Vec<Task>,
}

#[derive(Schema)]
pub(crate) struct Volume {
    name: String,
    r#type: String,
    read_only: bool,
    source: String,
}

#[derive(Schema)]
pub(crate) struct Task {
    name: String,
    driver: String,
    meta: BTreeMap<String, String>,
    volume_mounts: Vec<Mount>,
}

#[derive(Schema)]
pub(crate) struct Mount {
    volume: String,
    destination: String,
    read_only: bool,
}

impl Live {
    pub(super) fn new(job: &Json) -> Self {
        Self {
            id: job.text("ID"),
            name: job.text("ID"),
            namespace: job.text("Namespace"),
            region: job.text("Region"),
            r#type: job.text("Type"),
            status: job.text("Status"),
            status_description: job.text("StatusDescription"),
            modify_index: job.number("JobModifyIndex").to_string(),
            create_index: job.number("CreateIndex"),
            version: job.number("Version"),
            submit_time: job.number("SubmitTime").to_string(),
            priority: job.number("Priority"),
            parent_id: job.text("ParentID"),
            stop: job.flag("Stop"),
            stable: job.flag("Stable"),
            all_at_once: job.flag("AllAtOnce"),
            datacenters: job.texts("Datacenters").into_iter().collect(),
            constraints: job.items("Constraints").iter().map(constraint).collect(),
            update_strategy: block(&job["Update"], strategy),
            periodic_config: block(&job["Periodic"], periodic),
            task_groups: job.items("TaskGroups").iter().map(group).collect(),
            ..Self::default()
        }
    }

    /// Returns enough attributes to find a registered job again, before it has been read back.
    pub(super) fn from_spec(spec: &Spec, modify_index: i64) -> Self {
        let region = spec.region.clone().unwrap_or_default();
        let modify_index = modify_index.to_string();
        Self { region, modify_index, ..Self::new(&spec.job) }
    }

    /// Returns enough attributes to find a job that is about to be registered.
    pub(super) fn intended(spec: &Spec, modify_index: i64) -> Self {
        Self { status: INTENDED.to_owned(), ..Self::from_spec(spec, modify_index) }
    }

    pub(super) fn is_only_intended(&self) -> bool {
        self.status == INTENDED
    }

    /// Returns whether the job was registered as one that runs once and then ends by itself.
    pub(super) fn ran_once(&self) -> bool {
        let is_batch = matches!(self.r#type.as_str(), "batch" | "sysbatch");
        // Nomad never lets a periodic or parameterized job end, and runs only their children.
        is_batch && self.create_index > 0 && self.periodic_config.is_empty() && !self.stop
    }

    /// Returns the last seen attributes of a job that Nomad has garbage-collected, and records that in the private
    /// state.
    pub(super) fn collected(self, cx: &Context<Nomad>) -> Self {
        cx.set_private(COLLECTED.to_vec());
        Self { status: "dead".to_owned(), ..self }
    }

    pub(super) fn api<'a>(&self, cx: &'a Context<Nomad>) -> Api<'a> {
        Api::new(cx).in_namespace(&self.namespace).or_in_region(self.region())
    }

    pub(super) fn region(&self) -> Option<&str> {
        if self.region.is_empty() { None } else { Some(&self.region) }
    }

    pub(super) fn index(&self) -> Result<i64> {
        let index = &self.modify_index;
        index.parse().map_err(|_| Error::new(format!("the state's `modify_index` is not a number: {index:?}")))
    }

    /// Plans every attribute that a registration can change: as unknown if the apply registers the job, and as
    /// unchanged otherwise.
    pub(super) fn plan(plan: &mut Plan<Job>, registers: bool) {
        macro_rules! plan_attributes {
            ($($name:ident)*) => { $(if registers { plan.recompute(Self::$name) } else { plan.keep(Self::$name) })* };
        }
        plan_attributes! {
            REGION TYPE STATUS STATUS_DESCRIPTION MODIFY_INDEX CREATE_INDEX VERSION SUBMIT_TIME PRIORITY PARENT_ID
            STOP STABLE ALL_AT_ONCE DATACENTERS CONSTRAINTS UPDATE_STRATEGY PERIODIC_CONFIG TASK_GROUPS
            DEPLOYMENT_ID DEPLOYMENT_STATUS
        }
    }
}

/// Converts an optional object to a list of at most one item, which is how the Go provider stores it.
fn block<T>(json: &Json, read: fn(&Json) -> T) -> Vec<T> {
    if json.is_object() { vec![read(json)] } else { Vec::new() }
}

fn constraint(json: &Json) -> Constraint {
    Constraint { ltarget: json.text("LTarget"), rtarget: json.text("RTarget"), operand: json.text("Operand") }
}

fn strategy(json: &Json) -> Strategy {
    Strategy {
        stagger: format_go_duration(&json["Stagger"]),
        max_parallel: json.number("MaxParallel"),
        health_check: json.text("HealthCheck"),
        min_healthy_time: format_go_duration(&json["MinHealthyTime"]),
        healthy_deadline: format_go_duration(&json["HealthyDeadline"]),
        auto_revert: json.flag("AutoRevert"),
        canary: json.number("Canary"),
    }
}

fn periodic(json: &Json) -> Periodic {
    Periodic {
        enabled: json.flag("Enabled"),
        spec: json.text("Spec"),
        spec_type: json.text("SpecType"),
        prohibit_overlap: json.flag("ProhibitOverlap"),
        timezone: json.text("TimeZone"),
    }
}

fn group(json: &Json) -> Group {
    Group {
        name: json.text("Name"),
        count: json.number("Count"),
        meta: json.text_map("Meta"),
        update_strategy: block(&json["Update"], strategy),
        volumes: json.entries("Volumes").map(|(_, json)| volume(json)).collect(),
        task: json.items("Tasks").iter().map(task).collect(),
    }
}

fn volume(json: &Json) -> Volume {
    Volume {
        name: json.text("Name"),
        r#type: json.text("Type"),
        read_only: json.flag("ReadOnly"),
        source: json.text("Source"),
    }
}

fn task(json: &Json) -> Task {
    Task {
        name: json.text("Name"),
        driver: json.text("Driver"),
        meta: json.text_map("Meta"),
        volume_mounts: json.items("VolumeMounts").iter().map(mount).collect(),
    }
}

fn mount(json: &Json) -> Mount {
    Mount { volume: json.text("Volume"), destination: json.text("Destination"), read_only: json.flag("ReadOnly") }
}

/// Formats nanoseconds as Go writes a duration: `500ms`, `30s`, `5m0s`, `1h0m0s`.
fn format_go_duration(nanoseconds: &Json) -> String {
    let total = Duration::from_nanos(nanoseconds.as_u64().unwrap_or_default());
    let minutes = total.as_secs() / 60;
    let seconds = Duration::new(total.as_secs() % 60, total.subsec_nanos());
    match minutes {
        0 if total.is_zero() => "0s".to_owned(),
        0 => format!("{seconds:?}"),
        1..60 => format!("{minutes}m{}s", seconds.as_secs_f64()),
        _ => format!("{}h{}m{}s", minutes / 60, minutes % 60, seconds.as_secs_f64()),
    }
}
