//! Inspects other processes through Linux's `/proc`.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use nix::unistd::{Pid, SysconfVar, getpid, getuid, sysconf};

/// The inode numbers that Linux gives to the host's own namespaces for process IDs and for the host name.
const INITIAL_PID_NAMESPACE: u64 = 0xEFFF_FFFC;
const INITIAL_UTS_NAMESPACE: u64 = 0xEFFF_FFFE;

/// The positions of two fields of `/proc/PID/stat`, counted from the field after the process's name.
const PARENT_FIELD: usize = 1;
const START_TIME_FIELD: usize = 19;

/// Returns the children of this process.
pub(crate) fn children() -> Vec<Pid> {
    all_pids().filter(|pid| parent_of(*pid) == Some(getpid())).collect()
}

/// A live process that belongs to the current user.
pub(crate) struct UserProcess {
    pid: Pid,
    /// The process's command line, which is never empty.
    command_line: Vec<OsString>,
}

impl UserProcess {
    /// Returns all of the user's processes, or `None` if some processes that use this host's name may be hidden.
    /// Processes are hidden in a container that shares the host's name, as on the host's network, but not its process
    /// IDs.
    pub(crate) fn all() -> Option<Vec<Self>> {
        if own_namespace("uts")? == INITIAL_UTS_NAMESPACE && own_namespace("pid")? != INITIAL_PID_NAMESPACE {
            return None;
        }
        Some(all_pids().filter_map(Self::read).collect())
    }

    fn read(pid: Pid) -> Option<Self> {
        let owner = fs::metadata(format!("/proc/{pid}")).ok()?.uid();
        if owner != getuid().as_raw() {
            return None;
        }
        let command_line = read_strings(pid, "cmdline")?;
        if command_line.is_empty() {
            return None;
        }
        Some(Self { pid, command_line })
    }

    /// Returns the name by which the process was started, and the path of its executable if that can be read.
    pub(crate) fn program_names(&self) -> Vec<OsString> {
        let mut names = vec![self.command_line[0].clone()];
        if let Ok(executable) = fs::read_link(format!("/proc/{}/exe", self.pid)) {
            names.push(executable.into());
        }
        names
    }

    /// Returns the arguments that follow the program's name.
    pub(crate) fn arguments(&self) -> &[OsString] {
        &self.command_line[1..]
    }

    /// Returns a path that leads to the process's working directory.
    pub(crate) fn working_dir(&self) -> PathBuf {
        format!("/proc/{}/cwd", self.pid).into()
    }

    /// Returns the process's environment variables whose names start with `TF_`.
    pub(crate) fn terraform_variables(&self) -> Option<HashMap<String, OsString>> {
        let mut variables = HashMap::new();
        for entry in read_strings(self.pid, "environ")? {
            if let Some(entry) = entry.to_str()
                && let Some((name, value)) = entry.split_once('=')
                && name.starts_with("TF_")
            {
                variables.insert(name.into(), value.into());
            }
        }
        Some(variables)
    }

    /// Returns when the process started, to a hundredth of a second.
    pub(crate) fn start_time(&self) -> Option<SystemTime> {
        let ticks_per_second = sysconf(SysconfVar::CLK_TCK).ok()??;
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid)).ok()?;
        let ticks_from_boot_to_start: f64 = stat_field(&stat, START_TIME_FIELD)?.parse().ok()?;
        let now = SystemTime::now();
        let age_in_seconds = seconds_since_boot()? - ticks_from_boot_to_start / ticks_per_second as f64;
        now.checked_sub(Duration::try_from_secs_f64(age_in_seconds).ok()?)
    }

    pub(crate) fn has_ended(&self) -> bool {
        read_strings(self.pid, "cmdline").is_none_or(|command_line| command_line.is_empty())
    }
}

fn all_pids() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| parse_pid(entry.file_name().to_str()?))
}

fn parent_of(pid: Pid) -> Option<Pid> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    parse_pid(stat_field(&String::from_utf8_lossy(&stat), PARENT_FIELD)?)
}

fn parse_pid(text: &str) -> Option<Pid> {
    text.parse().ok().map(Pid::from_raw)
}

/// Returns a field of `/proc/PID/stat`. Counting starts after the name in parentheses, which may hold any character.
fn stat_field(stat: &str, position: usize) -> Option<&str> {
    let (_, after_name) = stat.rsplit_once(')')?;
    after_name.split_whitespace().nth(position)
}

fn seconds_since_boot() -> Option<f64> {
    let uptime = fs::read_to_string("/proc/uptime").ok()?;
    uptime.split_whitespace().next()?.parse().ok()
}

/// Returns the inode number that identifies this process's namespace of the given `kind`.
fn own_namespace(kind: &str) -> Option<u64> {
    let metadata = fs::metadata(format!("/proc/self/ns/{kind}")).ok()?;
    Some(metadata.ino())
}

/// Reads a file of a process that holds strings which each end with a zero byte.
fn read_strings(pid: Pid, file: &str) -> Option<Vec<OsString>> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).ok()?;
    let mut strings = Vec::new();
    for string in bytes.split_inclusive(|byte| *byte == 0) {
        let string = string.strip_suffix(&[0]).unwrap_or(string);
        strings.push(OsStr::from_bytes(string).into());
    }
    Some(strings)
}
