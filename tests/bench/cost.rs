//! Measures the time and the peak memory of a command, together with the providers that it starts.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, thread};

use bulkhead_tests::Level;

#[derive(Clone, Copy)]
pub(crate) struct Cost {
    pub(crate) seconds: f64,
    pub(crate) mib: f64,
}

pub(crate) fn run(mut command: Command) -> Cost {
    let (started, has_ended) = (Instant::now(), AtomicBool::new(false));
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("a tool");
    let id = child.id();
    thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut peak = 0;
            while !has_ended.load(Relaxed) {
                peak = peak.max(family_kib(id));
                // Watching must not slow a long run, nor miss a short one.
                thread::sleep((started.elapsed() / 200).clamp(Duration::from_millis(2), Duration::from_millis(50)));
            }
            peak
        });
        let (status, seconds) = (child.wait().expect("a child"), started.elapsed().as_secs_f64());
        has_ended.store(true, Relaxed);
        assert!(status.success(), "{command:?} ended with {status}");
        Cost { seconds, mib: watcher.join().expect("a watcher") as f64 / 1024.0 }
    })
}

/// The sum of the high-water marks of a tool and of the providers that it has now.
fn family_kib(tool: u32) -> usize {
    let threads = fs::read_dir(format!("/proc/{tool}/task")).into_iter().flatten().flatten();
    let children: String = threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok()).collect();
    let (tool, program) = (tool.to_string(), |id: &str| fs::read_link(format!("/proc/{id}/exe")).ok());
    // A child that has not yet become the provider still shares the tool's memory.
    let family = children.split_whitespace().filter(|child| program(child) != program(&tool)).chain([&*tool]);
    family.filter_map(|id| Level::peak_kib_of(id.parse().ok()?)).sum()
}

pub(crate) fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
}
