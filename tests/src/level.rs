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
        let maps = fs::read_to_string(format!("/proc/{process}/maps")).expect("a running process");
        Self {
            resident_kib: status_kib(process, "VmRSS:").expect("a running process"),
            peak_kib: Self::peak_kib_of(process).expect("a running process"),
            descriptors: fs::read_dir(format!("/proc/{process}/fd")).expect("a running process").count(),
            mappings: maps.lines().count(),
        }
    }

    /// The peak alone, of a process that may have ended.
    pub fn peak_kib_of(process: u32) -> Option<usize> {
        status_kib(process, "VmHWM:")
    }
}

fn status_kib(process: u32, name: &str) -> Option<usize> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB")?.trim().parse().ok())
}
