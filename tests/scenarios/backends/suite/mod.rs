//! What every backend must do, and the site on which each test tries it.

pub(super) mod keeping;
pub(super) mod locking;
pub(super) mod opentofu;
pub(super) mod signals;
pub(super) mod workspaces;

use std::sync::Arc;

use bulkhead_tests::{Expiry, Finished, Gate, Place, Process, Project, Server};
use serde_json::Value as Json;

use crate::support::*;

/// Three objects in a row. Only the middle one has a name by which it can be found.
const MAIN: &str = r#"
terraform {
  required_providers {
    restapi = { source = "registry.terraform.io/hashicorp/restapi" }
  }
}

resource "restapi_object" "first" {
  path                    = "/first"
  data                    = "{}"
  ignore_server_additions = true
}

resource "restapi_object" "named" {
  path       = "/named"
  data       = jsonencode({ id = "it" })
  depends_on = [restapi_object.first]
}

resource "restapi_object" "last" {
  path                    = "/last"
  data                    = "{}"
  ignore_server_additions = true
  depends_on              = [restapi_object.named]
}

output "only_in_the_last_save" {
  value = restapi_object.last.id
}
"#;

pub(super) const ALL: [&str; 3] = ["restapi_object.first", "restapi_object.last", "restapi_object.named"];

/// Makes a new site on the backend that is under test.
type Fresh = fn() -> Site;

/// A project, the place of its state, and the server of its objects.
pub(super) struct Site {
    pub(super) project: Project,
    pub(super) server: Server,
    pub(super) place: Arc<dyn Place>,
}

impl Site {
    pub(super) fn on<P: Place>() -> Self {
        let ((project, server), place) = (rest_project(MAIN), P::fresh());
        Self { project: project.kept_in(&place), server, place: Arc::new(place) }
    }

    /// The same configuration on a machine that has none of this one's files, as the next CI job has.
    pub(super) fn elsewhere(&self) -> Project {
        let other = project(MAIN).kept_in(&*self.place);
        other.write("provider.tf", self.project.read("provider.tf"));
        other
    }

    /// An apply that holds the lock, and has changed nothing.
    pub(super) fn at_the_prompt(&self) -> Process {
        let apply = self.project.start("apply");
        apply.wait_for("Only `yes` approves");
        assert!(self.place.is_locked());
        apply
    }

    /// An apply whose request `line` has been carried out, and is answered when the gate opens.
    pub(super) fn applying_until(&self, line: &str) -> (Process, Gate) {
        let (gate, apply) = (self.server.delay(line), self.project.start(APPLY));
        self.server.wait_for(line);
        self.server.behave();
        (apply, gate)
    }

    /// Asserts that a run which has ended gave up its lock, and did not leave it to run out.
    #[track_caller]
    pub(super) fn assert_unlocked(&self) {
        if self.place.expiry() == Expiry::WithHolder {
            wait_until("the server to see the holder go", || !self.place.is_locked());
        }
        assert!(!self.place.is_locked(), "the lock was left behind");
    }

    /// Ends the lock of a run that could not release it, with no wait for a lease.
    #[track_caller]
    pub(super) fn clear_lock(&self) {
        if self.place.expiry() != Expiry::WithHolder && self.place.is_locked() {
            let plan = self.project.run("plan");
            // A lease may have run out meanwhile.
            if let Some(id) = lock_id(&plan) {
                self.project.run(&format!("force-unlock -force {id}"));
            }
        }
        self.assert_unlocked();
    }

    /// The stored state.
    fn state(&self) -> Json {
        serde_json::from_slice(&self.place.stored().expect("a stored state")).expect("a state in JSON")
    }

    #[track_caller]
    pub(super) fn assert_one_of_each(&self) {
        assert_eq!(["/first", "/named", "/last"].map(|path| self.server.objects(path).len()), [1, 1, 1]);
    }

    #[track_caller]
    pub(super) fn assert_no_request(&self) {
        assert_eq!(self.server.take_requests().iter().map(|request| request.line()).collect::<Vec<_>>(), [""; 0]);
    }
}

/// The id of the lock that kept a run out.
fn lock_id(refused: &Finished) -> Option<String> {
    Some(refused.stderr.split_once("Lock ID: ")?.1.split_whitespace().next()?.to_owned())
}
