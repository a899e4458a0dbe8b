//! Times `init` of a project with 5 providers and 10 modules, all of them cached, beside OpenTofu.
//!
//! `bench-init BULKHEAD MIRROR COMPONENT...`. `MIRROR` has OpenTofu's native providers, and the components take their
//! places under Bulkhead. It exits with 1 unless Bulkhead takes under half of OpenTofu's time.

#![allow(clippy::print_stdout, reason = "the figures are its output")]

use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;
use std::{env, fs};

use bulkhead_tests::{GitRepository, Project, Registry};

const PROVIDERS: [&str; 5] = ["local", "null", "random", "time", "tls"];
const MODULES: usize = 10;
const FILES_IN_MODULE: usize = 20;
const ROUNDS: usize = 21;
const TARGET: f64 = 2.0;

fn main() -> ExitCode {
    let paths: Vec<_> = env::args().skip(1).map(|path| fs::canonicalize(path).expect("a path that exists")).collect();
    let [bulkhead, mirror, components @ ..] = &paths[..] else {
        panic!("usage: bench-init BULKHEAD MIRROR COMPONENT...")
    };
    let registry = Registry::start();
    let ours = registry.admit(Project::new(bulkhead).with_own_downloads());
    let theirs = Project::new(bulkhead);

    let mut policy = String::new();
    let mut main = "terraform {\n  required_providers {\n".to_owned();
    for (name, component) in PROVIDERS.iter().zip(components.iter().cycle()) {
        registry.publish(&format!("{name}:1.0.0"), &fs::read(component).expect("a component"));
        policy += &format!("[providers.{name}]\nsource = \"oci://{}/{name}\"\n", registry.host());
        main += &format!("    {name} = {{ source = \"registry.terraform.io/hashicorp/{name}\" }}\n");
    }
    main += "  }\n}\n";
    let repositories: Vec<_> = (0..MODULES).map(module_repository).collect();
    for (index, repository) in repositories.iter().enumerate() {
        main += &format!("module \"m{index}\" {{\n  source = \"git::file://{}\"\n}}\n", repository.path().display());
    }
    ours.write("main.tf", &main).write("bulkhead.toml", policy);
    theirs.write("main.tf", &main).write("../plugin-cache/.keep", "");
    let settings = format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror:?} }}\n}}\n");
    theirs.write("../settings.tfrc", settings);
    let tofu = || {
        let mut command = theirs.tofu_command("init");
        command.env("TF_CLI_CONFIG_FILE", theirs.path("../settings.tfrc"));
        command.env("TF_PLUGIN_CACHE_DIR", theirs.path("../plugin-cache"));
        command
    };
    time(ours.command("init"));
    time(tofu());

    let mut is_met = true;
    for (title, is_fresh_clone) in [("Everything in place", false), ("A fresh clone", true)] {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            for project in [&ours, &theirs].into_iter().filter(|_| is_fresh_clone) {
                fs::remove_dir_all(project.path(".terraform")).expect("an earlier init");
            }
            times[0].push(time(ours.command("init")));
            times[1].push(time(tofu()));
        }
        let [our_time, their_time] = times.map(|mut times| {
            times.sort_by(f64::total_cmp);
            times[ROUNDS / 2]
        });
        let ratio = their_time / our_time;
        println!("  {title}: {our_time:.3} s, and OpenTofu {their_time:.3} s ({ratio:.1} times as fast)");
        is_met &= ratio > TARGET;
    }
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn module_repository(index: usize) -> GitRepository {
    let repository = GitRepository::create();
    for file in 0..FILES_IN_MODULE {
        let variable = format!("variable \"v{file}\" {{\n  type    = string\n  default = \"{index}\"\n}}\n");
        let text = format!("{variable}output \"o{file}\" {{\n  value = upper(var.v{file})\n}}\n");
        fs::write(repository.path().join(format!("{file}.tf")), text).expect("a writable folder");
    }
    repository.commit(&[]);
    repository
}

fn time(mut command: Command) -> f64 {
    let started = Instant::now();
    let output = command.stdin(Stdio::null()).output().expect("a program");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    started.elapsed().as_secs_f64()
}
