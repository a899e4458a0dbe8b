//! Runs Bulkhead beside OpenTofu with the Go provider, on the same `local_file` resources and the same state.
//!
//! `bench-compare BULKHEAD PLOT`. It needs `need_opentofu`, and exits with 1 if a target is missed.

#![allow(clippy::print_stdout, reason = "the figures are its output")]

mod cost;

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use bulkhead_tests::Project;
use plotters::prelude::*;

use self::cost::{Cost, median, run};

/// Exit code 0 proves that the plan is empty.
const PLAN: &str = "plan -detailed-exitcode -parallelism=10";
const APPLY: &str = "apply -auto-approve -parallelism=10";

/// Rounds go on until there are this many, or until they have taken [`BUDGET`].
const MAX_ROUNDS: usize = 11;
/// However long they take, so that each figure is a median.
const FEWEST_ROUNDS: usize = 3;
const BUDGET: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Tool {
    Bulkhead,
    OpenTofu,
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (bulkhead, plot) = env::args().nth(1).zip(env::args().nth(2)).ok_or("usage: bench-compare BULKHEAD PLOT")?;
    let (misses, plans, used) = Default::default();
    let mut bench = Bench { bulkhead: fs::canonicalize(bulkhead)?, misses, plans, used };
    println!("Medians at -parallelism=10 on {} cores", thread::available_parallelism()?);
    // The quick ones come first: OpenTofu takes minutes over each of the last two.
    bench.cold_starts();
    bench.compare(PLAN, 1, 10.0, 0.0);
    bench.compare(PLAN, 1000, 30.0, 0.0);
    bench.scale(PLAN);
    bench.scale(APPLY);
    bench.compare(PLAN, 5000, 100.0, 10.0);
    let [ours, theirs] =
        bench.plans.each_ref().map(|it| it.iter().map(|(count, time)| (*count as f64, *time)).collect());
    draw(&plot, &[("Bulkhead", RGBColor(30, 90, 180), ours), ("OpenTofu", RGBColor(230, 140, 40), theirs)])?;
    bench.compare(APPLY, 5000, 15.0, 0.0);
    Ok(if bench.misses == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

struct Bench {
    bulkhead: PathBuf,
    misses: usize,
    /// For each tool: the seconds of an empty plan, by its count of resources.
    plans: [BTreeMap<usize, f64>; 2],
    /// No file is deleted before the end, since ext4 makes each create search past the inodes that were freed lately.
    used: Vec<Project>,
}

impl Bench {
    fn verdict(&mut self, holds: bool) -> &'static str {
        self.misses += usize::from(!holds);
        if holds { "" } else { "  MISSED" }
    }

    /// Measures, and prints a line.
    fn cost(&mut self, tool: Tool, command: &str, count: usize) -> Cost {
        let project = Project::new(&self.bulkhead);
        let (cost, rounds) = measure(&project, tool, command, count);
        self.used.push(project);
        self.plans[tool as usize].extend((command == PLAN).then_some((count, cost.seconds)));
        println!("  {tool:?} {count:7} {:9.3} s {:6.0} MiB, of {rounds} rounds", cost.seconds, cost.mib);
        cost
    }

    fn compare(&mut self, command: &str, count: usize, times_faster: f64, times_smaller: f64) {
        println!("An {} of {count}, which must be {times_faster}x faster", name(command));
        let [ours, theirs] = [Tool::Bulkhead, Tool::OpenTofu].map(|tool| self.cost(tool, command, count));
        let (faster, smaller) = (theirs.seconds / ours.seconds, theirs.mib / ours.mib);
        let verdict = self.verdict(faster >= times_faster && smaller >= times_smaller);
        println!("  {faster:.1}x faster and {smaller:.1}x smaller{verdict}");
    }

    fn scale(&mut self, command: &str) {
        println!("A growing {}, which may cost 12x as much at each step", name(command));
        for step in [1000, 10_000, 100_000].map(|count| self.cost(Tool::Bulkhead, command, count)).windows(2) {
            let (time, memory) = (step[1].seconds / step[0].seconds, step[1].mib / step[0].mib);
            println!("  {time:.1}x the time and {memory:.1}x the memory{}", self.verdict(time.max(memory) <= 12.0));
        }
    }

    fn cold_starts(&mut self) {
        println!("What a cold compile cache adds, which must be under 1 s");
        for provider in ["aws", "kafka", "local", "nomad", "restapi"] {
            let seconds = cold_start(&self.bulkhead, provider);
            println!("  {provider:8} {seconds:.2} s{}", self.verdict(seconds < 1.0));
        }
    }
}

fn name(command: &str) -> &'static str {
    if command == PLAN { "empty plan" } else { "apply" }
}

/// The median cost of `command` on `count` resources, and of how many rounds.
fn measure(project: &Project, tool: Tool, command: &str, count: usize) -> (Cost, usize) {
    let required = r#"local = { source = "registry.terraform.io/hashicorp/local" }"#;
    let body = format!("count = {count}\nfilename = \"out/${{count.index}}.txt\"\ncontent = \"File ${{count.index}}\"");
    project.write("versions.tf", format!("terraform {{\nrequired_providers {{\n{required}\n}}\n}}\n"));
    project.write("main.tf", format!("resource \"local_file\" \"file\" {{\n{body}\n}}\n"));
    run(project.command(if command == PLAN { APPLY } else { "validate" }));
    if tool == Tool::OpenTofu {
        run(project.tofu_command("init"));
    }
    let (started, mut rounds) = (Instant::now(), Vec::new());
    while rounds.len() < FEWEST_ROUNDS || (rounds.len() < MAX_ROUNDS && started.elapsed() < BUDGET) {
        if command == APPLY && !rounds.is_empty() {
            project.forget_state();
            fs::rename(project.path("out"), project.path(format!("out-{}", rounds.len()))).expect("its files");
        }
        // What earlier work left unwritten must not compete with this for the disk.
        nix::unistd::sync();
        rounds.push(run(if tool == Tool::Bulkhead { project.command(command) } else { project.tofu_command(command) }));
        assert_eq!(project.list("out").len(), count);
    }
    let (seconds, mib) = (median(rounds.iter().map(|it| it.seconds)), median(rounds.iter().map(|it| it.mib)));
    (Cost { seconds, mib }, rounds.len())
}

/// The seconds that `init` takes longer with an empty cache.
fn cold_start(bulkhead: &Path, provider: &str) -> f64 {
    let project = Project::new(bulkhead);
    project.write("main.tf", format!("terraform {{\nrequired_providers {{\n{provider} = {{}}\n}}\n}}\n"));
    median((0..5).map(|round| {
        let [cold, warm] = [(); 2].map(|()| {
            let mut command = project.command("init");
            command.env("XDG_CACHE_HOME", project.path(format!("cache-{round}")));
            run(command).seconds
        });
        assert_eq!(project.list(&format!("cache-{round}/bulkhead/compiled")).len(), 1);
        cold - warm
    }))
}

type Line<'a> = (&'a str, RGBColor, Vec<(f64, f64)>);

fn draw(file: &str, lines: &[Line]) -> Result<(), Box<dyn Error>> {
    let page = SVGBackend::new(file, (760, 400)).into_drawing_area();
    page.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&page);
    chart.caption("An empty plan", ("sans-serif", 18)).margin(24).x_label_area_size(36).y_label_area_size(50);
    let mut chart = chart.build_cartesian_2d((1.0..100_000.0).log_scale(), (0.001..1000.0).log_scale())?;
    let (plain, mut mesh) = (|value: &f64| ((value * 1000.0).round() / 1000.0).to_string(), chart.configure_mesh());
    mesh.max_light_lines(0).x_desc("resources").y_desc("seconds").x_label_formatter(&plain).y_label_formatter(&plain);
    mesh.draw()?;
    for (name, color, points) in lines {
        let key = |(x, y)| PathElement::new([(x, y), (x + 16, y)], color.stroke_width(2));
        let line = LineSeries::new(points.iter().copied(), color.filled().stroke_width(2)).point_size(3);
        chart.draw_series(line)?.label(*name).legend(key);
    }
    chart.configure_series_labels().position(SeriesLabelPosition::UpperLeft).draw()?;
    Ok(page.present()?)
}
