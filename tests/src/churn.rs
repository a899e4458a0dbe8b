//! The "restarting controller" incident: tagged queues, tags changed by hand, and a provider that traps at random.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use parking_lot::Mutex;
use serde_json::{Value as Json, json};

use crate::{Project, Reconciler, Response, Sqs, required_path};

const GRANTS: &str = include_str!("../../host/cli/providers/aws.toml");

/// 400 queues on moto, and the controller that keeps them.
pub struct Churn {
    /// The controller.
    pub reconciler: Reconciler,
    project: Project,
    sqs: Sqs,
    random: fastrand::Rng,
    notes: Arc<Mutex<Notes>>,
}

#[derive(Default)]
struct Notes {
    /// By queue: since when its tags have been wrong.
    wrong: HashMap<String, Instant>,
    /// The queues whose repair has not been read back. If it were undone now, the provider would wait
    /// for it to show until its deadline.
    settling: HashSet<String>,
    repaired: Vec<Duration>,
}

impl Churn {
    /// How many queues there are.
    pub const QUEUES: usize = 400;

    /// Starts the controller on an empty account. A trap in a create can taint a queue, so it may replace.
    pub fn start(bulkhead: &Path, flags: &str) -> Self {
        let (project, sqs, notes) = (Project::new(bulkhead), Sqs::start(), Arc::<Mutex<Notes>>::default());
        let source = required_path("BULKHEAD_TEST_GUESTS").join("aws_that_panics.wasm");
        project.write("bulkhead.toml", format!("[providers.aws]\nsource = {source:?}\n{GRANTS}"));
        project.write("provider.tf", Sqs::provider(&sqs.proxy().url(), ""));
        let count = Self::QUEUES;
        let main = format!(
            r#"resource "aws_sqs_queue" "all" {{
              count = {count}
              name  = "queue-${{count.index}}"
              tags  = {{ team = "orders", tier = "gold", name = "queue-${{count.index}}" }}
            }}
            "#
        );
        project.write("main.tf", main);

        let seen = notes.clone();
        sqs.intercept(move |call| {
            let name = call.input["QueueUrl"].as_str()?.rsplit('/').next()?;
            let notes = &mut *seen.lock();
            if call.action == "ListQueueTags" && notes.settling.remove(name) {
                // Answered under the lock, so that no disturbance comes first.
                let (status, body) = call.forward();
                return Some(Response::json(status, &body));
            }
            let since = ["TagQueue", "UntagQueue"].contains(&call.action).then(|| notes.wrong.remove(name))??;
            notes.repaired.push(since.elapsed());
            notes.settling.insert(name.to_owned());
            None
        });
        let reconciler = Reconciler::start(&project, &format!("{flags} -allow-destroy"));
        Self { reconciler, project, sqs, random: fastrand::Rng::with_seed(400), notes }
    }

    /// Waits until every queue has been made.
    pub fn wait_for_queues(&self) {
        // In steps, since one wait has a time limit.
        for left in [300, 200, 100, 10, 2, 0] {
            self.reconciler.wait_until("more queues", || {
                thread::sleep(Duration::from_millis(500));
                self.made() >= Self::QUEUES - left
            });
        }
    }

    /// How many queues have been made and not tainted. The status would also count a trap in a read.
    fn made(&self) -> usize {
        let changes = self.reconciler.events("changed");
        let made = changes.iter().filter_map(|change| change["resource"].as_str()).collect::<HashSet<_>>().len();
        let state = fs::read(self.project.path("terraform.tfstate")).unwrap_or_default();
        let state: Json = serde_json::from_slice(&state).unwrap_or_default();
        let instances = state["resources"][0]["instances"].as_array().into_iter().flatten();
        made.max(instances.filter(|instance| instance["status"].is_null()).count())
    }

    /// Changes, adds or removes a tag by hand, on a queue whose tags are right.
    pub fn disturb(&mut self) {
        let name = format!("queue-{}", self.random.usize(..Self::QUEUES));
        let (action, input) = match self.random.u8(..3) {
            0 => ("TagQueue", json!({ "QueueUrl": name, "Tags": { "tier": "tin" } })),
            1 => ("TagQueue", json!({ "QueueUrl": name, "Tags": { "stray": "yes" } })),
            _ => ("UntagQueue", json!({ "QueueUrl": name, "TagKeys": ["team"] })),
        };
        let notes = &mut *self.notes.lock();
        if !notes.wrong.contains_key(&name) && !notes.settling.contains(&name) {
            self.sqs.call(action, &input);
            notes.wrong.insert(name, Instant::now());
        }
    }

    /// For each queue repaired since the last look, how long its tags were wrong.
    pub fn take_repaired(&self) -> Vec<Duration> {
        self.sqs.take_actions();
        std::mem::take(&mut self.notes.lock().repaired)
    }

    /// Waits until every disturbed queue has been written to.
    pub fn wait_for_repairs(&self) {
        self.reconciler.wait_until("all tags to be repaired", || self.notes.lock().wrong.is_empty());
    }

    /// Stops the controller, which must have run all along, and asks moto whether every queue is right.
    pub fn finish(self) {
        self.wait_for_repairs();
        self.reconciler.stop();
        assert_eq!(self.sqs.names().len(), Self::QUEUES);
        for name in (0..Self::QUEUES).map(|index| format!("queue-{index}")) {
            assert_eq!(self.sqs.tags(&name), json!({ "team": "orders", "tier": "gold", "name": name }));
        }
    }
}
