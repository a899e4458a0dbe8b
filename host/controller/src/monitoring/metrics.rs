//! The metrics that `/metrics` serves to Prometheus.
//!
//! No label names a resource, so the number of series does not grow with the size of a project.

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
type Histograms = Family<Labels, Histogram>;

const ACTIONS: [&str; 7] = ["create", "update", "replace", "delete", "import", "move", "forget"];

/// The metrics of one replica.
pub struct Metrics {
    registry: Registry,
    passes: Counters,
    pass_duration: Histograms,
    last_pass: Gauges,
    resources: Gauges,
    drift: Counters,
    changes: Counters,
    loads: Counters,
    configuration_broken: Gauges,
    operation_duration: Histograms,
    traps: Counters,
    timeouts: Counters,
    denials: Counters,
    limits_exceeded: Counters,
    fuel: Counters,
}

/// Counts the events of one project.
pub(crate) struct ProjectMetrics {
    metrics: Arc<Metrics>,
    project: Arc<str>,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("bulkhead");
        let mut counter = |name, help| register(&mut registry, Counters::default(), name, help);
        let passes = counter("passes", "Passes that this replica ran or tried to run");
        let drift = counter("drift", "Objects found changed or gone in a way that needs repairing");
        let changes = counter("changes", "Changes made");
        let loads = counter("loads", "Attempts to load a project's configuration");
        let traps = counter("traps", "Operations in which the provider trapped or panicked");
        let timeouts = counter("timeouts", "Operations that ran past their deadline, or whose server did not answer");
        let denials = counter("denials", "Operations that asked for something that was not granted");
        let limits_exceeded = counter("limits_exceeded", "Operations that went past a limit, such as memory or fuel");
        let fuel = counter("fuel", "Fuel that providers used, which counts their WebAssembly instructions");
        let mut gauge = |name, help| register(&mut registry, Gauges::default(), name, help);
        let resources = gauge("resources", "Resource instances in each condition");
        let last_pass = gauge("last_pass_timestamp_seconds", "When a pass last ended, on any replica");
        let configuration_broken = gauge("configuration_broken", "1 while a project's current files cannot be loaded");
        let mut histogram =
            |name, help| register(&mut registry, Histograms::new_with_constructor(duration_histogram), name, help);
        let pass_duration = histogram("pass_duration_seconds", "How long passes took");
        let operation_duration = histogram("operation_duration_seconds", "How long operations took");
        Self {
            registry,
            passes,
            pass_duration,
            last_pass,
            resources,
            drift,
            changes,
            loads,
            configuration_broken,
            operation_duration,
            traps,
            timeouts,
            denials,
            limits_exceeded,
            fuel,
        }
    }
}

impl Metrics {
    /// Records one operation of a provider.
    pub fn record_operation(&self, measurement: &Measurement<'_>) {
        let Measurement { provider, operation, elapsed, fuel, fault, refusals, .. } = measurement;
        let operation_labels = labels([("provider", provider), ("operation", operation)]);
        self.operation_duration.get_or_create(&operation_labels).observe(elapsed.as_secs_f64());

        let provider_labels = labels([("provider", provider)]);
        let errors_by_counter: [(&Counters, &[&str]); 4] = [
            (&self.traps, &[codes::TRAP, codes::PANIC]),
            (&self.timeouts, &[codes::DEADLINE, codes::TIMEOUT]),
            (&self.denials, &[codes::DENIED]),
            (&self.limits_exceeded, &[codes::LIMIT]),
        ];
        for (counters, error_codes) in errors_by_counter {
            let had_error = fault.iter().chain(refusals).any(|code| error_codes.contains(code));
            // Adding zero creates the series.
            counters.get_or_create(&provider_labels).inc_by(u64::from(had_error));
        }
        self.fuel.get_or_create(&provider_labels).inc_by(*fuel);
    }

    /// Returns the metrics of one project. Its counters start at zero, or Prometheus would miss their first rise.
    pub(crate) fn for_project(self: &Arc<Self>, project: &Arc<str>) -> ProjectMetrics {
        let create_series = |counters: &Counters, label, values: &[&str]| {
            for value in values {
                _ = counters.get_or_create(&labels([("project", project), (label, value)]));
            }
        };
        create_series(&self.passes, "result", &["ended", "failed", "locked"]);
        create_series(&self.loads, "result", &["accepted", "refused"]);
        create_series(&self.changes, "action", &ACTIONS);
        _ = self.drift.get_or_create(&labels([("project", project)]));
        ProjectMetrics { metrics: self.clone(), project: project.clone() }
    }

    /// Records one attempt to load a project's files.
    pub(crate) fn record_load(&self, project: &str, is_accepted: bool) {
        let result = if is_accepted { "accepted" } else { "refused" };
        self.loads.get_or_create(&labels([("project", project), ("result", result)])).inc();
    }

    /// Brings the gauges up to date, and returns all metrics as OpenMetrics text.
    pub(super) fn encode(&self, projects: &[Arc<ProjectView>]) -> String {
        for project in projects {
            self.update_gauges(project);
        }
        let mut encoded = String::new();
        text::encode(&mut encoded, &self.registry).expect("writing to a string cannot fail");
        encoded
    }

    fn update_gauges(&self, project: &ProjectView) {
        let project_labels = labels([("project", &project.name)]);
        self.configuration_broken.get_or_create(&project_labels).set(i64::from(project.has_load_errors()));
        project.report.with(|report| {
            let ended = report.last_pass.as_ref().map_or(0, |pass| pass.ended.as_second());
            self.last_pass.get_or_create(&project_labels).set(ended);
            for condition in Condition::ALL {
                let condition_labels = labels([("project", &project.name), ("condition", condition.name())]);
                let count = i64::try_from(report.count(condition)).unwrap_or(i64::MAX);
                self.resources.get_or_create(&condition_labels).set(count);
            }
        });
    }
}

impl ProjectMetrics {
    /// Records one event of the project's controller.
    pub(crate) fn record_event(&self, event: ControllerEvent<'_>) {
        let Metrics { passes, pass_duration, drift, changes, .. } = &*self.metrics;
        let project = ("project", &*self.project);
        let increment = |counters: &Counters, labels: Labels| {
            counters.get_or_create(&labels).inc();
        };
        match event {
            ControllerEvent::PassEnded { elapsed, .. } => {
                pass_duration.get_or_create(&labels([project])).observe(elapsed.as_secs_f64());
                increment(passes, labels([project, ("result", "ended")]));
            }
            ControllerEvent::PassFailed => increment(passes, labels([project, ("result", "failed")])),
            ControllerEvent::Locked(_) => increment(passes, labels([project, ("result", "locked")])),
            ControllerEvent::Drifted { .. } => increment(drift, labels([project])),
            ControllerEvent::Changed { action, .. } => increment(changes, labels([project, ("action", action)])),
            ControllerEvent::PassBegan | ControllerEvent::StatusChanged { .. } | ControllerEvent::Diagnostic(_) => {}
        }
    }
}

/// Adds `metric` to the registry, and returns a handle to it.
fn register<M: Metric + Clone>(registry: &mut Registry, metric: M, name: &str, help: &str) -> M {
    registry.register(name, help, metric.clone());
    metric
}

/// Returns a histogram whose buckets range from 1 ms to over 17 minutes.
fn duration_histogram() -> Histogram {
    Histogram::new(exponential_buckets(0.001, 4.0, 11))
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.into_iter().map(|(name, value)| (name, value.to_owned())).collect()
}
