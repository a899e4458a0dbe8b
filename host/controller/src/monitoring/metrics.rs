//! What `/metrics` tells Prometheus. No label names a resource, so the series do not grow with a project.

use std::sync::Arc;

use bulkhead_model::codes;
use bulkhead_provider::Measurement;
use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use super::ProjectView;
use crate::{Condition, ControllerEvent};

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;
type Gauges = Family<Labels, Gauge>;
type Durations = Family<Labels, Histogram>;

const ACTIONS: [&str; 7] = ["create", "update", "replace", "delete", "import", "move", "forget"];

/// The metrics of one process.
pub struct Metrics {
    registry: Registry,
    passes: Counters,
    pass_time: Durations,
    last_pass: Gauges,
    resources: Gauges,
    drift: Counters,
    changes: Counters,
    loads: Counters,
    broken: Gauges,
    operation_time: Durations,
    traps: Counters,
    timeouts: Counters,
    denials: Counters,
    limits: Counters,
    fuel: Counters,
}

/// Counts the events of one project.
pub struct ProjectMetrics {
    all: Arc<Metrics>,
    name: Arc<str>,
}

impl Default for Metrics {
    fn default() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, metric: M, name: &str, help: &str) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("bulkhead");
        let mut counter = |name, help| add(&mut registry, Counters::default(), name, help);
        let passes = counter("passes", "Passes that this replica made, or tried to");
        let drift = counter("drift", "Objects found changed or gone in a way that needs repairing");
        let changes = counter("changes", "Changes made");
        let loads = counter("loads", "Readings of a project's files");
        let traps = counter("traps", "Operations whose guest trapped or panicked");
        let timeouts = counter("timeouts", "Operations that met their deadline, or a server that did not answer");
        let denials = counter("denials", "Operations that asked for something that was not granted");
        let limits = counter("limits_exceeded", "Operations that went past a limit, such as memory or fuel");
        let fuel = counter("fuel", "Fuel that guests used");
        let mut gauge = |name, help| add(&mut registry, Gauges::default(), name, help);
        let resources = gauge("resources", "Resource instances in each condition");
        let last_pass = gauge("last_pass_timestamp_seconds", "When a pass last ended, on any replica");
        let broken = gauge("configuration_broken", "1 while a project's files cannot be put in force");
        // From 1 ms to over 17 minutes.
        let empty = || Durations::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 11)));
        let pass_time = add(&mut registry, empty(), "pass_duration_seconds", "How long passes took");
        let operation_time = add(&mut registry, empty(), "operation_duration_seconds", "How long operations took");
        Self {
            registry,
            passes,
            pass_time,
            last_pass,
            resources,
            drift,
            changes,
            loads,
            broken,
            operation_time,
            traps,
            timeouts,
            denials,
            limits,
            fuel,
        }
    }
}

impl Metrics {
    /// Starts the project's counters at zero, without which Prometheus would miss their first rise.
    pub fn project(self: &Arc<Self>, name: &Arc<str>) -> ProjectMetrics {
        let start = |family: &Counters, label, values: &[&str]| {
            values.iter().for_each(|value| _ = family.get_or_create(&labels([("project", name), (label, value)])));
        };
        start(&self.passes, "result", &["ended", "failed", "locked"]);
        start(&self.loads, "result", &["accepted", "refused"]);
        start(&self.changes, "action", &ACTIONS);
        _ = self.drift.get_or_create(&labels([("project", name)]));
        ProjectMetrics { all: self.clone(), name: name.clone() }
    }

    /// Counts one reading of a project's files.
    pub fn loaded(&self, project: &str, is_accepted: bool) {
        let result = if is_accepted { "accepted" } else { "refused" };
        self.loads.get_or_create(&labels([("project", project), ("result", result)])).inc();
    }

    /// Counts one operation of a provider.
    pub fn measure(&self, measurement: &Measurement<'_>) {
        let Measurement { provider, operation, elapsed, fuel, fault, refusals, .. } = measurement;
        let operation = labels([("provider", provider), ("operation", operation)]);
        self.operation_time.get_or_create(&operation).observe(elapsed.as_secs_f64());
        let met = |codes: &[&str]| u64::from(fault.iter().chain(refusals).any(|code| codes.contains(code)));
        let provider = labels([("provider", provider)]);
        for (family, amount) in [
            (&self.traps, met(&[codes::TRAP, codes::PANIC])),
            (&self.timeouts, met(&[codes::DEADLINE, codes::TIMEOUT])),
            (&self.denials, met(&[codes::DENIED])),
            (&self.limits, met(&[codes::LIMIT])),
            (&self.fuel, *fuel),
        ] {
            family.get_or_create(&provider).inc_by(amount);
        }
    }

    pub(super) fn encode(&self, projects: &[Arc<ProjectView>]) -> String {
        for ProjectView { name, report, loaded } in projects.iter().map(Arc::as_ref) {
            let project = labels([("project", name)]);
            self.broken.get_or_create(&project).set(i64::from(!loaded.lock().errors.is_empty()));
            report.with(|report| {
                let ended = report.last_pass.as_ref().map_or(0, |pass| pass.ended.as_second());
                self.last_pass.get_or_create(&project).set(ended);
                for condition in Condition::ALL {
                    let labels = labels([("project", name), ("condition", condition.name())]);
                    self.resources.get_or_create(&labels).set(report.count(condition).try_into().unwrap_or(i64::MAX));
                }
            });
        }
        let mut encoded = String::new();
        text::encode(&mut encoded, &self.registry).expect("a string can be written to");
        encoded
    }
}

impl ProjectMetrics {
    /// Counts one event of the project's controller.
    pub fn count(&self, event: ControllerEvent<'_>) {
        let (Metrics { passes, pass_time, drift, changes, .. }, project) = (&*self.all, ("project", &*self.name));
        let (family, series) = match event {
            ControllerEvent::PassEnded { elapsed, .. } => {
                pass_time.get_or_create(&labels([project])).observe(elapsed.as_secs_f64());
                (passes, labels([project, ("result", "ended")]))
            }
            ControllerEvent::PassFailed => (passes, labels([project, ("result", "failed")])),
            ControllerEvent::Locked(_) => (passes, labels([project, ("result", "locked")])),
            ControllerEvent::Drifted { .. } => (drift, labels([project])),
            ControllerEvent::Changed { action, .. } => (changes, labels([project, ("action", action)])),
            ControllerEvent::PassBegan | ControllerEvent::StatusChanged { .. } | ControllerEvent::Diagnostic(_) => {
                return;
            }
        };
        family.get_or_create(&series).inc();
    }
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.into_iter().map(|(name, value)| (name, value.to_owned())).collect()
}
