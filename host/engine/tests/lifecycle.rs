//! Tests planning and applying, with a provider that keeps its objects in memory.
#![allow(clippy::unwrap_used, reason = "a panic fails the test")]

use std::fs;

use bulkhead_engine::{
    Action, Applied, BackendOptions, ChangeStatus, Engine, PlanMode, PlanOptions, Project, Variables,
};
use bulkhead_in_memory::Service;
use bulkhead_provider::{Interrupt, Policy};
use tempfile::TempDir;

/// A project with a local state, and the service that its objects are in.
struct Fixture {
    dir: TempDir,
    service: Service,
}

impl Fixture {
    fn new() -> Self {
        Self { dir: tempfile::tempdir().unwrap(), service: Service::default() }
    }

    /// Returns a project to which `configuration` has been applied.
    async fn with(configuration: &str) -> Self {
        let fixture = Self::new();
        let applied = fixture.apply(configuration, PlanOptions::default()).await;
        assert!(applied.diagnostics.is_empty(), "{:?}", applied.diagnostics);
        fixture.service.take_writes();
        fixture
    }

    fn engine(&self, configuration: &str) -> Engine {
        fs::write(self.dir.path().join("main.tf"), configuration).unwrap();
        let policy = Policy::for_project(self.dir.path()).unwrap();
        let project = Project::load(self.dir.path(), &policy, &BackendOptions::Remembered).unwrap();
        Engine::new(project, self.service.clone(), Interrupt::default())
    }

    /// Plans `configuration`, and returns the actions in order of address.
    async fn plan(&self, configuration: &str) -> Vec<Action> {
        let locked = self.engine(configuration).plan(Variables::new(), PlanOptions::default()).await.unwrap();
        assert!(!locked.plan().diagnostics.has_errors(), "{:?}", locked.plan().diagnostics);
        let actions = locked.plan().changes.iter().map(|change| change.action).collect();
        locked.release().await;
        actions
    }

    async fn apply(&self, configuration: &str, options: PlanOptions) -> Applied {
        self.engine(configuration).plan(Variables::new(), options).await.unwrap().apply().await
    }

    /// Applies `configuration`, and returns the writes that the service has received.
    async fn writes(&self, configuration: &str) -> Vec<String> {
        self.apply(configuration, PlanOptions::default()).await;
        self.service.take_writes()
    }
}

/// Returns the block of a `memory_thing` with this label, and `rest` after its name.
fn thing(label: &str, name: &str, rest: &str) -> String {
    format!("resource \"memory_thing\" \"{label}\" {{\n name = \"{name}\"\n {rest}\n}}\n")
}

/// Returns the blocks of two things, of which `a` needs the id of `b`.
fn a_needs_b() -> String {
    thing("a", "a", "value = memory_thing.b.id") + &thing("b", "b", "")
}

#[tokio::test]
async fn a_plan_changes_nothing_and_its_apply_creates_in_order_of_dependency() {
    let fixture = Fixture::new();
    assert_eq!(fixture.plan(&a_needs_b()).await, [Action::Create, Action::Create]);
    assert!(fixture.service.names().is_empty());

    assert_eq!(fixture.writes(&a_needs_b()).await, ["create b", "create a"]);
    assert_eq!(fixture.service.value_of("a").unwrap(), "id-of-b");
    assert_eq!(fixture.plan(&a_needs_b()).await, [Action::None, Action::None]);
}

#[tokio::test]
async fn a_destroy_deletes_in_the_reverse_order() {
    let fixture = Fixture::with(&a_needs_b()).await;
    fixture.apply(&a_needs_b(), PlanOptions { mode: PlanMode::Destroy, ..PlanOptions::default() }).await;
    assert_eq!(fixture.service.take_writes(), ["delete a", "delete b"]);
}

#[tokio::test]
async fn removed_blocks_are_deleted_in_the_order_that_the_state_remembers() {
    let fixture = Fixture::with(&a_needs_b()).await;
    assert_eq!(fixture.writes("").await, ["delete a", "delete b"]);
}

#[tokio::test]
async fn drift_is_updated_and_a_missing_object_is_created_again() {
    let configuration = thing("a", "a", "value = \"right\"") + &thing("b", "b", "");
    let fixture = Fixture::with(&configuration).await;
    fixture.service.change_by_hand("a", "wrong");
    fixture.service.delete_by_hand("b");
    assert_eq!(fixture.plan(&configuration).await, [Action::Update, Action::Create]);
}

#[tokio::test]
async fn a_replacement_deletes_first_unless_the_lifecycle_says_otherwise() {
    let fixture = Fixture::with(&thing("a", "first", "")).await;
    assert_eq!(fixture.writes(&thing("a", "second", "")).await, ["delete first", "create second"]);
    let creating_first = thing("a", "third", "lifecycle { create_before_destroy = true }");
    assert_eq!(fixture.writes(&creating_first).await, ["create third", "delete second"]);
}

#[tokio::test]
async fn a_replacement_whose_name_is_taken_deletes_nothing() {
    let fixture = Fixture::with(&(thing("a", "a", "") + &thing("b", "b", ""))).await;
    let applied = fixture.apply(&(thing("a", "b", "") + &thing("b", "b", "")), PlanOptions::default()).await;
    assert!(applied.diagnostics.has_errors());
    assert_eq!(fixture.service.take_writes(), [""; 0]);
}

#[tokio::test]
async fn a_failure_holds_back_only_what_depends_on_it() {
    let fixture = Fixture::new();
    fixture.service.fail("create b");
    let configuration = a_needs_b() + &thing("c", "c", "");
    let applied = fixture.apply(&configuration, PlanOptions::default()).await;

    let statuses: Vec<_> = applied.unfinished.iter().map(|unfinished| unfinished.status).collect();
    assert_eq!(statuses, [ChangeStatus::NotStarted, ChangeStatus::Failed]);
    assert_eq!(fixture.plan(&configuration).await, [Action::Create, Action::Create, Action::None]);
}

#[tokio::test]
async fn a_moved_block_keeps_the_object() {
    let fixture = Fixture::with(&thing("old", "a", "")).await;
    let moved = thing("new", "a", "") + "moved {\n from = memory_thing.old\n to = memory_thing.new\n}\n";
    assert_eq!(fixture.writes(&moved).await, [""; 0]);
    assert_eq!(fixture.plan(&thing("new", "a", "")).await, [Action::None]);
}

#[tokio::test]
async fn a_target_brings_what_it_needs_and_nothing_else() {
    let fixture = Fixture::new();
    let options = PlanOptions { targets: vec!["memory_thing.a".parse().unwrap()], ..PlanOptions::default() };
    fixture.apply(&(a_needs_b() + &thing("c", "c", "")), options).await;
    assert_eq!(fixture.service.names(), ["a", "b"]);
}
