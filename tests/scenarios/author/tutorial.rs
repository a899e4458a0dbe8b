//! docs/guides/tutorial.md, followed step by step.
//!
//! A block marked `file=PATH` is written there, or applied if it is a diff. In a `console` block, each
//! command is run, and must print the lines below it. It must fail exactly if one of those is an error.

use std::process::Command;

use bulkhead_tests::{Process, required_path};

use super::desk::Desk;

const PAGE: &str = include_str!("../../../docs/guides/tutorial.md");
const API: &str = include_str!("../../../examples/tutorial/api.py");

#[test]
fn each_step_goes_as_it_says() {
    let desk = Desk::new();
    let api = Process::start(python().args([API, "0"]));
    api.wait_for("\n");
    let listening = api.stdout();
    let address = listening.trim().strip_prefix("Listening on ").expect("an address");

    // What the reader's shell remembers.
    let mut session = String::new();
    for block in PAGE.replace("127.0.0.1:8642", address).split("```").skip(1).step_by(2) {
        let (info, text) = block.split_once('\n').expect("a line after the fence");
        match info.split_once(" file=") {
            Some(("diff", file)) => {
                desk.edit(&format!("acme/{file}"), &side(text, '-'), &side(text, '+'));
            }
            Some((_, file)) => {
                desk.write(format!("acme/{file}"), text);
            }
            None if info == "console" => {
                format!("\n{text}").split("\n$ ").skip(1).for_each(|step| run(&desk, &mut session, step));
            }
            None => assert_eq!(text, "python3 examples/tutorial/api.py\n", "a block that nothing tests"),
        }
    }
    assert!(desk.path("acme/example/terraform.tfstate").exists(), "the page never came to an apply");
    let list = "from urllib.request import *; import sys\n\
                print(urlopen(Request(sys.argv[1], headers={'Authorization': 'Bearer sesame'})).read().decode())";
    let left = Process::start(python().args([list, &format!("http://{address}/queues")])).finish();
    assert_eq!(left.exits(0).stdout, "[]\n", "a queue is left behind");
}

fn python() -> Command {
    let mut command = Command::new(required_path("BULKHEAD_TEST_PYTHON_TOOLS").join("bin/python"));
    command.env_clear().arg("-c");
    command
}

/// The text before or after a diff.
fn side(diff: &str, sign: char) -> String {
    diff.split_inclusive('\n').filter_map(|line| line.strip_prefix([' ', sign])).collect()
}

fn run(desk: &Desk, session: &mut String, step: &str) {
    let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
    if command.starts_with("cd ") || command.starts_with("export ") {
        return session.push_str(&format!("{command}\n"));
    }
    let fails = expected.lines().any(|line| line.starts_with("error"));
    let printed = desk.shell(&format!("{session}{command} 2>&1")).exits(fails.into()).stdout;
    let mut rest = &*printed;
    for piece in expected.split('…').map(str::trim) {
        let found = rest.split_once(piece);
        rest = found.unwrap_or_else(|| panic!("`{command}` does not go on with:\n{piece}\n\nIt prints:\n{printed}")).1;
    }
}
