//! Whole passes, on Tokio's paused clock and with a provider that keeps its objects in memory.
#![allow(clippy::unwrap_used, reason = "a panic fails the test")]

use std::fs;
use std::time::Duration;

use bulkhead_controller::{Condition, Controller, ControllerOptions, ReconcileMode};
use bulkhead_engine::{BackendOptions, Engine, Project, Variables};
use bulkhead_in_memory::Service;
use bulkhead_provider::{Interrupt, Policy};
use tempfile::TempDir;
use tokio::time::{Instant, sleep};

const INTERVAL: Duration = Duration::from_secs(60);

/// A controller of a project with a local state, and the service that its objects are in.
struct Fixture {
    dir: TempDir,
    service: Service,
    controller: Controller,
    /// How long the controller wants to wait before its next pass.
    wait: Duration,
}

impl Fixture {
    async fn new(mode: ReconcileMode, configuration: &str) -> Self {
        let options =
            ControllerOptions { interval: INTERVAL, mode, destroy_delay: Duration::ZERO, replica: "test".into() };
        let controller = Controller::new(options, |_| ());
        let mut fixture =
            Self { dir: tempfile::tempdir().unwrap(), service: Service::default(), controller, wait: Duration::ZERO };
        fixture.configure(configuration).await;
        fixture
    }

    fn engine(&self, configuration: &str) -> Engine {
        fs::write(self.dir.path().join("main.tf"), configuration).unwrap();
        let policy = Policy::for_project(self.dir.path()).unwrap();
        let project = Project::load(self.dir.path(), &policy, &BackendOptions::Remembered).unwrap();
        Engine::new(project, self.service.clone(), Interrupt::default())
    }

    async fn configure(&mut self, configuration: &str) {
        self.controller.set_configuration(self.engine(configuration), Variables::new()).await.unwrap();
    }

    /// Waits until a pass is due, runs it, and returns its writes.
    async fn pass(&mut self) -> Vec<String> {
        sleep(self.wait).await;
        self.wait = self.controller.reconcile_if_due().await;
        self.service.take_writes()
    }

    /// Returns the condition of each instance, in order of address.
    fn conditions(&self) -> Vec<Condition> {
        self.controller.report_view().with(|report| report.resources.values().map(|status| status.condition).collect())
    }
}

/// Returns a `memory_thing` block with this label and name, and any further `arguments`.
fn thing(label: &str, name: &str, arguments: &str) -> String {
    format!("resource \"memory_thing\" \"{label}\" {{\n name = \"{name}\"\n {arguments}\n}}\n")
}

#[tokio::test(start_paused = true)]
async fn drift_is_repaired_after_an_interval_and_not_before() {
    let mut fixture = Fixture::new(ReconcileMode::CreateUpdate, &thing("a", "a", "value = \"right\"")).await;
    assert_eq!(fixture.pass().await, ["create a"]);
    assert!((INTERVAL.mul_f64(0.9)..=INTERVAL).contains(&fixture.wait), "{:?}", fixture.wait);

    fixture.service.change_by_hand("a", "wrong");
    fixture.controller.reconcile_if_due().await;
    assert_eq!(fixture.service.value_of("a").unwrap(), "wrong");
    assert_eq!(fixture.pass().await, ["update a"]);
    assert_eq!(fixture.conditions(), [Condition::InSync]);
}

#[tokio::test(start_paused = true)]
async fn an_observer_writes_nothing() {
    let mut fixture = Fixture::new(ReconcileMode::Observe, &thing("a", "a", "")).await;
    assert_eq!(fixture.pass().await, [""; 0]);
    assert_eq!(fixture.conditions(), [Condition::Differs]);
}

#[tokio::test(start_paused = true)]
async fn only_a_controller_that_may_destroy_deletes() {
    for (mode, writes, conditions) in [
        (ReconcileMode::CreateUpdate, &[][..], &[Condition::InSync, Condition::HeldBack][..]),
        (ReconcileMode::Destroy, &["delete b"], &[Condition::InSync]),
    ] {
        let mut fixture = Fixture::new(mode, &(thing("a", "a", "") + &thing("b", "b", ""))).await;
        fixture.pass().await;
        fixture.configure(&thing("a", "a", "")).await;
        assert_eq!(fixture.pass().await, writes);
        assert_eq!(fixture.conditions(), conditions);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_makes_only_its_dependents_wait() {
    let configuration = thing("a", "a", "") + &thing("b", "b", "value = memory_thing.a.id") + &thing("c", "c", "");
    let mut fixture = Fixture::new(ReconcileMode::CreateUpdate, &configuration).await;
    fixture.service.fail("create a");
    assert_eq!(fixture.pass().await, ["create c"]);
    assert_eq!(fixture.conditions(), [Condition::Failing, Condition::Waiting, Condition::InSync]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_read_is_deferred_to_a_follow_up_while_the_others_go_ahead() {
    let configuration = thing("quick", "quick", "") + &thing("slow", "slow", "");
    let mut fixture = Fixture::new(ReconcileMode::CreateUpdate, &configuration).await;
    fixture.pass().await;
    fixture.service.delete_by_hand("quick");
    fixture.service.delete_by_hand("slow");
    fixture.service.delay("read slow", Duration::from_secs(30));

    let service = fixture.service.clone();
    let started = Instant::now() + fixture.wait;
    let look_during_the_slow_read = async {
        tokio::time::sleep_until(started + Duration::from_secs(20)).await;
        service.names()
    };
    let (writes, names_meanwhile) = tokio::join!(fixture.pass(), look_during_the_slow_read);
    assert_eq!(names_meanwhile, ["quick"]);
    assert_eq!(writes, ["create quick", "create slow"]);
    assert_eq!(fixture.conditions(), [Condition::InSync; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_create_is_sent_once_while_later_rounds_repair_the_others() {
    let configuration = thing("quick", "quick", "value = \"right\"") + &thing("slow", "slow", "");
    let mut fixture = Fixture::new(ReconcileMode::CreateUpdate, &configuration).await;
    fixture.service.delay("create slow", INTERVAL * 5);

    let service = fixture.service.clone();
    let drift = async {
        sleep(INTERVAL * 3 / 2).await;
        service.change_by_hand("quick", "wrong");
    };
    let (writes, ()) = tokio::join!(fixture.pass(), drift);
    assert_eq!(writes, ["create quick", "update quick", "create slow"]);
}

#[tokio::test(start_paused = true)]
async fn a_repair_that_is_undone_three_times_is_not_made_again() {
    let mut fixture = Fixture::new(ReconcileMode::CreateUpdate, &thing("a", "a", "value = \"right\"")).await;
    fixture.pass().await;
    let mut writes = Vec::new();
    for _ in 0..4 {
        fixture.service.change_by_hand("a", "wrong");
        writes.extend(fixture.pass().await);
    }
    assert_eq!(writes, ["update a"; 3]);
    assert_eq!(fixture.conditions(), [Condition::Failing]);
}
