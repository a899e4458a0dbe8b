//! An apply of 200 objects is killed at random points, again and again, until it is done.
//!
//! `BULKHEAD_TEST_KILLS` says how many points to try, and `BULKHEAD_TEST_SEED` chooses them.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use bulkhead_tests::{Process, Project, Response, Server, Signal};
use serde_json::Value as Json;

use crate::support::*;

const OBJECTS: usize = 200;
const KILLS_PER_APPLY: usize = 12;
/// How many writes an apply has under way at once, and so how many a kill can leave in doubt.
const PARALLELISM: usize = 10;

const MAIN: &str = r#"
resource "restapi_object" "named" {
  count = 70
  path  = "/named"
  data  = jsonencode({ id = "n${count.index}", label = "restapi_object.named[${count.index}]" })
}

resource "tickets_ticket" "token" {
  count = 70
  label = "tickets_ticket.token[${count.index}]"
}

resource "restapi_object" "assigned" {
  count = 60
  path  = "/assigned"
  data  = jsonencode({ label = "restapi_object.assigned[${count.index}]" })
}
"#;

/// xorshift64*, so that a seed means the same for good.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 ^= self.0 >> 12;
        self.0 ^= self.0 << 25;
        self.0 ^= self.0 >> 27;
        (self.0.wrapping_mul(0x2545_f491_4f6c_dd1d) >> 32) % bound
    }
}

#[derive(Debug, Clone, Copy)]
enum Point {
    /// The snapshot of a new state has been begun.
    Snapshot,
    /// The state file is being rewritten in place.
    Rewrite,
    /// The server has got this many creates.
    Create(u64, Then),
}

#[derive(Debug, Clone, Copy)]
enum Then {
    /// It does not carry out the last.
    AtOnce,
    /// It does, and the kill comes this much later.
    After(Duration),
    /// The kernel kills the run in the write that makes the journal this many bytes longer.
    InTheJournal(u64),
}

impl Point {
    /// The kinds take turns, so that even a few points have them all.
    fn draw(dice: &mut Dice, number: usize) -> Self {
        let creates = 1 + dice.below(25);
        match number % 6 {
            0 => Self::Create(creates, Then::InTheJournal(dice.below(4000))),
            1 => Self::Rewrite,
            2 => Self::Create(creates, Then::AtOnce),
            3 => Self::Create(creates, Then::After(Duration::ZERO)),
            4 => Self::Snapshot,
            _ => Self::Create(creates, Then::After(Duration::from_micros(dice.below(10_000)))),
        }
    }
}

struct Estate {
    project: Project,
    server: Server,
}

impl Estate {
    fn new() -> Self {
        let (project, server) = rest_project(MAIN);
        add_tickets(&project, &server);
        project.run("init").exits(0);
        Self { project, server }
    }

    /// Applies until `point`, and says whether the run got there.
    fn kill_at(&self, point: Point) -> bool {
        let mut apply = self.project.start(APPLY);
        match point {
            Point::Snapshot => kill_when(&apply, || self.file(".snapshot").exists()),
            Point::Rewrite => {
                let (state, mut first) = (fs::File::open(self.file("")).expect("a state"), [0]);
                kill_when(&apply, || state.read_at(&mut first, 0).is_ok() && first == *b"!");
            }
            Point::Create(count, then) => self.kill_at_a_create(&apply, count, then),
        }
        let is_killed = apply.finish().code.is_none();
        // The server may still be reading what was sent.
        self.server.listener().wait_for_open(0);
        self.server.behave();
        is_killed
    }

    fn file(&self, suffix: &str) -> PathBuf {
        self.project.path(format!("terraform.tfstate{suffix}"))
    }

    fn kill_at_a_create(&self, apply: &Process, mut left: u64, then: Then) {
        let (mut killer, id, journal) = (Some(apply.killer()), apply.id(), self.file(".journal"));
        self.server.intercept(move |request| {
            left = left.saturating_sub(u64::from(request.method == "POST"));
            let kill = killer.take_if(|_| left == 0)?;
            match then {
                Then::AtOnce => {
                    kill();
                    return Some(Response::hang_up());
                }
                Then::After(delay) => drop(thread::spawn(move || {
                    thread::sleep(delay);
                    kill();
                })),
                Then::InTheJournal(more) => {
                    // Creates that are under way would otherwise take the journal past the limit before it is set.
                    let run = nix::unistd::Pid::from_raw(id.cast_signed());
                    nix::sys::signal::kill(run, Signal::SIGSTOP).expect("a running apply");
                    let is_stopped = |stat: String| stat.contains(") T ");
                    wait_until("the run to stop", || {
                        fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(is_stopped)
                    });
                    let size = journal.metadata().expect("a journal, since a create was sent").len() + more;
                    let limits = [format!("--pid={id}"), format!("--fsize={size}"), "--core=0".into()];
                    Process::start(Command::new("prlimit").args(limits)).finish().exits(0);
                    nix::sys::signal::kill(run, Signal::SIGCONT).expect("a stopped apply");
                }
            }
            None
        });
    }

    /// What the files show of the moment of a kill.
    fn aftermath(&self) -> &'static str {
        let read = |suffix| fs::read(self.file(suffix)).ok();
        match (read(""), read(".snapshot"), read(".journal")) {
            (Some(state), ..) if state.starts_with(b"!") => "with the state file torn",
            (_, Some(_), _) => "with a snapshot of the state left",
            (.., Some(journal)) if !journal.ends_with(b"\n") => "with the journal torn",
            _ => "with those files whole",
        }
    }

    /// The id of the object that the server has for each address, of which there must be only one.
    fn on_the_server(&self) -> BTreeMap<String, String> {
        let mut ids = BTreeMap::new();
        for (id, object) in ["/named", "/tickets", "/assigned"].into_iter().flat_map(|path| self.server.objects(path)) {
            let address = object["label"].as_str().expect("a label").to_owned();
            assert_eq!(ids.insert(address, id), None, "there are two of {}", object["label"]);
        }
        ids
    }

    fn in_the_state(&self) -> BTreeMap<String, String> {
        let (state, text) = (self.project.state(), |json: &Json| json.as_str().expect("a string").to_owned());
        let mut ids = BTreeMap::new();
        for block in state["resources"].as_array().expect("resources") {
            for instance in block["instances"].as_array().expect("instances") {
                let address = format!("{}.{}[{}]", text(&block["type"]), text(&block["name"]), instance["index_key"]);
                ids.insert(address, text(&instance["attributes"]["id"]));
            }
        }
        ids
    }

    /// Applies to the end, accounts for every object, and says how many were left to a person.
    fn finish(&self, kills: usize) -> usize {
        let last = self.project.run(APPLY);
        let hints = last.stderr.split("bulkhead state rm '").skip(1);
        let named: BTreeSet<_> = hints.filter_map(|rest| rest.split('\'').next()).collect();
        assert_eq!(last.code, Some(i32::from(!named.is_empty())), "{last}");
        assert!(named.iter().all(|address| address.starts_with("restapi_object.assigned[")), "{last}");
        assert!(named.len() <= kills * PARALLELISM, "{last}");

        let (mut made, recorded) = (self.on_the_server(), self.in_the_state());
        made.retain(|address, _| !named.contains(address.as_str()));
        assert_eq!(recorded, made, "{last}");
        assert_eq!(recorded.len() + named.len(), OBJECTS, "{last}");
        named.len()
    }
}

/// Watches closely, since a write of the state takes only a moment.
fn kill_when(apply: &Process, mut is_time: impl FnMut() -> bool) {
    while !apply.has_ended() && !is_time() {
        thread::sleep(Duration::from_micros(50));
    }
    apply.signal(Signal::SIGKILL);
}

#[test]
fn no_kill_leaves_an_orphan_a_duplicate_or_an_unreadable_state() {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse::<usize>().expect("a number"));
    let (wanted, seed) = (number("BULKHEAD_TEST_KILLS", KILLS_PER_APPLY), number("BULKHEAD_TEST_SEED", 1));
    let (mut dice, mut tally) = (Dice(seed as u64 * 2 + 1), BTreeMap::<_, usize>::new());
    let (mut kills, mut applies, mut in_doubt) = (0, 0, 0);
    while kills < wanted {
        assert!(applies < wanted, "the kills keep missing");
        let (estate, before) = (Estate::new(), kills);
        for number in 0..KILLS_PER_APPLY.min(wanted - kills) {
            let point = Point::draw(&mut dice, number);
            if !estate.kill_at(point) {
                break;
            }
            kills += 1;
            println!("seed {seed}, kill {kills}: {point:?}, {}", estate.aftermath());
            *tally.entry(estate.aftermath()).or_default() += 1;
            let made = estate.on_the_server();
            assert!(addresses(&estate.project).iter().all(|address| made.contains_key(address)));
        }
        (applies, in_doubt) = (applies + 1, in_doubt + estate.finish(kills - before));
    }
    println!("{kills} kills in {applies} applies: {tally:?}; {in_doubt} creates were left to a person");
    assert!(tally.contains_key("with the journal torn"), "no kill fell in a write of the journal");
    assert!(tally.keys().any(|aftermath| aftermath.contains("state")), "no kill fell in a write of the state");
}

/// All that a run writes, to any file, in an apply of `count` objects that need no server.
fn bytes_written(count: usize) -> u64 {
    let main = format!("resource \"flaky_thing\" \"a\" {{\n  count = {count}\n  name = \"n${{count.index}}\"\n}}\n");
    let (project, _server) = flaky_project(&main, "");
    project.run("init").exits(0);
    let bytes = project.bytes_written(APPLY);
    assert_eq!(project.state()["resources"][0]["instances"].as_array().map(Vec::len), Some(count));
    bytes
}

#[test]
fn ten_times_the_objects_cost_about_ten_times_the_bytes() {
    let (few, many) = (bytes_written(500), bytes_written(5000));
    println!("{few} bytes for 500 objects, {many} for 5,000");
    assert!(many <= few * 12);
}
