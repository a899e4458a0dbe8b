//! Processes: starting a child that cannot outlive us, ending all that it started, and looking at others.
//! This is Linux's.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{SigHandler, SigSet, Signal, kill, signal};
use nix::sys::wait::{Id, WaitPidFlag, waitid, waitpid};
use nix::unistd::{Pid, SysconfVar, getpid, getppid, getuid, sysconf};
use tokio::process::{Child, Command};

/// Starts a child with this signal `mask`. The kernel kills it when the calling thread ends.
#[expect(unsafe_code, reason = "only the child itself can ask for that, between fork and exec")]
pub(crate) fn spawn(command: &mut Command, mask: SigSet) -> io::Result<Child> {
    let parent = getpid();
    let prepare = move || {
        set_pdeathsig(Signal::SIGKILL)?;
        if getppid() != parent {
            return Err(io::ErrorKind::Interrupted.into());
        }
        // Terraform dies of a hangup with its state unsaved, so it is sent SIGTERM in its place.
        // SAFETY: this installs no handler.
        unsafe { signal(Signal::SIGHUP, SigHandler::SigIgn) }?;
        Ok(mask.thread_set_mask()?)
    };
    // SAFETY: `prepare` makes only system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(prepare) }.spawn()
}

/// Signals a child, unless it has been reaped.
pub(crate) fn send(child: &Child, signal: Signal) {
    if let Some(id) = child.id() {
        kill(Pid::from_raw(id.cast_signed()), signal).ok();
    }
}

/// Does init's job for the orphans that `child` has left to this thread. Whoever waits for one to go would
/// otherwise see it for ever.
pub(crate) fn reap_orphans(child: &Child) {
    let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT | WaitPidFlag::__WNOTHREAD;
    while let Some(ended) = waitid(Id::All, peek).ok().and_then(|status| status.pid())
        && child.id() != Some(ended.as_raw().cast_unsigned())
    {
        waitpid(ended, None).ok();
    }
}

/// Kills every descendant but the `spared` children, and waits until they are gone.
///
/// The caller is a subreaper, so each generation becomes its children in turn. No id of a child can
/// pass to another process before it is reaped here.
pub(crate) fn end_descendants(spared: &[Pid]) {
    loop {
        let mut killed = children();
        killed.retain(|child| !spared.contains(child) && kill(*child, Signal::SIGKILL).is_ok());
        if killed.into_iter().filter(|child| waitpid(*child, None).is_ok()).count() == 0 {
            return;
        }
    }
}

pub(crate) fn children() -> Vec<Pid> {
    let parent = |pid: &Pid| {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok().map(Pid::from_raw)
    };
    all().filter(|pid| parent(pid) == Some(getpid())).collect()
}

fn all() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Pid::from_raw))
}

/// A live process of this user's.
pub(crate) struct Neighbour {
    pid: Pid,
    /// Its command line, which is never empty.
    pub(crate) words: Vec<OsString>,
}

impl Neighbour {
    /// All of them, unless some that go by this host's name are hidden from us, as from a container on its network.
    pub(crate) fn all() -> Option<Vec<Self>> {
        const FIRST_PID_NAMESPACE: u64 = 0xEFFF_FFFC;
        const FIRST_UTS_NAMESPACE: u64 = 0xEFFF_FFFE;
        let namespace = |kind| fs::metadata(format!("/proc/self/ns/{kind}")).ok().map(|it| it.ino());
        if namespace("uts")? == FIRST_UTS_NAMESPACE && namespace("pid")? != FIRST_PID_NAMESPACE {
            return None;
        }
        let read = |pid| {
            fs::metadata(format!("/proc/{pid}")).ok().filter(|it| it.uid() == getuid().as_raw())?;
            Some(Self { pid, words: strings(pid, "cmdline").filter(|words| !words.is_empty())? })
        };
        Some(all().filter_map(read).collect())
    }

    /// The name that it was started by, and that of the file which this led to.
    pub(crate) fn names(&self) -> impl Iterator<Item = OsString> {
        let file = fs::read_link(format!("/proc/{}/exe", self.pid)).ok();
        [self.words[0].clone()].into_iter().chain(file.map(Into::into))
    }

    /// Its working directory.
    pub(crate) fn dir(&self) -> PathBuf {
        format!("/proc/{}/cwd", self.pid).into()
    }

    /// Its `TF_` variables.
    pub(crate) fn terraform_variables(&self) -> Option<HashMap<String, OsString>> {
        let split = |entry: &OsString| {
            let (name, value) = entry.to_str()?.split_once('=')?;
            name.starts_with("TF_").then(|| (name.into(), value.into()))
        };
        Some(strings(self.pid, "environ")?.iter().filter_map(split).collect())
    }

    /// When it started, to a hundredth of a second.
    pub(crate) fn started(&self) -> Option<SystemTime> {
        let ticks_per_second = sysconf(SysconfVar::CLK_TCK).ok()??;
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid)).ok()?;
        // The name in parentheses may hold anything. The start is the twentieth field after it.
        let ticks: f64 = stat.rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()?;
        let now = SystemTime::now();
        let uptime: f64 = fs::read_to_string("/proc/uptime").ok()?.split_whitespace().next()?.parse().ok()?;
        now.checked_sub(Duration::try_from_secs_f64(uptime - ticks / ticks_per_second as f64).ok()?)
    }

    pub(crate) fn has_ended(&self) -> bool {
        strings(self.pid, "cmdline").is_none_or(|words| words.is_empty())
    }
}

fn strings(pid: Pid, file: &str) -> Option<Vec<OsString>> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).ok()?;
    let strings = bytes.split_inclusive(|byte| *byte == 0);
    Some(strings.map(|string| OsStr::from_bytes(string.strip_suffix(&[0]).unwrap_or(string)).into()).collect())
}
