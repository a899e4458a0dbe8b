//! `bulkhead exec` around real OpenTofu and Terraform.

mod backends;
mod commands;
mod signals;

use std::fs;
use std::process::Command;

use bulkhead_tests::{Expiry, Finished, LocalPlace, Place, Process, Project, Signal, Tool};

use crate::support::*;

/// A provisioner is more than Bulkhead's engine takes.
const MAIN: &str = r#"module "work" { source = "./work" }"#;
const WORK: &str = r#"{ "resource": { "terraform_data": { "it": { "provisioner": { "local-exec": {
  "command": "echo $PPID $$ > pids; env > variables; echo at' 'work; while [ -e hold ]; do sleep 0.05; done"
} } } } } }"#;
const ADDRESS: &str = "module.work.terraform_data.it";

/// An initialised project, and the place of its state.
struct Site {
    project: Project,
    place: Box<dyn Place>,
    tool: Tool,
}

/// An apply in the middle of its provisioner.
struct AtWork {
    bulkhead: Process,
    child: u32,
    provisioner: u32,
}

impl Site {
    fn on<P: Place>() -> Self {
        Self::with::<P>(Tool::OpenTofu)
    }

    fn local() -> Self {
        Self::on::<LocalPlace>()
    }

    fn with<P: Place>(tool: Tool) -> Self {
        Self::at(P::fresh(), tool)
    }

    fn at(place: impl Place, tool: Tool) -> Self {
        let site = Self { project: project(MAIN).kept_in(&place), place: Box::new(place), tool };
        site.project.write("work/main.tf.json", WORK);
        site.exec("init").exits(0);
        site
    }

    /// The tool with no Bulkhead around it.
    fn plain(&self, arguments: &str) -> Command {
        let mut command = self.project.tofu_command(arguments);
        if matches!(self.tool, Tool::Terraform) {
            command = like(&command, Command::new(self.tool.path()));
        }
        command
    }

    /// `bulkhead exec -- TOOL ARGUMENTS`, as the last arguments of `wrapper`.
    fn command_under(&self, wrapper: &[&str], arguments: &str) -> Command {
        let mut command = Command::new("env");
        command.args(wrapper).args([env!("CARGO_BIN_EXE_bulkhead"), "exec", "--"]).arg(self.tool.path());
        like(&self.plain(arguments), command)
    }

    fn command(&self, arguments: &str) -> Command {
        self.command_under(&[], arguments)
    }

    fn exec(&self, arguments: &str) -> Finished {
        finish(&mut self.command(arguments))
    }

    fn at_work(&self) -> AtWork {
        self.at_work_with(self.command(APPLY))
    }

    fn at_work_with(&self, mut command: Command) -> AtWork {
        self.project.write("hold", "");
        let bulkhead = Process::start(&mut command);
        bulkhead.wait_for("at work");
        let pids: Vec<u32> = self.project.read("pids").split_whitespace().flat_map(str::parse).collect();
        AtWork { bulkhead, child: pids[0], provisioner: pids[1] }
    }

    fn let_go(&self) {
        fs::remove_file(self.project.path("hold")).expect("a provisioner that is held");
    }

    /// Runs Bulkhead's own engine on the same state.
    fn engine(&self, arguments: &str) -> Finished {
        project("").kept_in(&*self.place).run(arguments)
    }

    #[track_caller]
    fn assert_unlocked(&self) {
        if self.place.expiry() == Expiry::WithHolder {
            wait_until("the server to see the holder go", || !self.place.is_locked());
        }
        assert!(!self.place.is_locked(), "the lock was left behind");
    }
}

impl AtWork {
    /// Waits for Bulkhead's end, and asserts that nothing has outlived it.
    #[track_caller]
    fn finish(mut self) -> Finished {
        let finished = self.bulkhead.finish();
        assert!(!is_alive(self.child), "the child lives on\n{finished}");
        finished
    }

    /// Sends SIGINT and SIGTERM to Bulkhead while the child cannot act on either.
    fn signal_twice(&self) {
        send(self.child, Signal::SIGSTOP);
        wait_until("the child to stop", || status(self.child, "State").is_some_and(|state| state.starts_with('T')));
        for signal in [Signal::SIGINT, Signal::SIGTERM] {
            self.bulkhead.signal(signal);
            wait_until("the signal to be passed on", || is_pending(self.child, signal));
        }
    }
}

/// `command`, with the directory, the variables and the further arguments of `model`.
fn like(model: &Command, mut command: Command) -> Command {
    command.env_clear().envs(model.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.args(model.get_args()).current_dir(model.get_current_dir().expect("a project's command"));
    command
}

fn finish(command: &mut Command) -> Finished {
    let mut process = Process::start(command);
    process.close_stdin();
    process.finish()
}

/// Signals a process that one of this test's commands has started.
fn send(pid: u32, signal: Signal) {
    let script = format!("kill -{} {pid}", signal as i32);
    finish(Command::new("sh").args(["-c", &script])).exits(0);
}

fn status(pid: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.trim().to_owned()))
}

fn is_alive(pid: u32) -> bool {
    status(pid, "State").is_some_and(|state| !state.starts_with('Z'))
}

fn is_pending(pid: u32, signal: Signal) -> bool {
    let mask = status(pid, "ShdPnd").and_then(|mask| u64::from_str_radix(&mask, 16).ok());
    mask.is_some_and(|mask| mask & 1 << (signal as i32 - 1) != 0)
}
