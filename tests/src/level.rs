//! How much of the machine a process holds.

use std::fs;

/// What a process holds at one moment.
#[derive(Debug, Clone, Copy)]
pub struct Level {
    /// Its resident memory.
    pub resident_kib: usize,
    /// The most that this has ever been.
    pub peak_kib: usize,
    /// Its open files and sockets.
    pub descriptors: usize,
    /// The areas of its address space.
    pub mappings: usize,
}

impl Level {
    /// That of the process with this id.
    pub fn of(process: u32) -> Self {
        let read = |name| fs::read_to_string(format!("/proc/{process}/{name}")).expect("a running process");
        let status = read("status");
        let kib = |name| {
            let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"));
            value.and_then(|value| value.trim().parse().ok()).expect("a size in the status")
        };
        Self {
            resident_kib: kib("VmRSS:"),
            peak_kib: kib("VmHWM:"),
            descriptors: fs::read_dir(format!("/proc/{process}/fd")).expect("a running process").count(),
            mappings: read("maps").lines().count(),
        }
    }
}
