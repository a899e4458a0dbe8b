//! Playing a case on two copies of a project.

use std::path::Path;
use std::{fs, thread};

use bulkhead_tests::{Finished, Project, Response, Server};
use serde_json::json;

use super::report::Report;
use super::state::Snapshot;

/// The Go providers that OpenTofu has, each with a word that shows that a module uses it.
const PROVIDERS: [(&str, &str); 2] = [("local", "local_file"), ("restapi", "restapi")];

struct Copy {
    project: Project,
    server: Server,
}

pub(super) fn play(case: &str) {
    let mut copies =
        [(); 2].map(|()| Copy { project: Project::new(env!("CARGO_BIN_EXE_bulkhead")), server: Server::start() });
    let is_heading = |line: &str| ["--- ", "$ ", "> "].iter().any(|start| line.starts_with(start));
    let lines: Vec<_> = case.lines().filter(|line| !line.starts_with('#')).collect();
    for section in lines.chunk_by(|_, next| !is_heading(next)) {
        let body = section[1..].join("\n");
        match section[0].split_once(' ') {
            Some(("---", name)) => copies.iter().for_each(|copy| copy.write(name, &body)),
            Some((">", event)) => copies.iter().for_each(|copy| copy.undergo(event)),
            Some(("$", command)) => {
                compare(&copies, command, body.trim());
                copies.reverse();
            }
            _ => assert!(section.concat().is_empty(), "stray text: {section:?}"),
        }
    }
}

fn compare([for_us, for_them]: &[Copy; 2], command: &str, expected: &str) {
    let is_apply = command.starts_with("apply") || command.starts_with("destroy");
    let command = if is_apply { format!("{command} -auto-approve") } else { command.to_owned() };
    let before = for_them.snapshot();
    let (ours, theirs) = thread::scope(|scope| {
        let theirs = scope.spawn(|| for_them.tofu(&command));
        (
            for_us.project.run_with_env(&command, &[("TF_LOG", "trace"), ("TF_LOG_PATH", "../log")]),
            theirs.join().expect("a run of OpenTofu"),
        )
    });
    let context = format!("\n$ {command}\n\nBULKHEAD {ours}\nOPENTOFU {theirs}");
    let code = Some(i32::from(expected.starts_with("! ")));
    assert_eq!((ours.code, theirs.code), (code, code), "exit codes{context}");
    let ours = ours.never_shows("canary");
    assert!(!for_us.project.read("../log").contains("canary"), "the log has a secret{context}");
    if let Some(error) = expected.strip_prefix("! ") {
        assert!(ours.stderr.contains(error), "the error lacks {error:?}{context}");
    }

    let (our_report, their_report) = (Report::of(&ours), Report::of(&theirs));
    let after = for_them.snapshot();
    // How much of a plan is shown beside its errors is each tool's own affair.
    if is_apply && (code == Some(0) || their_report.has_work()) {
        assert_eq!(our_report.plan, their_report.plan, "plans{context}");
        assert_eq!(our_report.plan.is_empty(), expected == "no actions", "whether there are actions{context}");
        let disorder = our_report.departures_from(&their_report, &before, &after);
        assert!(disorder.is_empty(), "order: {disorder:#?}{context}");
    }
    let differences = for_us.snapshot().differences_from(&after);
    assert!(differences.is_empty(), "states:\n{}{context}", differences.join("\n"));
}

impl Copy {
    fn write(&self, name: &str, text: &str) {
        let root = self.project.path("");
        let text = text.replace("SERVER", &self.server.url()).replace("PROJECT/", &root.to_string_lossy());
        self.project.write(name, format!("{text}\n"));
        for (provider, _) in
            PROVIDERS.iter().filter(|(_, word)| text.contains(word) && !text.contains("required_providers"))
        {
            let requirement = format!("{provider} = {{ source = \"registry.terraform.io/hashicorp/{provider}\" }}");
            let block = format!("terraform {{\n  required_providers {{\n    {requirement}\n  }}\n}}\n");
            self.project.write(Path::new(name).with_file_name("versions.tf"), block);
        }
    }

    fn undergo(&self, event: &str) {
        let (project, server) = (&self.project, &self.server);
        match event.splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["edit", name, change] => {
                let (from, to) = change.split_once(" =>").expect("OLD => NEW");
                project.edit(name, from, to.trim_start());
            }
            ["delete", name] => fs::remove_file(project.path(name)).expect("a file to delete"),
            ["put", path, object] => server.put(path, serde_json::from_str(object).expect("an object in JSON")),
            ["remove", path] => server.remove(path),
            ["reject", method, path] => {
                let line = format!("{method} {path}");
                server.intercept(move |request| (request.line() == line).then(|| Response::json(422, &json!({}))));
            }
            ["behave"] => server.behave(),
            ["pack", dir, archive] => {
                let mut tar = std::process::Command::new("tar");
                tar.args(["-czf", archive, "-C", dir, "."]).current_dir(project.path(""));
                assert!(tar.status().expect("tar").success());
            }
            ["get"] => drop(project.tofu("get").exits(0)),
            _ => panic!("there is no such event as `{event}`"),
        }
    }

    /// Runs OpenTofu, with an `init` first only if it asks for one.
    fn tofu(&self, command: &str) -> Finished {
        let finished = self.project.tofu(command);
        if finished.code == Some(0) || !finished.stderr.replace('\n', " ").contains("tofu init") {
            return finished;
        }
        let init = self.project.tofu("init");
        if init.code == Some(0) { self.project.tofu(command) } else { init }
    }

    fn snapshot(&self) -> Snapshot {
        let text = fs::read_to_string(self.project.path("terraform.tfstate")).unwrap_or_default();
        Snapshot::of(&text.replace(&self.server.url(), "SERVER"))
    }
}
