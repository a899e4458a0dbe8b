//! This process, its limits, and the processes that it starts.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use nix::sys::resource::{RLIM_INFINITY, Resource, UsageWho, getrlimit, getrusage, setrlimit};
use nix::sys::signal::{Signal, killpg};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;

/// The system's error number for a lack of memory.
pub const OUT_OF_MEMORY: i32 = nix::libc::ENOMEM;

/// Returns a path that starts this program again. Unlike the program's own path, it still leads to the running
/// version after an upgrade.
pub fn own_program() -> PathBuf {
    "/proc/self/exe".into()
}

/// Returns the ID of this process's parent, which changes when the parent ends.
pub fn parent_id() -> u32 {
    std::os::unix::process::parent_id()
}

/// Returns the processor time that all threads of this process have used, or zero if the system does not say.
pub fn processor_time() -> Duration {
    let Ok(usage) = getrusage(UsageWho::RUSAGE_SELF) else { return Duration::ZERO };
    Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds().unsigned_abs())
}

/// Sets the `argv[0]` of the child to `name`, in place of its program's path.
pub fn set_name(command: &mut Command, name: &str) {
    command.arg0(name);
}

/// Makes the child the leader of a process group, so that the terminal's Ctrl-C does not reach it.
pub fn start_own_group(command: &mut Command) {
    command.process_group(0);
}

/// Kills every process in the group that the process `leader` leads, if any is left.
pub fn kill_group(leader: u32) {
    killpg(Pid::from_raw(leader.cast_signed()), Signal::SIGKILL).ok();
}

/// Caps the memory that this process can allocate, and keeps it from dumping core when it hits the cap.
pub fn cap_own_memory(bytes: u64) -> io::Result<()> {
    let (current_cap, _) = getrlimit(Resource::RLIMIT_DATA)?;
    let cap = bytes.min(current_cap);
    setrlimit(Resource::RLIMIT_DATA, cap, cap)?;
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    Ok(())
}

/// Returns whether the address space of this process is limited, as it is under `ulimit -v`.
pub fn is_address_space_capped() -> bool {
    getrlimit(Resource::RLIMIT_AS).is_ok_and(|(cap, _)| cap != RLIM_INFINITY)
}
